"""What a class's model would say about its own examples, if it had never learned each one or its near twins."""

import math
from collections.abc import Sequence

import numpy as np

from edge_runtime.head.close.examples import ClassPatches, PatchExample, cell_near
from edge_runtime.head.close.model import Floats, Grid, PatchModel, PatchSums, squares
from edge_runtime.head.twins import is_mostly_twins, twin_groups

_FOLDS = 10

LEAST = 3
"""With fewer different pictures than this, leaving one out says nothing."""

# Twins are looked for in so many channels. Sensor noise alone moves a patch by less than this share of its energy.
_CHANNELS, _NOISE = 24, 0.004


# The weight in N of each example's oddest patch, where all patches together have 1. The harmless specks that good
# parts have are too rare to shape N otherwise.
_ODDEST_WEIGHT = 0.006

# A patch like a marked one has a squared distance of 1 / this at most, where a usual one has about 250.
_MARKED_WEIGHT = 0.05

# With more directions than this, their sum is scaled down to so many.
_TOGETHER = 10


class LeftOut:
    """A class's model, cross-validated on a sample with one picture for each group of near twins."""

    def __init__(self, patches: ClassPatches) -> None:
        """The sample has `LEAST` pictures or more, and the sums include them."""
        sums, sample = patches.sums, patches.sample
        rows = np.array([grid[..., :_CHANNELS] for grid in sample], np.float32).reshape(len(sample), -1)
        groups = twin_groups(rows, _NOISE * sums.energy * rows.shape[1] / len(sums.products))
        self.different = len(set(groups.tolist()))
        """How many of the pictures are no twins of each other."""
        if self.different < LEAST:  # A still scene. Its noise is all that there is to go by.
            groups = np.arange(len(sample))
        firsts, ranks = np.unique(groups, return_inverse=True)
        plain, fold_of = PatchModel(sums), np.arange(len(firsts)) % _FOLDS
        marked = _around_marks(plain, patches.marked) * math.sqrt(_MARKED_WEIGHT)
        oddest = _oddest(plain, [sample[place] for place in firsts]) * math.sqrt(_ODDEST_WEIGHT)
        self.model = PatchModel(sums, np.concatenate([marked, oddest]))
        """Of all the pictures."""
        folds = [np.flatnonzero(fold_of[ranks] == fold).tolist() for fold in range(fold_of.max() + 1)]
        parts = [PatchSums.of([sample[place] for place in fold]) for fold in folds]
        if is_mostly_twins(groups):  # More of their twins lie outside the sample, and could not be left out.
            sums = sum(parts[1:], parts[0])
        self.folds = [
            (
                PatchModel(sums - part, np.concatenate([marked, oddest[fold_of != fold]])),
                [sample[place] for place in firsts[fold_of == fold]],
            )
            for fold, part in enumerate(parts)
        ]
        self.grids = [grid for _, grids in self.folds for grid in grids]
        distances = np.concatenate([model.distances(grids) for model, grids in self.folds])
        totals, overall = distances.sum(axis=0), 2 * distances.mean()
        self.weights = _weights(totals + overall, len(distances) + 2)
        """For each position. Where examples differ much anyway, a distance counts for less."""
        self._own_weights = _weights(totals + overall - distances, len(distances) + 1)
        self.maps: Floats = distances * self._own_weights
        """The weighted distances of `grids`."""

    def evidence(self, directions: Floats) -> Floats:
        """For each patch of `grids`, its `reach` along these residuals, weighted as in `maps`."""
        reaches = []
        for model, grids in self.folds:
            whitened = model.whitened(directions)
            whitened /= np.sqrt(squares(whitened))[:, None]
            reaches.append(reach(model.residuals(grids), whitened @ model.whitener))
        return np.asarray(np.concatenate(reaches) * self._own_weights)


def reach(patches: Floats, directions: Floats) -> Floats:
    """How far each patch goes in these directions, squared. Going in several at once counts for more than in one."""
    each = np.square(np.maximum(patches @ directions.T, 0))
    return np.asarray(
        (each.max(axis=-1, initial=0) + each.sum(axis=-1) * _TOGETHER / max(len(directions), _TOGETHER)) / 2
    )


def _oddest(model: PatchModel, grids: Sequence[Grid]) -> Floats:
    """The residual of each picture's oddest patch."""
    rows = []
    for grid in grids:
        (residuals,) = model.residuals([grid])
        rows.append(residuals[squares(model.whitened(residuals)).argmax()].copy())
    return np.array(rows)


def _around_marks(model: PatchModel, examples: Sequence[PatchExample]) -> Floats:
    """The residuals around each mark. For the marked example's own class, such a place is as it should be."""
    rows = [np.empty((0, len(model.whitener)), np.float32)]
    for example in examples:
        (residuals,) = model.residuals([example.grid])
        row, column = divmod(cell_near(example, squares(model.whitened(residuals))), example.grid.shape[1])
        around = residuals.reshape(example.grid.shape)[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        rows.append(around.reshape(-1, around.shape[-1]))
    return np.concatenate(rows)


def _weights(totals: Floats, count: int) -> Floats:
    """The root goes half way: dividing by the usual distance itself would hide defects on a part's edges."""
    return np.asarray(np.sqrt(count / np.maximum(totals, 1e-6)), np.float32)
