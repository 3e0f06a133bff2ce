"""The host's side of the serial protocol, with no I/O: bytes and times in, inputs and bytes out."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from firmware_bridge.messages import Bare, Checked, LineReader, bare_answer, checked, wire_time
from firmware_bridge.panel import PULSE_GRACE, Display, Pulse, Trigger

HEARTBEAT = 0.2

# A pulse goes to the board this long ahead. Any earlier, and the board's clock error would grow too large.
_PULSE_LEAD = 0.4
_PULSE_RETRY = 0.025

_REMEMBERED = 256

Serial = tuple[int, int]
"""A boot id and a sequence number, which together name one press or trigger."""


@dataclass(frozen=True, slots=True)
class Pressed:
    """A press that is received for the first time, and awaits `HostProtocol.answer`."""

    button: int
    at: float
    serial: Serial | None


class HostProtocol:
    """The host's state machine for the serial protocol. The caller does the I/O, reads the clock and locks."""

    def __init__(self, rng: random.Random | None = None) -> None:
        self._rng = rng or random.SystemRandom()
        self._answers: dict[Serial, bool | None] = {}
        self._display = Display()
        self._pulses: dict[int, tuple[Pulse, float]] = {}  # Each with the time to send it next.
        self._pulse_id = self._rng.getrandbits(16)
        self.lost_pulses = 0
        self.reconnect()

    def reconnect(self) -> None:
        """Reset the connection's state after the port was opened anew, perhaps with another board on it."""
        self._reader = LineReader()
        self._out = bytearray()
        self._checksummed = False
        self._heartbeat_at = 0.0

    def receive(self, data: bytes, now: float) -> list[Pressed | Trigger]:
        """Take in bytes from the board, and return the new presses and triggers. Repeats are left out."""
        inputs = (
            self._bare(message, now) if isinstance(message, Bare) else self._checked(message, now)
            for message in self._reader.feed(data)
        )
        return [each for each in inputs if each]

    def answer(self, press: Pressed, counted: bool, words: str) -> None:
        """Queue ACK or NAK for a press. `words` are sent only in answer to a bare line."""
        if press.serial:
            self._settle(press.serial, counted)
        else:
            self._out += bare_answer(counted, words)

    def show(self, display: Display) -> None:
        """Set the display that each heartbeat carries, and make a heartbeat due at once."""
        self._display, self._heartbeat_at = display, 0.0

    def pulse(self, pulse: Pulse, now: float) -> None:
        """Schedule a pulse. It is sent shortly before its time, and repeated until confirmed or overdue."""
        self._drop_overdue(now)
        self._pulse_id = (self._pulse_id + 1) % 2**16
        self._pulses[self._pulse_id] = pulse, pulse.at - _PULSE_LEAD

    def outgoing(self, now: float) -> bytes:
        """Take the bytes to send now. A board that sends no checksums gets answers only."""
        self._drop_overdue(now)
        if self._checksummed:
            if now >= self._heartbeat_at:
                display = self._display
                self._out += checked("SHOW", int(display.mood), _mask(display.lights), _mask(display.outputs))
                self._heartbeat_at = now + HEARTBEAT
            for id_, (pulse, send_at) in self._pulses.items():
                if now >= send_at:
                    delay = max(0, round(1000 * (pulse.at - now - wire_time(len(self._out) + 27))))
                    self._out += checked("PULSE", id_, pulse.output, delay, round(1000 * pulse.length))
                    self._pulses[id_] = pulse, now + _PULSE_RETRY
        data, self._out = bytes(self._out), bytearray()
        return data

    def next_send(self) -> float | None:
        """Return the time at which the next heartbeat or pulse is due. None until the board sends checksums."""
        if not self._checksummed:
            return None
        return min([self._heartbeat_at, *(send_at for _, send_at in self._pulses.values())])

    def _bare(self, message: Bare, now: float) -> Pressed | Trigger | None:
        if self._checksummed:
            self._out += bare_answer(False, "this serial line uses checksums, so a bare line is noise")
        elif message == Bare("TRIGGER", ""):
            self._out += bare_answer(True, "trigger")
            return Trigger(now)
        elif message.word == "PRESS" and message.rest.isdecimal():
            return Pressed(int(message.rest), now, None)
        else:
            self._out += bare_answer(False, "expected PRESS and the number of a button")
        return None

    def _checked(self, message: Checked, now: float) -> Pressed | Trigger | None:
        sent = now - wire_time(len(checked(message.word, *message.numbers)))
        found: Pressed | Trigger | None = None
        match message.word, message.numbers:
            case "HELLO", (boot,):
                if not boot:
                    # Each id is new and sent once, so two boots cannot share one.
                    self._out += checked("BOOT", self._rng.randrange(1, 2**32))
            case "TOOK", (id_,):
                self._pulses.pop(id_, None)
            case "BUTTON", (boot, sequence, age, button):
                if self._is_new((boot, sequence)):
                    found = Pressed(button, sent - age / 1000, (boot, sequence))
            case "PART", (boot, sequence, age):
                if self._is_new((boot, sequence)):
                    self._settle((boot, sequence), True)
                    found = Trigger(sent - age / 1000)
            case _:
                return None
        self._checksummed = True
        return found

    def _is_new(self, serial: Serial) -> bool:
        """A repeat gets the same answer again, or none while the first is still being learned."""
        if serial in self._answers:
            if (counted := self._answers[serial]) is not None:
                self._settle(serial, counted)
            return False
        self._answers[serial] = None
        settled = [old for old, answer in self._answers.items() if answer is not None]
        for old in settled[:-_REMEMBERED]:
            del self._answers[old]
        return True

    def _settle(self, serial: Serial, counted: bool) -> None:
        self._answers.pop(serial, None)  # Moves it to the end, where it is forgotten last.
        self._answers[serial] = counted
        self._out += checked("ACK" if counted else "NAK", *serial)

    def _drop_overdue(self, now: float) -> None:
        # A pulse that was sent once is not repeated past its time: it may have fired already.
        for id_, (pulse, send_at) in list(self._pulses.items()):
            if now > pulse.at + (PULSE_GRACE if send_at == pulse.at - _PULSE_LEAD else 0):
                del self._pulses[id_]
                self.lost_pulses += 1


def _mask(numbers: Iterable[int]) -> int:
    return sum(1 << (number - 1) for number in numbers)
