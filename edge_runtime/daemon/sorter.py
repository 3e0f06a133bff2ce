"""Gives every part on the belt exactly one outcome, in time for its output, whatever else is stuck."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from edge_runtime.daemon import events
from edge_runtime.daemon.spot.routing import Wiring
from firmware_bridge.panel import Pulse

# A decision must come this long before its output is due, to leave time for the serial line.
_MARGIN = 0.04

# With no outputs there is no gate to reach, but a part should not wait for ever.
_PATIENCE = 2.0

Miss = Literal["late", "unavailable"]


@dataclass(frozen=True, slots=True)
class Part:
    number: int
    at: float
    """When it passed the trigger. Delays count from here."""


class Sorter:
    """Any thread may call it. `added` tells the one that calls `expire` that there is a new deadline."""

    def __init__(
        self, wiring: Wiring, pulse: Callable[[Pulse], None], emit: events.Emit, added: Callable[[], None]
    ) -> None:
        self.wiring, self._pulse, self._emit, self._added = wiring, pulse, emit, added
        settings = wiring.settings
        unhurried = getattr(settings.decide, "look_after", 0) + _PATIENCE
        self._allowed = min((output.delay - _MARGIN for output in settings.outputs.values()), default=unhurried)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Part] = {}
        self._lock = threading.Lock()

    def add(self, at: float) -> None:
        with self._lock:
            number = next(self._numbers)
            self._waiting[number] = Part(number, at)
        self._added()

    def waiting(self) -> list[Part]:
        with self._lock:
            return list(self._waiting.values())

    def decide(self, part: Part, label: str | None) -> None:
        """Does nothing if the part has gone to the safe output meanwhile."""
        if self.wiring.can_sort(label):
            self._settle(part, label, "decided")
        else:
            self._settle(part, None, "unknown")

    def miss(self, part: Part, why: Miss) -> None:
        self._settle(part, None, why)

    def expire(self, now: float, why: Miss) -> float | None:
        """Send the parts that can wait no longer to the safe output. Returns when the next one is due."""
        for part in self.waiting():
            if now >= part.at + self._allowed:
                self.miss(part, why)
        return min((part.at + self._allowed for part in self.waiting()), default=None)

    def _settle(self, part: Part, label: str | None, outcome: Literal["decided", "unknown"] | Miss) -> None:
        with self._lock:
            if self._waiting.pop(part.number, None):
                numbers = sorted(self.wiring.outputs_for(label))
                for number in numbers:
                    output = self.wiring.settings.outputs[number]
                    self._pulse(Pulse(number, part.at + output.delay, output.length))
                self._emit(events.Part(part.number, label, outcome, numbers))
