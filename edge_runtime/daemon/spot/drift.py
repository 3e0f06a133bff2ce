"""Notices when the world moves away from what was taught. It keeps a few counts, and nothing on flash."""

import math
import threading
from collections import deque
from collections.abc import Callable

from edge_runtime.head import Prediction
from edge_runtime.results.status import Drift

# Of the latest looks, so many must be unknown to begin an alarm, and so few to end it. About one is usual.
LOOKS, _BEGIN, _END = 40, 12, 4

# A smaller change shows as a rise in the mean novelty of so many separate things. Chance moves that by 0.07.
THINGS, _RISE = 100, 0.25

# Corrections within this many looks are compared with the rate before them.
RECENT = 300
_LEAST_CORRECTIONS, _CHANCE = 5, 0.001


class Trend:
    """The sum of the latest values, beside that of the ones before. Those fade, so a new normal becomes normal."""

    def __init__(self, length: int) -> None:
        self.length, self._latest = length, deque[float]()
        self.total = self.total_before = self.count_before = 0.0

    def add(self, value: float) -> None:
        """Take one more value, and move the oldest to the ones before if the latest are too many."""
        self._latest.append(value)
        self.total += value
        if len(self._latest) > self.length:
            oldest, kept = self._latest.popleft(), 1 - 1 / (20 * self.length)
            self.total -= oldest
            self.total_before, self.count_before = kept * self.total_before + oldest, kept * self.count_before + 1

    @property
    def rise(self) -> float:
        """How far the latest values' mean lies above the earlier mean, or 0 until there is as much to compare with."""
        enough = self.count_before >= 0.9 * self.length
        return self.total / self.length - self.total_before / self.count_before if enough else 0.0


class DriftWatch:
    """Watches one spot for unfamiliar pictures and for more corrections than usual. Thread-safe.

    A look is a part, a visit, a picture sent in, or a second of a scene.
    """

    def __init__(self, changed: Callable[[Drift], None]) -> None:
        self._changed, self._lock = changed, threading.Lock()
        self._unknown, self._novelty, self._corrections = Trend(LOOKS), Trend(THINGS), Trend(RECENT)
        self._corrected = 0
        self.drift = Drift(False, False, 0.0, 0.0)

    def look(self, prediction: Prediction, *, of_a_scene: bool = False) -> None:
        """Count one look. The looks at a scene are all alike, so a mean of many says no more than one of them."""
        with self._lock:
            self._unknown.add(prediction.novelty > 1)
            if not of_a_scene:
                self._novelty.add(min(max(prediction.novelty, -1), 1))
            self._corrections.add(self._corrected)
            self._corrected = 0
            self._judge()

    def corrected(self) -> None:
        """Count a correction: a person gave one taught class where the answer was another."""
        with self._lock:
            self._corrected += 1
            self._judge()

    def _judge(self) -> None:
        old, unknown, corrections = self.drift, self._unknown.total, self._corrections.total + self._corrected
        if old.input:
            shifted = unknown > _END or self._novelty.rise > _RISE / 2
        else:
            shifted = unknown >= _BEGIN or self._novelty.rise > _RISE
        # If the rate were the same, each correction would fall among the recent looks with this probability.
        share = RECENT / (RECENT + self._corrections.count_before)
        chance = _binomial_tail(corrections, corrections + self._corrections.total_before, share)
        more = corrections >= _LEAST_CORRECTIONS and chance < (50 * _CHANCE if old.corrections else _CHANCE)
        self.drift = Drift(shifted, more, unknown / LOOKS, corrections / RECENT)
        if (shifted, more) != (old.input, old.corrections):
            self._changed(self.drift)


def _binomial_tail(least: float, trials: float, share: float) -> float:
    """The probability of `least` successes or more, by the Chernoff bound."""
    if not trials or (rate := least / trials) <= share:
        return 1.0
    rest = (1 - rate) * math.log((1 - rate) / (1 - share)) if rate < 1 else 0
    return math.exp(-trials * (rate * math.log(rate / share) + rest))
