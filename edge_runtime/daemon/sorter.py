"""Gives every part on the belt exactly one outcome, in time for its output, whatever else is stuck."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from edge_runtime.daemon import events
from edge_runtime.daemon.spot.routing import Routing
from firmware_bridge.panel import Pulse

# A decision must come this long before its output is due, to leave time for the serial line.
_MARGIN = 0.04

# With no outputs there is no gate to reach, but a part should not wait for ever.
_PATIENCE = 2.0

Miss = Literal["late", "unavailable"]


@dataclass(frozen=True, slots=True)
class WaitingPart:
    number: int
    at: float
    """When it passed the trigger. Delays count from here."""


class Sorter:
    """Any thread may call it. `added` tells the one that calls `expire` that there is a new deadline."""

    def __init__(
        self, routing: Routing, pulse: Callable[[Pulse], None], emit: events.Emit, added: Callable[[], None]
    ) -> None:
        self.routing, self._pulse, self._emit, self._added = routing, pulse, emit, added
        settings = routing.settings
        unhurried = getattr(settings.decide, "look_after", 0) + _PATIENCE
        self._allowed = min((output.delay - _MARGIN for output in settings.outputs.values()), default=unhurried)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, WaitingPart] = {}
        self._lock = threading.Lock()

    def add(self, at: float) -> None:
        with self._lock:
            number = next(self._numbers)
            self._waiting[number] = WaitingPart(number, at)
        self._added()

    def waiting(self) -> list[WaitingPart]:
        with self._lock:
            return list(self._waiting.values())

    def decide(self, part: WaitingPart, label: str | None) -> None:
        """Does nothing if the part has gone to the safe output meanwhile."""
        if self.routing.can_sort(label):
            self._settle(part, label, "decided")
        else:
            self._settle(part, None, "unknown")

    def miss(self, part: WaitingPart, why: Miss) -> None:
        self._settle(part, None, why)

    def expire(self, now: float, why: Miss) -> float | None:
        """Send the parts that can wait no longer to the safe output. Returns when the next one is due."""
        for part in self.waiting():
            if now >= part.at + self._allowed:
                self.miss(part, why)
        return min((part.at + self._allowed for part in self.waiting()), default=None)

    def _settle(self, part: WaitingPart, label: str | None, outcome: Literal["decided", "unknown"] | Miss) -> None:
        with self._lock:
            if self._waiting.pop(part.number, None):
                numbers = sorted(self.routing.outputs_for(label))
                for number in numbers:
                    output = self.routing.settings.outputs[number]
                    self._pulse(Pulse(number, part.at + output.delay, output.length))
                self._emit(events.Part(part.number, label, outcome, numbers))
