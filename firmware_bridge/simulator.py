"""A board in software on a pseudo-terminal, for the demo and for tests. It speaks as the firmware does."""

import itertools
import os
import select
import threading
import time
import tty
from contextlib import suppress

from firmware_bridge.messages import Checked, LineReader, checked, wire_time
from firmware_bridge.panel import Display, Mood, Pulse

_RETRY = 0.1


class SimulatedBoard:
    """A simulated board on a pseudo-terminal.

    Give `port` to the daemon. `display` and `pulses` hold what the daemon has sent.
    """

    def __init__(self) -> None:
        self._wire, self._far = os.openpty()  # The far end stays open, so that hosts may come and go.
        tty.setraw(self._far)
        os.set_blocking(self._wire, False)
        self.port = os.ttyname(self._far)
        self.display = Display()
        self.pulses: dict[int, Pulse] = {}
        self._boot = 0
        self._sequence = itertools.count(1)
        self._answers: dict[tuple[int, ...], bool] = {}
        self._heard = threading.Condition()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="board", daemon=True)
        self._thread.start()

    def press(self, button: int, age: float = 0.0, timeout: float = 10.0) -> bool | None:
        """Send a press that is `age` seconds old. Returns True for ACK, False for NAK, and None if no answer came."""
        return self._ask("BUTTON", time.monotonic() - age, timeout, button)

    def trigger(self, timeout: float = 1.0) -> bool | None:
        """Send a trigger. Returns True for ACK, False for NAK, and None if no answer came."""
        return self._ask("PART", time.monotonic(), timeout)

    def close(self) -> None:
        """Stop the board's thread and close the pseudo-terminal."""
        self._stopped.set()
        self._thread.join()
        os.close(self._wire)
        os.close(self._far)

    def _ask(self, word: str, at: float, timeout: float, *rest: int) -> bool | None:
        sequence, deadline = next(self._sequence), time.monotonic() + timeout
        with self._heard:
            self._heard.wait_for(lambda: self._boot, timeout)
            serial = self._boot, sequence
            while serial not in self._answers and time.monotonic() < deadline:
                self._send(word, *serial, int(1000 * (time.monotonic() - at)), *rest)
                self._heard.wait_for(lambda: serial in self._answers, _RETRY)
            return self._answers.pop(serial, None)

    def _send(self, word: str, *numbers: int) -> None:
        line = checked(word, *numbers)
        time.sleep(wire_time(len(line)))  # The host allows for this, and a pseudo-terminal takes no time.
        with suppress(BlockingIOError):
            os.write(self._wire, line)

    def _listen(self) -> None:
        reader, hello_at = LineReader(), 0.0
        while not self._stopped.is_set():
            if time.monotonic() >= hello_at:
                self._send("HELLO", self._boot)
                hello_at = time.monotonic() + _RETRY
            if select.select([self._wire], [], [], _RETRY)[0]:
                for message in reader.feed(os.read(self._wire, 4096)):
                    if isinstance(message, Checked):
                        with self._heard:
                            self._obey(message)
                            self._heard.notify_all()

    def _obey(self, message: Checked) -> None:
        match message.word, message.numbers:
            case "BOOT", (boot,):
                self._boot = self._boot or boot
            case "ACK" | "NAK", serial:
                self._answers[serial] = message.word == "ACK"
            case "SHOW", (mood, lights, outputs):
                self.display = Display(Mood(mood), _numbers(lights), _numbers(outputs))
            case "PULSE", (id_, output, delay, length):
                self.pulses.setdefault(id_, Pulse(output, time.monotonic() + delay / 1000, length / 1000))
                self._send("TOOK", id_)


def _numbers(mask: int) -> frozenset[int]:
    return frozenset(bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1)
