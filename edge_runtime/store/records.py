"""What goes into the journal and what comes out."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.recipe import Recipe
from edge_runtime.vision.backbone import Features, View
from edge_runtime.vision.pictures import small_jpeg
from edge_runtime.vision.region import Region

MAX_LABEL = 100

Kind = Literal["teach", "press", "relabel", "rename", "merge", "remove", "forget"]


@dataclass(frozen=True, slots=True, eq=False)
class Sight:
    """All that is kept of one picture."""

    digest: bytes
    features: Features
    picture: bytes
    """A small JPEG of the whole frame."""
    source: str = ""
    region: Region | None = None
    """For a camera's frame, the part that the features describe. Other pictures are seen whole."""
    seen_by: str = ""
    """The fingerprint of the backbone."""

    @classmethod
    def of(cls, view: View, features: Features, source: str = "", region: Region | None = None) -> "Sight":
        return cls(view.digest, features, small_jpeg(view.image), source, region, view.seen_by)


@dataclass(frozen=True, slots=True)
class Example:
    id: int
    label: str
    source: str
    taught: float
    """Unix time, as good as the device's clock was. Order comes from `id`."""


@dataclass(frozen=True, slots=True)
class Taught:
    id: int
    label: str
    previous: str | None
    """The picture's label before, which may be the same, or None if it is new."""


@dataclass(frozen=True, slots=True)
class Move:
    """An example's change of label, where None is out of the head."""

    id: int
    old: str | None
    new: str | None


@dataclass(frozen=True, slots=True)
class Undone:
    kind: Kind
    examples: int


@dataclass(frozen=True, slots=True)
class Position:
    """A place in one journal's history."""

    number: int = 0
    stamp: int = 0


@dataclass(frozen=True, slots=True)
class Edition:
    """Says exactly which examples a head holds, and how it sees them."""

    fingerprint: str
    recipe: Recipe
    swaps: int
    position: Position
    window: int
    contributions: tuple[int, ...]

    def sees_like(self, other: "Edition") -> bool:
        return (self.fingerprint, self.recipe, self.swaps) == (other.fingerprint, other.recipe, other.swaps)


def no_example(id_: int) -> NotFound:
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
