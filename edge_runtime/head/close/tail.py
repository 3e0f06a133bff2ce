"""The upper tail of left-out scores, which says how high a threshold lets a given share of fresh pictures through."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.lsq.layout import Array

# Two imagined excesses of this size keep a few scores that happen to agree from setting a tight threshold.
_IMAGINED, _IMAGINED_EXCESS = 2, 0.1

# A defect that was taught as good counts for no more than so many median excesses.
_LONGEST_EXCESS = 6


@dataclass(frozen=True, slots=True, eq=False)
class Tail:
    """Logarithms of scores, sorted. Those above a high one are taken to fall off exponentially."""

    values: Array

    @classmethod
    def of(cls, scores: ArrayLike) -> "Tail":
        """The tail of two positive scores or more."""
        return cls(np.sort(np.log(np.maximum(scores, 1e-6, dtype=np.float64))))

    def threshold(self, share: float) -> float:
        """The score that this share of fresh pictures will exceed, allowing for how few were seen."""
        count = len(self.values)
        above = min(max(count // 4, 5, math.ceil(2 * share * count)), count - 1)
        start = self.values[-above - 1]
        excesses = self.values[-above:] - start
        excesses = np.minimum(excesses, _LONGEST_EXCESS * np.median(excesses) + _IMAGINED_EXCESS)
        # P(x > start + t) = (k + 1) / (n + 1) · (1 + t / Σ excesses)^−k
        odds = ((above + 1) / (count + 1) / share) ** (1 / (above + _IMAGINED))
        return math.exp(start + (excesses.sum() + _IMAGINED * _IMAGINED_EXCESS) * (odds - 1))

    @property
    def typical(self) -> float:
        """The median score."""
        return math.exp(np.median(self.values))

    def scale(self, share: float) -> "Scale":
        """The scale on which the median is 0 and the threshold for this share is 1."""
        return Scale(self.typical, max(self.threshold(share), 1.01 * self.typical))


@dataclass(frozen=True, slots=True)
class Scale:
    """A logarithmic scale of novelty."""

    zero: float
    one: float

    def __call__(self, scores: ArrayLike) -> Array:
        """The novelty of scores."""
        return np.asarray(np.log(np.maximum(scores, 1e-6) / self.zero) / math.log(self.one / self.zero))
