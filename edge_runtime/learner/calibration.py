"""Keeps the few examples that a classifier needs in memory, at a cost for each label that never grows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge_runtime.head.classifier import Sample, SampledExample
from edge_runtime.head.examples import unit_rows
from edge_runtime.limits import SAMPLE
from edge_runtime.lsq.layout import Array
from edge_runtime.store.journal import Journal
from edge_runtime.store.selection import Cutoffs, quotas

LATEST = 128

_BLOCK = 64


class CalibrationSample:
    """The examples that calibrate a head. Another head configuration, region or backbone needs a new one.

    The sample is drawn by lot from this device's examples and from those that the fleet's contributions bring. So it
    is the one that a single device would draw if it had been taught everything. Those of the fleet have ids below 0.
    """

    def __init__(self, journal: Journal, rows_of: Callable[[Sequence[int]], Array]) -> None:
        self._selection, self._members, self._rows_of = journal.selection, journal.members, rows_of
        self._contributions: frozenset[int] = frozenset()
        self._drawn: dict[str, list[int]] = {}
        self._known: dict[int, SampledExample] = {}

    def draw(
        self, counts: Mapping[str, int], cutoffs: Cutoffs, contributions: Collection[int], touched: Collection[str]
    ) -> Sample:
        """Today's sample. `counts` are of the examples to draw from. `touched` are the classes that have changed."""
        if self._contributions != (contributions := frozenset(contributions)):
            self._contributions, self._drawn = contributions, {}
        self._drawn = {
            name: self._drawn[name][:quota]
            if name not in touched and len(self._drawn.get(name, ())) >= quota
            else self._draw(name, quota, cutoffs)
            for name, quota in quotas(counts, SAMPLE).items()
        }
        sample = {id_: name for name, ids in self._drawn.items() for id_ in ids}
        wanted, known = sample | self._selection.latest(LATEST, cutoffs), self._known
        missing = sorted(id_ for id_, name in wanted.items() if id_ not in known or known[id_].label != name)

        def admit(ids: Sequence[int], rows: NDArray[np.floating]) -> None:
            for id_, row in zip(ids, unit_rows(rows, rows.shape[-1]), strict=True):
                known[id_] = SampledExample(wanted[id_], row.astype(np.float32))

        own = [id_ for id_ in missing if id_ > 0]
        for start in range(0, len(own), _BLOCK):
            admit(ids := own[start : start + _BLOCK], self._rows_of(ids))
        contribution = lru_cache(maxsize=1)(self._members.contribution)
        for id_ in missing[: len(missing) - len(own)]:
            source, place = divmod(-id_, SAMPLE)
            admit([id_], contribution(source).rows[place])
        self._known = {id_: known[id_] for id_ in wanted}
        return Sample(self._known.copy(), list(sample))

    def _draw(self, name: str, quota: int, cutoffs: Cutoffs) -> list[int]:
        lots = self._selection.drawn(name, quota, cutoffs)
        if self._contributions:
            foreign = self._members.drawn(name, quota, self._contributions)
            lots += [(lot, -(source * SAMPLE + place)) for lot, source, place in foreign]
        return [id_ for _, id_ in sorted(lots)[:quota]]
