"""What a head would say about each of its own examples if it had never learned that one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.head.readout import NO_DIRECTION, RIVAL_SHARE, Readout
from edge_runtime.lsq.layout import Array

Columns = NDArray[np.intp]


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """Leave-one-out results, with a row for each example."""

    own: Columns
    """Each example's class."""
    scores: Array
    leverage: Array
    """(x − m)ᵀ N⁻¹ (x − m)"""
    reach: Array
    """t_c(x) for the class with the best score."""

    @classmethod
    def joined(cls, parts: "list[HeldOut]") -> "HeldOut":
        """Concatenate the results for several blocks of examples."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__slots__))

    @property
    def best(self) -> Columns:
        """The column of the class with the best score, for each example."""
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def weights(self) -> Array:
        """A weight for each example. They add up to 1, and give each class the same say."""
        sizes = np.bincount(self.own)
        return np.asarray(1 / (sizes[self.own] * np.count_nonzero(sizes)))

    @property
    def accuracy(self) -> float:
        """The share of right answers, balanced over the classes."""
        return float(self.weights @ (self.best == self.own))

    def log_shares(self, sharpness: float) -> Array:
        """The logarithm of each class's probability."""
        logits = sharpness * (self.scores - self.scores.max(axis=1, keepdims=True))
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))

    def losses(self, sharpness: float) -> Array:
        """The negative log-probability of each example's own class."""
        return -self.log_shares(sharpness)[np.arange(len(self.own)), self.own]


def held_out(readout: Readout, rows: Array, own: Columns, leverage: Array, copies: Array | None = None) -> HeldOut:
    """Score each example as the head would if it had never learned that one, or so many `copies` of it.

    Exact, with no solving. `rows` have unit length, and each one's class has another example.

    The textbook (ŷ − h·y) / (1 − h) would be wrong here: counts, means and scales change too. Below, ⟨v, w⟩ is
    vᵀ N⁻¹ w, z = x − m, δ_c = μ_c − m, and a prime marks the head without x.
    """
    counts, gram, each = readout.sizes, readout.gram, np.arange(len(rows))
    k = np.ones((len(rows), 1)) if copies is None else copies[:, None]
    count, share = counts.sum(), k[:, 0] / (counts[own] - k[:, 0])
    g = leverage[:, None]
    p = (rows @ readout.weights.T - readout.weights @ readout.mean) * readout.own  # ⟨δ_c, z⟩
    # z′ = a z,  ⟨v, w⟩′ = ⟨v, w⟩ + b ⟨v, z⟩ ⟨w, z⟩,  δ′_c = α_c δ_c + β_c z
    a = count / (count - k)
    b = k * a / (1 - k * a * g)
    alpha, beta = np.ones_like(p), np.ones_like(p) * (a - 1)
    alpha[each, own] += share
    beta[each, own] -= share
    e = alpha * p + beta * g  # ⟨δ′_c, z⟩
    squared = alpha**2 * gram.diagonal() + beta * (alpha * p + e) + b * e**2
    scale = np.where(squared > NO_DIRECTION, np.maximum(squared, NO_DIRECTION) ** -0.5, 0)
    # ⟨δ′_c, Σ_k δ′_k⟩′
    with_all = alpha * (gram.sum(axis=1) + gram[own] * share[:, None] + beta.sum(axis=1, keepdims=True) * p)
    with_all += (beta + b * e) * e.sum(axis=1, keepdims=True)
    t = a * (1 + b * g) * e * scale
    scores = t - RIVAL_SHARE * (with_all - squared) * scale / max(len(counts) - 1, 1)
    return HeldOut(own, scores, (a * a * g * (1 + b * g))[:, 0], t[each, scores.argmax(axis=1)])
