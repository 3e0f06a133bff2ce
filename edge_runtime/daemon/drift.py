"""Notices when the world moves away from what was taught. It keeps a few counts, and nothing on flash."""

import math
import threading
from collections import deque
from collections.abc import Callable

from edge_runtime.daemon.health import Drift
from edge_runtime.head import Prediction

# Of the latest looks, so many must be unknown to begin an alarm, and so few to end it. About one is usual.
LOOKS, _BEGIN, _END = 40, 12, 4

# Corrections within this many looks are compared with the rate before them.
RECENT = 300
_LEAST_CORRECTIONS, _CHANCE = 5, 0.001

# The rate before fades over this many looks, so that a new normal becomes the normal.
_MEMORY = 20 * RECENT


class DriftWatch:
    """Any thread may call it. A look is a part, a visit, a picture sent in, or a second of a scene."""

    def __init__(self, changed: Callable[[Drift], None]) -> None:
        self._changed, self._lock = changed, threading.Lock()
        self._unknown: deque[bool] = deque(maxlen=LOOKS)
        self._corrections: deque[int] = deque([0], maxlen=RECENT)
        self._looks_before = self._corrections_before = 0.0
        self.drift = Drift(False, False, 0.0, 0.0)

    def look(self, prediction: Prediction) -> None:
        with self._lock:
            self._unknown.append(prediction.novelty > 1)
            if len(self._corrections) == RECENT:
                self._looks_before += 1 - self._looks_before / _MEMORY
                self._corrections_before += self._corrections[0] - self._corrections_before / _MEMORY
            self._corrections.append(0)
            self._judge()

    def corrected(self) -> None:
        """A person gave one taught class where the answer was another."""
        with self._lock:
            self._corrections[-1] += 1
            self._judge()

    def _judge(self) -> None:
        old, unknown, corrections = self.drift, sum(self._unknown), sum(self._corrections)
        shifted = unknown > _END if old.input else unknown >= _BEGIN
        # If the rate were the same, each correction would fall among the recent looks with this probability.
        share = RECENT / (RECENT + self._looks_before)
        chance = _binomial_tail(corrections, corrections + round(self._corrections_before), share)
        more = corrections >= _LEAST_CORRECTIONS and chance < (50 * _CHANCE if old.corrections else _CHANCE)
        self.drift = Drift(shifted, more, unknown / LOOKS, corrections / RECENT)
        if (shifted, more) != (old.input, old.corrections):
            self._changed(self.drift)


def _binomial_tail(least: int, trials: int, share: float) -> float:
    """The probability of `least` successes or more, by the Chernoff bound."""
    if not trials or (rate := least / trials) <= share:
        return 1.0
    rest = (1 - rate) * math.log((1 - rate) / (1 - share)) if rate < 1 else 0
    return math.exp(-trials * (rate * math.log(rate / share) + rest))
