"""What goes into the journal and what comes out."""

import unicodedata
from dataclasses import dataclass

from edge_runtime.backbones.backbone import Features
from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.config import HeadConfig
from edge_runtime.inputs.originals import Original
from edge_runtime.region import Region

MAX_LABEL = 100


@dataclass(frozen=True, slots=True, eq=False)
class Embedding:
    """A picture that a backbone has looked at, ready for a label."""

    digest: bytes
    features: Features
    original: Original
    seen_by: str
    """The fingerprint of the backbone."""
    source: str = ""
    region: Region | None = None
    """For a camera's frame, the part that the features describe. Other pictures are seen whole."""


@dataclass(frozen=True, slots=True)
class FeatureSpace:
    """All that an example's features depend on, beside its picture."""

    backbone: str
    """The fingerprint."""
    region: Region
    """It applies to a camera's frames only."""

    def gave(self, embedding: Embedding) -> bool:
        return embedding.seen_by == self.backbone and embedding.region in (None, self.region)

    @property
    def parameters(self) -> dict[str, str]:
        """For queries."""
        return {"backbone": self.backbone, "region": region_text(self.region)}


@dataclass(frozen=True, slots=True)
class Example:
    id: int
    label: str
    source: str
    taught: float
    """Unix time, as good as the device's clock was. Order comes from `id`."""
    sits_out: bool
    """It does not count now, since its picture has too little detail for this region and backbone."""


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

    def sees_like(self, other: "Edition") -> bool:
        return (self.fingerprint, self.recipe, self.swaps) == (other.fingerprint, other.recipe, other.swaps)


def region_text(region: Region | None) -> str:
    """As the journal has it: empty for a file. Twelve digits, so that 0.1 + 0.2 is the region that 0.3 is."""
    sides = (region.left, region.top, region.width, region.height) if region else ()
    return " ".join(f"{side + 0.0:.12g}" for side in sides)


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
