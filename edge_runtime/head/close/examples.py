"""A class's examples, as the close look takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.head.close.model import Floats, Grid, PatchSums

Point = tuple[float, float]
"""From the left and from the top, in fractions of a picture."""

# A finger covers about this share of a picture's side, each way from its middle.
_REACH = 0.09


@dataclass(frozen=True, slots=True, eq=False)
class PatchExample:
    """One example's patches."""

    grid: Grid
    mark: Point | None = None
    """The place that its label is about, if a person has said: a defect, or what only looks like one."""


@dataclass(frozen=True, slots=True, eq=False)
class ClassPatches:
    """A class's sums, with the few examples that are needed one by one."""

    sums: PatchSums
    sample: Sequence[Grid]
    """Drawn by lot."""
    marked: Sequence[PatchExample]


def cell_near(example: PatchExample, heat: Floats) -> int:
    """The hottest position under a finger on the example's mark."""
    assert example.mark
    rows, columns = np.indices(example.grid.shape[:2]).reshape(2, -1) + 0.5
    away = np.hypot(columns / example.grid.shape[1] - example.mark[0], rows / example.grid.shape[0] - example.mark[1])
    return int(np.where(away <= max(_REACH, away.min()), heat, -np.inf).argmax())
