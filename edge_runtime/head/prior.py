"""What an adopted classifier knew before its first label, and how firmly it holds to that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.lsq.layout import Array

# The ridge in pictures, and the margins in spreads of a picture's logits. Chosen on CIFAR-10 with ResNet-18.
_WITH_DATA = 100, (3.0, 3.0)
_WITHOUT_DATA = 250, (0.35, 1.6)
_IMAGINED_PICTURES = 5000


@dataclass(frozen=True, slots=True, eq=False)
class Prior:
    """An adopted classifier's original layer, and how firmly it is held.

    The first N is rowsᵀ · rows + ridge · I, over the features and a constant 1.
    """

    classes: list[str]
    weights: Array
    """The original layer, (features + 1, classes), with the biases last."""
    rows: Array
    ridge: float
    margins: Array
    """By how much a confirmed class should win: an original one, and a new one, which has further to go."""

    @classmethod
    def from_data(cls, classes: Sequence[str], weights: Array, blocks: Iterable[Array], weight: float = 1) -> "Prior":
        """Build a prior from the features of pictures like the training ones, each counting `weight` times."""
        scatter, count = np.zeros((len(weights),) * 2), 0
        for block in map(with_constant, blocks):
            scatter, count = scatter + block.T @ block, count + len(block)
        return cls._scaled(classes, weights, weight * scatter, scatter / count, *_WITH_DATA)

    @classmethod
    def from_probes(cls, classes: Sequence[str], weights: Array, probes: Array) -> "Prior":
        """Build a prior from made-up pictures' features, and from what the weights say that each class is like."""
        seen = with_constant(probes)
        length = np.sqrt(np.square(probes).sum(axis=1).mean())
        towards = (weights - weights.mean(axis=1, keepdims=True))[:-1].T
        towards /= np.maximum(np.linalg.norm(towards, axis=1, keepdims=True), 1e-30)
        # A class's own direction, the features that speak for it, and that direction on top of all features.
        likenesses = towards, np.sqrt(2) * np.maximum(towards, 0), towards / 2 + towards.shape[1] ** -0.5
        groups = [seen, *(with_constant(length * each) for each in likenesses)]
        imagined = _IMAGINED_PICTURES * np.sum([group.T @ group / len(group) for group in groups], axis=0)
        return cls._scaled(classes, weights, imagined, seen.T @ seen / len(seen), *_WITHOUT_DATA)

    @classmethod
    def _scaled(
        cls,
        classes: Sequence[str],
        weights: Array,
        scatter: Array,
        typical: Array,
        ridge: float,
        margins: tuple[float, float],
    ) -> "Prior":
        strengths, directions = np.linalg.eigh(scatter)
        kept = strengths > 1e-12 * strengths[-1]
        centred = weights - weights.mean(axis=1, keepdims=True)
        spread = np.sqrt((centred * (typical @ centred)).sum(axis=0).mean())
        rows = (directions[:, kept] * np.sqrt(strengths[kept])).T
        return cls(
            list(classes), weights, rows, float(ridge * typical.trace() / len(typical)), spread * np.array(margins)
        )

    def to_arrays(self) -> dict[str, Array]:
        """Everything but the classes, as arrays for `from_arrays`."""
        return {"weights": self.weights, "rows": self.rows, "ridge": np.array(self.ridge), "margins": self.margins}

    @classmethod
    def from_arrays(cls, classes: Sequence[str], arrays: Mapping[str, Array]) -> "Prior":
        """Restore a prior from its classes and what `to_arrays` gave."""
        return cls(list(classes), arrays["weights"], arrays["rows"], float(arrays["ridge"]), arrays["margins"])

    def starting_weights(self, classes: Sequence[str]) -> Array:
        """The weights before any example.

        A new class starts at the mean of the original logits, where it never wins.
        """
        new = len(classes) - len(self.classes)
        return np.hstack([self.weights, np.repeat(self.weights.mean(axis=1, keepdims=True), new, axis=1)])

    def corrections(self, design: Array, labels: Sequence[str], classes: Sequence[str]) -> Array:
        """The least change to the original logits with which each label wins by the margin.

        It depends on nothing that was learned, so neither does the result depend on the order of the labels.
        """
        logits, columns = design @ self.weights, {name: column for column, name in enumerate(classes)}
        own = np.arange(len(labels)), np.array([columns[label] for label in labels])
        changes = np.zeros((len(labels), len(classes)))
        changes[:, : len(self.classes)] = logits
        is_original = own[1] < len(self.classes)
        start, margin = np.where(is_original, changes[own], logits.mean(axis=1)), np.where(is_original, *self.margins)
        changes[own] = -np.inf
        rivals = changes[:, : len(self.classes)]
        # Rivals above some level come down to it, and the label rises by as much as they give up together.
        ranked = np.column_stack([start - margin, -np.sort(-rivals, axis=1)])
        level = (ranked.cumsum(axis=1) / np.arange(1, ranked.shape[1] + 1)).max(axis=1)
        rivals[:] = np.minimum(level[:, None] - rivals, 0)
        changes[own] = level + margin - start
        return changes


def with_constant(features: Array) -> Array:
    """The features with a last column of ones, for the biases."""
    return np.column_stack([features, np.ones(len(features))])
