"""Finds the connected patches of a small mask, and the boxes around them.

OpenCV and scipy.ndimage can do this too, but either takes more memory than the daemon has to spare.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_runtime.region import Region

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Bounds:
    """The box around an object, in fractions of the region."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @classmethod
    def of(cls, mask: Mask) -> "Bounds":
        """The box around a mask's pixels, of which there must be one."""
        rows, columns = np.flatnonzero(mask.any(axis=1)).tolist(), np.flatnonzero(mask.any(axis=0)).tolist()
        height, width = mask.shape
        return cls(columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height)

    @property
    def centre(self) -> tuple[float, float]:
        """Its middle, from the left and from the top."""
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        """Its share of the region."""
        return (self.right - self.left) * (self.bottom - self.top)

    @property
    def is_cut(self) -> bool:
        """Whether it touches the region's edge, so that some of the object may lie outside."""
        return min(self.left, self.top) <= 0 or max(self.right, self.bottom) >= 1

    def distance(self, other: "Bounds") -> float:
        """How far the two centres are apart."""
        return math.dist(self.centre, other.centre)

    def gap(self, other: "Bounds") -> float:
        """The space between the two boxes, which is negative if they overlap."""
        return max(self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom)

    def transposed(self) -> "Bounds":
        """The same box in a picture whose rows and columns have changed places."""
        return Bounds(self.top, self.left, self.bottom, self.right)

    def in_frame(self, region: Region) -> tuple[float, float, float, float]:
        """Left, top, width and height in fractions of the whole frame, as a region is given."""
        return region.in_frame((self.left, self.top, self.right - self.left, self.bottom - self.top))


@dataclass(frozen=True, eq=False)
class Blob:
    """The pixels of a thumbnail that belong to one thing."""

    mask: Mask

    @classmethod
    def filling(cls, shape: tuple[int, ...]) -> "Blob":
        """The blob that is a whole thumbnail of this height and width."""
        return cls(np.ones(shape, dtype=bool))

    @cached_property
    def area(self) -> int:
        """The number of its pixels."""
        return int(np.count_nonzero(self.mask))

    @cached_property
    def bounds(self) -> Bounds:
        """The box around it."""
        return Bounds.of(self.mask)


def dilate(mask: Mask) -> Mask:
    """The mask with the eight neighbours of each pixel."""
    tall = mask.copy()
    tall[1:] |= mask[:-1]
    tall[:-1] |= mask[1:]
    wide = tall.copy()
    wide[:, 1:] |= tall[:, :-1]
    wide[:, :-1] |= tall[:, 1:]
    return wide


def erode(mask: Mask) -> Mask:
    """The mask without its outline. The picture's own edge is no outline."""
    return ~dilate(~mask)


def label(mask: Mask) -> NDArray[np.int32]:
    """A number above 0 for each pixel of the mask, which is the same for pixels that are connected by their sides."""
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(mask.shape) * mask
    # Union-find over the rows' runs. Two runs that lie on each other do so first where one of them starts.
    parents = list(range(int(runs.max()) + 1))

    def root(run: int) -> int:
        while parents[run] != run:
            parents[run] = parents[parents[run]]
            run = parents[run]
        return run

    joints = mask[:-1] & mask[1:] & (starts[:-1] | starts[1:])
    for upper, lower in zip(runs[:-1][joints].tolist(), runs[1:][joints].tolist(), strict=True):
        parents[root(lower)] = root(upper)
    return np.array([root(run) for run in range(len(parents))], dtype=np.int32)[runs]


def find_blobs(mask: Mask, least: float = 1) -> list[Blob]:
    """The blobs with at least this many pixels, the largest first. A gap of up to two pixels does not divide one."""
    if not mask.any():
        return []
    labels = label(dilate(mask)) * mask
    areas = np.bincount(labels[mask])
    numbers = sorted(np.flatnonzero(areas >= max(least, 1)), key=lambda number: -areas[number])
    return [Blob(labels == number) for number in numbers]
