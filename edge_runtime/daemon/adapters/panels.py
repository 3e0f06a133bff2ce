"""The serial and GPIO panels that the settings ask for, used as one."""

from contextlib import suppress
from difflib import get_close_matches

from msgspec.structs import asdict

from edge_runtime.daemon.config.settings import Settings
from edge_runtime.errors import BadInput
from edge_runtime.results.words import nearest
from firmware_bridge import gpio
from firmware_bridge.panel import Display, Panel, Pulse
from firmware_bridge.serial_panel import SerialPanel

_PI_HEADER = [f"GPIO{number}" for number in range(28)]


class Panels:
    """The serial panel and the GPIO panel, whichever are configured, behind one interface."""

    def __init__(self, settings: Settings) -> None:
        self._wiring = gpio.Wiring(**asdict(settings.gpio))
        self._serial = SerialPanel(settings.serial) if settings.serial else None
        self._gpio = None
        if self._wiring.lines:
            with suppress(OSError):  # The panel reports that, and tries again.
                _check_lines(self._wiring.lines, list(gpio.find_lines()))
            self._gpio = gpio.GpioPanel(self._wiring)
        self.all: list[Panel] = [panel for panel in (self._serial, self._gpio) if panel]

    def show(self, display: Display) -> None:
        """Set the lights and held outputs. An output that has a GPIO line is left out on the serial board."""
        if self._gpio:
            self._gpio.show(display)
        if self._serial:
            self._serial.show(Display(display.mood, display.lights, display.outputs - {*self._wiring.outputs.values()}))

    def pulse(self, pulse: Pulse) -> None:
        """Pulse an output on its GPIO line if it has one, and otherwise on the serial board."""
        if panel := self._gpio if pulse.output in self._wiring.outputs.values() else self._serial:
            panel.pulse(pulse)


def _check_lines(wanted: list[str], present: list[str]) -> None:
    for name in wanted:
        # With no chip yet, only a slip in a Raspberry Pi's names can be told from another board's name.
        valid = present or (_PI_HEADER if name.isdecimal() or get_close_matches(name.upper(), _PI_HEADER) else [name])
        if name not in valid:
            raise BadInput(f"There is no GPIO line '{name}'.{nearest(name, valid)}")
