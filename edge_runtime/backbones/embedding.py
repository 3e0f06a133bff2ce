"""A picture's features, and what they depend on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.inputs.originals import Original
from edge_runtime.region import Region

Features = NDArray[np.float32]

Patches = NDArray[np.int8]
"""Features for each cell of a grid over the picture: rows × columns × channels."""


Detail = tuple[int, int]
"""The width and height at which the close look sees a picture, in tiles."""


@dataclass(frozen=True, slots=True, eq=False)
class Look:
    """What a backbone gives for one picture."""

    features: Features
    patches: Patches | None = None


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
    patches: Patches | None = None
    """For the close look. None if the backbone has no feature map."""
    detail: Detail | None = None


@dataclass(frozen=True, slots=True)
class FeatureSpace:
    """All that an example's features depend on, beside its picture."""

    backbone: str
    """The fingerprint."""
    region: Region
    """It applies to a camera's frames only."""
    encoder: int = 0
    """Tells the encoders of an open state apart. A restore makes a new one, since ids may then mean other pictures."""
    detail: Detail | None = None
    """It applies to patches only."""

    def gave(self, embedding: Embedding) -> bool:
        """Whether these features are the ones that the picture has here."""
        return embedding.seen_by == self.backbone and embedding.region in (None, self.region)

    @property
    def parameters(self) -> dict[str, str]:
        """The backbone, the region and the detail, as named parameters for SQL queries."""
        return {"backbone": self.backbone, "region": region_text(self.region), "detail": detail_text(self.detail)}


def detail_text(detail: Detail | None) -> str:
    """A detail as the journal stores it, or an empty string for the network's own size."""
    return f"{detail[0]}x{detail[1]}" if detail else ""


def region_text(region: Region | None) -> str:
    """A region as the journal stores it, or an empty string for a file.

    It has twelve digits, so that 0.1 + 0.2 is the region that 0.3 is.
    """
    sides = (region.left, region.top, region.width, region.height) if region else ()
    return " ".join(f"{side + 0.0:.12g}" for side in sides)
