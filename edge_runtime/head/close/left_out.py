"""What a class's model would say about its own examples, if it had never learned each one or its near twins."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.head.close.model import Floats, Grid, PatchModel, PatchSums, squares
from edge_runtime.head.twins import is_mostly_twins, twin_groups

_FOLDS = 10

LEAST = 3
"""With fewer different pictures than this, leaving one out says nothing."""

# Twins are looked for in so many channels. Sensor noise alone moves a patch by less than this share of its energy.
_CHANNELS, _NOISE = 24, 0.004


class LeftOut:
    """Cross-validation on a sample of a class, with one picture for each group of near twins."""

    def __init__(self, sums: PatchSums, sample: Sequence[Grid], stressed: Floats | None) -> None:
        """The sample has `LEAST` pictures or more, and the sums include them."""
        rows = np.array([grid[..., :_CHANNELS] for grid in sample], np.float32).reshape(len(sample), -1)
        groups = twin_groups(rows, _NOISE * sums.energy * rows.shape[1] / len(sums.products))
        self.different = len(set(groups.tolist()))
        """How many of the pictures are no twins of each other."""
        if self.different < LEAST:  # A still scene. Its noise is all that there is to go by.
            groups = np.arange(len(sample))
        firsts, ranks = np.unique(groups, return_inverse=True)
        folds = [np.flatnonzero(ranks % _FOLDS == fold).tolist() for fold in range(min(_FOLDS, len(firsts)))]
        parts = [PatchSums.of([sample[place] for place in fold]) for fold in folds]
        if is_mostly_twins(groups):  # More of their twins lie outside the sample, and could not be left out.
            sums = sum(parts[1:], parts[0])
        self.folds = [
            (PatchModel(sums - part, stressed), [sample[place] for place in firsts[number::_FOLDS]])
            for number, part in enumerate(parts)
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
        """For each patch of `grids`, how far it reaches along any of these residuals, weighted as in `maps`."""
        reaches = []
        for model, grids in self.folds:
            whitened = model.whitened(directions)
            whitened /= np.sqrt(squares(whitened))[:, None]
            reaches.append((model.residuals(grids) @ (whitened @ model.whitener).T).max(axis=-1))
        return np.asarray(np.square(np.maximum(np.concatenate(reaches), 0)) * self._own_weights)


def _weights(totals: Floats, count: int) -> Floats:
    """The root goes half way: dividing by the usual distance itself would hide defects on a part's edges."""
    return np.asarray(np.sqrt(count / np.maximum(totals, 1e-6)), np.float32)
