"""Recognises the near twins of labelled pictures, which get that label whatever a model says."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from edge_runtime.head.classifier import Sample
from edge_runtime.head.close.check import ClassCheck
from edge_runtime.head.close.model import Floats, Grid, peak, squares
from edge_runtime.lsq.layout import Array

# Cosines of the pooled features: of a picture with itself, and the least for twins with patches and without.
_SAME, _CANDIDATE, _ALIKE = 1 - 1e-5, 0.95, 0.99

# A twin lies under half as far from the example as that does from the class that the model has in mind.
_RATIO = 0.25

# Nor does any of its patches differ by more than this share of a patch's energy.
_FARTHEST = 0.15

_TRIED = 2


class Anchors:
    """The sampled and the latest examples, as points that overrule the model close around them."""

    def __init__(self, sample: Sample, grid_of: Callable[[int], Grid | None]) -> None:
        self._examples, self._grid_of = sample.examples, grid_of

    def overruling(
        self, row: Array, grid: Grid | None, label: str | None, class_mean: Array, check: ClassCheck | None
    ) -> tuple[str, float] | None:
        """The label of the example that a picture is a twin of, if that is not `label`, and how sure that is.

        `class_mean` and `check` are of the class that the model finds best.
        """
        ids, labels, rows = self._table
        if not (others := labels != label).any():
            return None
        cosines = rows @ row.astype(np.float32)
        near = [each for each in np.argsort(-cosines)[:16] if cosines[each] >= _CANDIDATE]
        rivals, own = ([each for each in near if others[each] == wanted][:_TRIED] for wanted in (True, False))
        found = []
        for place in rivals + own if rivals else ():
            if grid is not None and check and (example := self._grid_of(int(ids[place]))) is not None:
                distance = _farthest(grid, example) / check.energy
                radius = min(_RATIO * _farthest(example, check.mean) / check.energy, _FARTHEST)
            else:
                distance = max(1 - float(cosines[place]), 0)
                radius = min(_RATIO * np.square(rows[place] - class_mean).sum() / 2, 1 - _ALIKE)
                if grid is not None and cosines[place] < _SAME:  # The pooled features could hide a small defect.
                    continue
            if distance <= max(radius, 1 - _SAME) or not others[place]:
                found.append((distance, bool(others[place]), str(labels[place]), distance / max(radius, 1 - _SAME)))
        if not (found and (nearest := min(found))[1]):
            return None
        return nearest[2], 1 - _RATIO * nearest[3]

    @cached_property
    def _table(self) -> tuple[Array, Array, Floats]:
        examples = self._examples.values()
        labels = np.array([each.label for each in examples], object)
        return np.array(list(self._examples)), labels, np.array([each.row for each in examples], np.float32)


def _farthest(first: Grid, second: Grid | Floats) -> float:
    difference = first.astype(np.float32).reshape(-1, first.shape[-1]) - second.reshape(-1, first.shape[-1])
    return float(peak(squares(difference)))
