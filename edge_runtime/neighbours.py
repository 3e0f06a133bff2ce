"""Finds the stored examples that are most like a picture."""

import threading
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

import numpy as np

from edge_runtime.errors import NotFound
from edge_runtime.head.examples import unit_rows
from edge_runtime.store.journal import Journal
from edge_runtime.vision.backbone import Features
from edge_runtime.vision.region import Region

# All features would take 286 MB for 50,000 examples. A random projection to this size takes 19 MB, and
# keeps distances well enough to choose the candidates, which are then compared exactly.
_SKETCH = 96
_CANDIDATES = 400

_BLOCK = 256


@dataclass(frozen=True, slots=True)
class Neighbour:
    id: int
    label: str
    similarity: float
    """The cosine of the two feature vectors."""


class Neighbours:
    """It takes the journal's `turn` only briefly, so that a first search holds up no label."""

    def __init__(self, journal: Journal, turn: AbstractContextManager[object]) -> None:
        self._journal, self._turn, self._searching = journal, turn, threading.Lock()
        self._region: Region | None = None
        self._ids, self._sketches = np.zeros(0, np.int64), np.zeros((0, _SKETCH), np.float32)

    def nearest(self, features: Features, count: int, region: Region) -> list[Neighbour]:
        """`region` is the current one. When it changes, so do the stored features."""
        (query,) = unit_rows(features, features.size)
        with self._searching:
            if region != self._region:
                self._region, self._ids, self._sketches = region, self._ids[:0], self._sketches[:0]
                self._projection = np.random.default_rng(0).standard_normal((features.size, _SKETCH))
            self._sketch_new_examples()
            target = (query @ self._projection).astype(np.float32)
            distances = np.einsum("ij,ij->i", self._sketches, self._sketches) - 2 * (self._sketches @ target)
            ranked = self._ids[np.argsort(distances)]
        labels: dict[int, str] = {}
        with self._turn, self._journal.database.reading():
            for id_ in map(int, ranked):
                with suppress(NotFound):  # Forgotten since it was sketched.
                    if label := self._journal.labels([id_])[id_]:
                        labels[id_] = label
                if len(labels) == _CANDIDATES:
                    break
            cosines = unit_rows(self._journal.features(list(labels)), query.size) @ query if labels else []
        found = (Neighbour(*each, float(cosine)) for each, cosine in zip(labels.items(), cosines, strict=True))
        return sorted(found, key=lambda each: -each.similarity)[:count]

    def _sketch_new_examples(self) -> None:
        ids, sketches = [self._ids], [self._sketches]
        while True:
            with self._turn:
                if not (block := self._journal.ids_after(int(ids[-1].max(initial=0)), _BLOCK)):
                    break
                rows = self._journal.features(block)
            ids.append(np.array(block))
            sketches.append((unit_rows(rows, rows.shape[1]) @ self._projection).astype(np.float32))
        if len(ids) > 1:
            self._ids, self._sketches = np.concatenate(ids), np.concatenate(sketches)
