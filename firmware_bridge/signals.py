"""Which lights and outputs are on at each moment. The firmware shows the same patterns."""

import math
from collections.abc import Collection

from firmware_bridge.panel import PULSE_GRACE, Display, Mood, Pulse

# Patterns on all lights together, as (period, time on) in seconds
_MOODS = {Mood.UNKNOWN: (1.0, 0.5), Mood.UNAVAILABLE: (2.0, 0.05)}
_REFUSED = (0.1, 0.05)

_LEARNED_SECONDS, _REFUSED_SECONDS = 0.4, 0.8


class Signals:
    """The schedule of a panel's lights and outputs. Each query also returns the time until which its result holds."""

    def __init__(self) -> None:
        self.display = Display()
        self._answer = True, -math.inf
        self._pulses: list[Pulse] = []

    def answered(self, counted: bool, now: float) -> None:
        """Start the feedback for a press on all lights: steady if the press counted, and flickering if not."""
        self._answer = counted, now + (_LEARNED_SECONDS if counted else _REFUSED_SECONDS)

    def add(self, pulse: Pulse, now: float) -> bool:
        """Schedule a pulse. Returns False, and drops the pulse, if it comes too late."""
        self._pulses = [old for old in self._pulses if now < old.at + old.length]
        if now > pulse.at + PULSE_GRACE:
            return False
        self._pulses.append(pulse)
        return True

    def lights(self, fitted: Collection[int], now: float) -> tuple[Collection[int], float]:
        """Return the lights that are lit now, and the time of the next change. Patterns use all `fitted` lights."""
        counted, until = self._answer
        if now < until and counted:
            return fitted, until
        pattern = _REFUSED if now < until else _MOODS.get(self.display.mood)
        if pattern is None:
            return self.display.lights, math.inf
        period, on = pattern
        start = now - now % period
        lit, change = (fitted, start + on) if now < start + on else ((), start + period)
        return lit, min(change, until) if now < until else change

    def outputs(self, now: float) -> tuple[Collection[int], float]:
        """Return the outputs that are held or pulsed on now, and the time at which a pulse next starts or ends."""
        pulsed = {pulse.output for pulse in self._pulses if pulse.at <= now < pulse.at + pulse.length}
        edges = (edge for pulse in self._pulses for edge in (pulse.at, pulse.at + pulse.length) if edge > now)
        return pulsed | self.display.outputs, min(edges, default=math.inf)
