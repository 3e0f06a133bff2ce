"""A panel on a serial port, which may be absent, noisy or pulled out."""

import errno
import logging
import os
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import serial

from firmware_bridge.messages import BAUD
from firmware_bridge.panel import Display, Input, Panel, Press, Pulse
from firmware_bridge.protocol import HostProtocol, Pressed

log = logging.getLogger(__name__)

_ADVICE: dict[int | None, str] = {
    errno.ENOENT: "there is no such port. Plug the board in, and see `ls /dev/serial/by-id`",
    errno.EACCES: "you may not open it. Join the group `dialout`",
    errno.EAGAIN: "another program has it open. Close that",
    errno.EBUSY: "another program has it open. Close that",
}


class SerialPanel(Panel):
    """A panel that is a microcontroller board on a serial port."""

    def __init__(self, port: str) -> None:
        super().__init__(port)
        self._protocol = HostProtocol()
        self._reported_losses = 0

    def show(self, display: Display) -> None:
        """Set the display, and wake the panel's thread to send it."""
        with self._lock:
            self._protocol.show(display)
        self._ring()

    def pulse(self, pulse: Pulse) -> None:
        """Schedule a pulse on one of the board's outputs. A pulse that the board does not confirm is logged."""
        with self._lock:
            self._protocol.pulse(pulse, time.monotonic())
        self._ring()

    def _answer(self, press: Pressed, counted: bool, words: str) -> None:
        with self._lock:
            self._protocol.answer(press, counted, words)
        self._ring()

    def _serve(self, deliver: Callable[[Input], None], connected: Callable[[], None]) -> str | None:
        try:
            # Opening drops old input, whose age nobody knows. Closing first lets the port keep its name.
            with serial.Serial(self.name, BAUD, timeout=0, exclusive=True) as port:
                with suppress(ValueError):  # FTDI adapters hold bytes for 16 ms. Others have no such setting.
                    port.set_low_latency_mode(True)
                with self._lock:
                    self._protocol.reconnect()
                connected()
                while not self._stopped.is_set():
                    self._receive(port, self._send(port), deliver)
                self._send(port)
        except (OSError, termios.error) as error:
            return _ADVICE.get(getattr(error, "errno", None), f"the connection is lost ({error})")
        return None

    def _send(self, port: serial.Serial) -> float | None:
        with self._lock:
            data, due = self._protocol.outgoing(time.monotonic()), self._protocol.next_send()
            losses = self._protocol.lost_pulses
        if data:
            # With a full buffer nobody is reading, so the bytes may go. pyserial's own write would spin.
            with suppress(BlockingIOError):
                os.write(port.fileno(), data)
        if losses > self._reported_losses:
            log.warning("The board on %s did not confirm %d pulse(s).", self.name, losses - self._reported_losses)
            self._reported_losses = losses
        return due

    def _receive(self, port: serial.Serial, due: float | None, deliver: Callable[[Input], None]) -> None:
        if port.fileno() not in self._wait([port.fileno()], due and due - time.monotonic()):
            return
        data = port.read(4096)
        with self._lock:
            inputs = self._protocol.receive(data, time.monotonic())
        for each in inputs:
            if isinstance(each, Pressed):
                receipt = "{}/{}".format(*each.serial) if each.serial else None
                deliver(Press(each.button, each.at, partial(self._answer, each), receipt))
            else:
                deliver(each)
