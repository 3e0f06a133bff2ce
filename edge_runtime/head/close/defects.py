"""What labelled defects teach about the class that they are defects of: the directions in which they stand out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.head.close.examples import PatchExample, cell_near
from edge_runtime.head.close.left_out import LeftOut, reach
from edge_runtime.head.close.model import Floats, PatchModel, PatchSums, peak, squares
from edge_runtime.head.close.tail import Tail
from edge_runtime.lsq.layout import Array

# A class is a defect of another if this share of its examples are odder than three in four of that one's, in one place.
_ODDER_THAN, _LEAST_FOUND = 0.25, 0.4

# In one place: no more than this share of the patches reach a third of the peak.
_LARGEST_EXTENT = 0.3

# Nor do the two classes' means lie further apart than this share of a patch's energy, over the whole picture.
_LARGEST_GAP = 0.25

# Of the plain distance, beside the reach along a defect's direction.
_DISTANCE_SHARE = 0.15

OWN_SHARE = 0.5
"""The share of normal pictures that the defects' directions may reject, as a part of the plain check's."""


@dataclass(frozen=True, slots=True, eq=False)
class Defects:
    """The oddest patch of each labelled defect. They are derived from the stored patches, so order does not matter."""

    labels: list[str]
    directions: Floats
    """Whitened, and of unit length."""
    classes: dict[str, int]
    """The classes of defects, each with the number of its rows in `scores`."""
    clarity: dict[str, float]
    """For each of those, how far its typical example stands out, as a multiple of the typical normal one."""
    tail: Tail
    """Of the left-out normal pictures, by `heat`."""
    scores: Array
    """Of every example of those classes, with its own direction left out: by distance, and by `heat`."""

    @classmethod
    def learn(
        cls, sums: PatchSums, left_out: LeftOut, tail: Tail, rivals: Mapping[str, Sequence[PatchExample]]
    ) -> "Defects | None":
        """Find the rivals that are this class but for one place. None if there are none."""
        model = left_out.model
        labels, residuals, found, clarity, examples = list[str](), [], {}, {}, []
        for name, members in rivals.items():
            is_marked = any(each.mark for each in members)
            if not members or (not is_marked and _gap(sums, members) > _LARGEST_GAP):
                continue
            tried = [_flaw(model, left_out.weights, each) for each in members]
            flaws, seen = [flaw for flaw, _ in tried], [flaw for flaw, _ in tried if flaw is not None]
            odd = sum(flaw is not None and height > tail.threshold(_ODDER_THAN) for flaw, height in tried)
            if is_marked or odd >= _LEAST_FOUND * len(members):
                owns = len(labels) + np.cumsum([each is not None for each in flaws]) - 1
                examples += [(m, None if f is None else own) for m, f, own in zip(members, flaws, owns, strict=True)]
                labels += [name] * len(seen)
                residuals += seen
                found[name] = len(members)
                clarity[name] = float(np.median([height for _, height in tried])) / tail.typical
        if not labels:
            return None
        directions = model.whitened(np.array(residuals))
        directions /= np.sqrt(squares(directions))[:, None]
        scores = []
        for example, own in examples:
            (whitened,) = model.whitened(model.residuals([example.grid]))
            others = directions if own is None else np.delete(directions, own, axis=0)
            scores.append(peak(np.array([squares(whitened), _heat(whitened, others)]) * left_out.weights))
        normal = left_out.evidence(np.array(residuals)) + _DISTANCE_SHARE * left_out.maps
        return cls(labels, directions, found, clarity, Tail(peak(normal)), np.array(scores))

    def heat(self, whitened: Floats) -> Floats:
        """For each patch, a squared distance in which the directions of defects count for most."""
        return _heat(whitened, self.directions)

    def likeness(self, patch: Floats) -> dict[str, float]:
        """For each class of defects, the largest cosine between one of them and a whitened patch."""
        cosines, labels = self.directions @ patch / np.sqrt(patch @ patch + 1e-12), np.array(self.labels)
        return {name: float(cosines[labels == name].max()) for name in self.classes}

    def escapes(self, plain: Tail, share: float) -> NDArray[np.bool_]:
        """Whether each example would have passed a check that rejects this share, had it not been labelled."""
        return np.asarray((self.scores <= [plain.threshold(share), self.tail.threshold(share * OWN_SHARE)]).all(axis=1))

    def missed(self, plain: Tail, share: float) -> dict[str, float]:
        """For each class of defects, the chance that a fresh one passes such a check, by Laplace's rule."""
        parts = np.split(self.escapes(plain, share), np.cumsum(list(self.classes.values()))[:-1])
        return {name: (int(part.sum()) + 1) / (len(part) + 2) for name, part in zip(self.classes, parts, strict=True)}


def _heat(whitened: Floats, directions: Floats) -> Floats:
    return np.asarray(reach(whitened, directions) + _DISTANCE_SHARE * squares(whitened))


def _flaw(model: PatchModel, weights: Floats, example: PatchExample) -> tuple[Floats | None, float]:
    """The residual where the example was marked, or else where it is oddest if that is one place; and its peak."""
    (residuals,) = model.residuals([example.grid])
    heat = squares(model.whitened(residuals)) * weights
    cell = cell_near(example, heat) if example.mark else heat.argmax()
    return residuals[cell].copy() if example.mark or is_local(heat) else None, float(peak(heat))


def _gap(sums: PatchSums, examples: Sequence[PatchExample]) -> float:
    """The squared distance between a class's mean and that of other examples, less what chance would give."""
    mean = sums.mean
    other = np.mean([each.grid for each in examples], axis=0, dtype=np.float32).reshape(mean.shape)
    chance = (sums.energy - float(squares(mean).mean())) * (1 / len(examples) + 1 / sums.count)
    return (float(squares(other - mean).mean()) - chance) / sums.energy


def is_local(heat: Floats) -> bool:
    """Whether a heat map is hot in a small part of the picture only."""
    floor = np.partition(heat, len(heat) // 10)[len(heat) // 10]
    return bool(np.count_nonzero(heat > floor + heat.max() / 3) <= _LARGEST_EXTENT * len(heat))
