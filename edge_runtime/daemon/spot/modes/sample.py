"""Makes one subject of the many looks at a visit, in bounded memory."""

import numpy as np

from edge_runtime.backbones.embedding import Embedding, Features
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.head.examples import unit_rows
from edge_runtime.inputs.blobs import Bounds

_FEATURES = 64

PICTURES = 6
"""Of a visit's embeddings, which hold a picture and patches each, only so many of the most typical are kept."""


class VisitSample:
    """An even sample of a visit. The subject's label comes from their mean, and its picture is the most typical."""

    def __init__(self, embedding: Embedding, bounds: Bounds | None = None) -> None:
        self.subject = Subject(embedding)
        self.stride = 1
        """One in so many frames is wanted. It doubles as the visit goes on."""
        self._features: list[Features] = [embedding.features]
        self._typical = [(embedding, bounds)]

    @property
    def bounds(self) -> Bounds | None:
        """Where the subject's picture was cut from, if it is a crop."""
        return self._typical[0][1]

    def wants(self, bounds: Bounds) -> bool:
        """Whether a crop is worth a look. That of a visitor half out of the picture is not, once it was seen whole."""
        return not (self.bounds and _shows_more(self.bounds, bounds))

    def add(self, embedding: Embedding, bounds: Bounds | None = None) -> None:
        """Take one more look. The first that shows all of a visitor replaces those of it coming into the picture."""
        if bounds and all(each and _shows_more(bounds, each) for _, each in self._typical):
            self._features, self._typical = [], []
        self._features.append(embedding.features)
        if len(self._features) > _FEATURES:
            self._features, self.stride = self._features[::2], 2 * self.stride
        width, candidates = embedding.features.size, [*self._typical, (embedding, bounds)]
        centre = unit_rows(self._features, width).mean(axis=0)
        cosines = unit_rows([each.features for each, _ in candidates], width) @ centre
        self._typical = [candidates[place] for place in np.argsort(-cosines, kind="stable")[:PICTURES]]
        self.subject.embedding, self.subject.features = self._typical[0][0], np.mean(self._features, axis=0)


def _shows_more(one: Bounds, other: Bounds) -> bool:
    return other.is_cut and not one.is_cut and one.area >= 0.8 * other.area
