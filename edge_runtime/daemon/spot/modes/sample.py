"""Makes one subject of the many looks at a visit, in bounded memory."""

import numpy as np

from edge_runtime.backbones.embedding import Features
from edge_runtime.daemon.spot.modes.decider import Shot, Subject
from edge_runtime.head.examples import unit_rows
from edge_runtime.inputs.blobs import Bounds

_FEATURES = 64

PICTURES = 6
"""Of a visit's embeddings, which hold a picture and patches each, only so many of the most typical are kept."""


class VisitSample:
    """An even sample of a visit. Its subject has their mean features, and the most typical picture and its patches."""

    def __init__(self, shot: Shot) -> None:
        self.subject = Subject(shot.embedding, shot.crop)
        self.stride = 1
        """One in so many frames is wanted. It doubles as the visit goes on."""
        self._features: list[Features] = [shot.embedding.features]
        self._typical = [shot]

    @property
    def bounds(self) -> Bounds | None:
        """The visitor in its most typical frame, if the shots are crops."""
        return self._typical[0].bounds

    def wants(self, bounds: Bounds) -> bool:
        """Whether a crop is worth a look. That of a visitor half out of the picture is not, once it was seen whole."""
        return not _shows_more(self.bounds, bounds)

    def add(self, shot: Shot) -> None:
        """Take one more shot. The first that shows all of a visitor replaces those of it coming into the picture."""
        if all(_shows_more(shot.bounds, each.bounds) for each in self._typical):
            self._features, self._typical = [], []
        self._features.append(shot.embedding.features)
        if len(self._features) > _FEATURES:
            self._features, self.stride = self._features[::2], 2 * self.stride
        width, candidates = shot.embedding.features.size, [*self._typical, shot]
        centre = unit_rows(self._features, width).mean(axis=0)
        cosines = unit_rows([each.embedding.features for each in candidates], width) @ centre
        self._typical = [candidates[place] for place in np.argsort(-cosines, kind="stable")[:PICTURES]]
        self.subject.revise(self._typical[0], np.mean(self._features, axis=0))


def _shows_more(one: Bounds | None, other: Bounds | None) -> bool:
    return bool(one and other and other.is_cut and not one.is_cut and one.area >= 0.8 * other.area)
