"""Connects to the panels, and walks a person through each button, light, trigger and output."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack

from edge_runtime.daemon.adapters.panels import Panels
from edge_runtime.daemon.config.settings import PartsMode, Settings
from edge_runtime.doctor.finding import Finding, Person
from edge_runtime.errors import BadInput
from firmware_bridge.panel import Display, Input, Mood, Press, Pulse

_PATIENCE = 20.0


def examine_panels(settings: Settings, person: Person | None) -> Iterator[Finding]:
    """Check that each panel opens. If all do and a person is there, try each wire."""
    try:
        panels = Panels(settings)
    except BadInput as error:
        yield Finding("GPIO", False, str(error))
        return
    if not panels.all:
        yield Finding("buttons", None, "none are set; give --serial, --gpio or --config")
        return
    inputs: queue.SimpleQueue[Input] = queue.SimpleQueue()
    with ExitStack() as stack:
        for panel in panels.all:
            thread = threading.Thread(target=panel.run, args=[inputs.put, lambda _: None], daemon=True)
            thread.start()
            stack.callback(thread.join, 2)
            stack.callback(panel.stop)
            panel.tried.wait(5)
            yield Finding(panel.name, not panel.problem, panel.problem or "it opens")
        if person and not any(panel.problem for panel in panels.all):
            yield from _Walk(settings, panels, inputs, person).run()
        else:
            yield Finding("wiring", None, "with every panel connected, run this in a terminal to try each wire")


class _Walk:
    def __init__(self, settings: Settings, panels: Panels, inputs: "queue.SimpleQueue[Input]", person: Person) -> None:
        self._settings, self._panels, self._inputs, self._person = settings, panels, inputs, person

    def run(self) -> Iterator[Finding]:
        settings, gpio = self._settings, self._settings.gpio
        self._panels.show(Display(Mood.SURE))
        for number, name in settings.all_buttons.items():
            self._person.tell(f"Press button {number} ({name}). Nothing is learned.")
            yield self._expect(f"button {number}", self._place(gpio.buttons, number))
        modes = [spot.decide for spot in settings.all_spots().values()]
        if any(isinstance(mode, PartsMode) and mode.trigger == "sensor" and not mode.follows for mode in modes):
            self._person.tell("Move something past the part sensor.")
            yield self._expect("trigger", gpio.trigger or "its pin on the serial board")
        for number, name in settings.all_buttons.items():
            if number in gpio.lights.values() or (settings.serial and not name.startswith(":")):
                self._panels.show(Display(Mood.SURE, frozenset([number])))
                lit = self._person.confirm(f"Is light {number} ({name}) on, and no other?")
                advice = f"check {self._place(gpio.lights, number)}, the resistor, and that the long leg faces the pin"
                yield Finding(f"light {number}", lit, "it lights" if lit else advice)
        self._panels.show(Display(Mood.SURE))
        for number, output in settings.all_outputs.items():
            if not self._person.confirm(f"Switch output {number} once? Keep clear of what it moves."):
                yield Finding(f"output {number}", None, "not tried")
                continue
            self._panels.pulse(Pulse(number, time.monotonic() + 0.2, output.length))
            time.sleep(0.2 + output.length)
            moved = self._person.confirm("Did it switch on, and off again?")
            advice = f"check {self._place(gpio.outputs, number)}, the driver's supply, and whether it is inverted"
            yield Finding(f"output {number}", moved, "it switches" if moved else advice)

    def _expect(self, wanted: str, place: str) -> Finding:
        asked = time.monotonic()
        while True:
            try:
                heard = self._inputs.get(timeout=max(0, asked + _PATIENCE - time.monotonic()))
            except queue.Empty:
                return Finding(wanted, False, f"nothing came. It must connect {place} to ground")
            name = f"button {heard.button}" if isinstance(heard, Press) else "trigger"
            if isinstance(heard, Press):
                heard.answer(False, "this is a test")  # An ACK would promise that a label is stored.
            if heard.at >= asked:
                return Finding(
                    wanted, name == wanted, "heard" if name == wanted else f"{name} came. Move it to {place}"
                )

    @staticmethod
    def _place(lines: dict[str, int], number: int) -> str:
        return next((line for line, each in lines.items() if each == number), "its pin on the serial board")
