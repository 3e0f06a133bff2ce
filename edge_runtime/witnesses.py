"""Keeps the few examples that a judge needs in memory, at a cost for each label that never grows."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from edge_runtime.head import Head
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.judge import Judge, Witness
from edge_runtime.lsq.layout import Array
from edge_runtime.store.selection import Cutoffs, Selection, quotas

SAMPLE, LATEST = 512, 128

_BLOCK = 64


class Witnesses:
    """They belong to one way of seeing: another recipe, region or backbone needs new ones."""

    def __init__(self, selection: Selection, rows_of: Callable[[Sequence[int]], Array]) -> None:
        self._selection, self._rows_of = selection, rows_of
        self._drawn: dict[str, list[int]] = {}
        self._known: dict[int, Witness] = {}
        self._judge: Judge | None = None

    def judge(self, head: Head, counts: Mapping[str, int], cutoffs: Cutoffs, touched: Collection[str]) -> Judge:
        """`counts` are this device's own. `touched` are the classes that have changed since the last call."""
        self._drawn = {
            name: self._drawn[name][:quota]
            if name not in touched and len(self._drawn.get(name, ())) >= quota
            else self._selection.drawn(name, quota, cutoffs)
            for name, quota in quotas(counts, SAMPLE).items()
        }
        sample = {id_: name for name, ids in self._drawn.items() for id_ in ids}
        wanted, known = sample | self._selection.latest(LATEST, cutoffs), self._known
        missing = [id_ for id_, name in wanted.items() if id_ not in known or known[id_].label != name]
        for start in range(0, len(missing), _BLOCK):
            ids = missing[start : start + _BLOCK]
            for id_, row in zip(ids, unit_rows(self._rows_of(ids), head.dimensions), strict=True):
                known[id_] = Witness(wanted[id_], row.astype(np.float32))
        self._known = {id_: known[id_] for id_ in wanted}
        self._judge = Judge(head, self._known.copy(), list(sample), self._judge)
        return self._judge
