"""The part of a camera's frame that the backbone looks at."""

import math
from dataclasses import dataclass

from edge_runtime.errors import BadInput

_SMALLEST = 0.02


@dataclass(frozen=True, slots=True)
class Region:
    """A rectangle in fractions of the frame, from its top left, so that it outlives a change of resolution."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    def __post_init__(self) -> None:
        spans = (self.left, self.width), (self.top, self.height)
        if not all(start >= 0 and extent >= _SMALLEST and start + extent <= 1 + 1e-9 for start, extent in spans):
            raise BadInput(
                f"A region is left, top, width and height as fractions from 0 to 1. It must lie inside the "
                f"frame and span at least {_SMALLEST} each way, which {self} does not."
            )

    def __str__(self) -> str:
        return f"{self.left:g} {self.top:g} {self.width:g} {self.height:g}"

    def box(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """Left, top, right and bottom, in the pixels of a frame of this size."""
        right, bottom = min(self.left + self.width, 1), min(self.top + self.height, 1)
        return self.left * size[0], self.top * size[1], right * size[0], bottom * size[1]

    def within(self, point: tuple[float, float]) -> tuple[float, float] | None:
        """A point of the frame in fractions of the region, or None if it lies outside."""
        x, y = (point[0] - self.left) / self.width, (point[1] - self.top) / self.height
        return (x, y) if 0 <= x <= 1 and 0 <= y <= 1 else None

    def in_frame(self, box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        """A box in fractions of the region, as left, top, width and height in fractions of the frame."""
        sides = (
            self.left + box[0] * self.width,
            self.top + box[1] * self.height,
            box[2] * self.width,
            box[3] * self.height,
        )
        left, top, width, height = (round(float(side), 4) for side in sides)
        return left, top, width, height

    def frame_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """How large a frame must be for the region to have this size."""
        return math.ceil(size[0] / self.width), math.ceil(size[1] / self.height)


WHOLE = Region()
