"""The upper tail of left-out scores, which says how high a threshold lets a given share of fresh pictures through."""

import math
import threading
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from cachetools import LRUCache, cachedmethod
from numpy.typing import ArrayLike

from edge_runtime.lsq.layout import Array

# Two imagined excesses of this size keep a few scores that happen to agree from setting a tight threshold.
_IMAGINED, _IMAGINED_EXCESS = 2, 0.1

# A defect that was taught as good counts for no more than so many median excesses.
_LONGEST_EXCESS = 6


class Tail:
    """Two positive scores or more. The logarithms of those above a high one are taken to fall off exponentially."""

    def __init__(self, scores: ArrayLike) -> None:
        self._values: Array = np.sort(np.log(np.maximum(scores, 1e-6, dtype=np.float64)))
        self.typical = math.exp(np.median(self._values))
        """The median score."""
        self._thresholds = LRUCache[float, float](4)
        self._lock = threading.Lock()

    @cachedmethod(attrgetter("_thresholds"), lock=attrgetter("_lock"))
    def threshold(self, share: float) -> float:
        """The score that this share of fresh pictures will exceed, allowing for how few were seen."""
        count = len(self._values)
        above = min(max(count // 4, 5, math.ceil(2 * share * count)), count - 1)
        start = self._values[-above - 1]
        excesses = self._values[-above:] - start
        excesses = np.minimum(excesses, _LONGEST_EXCESS * np.median(excesses) + _IMAGINED_EXCESS)
        # P(x > start + t) = (k + 1) / (n + 1) · (1 + t / Σ excesses)^−k
        odds = ((above + 1) / (count + 1) / share) ** (1 / (above + _IMAGINED))
        return math.exp(start + (excesses.sum() + _IMAGINED * _IMAGINED_EXCESS) * (odds - 1))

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
