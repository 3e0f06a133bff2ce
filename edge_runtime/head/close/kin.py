"""Picks, from the head's class means alone, which classes could be defects of which. The patches then decide."""

import numpy as np

from edge_runtime.head.close.check import ENOUGH
from edge_runtime.head.readout import Readout
from edge_runtime.lsq.layout import Array

# Mean cosines between a class's examples. Photos of a kind of thing lie below the first, and one part above the second.
_VARIED, _UNIFORM = 0.5, 0.7

# The cosine between the means of a class and of its defects is above this.
_NEAR = 0.65

# Among more classes than this, a defect must also be rare. Otherwise each class would be tried against its neighbours.
_FEW_CLASSES, _RARER = 8, 2

_MOST_RIVALS = 12


class Kinship:
    """Which classes are near enough to each other to be compared patch by patch."""

    def __init__(self, readout: Readout) -> None:
        self._readout, self._columns = readout, {name: column for column, name in enumerate(readout.classes)}
        self._lengths = np.maximum(np.linalg.norm(readout.means, axis=1), 1e-9)
        self.uniformity: Array = np.clip((readout.likeness - _VARIED) / (_UNIFORM - _VARIED), 0, 1)
        """For each class: 0 if its pictures vary throughout, and 1 if they are much alike."""
        self._may_host = (readout.sizes >= ENOUGH) & (self.uniformity > 0.5)
        self._rarer = _RARER * (len(readout.classes) > _FEW_CLASSES)

    def rivals(self, name: str) -> list[str]:
        """The classes that could be defects of this one."""
        sizes, column = self._readout.sizes, self._columns[name]
        if not self._may_host[column]:
            return []
        near = self._nearest(column, self._rarer * sizes <= sizes[column])[:_MOST_RIVALS]
        return [self._readout.classes[each] for each in sorted(near)]

    def hosts(self, name: str) -> list[str]:
        """The classes that this one could be a defect of: the two nearest and the largest, the larger first."""
        sizes, column = self._readout.sizes, self._columns[name]
        near = self._nearest(column, self._may_host & (self._rarer * sizes[column] <= sizes))
        chosen = {*near[:2], *sorted(near, key=lambda each: -sizes[each])[:1]}
        return [self._readout.classes[each] for each in sorted(chosen, key=lambda each: (-sizes[each], each))]

    def _nearest(self, column: int, allowed: Array) -> list[int]:
        others = np.flatnonzero(allowed)
        means = self._readout.means
        cosines = means[others] @ means[column] / (self._lengths[others] * self._lengths[column])
        return [int(others[each]) for each in np.argsort(-cosines) if cosines[each] > _NEAR and others[each] != column]
