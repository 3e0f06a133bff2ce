"""What goes into the journal and what comes out."""

import unicodedata
from dataclasses import dataclass

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.config import HeadConfig

MAX_LABEL = 100


@dataclass(frozen=True, slots=True)
class Move:
    """An example's change of label, where None is out of the head."""

    id: int
    old: str | None
    new: str | None


@dataclass(frozen=True, slots=True)
class Position:
    """A place in one journal's history."""

    number: int = 0
    stamp: int = 0


@dataclass(frozen=True, slots=True)
class Edition:
    """Says exactly which examples a head holds, and how it sees them."""

    fingerprint: str
    recipe: HeadConfig
    swaps: int
    position: Position
    window: int
    contributions: tuple[int, ...]

    def has_same_rows(self, other: "Edition") -> bool:
        """Whether a head of one can be replayed into a head of the other."""
        return (self.fingerprint, self.recipe, self.swaps) == (other.fingerprint, other.recipe, other.swaps)


def no_example(id_: int) -> NotFound:
    """The error to raise for an id that names no example."""
    return NotFound(f"There is no example {id_}. `edge-runtime examples` lists them.")


def class_name(text: str) -> str:
    """`text` as a class name. macOS and Linux spell accents differently, and both mean the same class."""
    if not isinstance(text, str):
        raise BadInput(f"A label is text, not {type(text).__name__}.")
    name = unicodedata.normalize("NFC", text).strip()
    if not 1 <= len(name) <= MAX_LABEL:
        raise BadInput(f"A label needs 1 to {MAX_LABEL} characters, and this one has {len(name)}.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise BadInput(f"The label {name!a} has a control character or is not UTF-8. Rename it.")
    return name
