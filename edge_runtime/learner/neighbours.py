"""Finds the stored examples that are most like a picture."""

import threading
from contextlib import suppress

import numpy as np

from edge_runtime.backbones.embedding import Embedding, FeatureSpace
from edge_runtime.errors import NotFound
from edge_runtime.head.config import STANDARD
from edge_runtime.head.examples import unit_rows
from edge_runtime.learner.replay import BLOCK
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import State
from edge_runtime.lsq.layout import Array
from edge_runtime.results.answers import Neighbour

# All features would take 286 MB for 50,000 examples. A random projection to this size takes 19 MB, and
# keeps distances well enough to choose the candidates, which are then compared exactly.
_SKETCH = 96
_CANDIDATES = 400


class Neighbours:
    """A search among the stored examples. It locks the state only briefly, so that a first search holds up no label."""

    def __init__(self, state: State) -> None:
        self._state, self._searching = state, threading.Lock()
        self._sketched: FeatureSpace | None = None
        self._ids, self._sketches = np.zeros(0, np.int64), np.zeros((0, _SKETCH), np.float32)

    def nearest(self, embedding: Embedding, count: int) -> list[Neighbour]:
        """Up to `count` examples most like a picture, shortlisted by random projection and ranked by cosine."""
        model = self._state.model
        width = model.encoder.spec.dimensions
        if (look := model.look_of(embedding)) is None:
            raise NotFound("That frame is from before the region or the backbone changed. Ask about a newer one.")
        (query,) = unit_rows(look.features[:width], width)
        with self._searching:
            if self._sketched != model.space:  # The stored features have changed.
                self._sketched, self._ids, self._sketches = model.space, self._ids[:0], self._sketches[:0]
                self._projection = np.random.default_rng(0).standard_normal((width, _SKETCH))
            self._sketch_new_examples(model)
            target = (query @ self._projection).astype(np.float32)
            distances = np.einsum("ij,ij->i", self._sketches, self._sketches) - 2 * (self._sketches @ target)
            ranked = self._ids[np.argsort(distances)]
        labels: dict[int, str] = {}
        with self._state.locked() as journal, journal.database.reading():
            for id_ in map(int, ranked):
                with suppress(NotFound):  # Forgotten since it was sketched.
                    if label := journal.labels([id_])[id_]:
                        labels[id_] = label
                if len(labels) == _CANDIDATES:
                    break
            cosines = unit_rows(self._features(model, list(labels)), width) @ query if labels else []
        found = (Neighbour(*each, float(cosine)) for each, cosine in zip(labels.items(), cosines, strict=True))
        return sorted(found, key=lambda each: -each.similarity)[:count]

    def _features(self, model: Snapshot, ids: list[int]) -> Array:
        return np.concatenate([rows for rows, _ in self._state.blocks(model, dict.fromkeys(ids, ""), STANDARD)])

    def _sketch_new_examples(self, model: Snapshot) -> None:
        ids, sketches = [self._ids], [self._sketches]
        while True:
            with self._state.locked() as journal:
                if not (block := journal.selection.after(int(ids[-1].max(initial=0)), BLOCK)):
                    break
                rows = self._features(model, block)
            ids.append(np.array(block))
            sketches.append((unit_rows(rows, rows.shape[1]) @ self._projection).astype(np.float32))
        if len(ids) > 1:
            self._ids, self._sketches = np.concatenate(ids), np.concatenate(sketches)
