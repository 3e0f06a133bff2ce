"""Gives every part on the belt exactly one outcome, in time for its outputs, whatever else is stuck."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import PartsMode, SpotSettings
from edge_runtime.daemon.spot.routing import Routing
from firmware_bridge.panel import Pulse

# A decision must come this long before its output is due, to leave time for the serial line.
_MARGIN = 0.04

# With no outputs there is no gate to reach, but a part should not wait for ever.
_PATIENCE = 2.0

Miss = Literal["late", "unavailable"]

_WORST_FIRST = "unavailable", "late", "unknown", "decided"


@dataclass(frozen=True, slots=True)
class Verdict:
    """What one spot says of one part."""

    outcome: events.PartOutcome
    label: str | None
    outputs: frozenset[int]


@dataclass(slots=True, eq=False)
class WaitingPart:
    """A part that has passed its trigger. Its spots are fixed then, so no change of job can split it."""

    number: int
    at: float
    """When it passed the trigger. Delays count from here."""
    deadline: float
    inspectors: list["Inspector"]
    verdicts: dict[str, Verdict] = field(default_factory=dict)


class Inspector:
    """One spot's place on the belt. It stays while the spot is damaged, and then sends its parts to the safe output."""

    def __init__(self, sorter: "Sorter", name: str, settings: SpotSettings) -> None:
        assert isinstance(settings.decide, PartsMode)
        self._sorter, self.name, self.settings, self.mode = sorter, name, settings, settings.decide
        self.source = self.mode.follows or (name if self.mode.trigger == "motion" else None)
        """The spot whose motion triggers its parts, or None for the sensor."""
        self.routing: Routing | None = None

    def trigger(self, at: float) -> WaitingPart | None:
        """This spot has seen a part arrive. Returns the part, unless it has its outcome already."""
        return self._sorter.add(at, self.name)

    def postpone(self, part: WaitingPart, now: float) -> None:
        """This spot sees that a part is still on its way. With no gate to reach, it may take as long as it likes."""
        if not any(each.settings.outputs for each in part.inspectors):
            part.deadline = max(part.deadline, now + _PATIENCE)

    def waiting(self) -> list[WaitingPart]:
        """The parts that this spot has yet to judge."""
        return [each for each in self._sorter.waiting() if self in each.inspectors and self.name not in each.verdicts]

    def decide(self, part: WaitingPart, label: str | None) -> None:
        """Give this spot's answer. It is passed over if the part has gone to the safe output meanwhile."""
        if self.routing and self.routing.can_sort(label):
            self._sorter.record(part, self.name, Verdict("decided", label, self.routing.outputs_for(label)))
        else:
            self._sorter.record(part, self.name, self.unsure("unknown"))

    def miss(self, part: WaitingPart, why: Miss) -> None:
        """This spot has no frame of the part."""
        self._sorter.record(part, self.name, self.unsure(why))

    def unsure(self, outcome: events.PartOutcome) -> Verdict:
        """The verdict for a part with no label."""
        return Verdict(outcome, None, self.routing.outputs_for(None) if self.routing else self.settings.safe_outputs)


class Sorter:
    """Collects the spots' verdicts on each part, and pulses an output if any spot asks for it. Thread-safe."""

    def __init__(self, pulse: Callable[[Pulse], None], emit: events.Emit, added: Callable[[], None]) -> None:
        """`added` tells the thread that calls `expire` that there is a new deadline."""
        self._pulse, self._emit, self._added = pulse, emit, added
        self._numbers = itertools.count(1)
        self._inspectors: dict[str, Inspector] = {}
        self._waiting: dict[int, WaitingPart] = {}
        self._lock = threading.Lock()
        self.job: str | None = None

    def enrol(self, name: str, settings: SpotSettings) -> Inspector:
        """Let a spot in mode `parts` judge the parts of its trigger."""
        with self._lock:
            return self._inspectors.setdefault(name, Inspector(self, name, settings))

    def dismiss(self, name: str) -> None:
        """Leave a spot out of the parts to come."""
        with self._lock:
            self._inspectors.pop(name, None)

    def add(self, at: float, source: str | None = None) -> WaitingPart | None:
        """A part has passed the sensor, or the spot `source`. With no spot of the chosen job, it is unavailable."""
        with self._lock:
            job, wired = self.job, [each for each in self._inspectors.values() if each.source == source]
            running = [each for each in wired if each.settings.runs_in(job)]
            if not (inspectors := running or wired):
                return None
            delays = [output.delay - _MARGIN for each in inspectors for output in each.settings.outputs.values()]
            allowed = min(delays, default=max(each.mode.look_after for each in inspectors) + _PATIENCE)
            part = WaitingPart(next(self._numbers), at, at + allowed, inspectors)
            if not running:
                part.verdicts.update({each.name: each.unsure("unavailable") for each in wired})
                self._settle(part)
                return None
            self._waiting[part.number] = part
        for each in inspectors:
            if not each.routing:
                each.miss(part, "unavailable")
        self._added()
        return part

    def waiting(self) -> list[WaitingPart]:
        """The parts with no outcome yet, oldest first."""
        with self._lock:
            return list(self._waiting.values())

    def record(self, part: WaitingPart, spot: str, verdict: Verdict) -> None:
        """Take one spot's verdict. The last one settles the part."""
        with self._lock:
            part.verdicts.setdefault(spot, verdict)
            if len(part.verdicts) == len(part.inspectors) and self._waiting.pop(part.number, None) is not None:
                self._settle(part)

    def expire(self, now: float, why: Callable[[str], Miss]) -> float | None:
        """Settle the parts that can wait no longer. `why` explains a spot's silence. Returns the next deadline."""
        for part in self.waiting():
            for inspector in part.inspectors if now >= part.deadline else ():
                inspector.miss(part, why(inspector.name))
        return min((part.deadline for part in self.waiting()), default=None)

    def _settle(self, part: WaitingPart) -> None:
        """The worst outcome is the part's. Of spots with the same, one that asks for an output speaks for it."""
        verdicts = {each.name: part.verdicts[each.name] for each in part.inspectors}
        outputs = {n: each.settings.outputs[n] for each in part.inspectors for n in verdicts[each.name].outputs}
        for number, output in sorted(outputs.items()):
            self._pulse(Pulse(number, part.at + output.delay, output.length))
        spot, worst = min(verdicts.items(), key=lambda pair: (_WORST_FIRST.index(pair[1].outcome), not pair[1].outputs))
        labels = {name: verdict.label for name, verdict in verdicts.items()}
        self._emit(events.Part(part.number, worst.label, worst.outcome, sorted(outputs), labels, spot=spot))
