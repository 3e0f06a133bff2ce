"""Turns ridge weights into scores that are fair to rare classes, and scores into an answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.examples import finite_rows, unit_rows
from edge_runtime.lsq.layout import Array

# Without this share of the other classes' scores, 200 good parts against 3 defects reject many good ones.
RIVAL_SHARE = 0.4

# A class whose mean is the mean of everything has no direction, only rounding noise.
_NO_DIRECTION = 1e-20

# With this, mean confidence on TrashNet is near the accuracy.
_SHARPNESS = 6.0

# A picture is unknown if it is less than half as like its best class as that class's examples are.
_FAMILIAR_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str | None
    """The answer, or None for "unknown"."""
    best: str | None
    """The top class even so, or None while there is no class."""
    confidence: float
    """From 0 to 1. It ranks answers, and is not a calibrated probability."""
    scores: dict[str, float]


class Readout:
    """An immutable linear classifier: scores = x · weightsᵀ + biases, for x of unit length."""

    def __init__(self, classes: list[str], counts: Array, sums: Array, ridge_weights: Array) -> None:
        self.classes, self._counts = classes, counts
        self._means = sums / counts[:, None]
        mean = sums.sum(axis=0) / max(counts.sum(), 1)
        offsets = self._means - mean
        # u_c = N⁻¹ (μ_c − m),  t_c(x) = (x − m)ᵀ u_c / √((μ_c − m)ᵀ u_c)
        squared = np.einsum("cd,cd->c", offsets, ridge_weights) / counts
        own = np.sqrt(np.where(squared > _NO_DIRECTION, squared, 0))  # t_c(μ_c)
        self.weights = ridge_weights * np.divide(1, own * counts, out=np.zeros_like(own), where=own > 0)[:, None]
        # score_c(x) = t_c(x) − 0.4 · mean over k ≠ c of t_c(μ_k)
        rivals = (self.weights @ offsets.sum(axis=0) - own) / max(len(classes) - 1, 1)
        self.biases = -(self.weights @ mean) - RIVAL_SHARE * rivals
        self._scale = (own - RIVAL_SHARE * rivals).sum() / max(len(classes), 1) or 1  # The mean of score_c(μ_c)

    def scores(self, features: ArrayLike) -> Array:
        return self._linear(unit_rows(features, self._means.shape[1]))

    def predict(self, features: ArrayLike) -> Prediction:
        """The answer for one feature vector."""
        (row,) = unit_rows(features, self._means.shape[1])
        if not self.classes:
            return Prediction(None, None, 0.0, {})
        scores = self._linear(row)
        best = int(scores.argmax())
        odds = self.odds(scores)
        tied = np.count_nonzero(odds > 1 - 1e-6) > 1
        familiar = row @ self._means[best] >= _FAMILIAR_SHARE * self._likeness[best]
        name = self.classes[best]
        label = name if familiar and not tied else None
        confidence = float(1 / odds.sum()) if familiar else 0.0
        return Prediction(label, name, confidence, dict(zip(self.classes, scores.tolist(), strict=True)))

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(self.classes, map(int, self._counts), strict=True))

    def odds(self, scores: Array) -> Array:
        """How likely each class is, beside the best one's 1."""
        # Scores shrink as examples come in, so they are measured against those of the class means.
        return np.asarray(np.exp((scores - scores.max(initial=-np.inf)) * _SHARPNESS / self._scale))

    def _linear(self, rows: Array) -> Array:
        return np.asarray(rows @ self.weights.T + self.biases)

    @cached_property
    def _likeness(self) -> Array:
        """The mean cosine between two examples of each class, which a new member has with their mean."""
        counts = self._counts
        pairs = counts * (counts - 1)
        cosines = np.square(self._means).sum(axis=1) * counts**2 - counts
        # A few imagined pairs of middling likeness stand in while a class has few of its own.
        return np.asarray((cosines + 6 * 0.4) / (pairs + 6))


class LogitReadout:
    """An adopted classifier's last layer. Like the original, it always answers."""

    def __init__(self, counts: dict[str, int], weights: Array, biases: Array) -> None:
        self.classes, self.counts, self.weights, self.biases = list(counts), counts, weights, biases

    def scores(self, features: ArrayLike) -> Array:
        return np.asarray(finite_rows(features, self.weights.shape[1]) @ self.weights.T + self.biases)

    def predict(self, features: ArrayLike) -> Prediction:
        (scores,) = self.scores(features)
        name, confidence = self.classes[scores.argmax()], float(1 / self.odds(scores).sum())
        return Prediction(name, name, confidence, dict(zip(self.classes, scores.tolist(), strict=True)))

    def odds(self, scores: Array) -> Array:
        return np.asarray(np.exp(scores - scores.max()))
