"""A panel wired straight to the board's pins, through the kernel's GPIO character device."""

import errno
import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import gpiod
from gpiod.line import Bias, Direction, Edge, Value

from firmware_bridge.panel import Display, Input, Panel, Press, Pulse, Trigger
from firmware_bridge.signals import Signals

log = logging.getLogger(__name__)

_BUTTON_DEBOUNCE = timedelta(milliseconds=20)
_TRIGGER_DEBOUNCE = timedelta(milliseconds=2)

_ADVICE: dict[int | None, str] = {
    errno.EACCES: "you may not open /dev/gpiochip*. Join the group `gpio`",
    errno.EBUSY: "another program or driver holds one of the lines. `gpioinfo` names it",
}


@dataclass(frozen=True)
class Wiring:
    """A panel's GPIO lines by name, each with the number of its button, light or output.

    Inputs are active when pulled to ground, and the rest when high. `inverted` lines are the reverse.
    """

    buttons: Mapping[str, int] = field(default_factory=dict)
    lights: Mapping[str, int] = field(default_factory=dict)
    outputs: Mapping[str, int] = field(default_factory=dict)
    trigger: str | None = None
    inverted: Collection[str] = ()

    @property
    def inputs(self) -> list[str]:
        """The names of the lines that are read: the buttons and the trigger."""
        return [*self.buttons, *([self.trigger] if self.trigger else [])]

    @property
    def lines(self) -> list[str]:
        """The names of all lines in use."""
        return [*self.inputs, *self.lights, *self.outputs]


def find_lines() -> dict[str, tuple[str, int]]:
    """Map each line's name to its chip and offset. Names are stable, while chip numbers change between kernels."""
    lines: dict[str, tuple[str, int]] = {}
    for path in sorted(map(str, Path("/dev").glob("gpiochip*"))):
        with gpiod.Chip(path) as chip:
            for offset in range(chip.get_info().num_lines):
                if name := chip.get_line_info(offset).name:
                    lines.setdefault(name, (path, offset))
    return lines


class GpioPanel(Panel):
    """A panel on GPIO lines. Only the panel's thread touches the lines, since a request is not thread-safe."""

    def __init__(self, wiring: Wiring) -> None:
        super().__init__("GPIO")
        self._wiring, self._signals = wiring, Signals()

    def show(self, display: Display) -> None:
        """Set the lights and held outputs, and wake the panel's thread to drive them."""
        with self._lock:
            self._signals.display = display
        self._ring()

    def pulse(self, pulse: Pulse) -> None:
        """Schedule a pulse on an output. A pulse that comes too late is logged and dropped."""
        with self._lock:
            in_time = self._signals.add(pulse, time.monotonic())
        self._ring()
        if not in_time:
            log.warning("A pulse on output %d came too late, and was left out.", pulse.output)

    def _answer(self, counted: bool, _words: str) -> None:
        with self._lock:
            self._signals.answered(counted, time.monotonic())
        self._ring()

    def _serve(self, deliver: Callable[[Input], None], connected: Callable[[], None]) -> str | None:
        try:
            lines = find_lines()
            if missing := [name for name in self._wiring.lines if name not in lines]:
                return f"this machine has no line {missing[0]}. `gpioinfo` lists its lines"
            with ExitStack() as stack:
                requests = {name: stack.enter_context(self._request(name, *lines[name])) for name in self._wiring.lines}
                # A released line keeps its level on a Pi, so a relay must be let go first.
                stack.callback(
                    self._drive, requests, dict.fromkeys([*self._wiring.lights, *self._wiring.outputs], False)
                )
                connected()
                self._follow(requests, deliver)
        except OSError as error:
            return _ADVICE.get(error.errno, f"the lines cannot be used ({error})")
        return None

    def _request(self, name: str, chip: str, offset: int) -> gpiod.LineRequest:
        inverted = name in self._wiring.inverted
        if name in self._wiring.inputs:
            settings = gpiod.LineSettings(
                direction=Direction.INPUT,
                active_low=not inverted,
                edge_detection=Edge.RISING,  # Towards active, whichever level that is.
                bias=Bias.PULL_DOWN if inverted else Bias.PULL_UP,
                debounce_period=_TRIGGER_DEBOUNCE if name == self._wiring.trigger else _BUTTON_DEBOUNCE,
            )
        else:
            settings = gpiod.LineSettings(direction=Direction.OUTPUT, active_low=inverted)
        return gpiod.request_lines(chip, config={offset: settings}, consumer="edge-runtime")

    def _follow(self, requests: Mapping[str, gpiod.LineRequest], deliver: Callable[[Input], None]) -> None:
        wiring = self._wiring
        inputs = {requests[name].fd: name for name in wiring.inputs}
        while not self._stopped.is_set():
            with self._lock:
                now = time.monotonic()
                lit, lights_until = self._signals.lights(wiring.lights.values(), now)
                on, outputs_until = self._signals.outputs(now)
            levels = {name: number in on for name, number in wiring.outputs.items()}
            self._drive(requests, levels | {name: number in lit for name, number in wiring.lights.items()})
            ready = self._wait(inputs, min(lights_until, outputs_until, now + 60) - time.monotonic())
            for name in (inputs[descriptor] for descriptor in ready if descriptor in inputs):
                for edge in requests[name].read_edge_events():
                    at = edge.timestamp_ns / 1e9
                    deliver(Trigger(at) if name == wiring.trigger else Press(wiring.buttons[name], at, self._answer))

    @staticmethod
    def _drive(requests: Mapping[str, gpiod.LineRequest], levels: Mapping[str, bool]) -> None:
        for name, active in levels.items():
            requests[name].set_value(requests[name].offsets[0], Value.ACTIVE if active else Value.INACTIVE)
