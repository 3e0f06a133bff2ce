"""Turns ridge weights into scores that are fair to rare classes, and scores into an answer."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.examples import finite_rows, named_counts, unit_rows
from edge_runtime.lsq.layout import Array
from edge_runtime.results.answers import Prediction

# Without this share of the other classes' scores, 200 good parts against 3 defects reject many good ones.
RIVAL_SHARE = 0.4

# A class whose mean is the mean of everything has no direction, only rounding noise.
NO_DIRECTION = 1e-20

# A softmax with this sharpness is a rough confidence on TrashNet and CIFAR-100. More rivals need a sharper one.
_SHARPNESS, _CROWDING = 3.6, 0.23

# With no examples to calibrate on, a picture is unknown if it is less than half as like its best class
# as that class's examples are.
_FAMILIAR_SHARE = 0.5


NO_ANSWER = Prediction(None, None, 0.0, {}, 0.0)


class Readout:
    """An immutable linear classifier: scores = x · weightsᵀ + biases, for x of unit length."""

    scales_features = True

    def __init__(self, classes: list[str], sizes: Array, sums: Array, ridge_weights: Array) -> None:
        self.classes, self.sizes = classes, sizes
        self.means = sums / sizes[:, None]
        self.mean = sums.sum(axis=0) / max(sizes.sum(), 1)
        offsets = self.means - self.mean
        # u_c = N⁻¹ (μ_c − m),  t_c(x) = (x − m)ᵀ u_c / √((μ_c − m)ᵀ u_c)
        squared = np.einsum("cd,cd->c", offsets, ridge_weights) / sizes
        self.own = own = np.sqrt(np.where(squared > NO_DIRECTION, squared, 0))  # t_c(μ_c)
        self.weights = ridge_weights * np.divide(1, own * sizes, out=np.zeros_like(own), where=own > 0)[:, None]
        # score_c(x) = t_c(x) − 0.4 · mean over k ≠ c of t_c(μ_k)
        rivals = (self.weights @ offsets.sum(axis=0) - own) / max(len(classes) - 1, 1)
        self.biases = -(self.weights @ self.mean) - RIVAL_SHARE * rivals
        # Scores shrink as examples come in, so they are measured against the mean of score_c(μ_c).
        scale = (own - RIVAL_SHARE * rivals).sum() / max(len(classes), 1) or 1
        self.sharpness = float(_SHARPNESS * len(classes) ** _CROWDING / scale)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of examples in each class."""
        return named_counts(self.classes, self.sizes)

    @cached_property
    def gram(self) -> Array:
        """(μ_c − m)ᵀ N⁻¹ (μ_k − m) for each pair of classes."""
        return np.asarray(self.own[:, None] * (self.weights @ (self.means - self.mean).T))

    def scores(self, features: ArrayLike) -> Array:
        """The scores, (k, classes), for features of any length, which are scaled to 1 first."""
        return self.linear(unit_rows(features, self.mean.size))

    def linear(self, rows: Array) -> Array:
        """The scores for rows that have unit length already."""
        return np.asarray(rows @ self.weights.T + self.biases)

    def predict(self, features: ArrayLike) -> Prediction:
        """The answer for one feature vector. With no examples to calibrate on, unknown and confidence are rough."""
        (row,) = unit_rows(features, self.mean.size)
        if not self.classes:
            return NO_ANSWER
        scores = self.linear(row)
        confidence = float(logistic(log_odds(scores, self.sharpness)))
        return answer(self.classes, scores, self.sharpness, confidence, self.rough_novelty(row, int(scores.argmax())))

    def rough_novelty(self, row: Array, best: int) -> float:
        """Novelty with no calibration: how far a row's cosine with a class's mean falls short of a member's."""
        return float((1 - row @ self.means[best] / self.likeness[best]) / (1 - _FAMILIAR_SHARE))

    @cached_property
    def likeness(self) -> Array:
        """The mean cosine between two examples of each class, which a new member has with their mean."""
        sizes = self.sizes
        cosines = np.square(self.means).sum(axis=1) * sizes**2 - sizes
        # A few imagined pairs of middling likeness stand in while a class has few of its own.
        return np.asarray(np.maximum((cosines + 6 * 0.4) / (sizes * (sizes - 1) + 6), 1e-3))


class LogitReadout:
    """An adopted classifier's last layer."""

    scales_features = False

    def __init__(self, counts: dict[str, int], weights: Array, biases: Array) -> None:
        self.classes, self.counts, self.weights, self.biases = list(counts), counts, weights, biases

    def scores(self, features: ArrayLike) -> Array:
        """The logits, (k, classes), for raw features."""
        return np.asarray(finite_rows(features, self.weights.shape[1]) @ self.weights.T + self.biases)


def answer(classes: list[str], scores: Array, sharpness: float, confidence: float, novelty: float) -> Prediction:
    """Build the prediction for one row of scores. It is unknown if the novelty is above 1 or the best classes tie."""
    best, familiar = classes[scores.argmax()], novelty <= 1
    tied = is_tied(scores, sharpness)
    confidence = 1.0 if len(classes) == 1 else float(confidence)
    named = dict(zip(classes, scores.tolist(), strict=True))
    return Prediction(
        best if familiar and not tied else None, best, confidence * familiar, named, novelty, oddness=novelty
    )


def is_tied(scores: Array, sharpness: float) -> bool:
    """Whether the best two classes have the same score."""
    return bool(np.count_nonzero(sharpness * (scores.max() - scores) < 1e-6) > 1)


def shares_of(prediction: Prediction, sharpness: float) -> dict[str, float]:
    """A probability for each class.

    The best class has its confidence, and the others share the rest by a softmax. Unknown gives none any.
    """
    rivals = {name: score for name, score in prediction.scores.items() if name != prediction.best}
    odds = np.exp(sharpness * (np.array(list(rivals.values())) - max(rivals.values(), default=0)))
    rest = (1 - prediction.confidence) * (prediction.confidence > 0) * odds / max(odds.sum(), 1)
    shares = dict(zip(rivals, rest.tolist(), strict=True))
    return {name: shares.get(name, prediction.confidence) for name in prediction.scores}


def log_odds(scores: Array, sharpness: float) -> Array:
    """The log-odds of the best class in each row against all others, by a softmax."""
    gaps = np.sort(scores - scores.max(axis=-1, keepdims=True))[..., :-1]
    return np.asarray(-np.log(np.exp(sharpness * gaps).sum(axis=-1) + 1e-15))


def logistic(log_odds: Array) -> Array:
    """Turn log-odds into probabilities, with no overflow."""
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
