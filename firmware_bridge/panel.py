"""What serial and GPIO have in common: a panel of buttons, lights, a trigger and outputs.

Times are seconds on the monotonic clock. Buttons, lights and outputs count from 1.
"""

import os
import select
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

MAX_NUMBER = 32


@dataclass(frozen=True, slots=True)
class Press:
    """A button press at the time `at`. Call `answer` once, with whether the press counted and a few words."""

    button: int
    at: float
    answer: Callable[[bool, str], None]
    receipt: str | None = None
    """The same for every repeat of one press, where a panel repeats them."""


@dataclass(frozen=True, slots=True)
class Trigger:
    """A signal that a part reached the sensor at the time `at`."""

    at: float


Input = Press | Trigger


class Mood(IntEnum):
    """The state that the lights signal: sure of the label, an unknown picture, or no decision available."""

    SURE = 0
    UNKNOWN = 1
    UNAVAILABLE = 2


@dataclass(frozen=True, slots=True)
class Display:
    """The steady state of a panel: its mood, the lights that are lit and the outputs that are held on."""

    mood: Mood = Mood.UNAVAILABLE
    lights: frozenset[int] = frozenset()
    outputs: frozenset[int] = frozenset()
    """Those that are held on."""


@dataclass(frozen=True, slots=True)
class Pulse:
    """An order to switch `output` on at the time `at`, for `length` seconds."""

    output: int
    at: float
    length: float


# A pulse that cannot start within this of its time is dropped: it would hit another part.
PULSE_GRACE = 0.02


class Panel(ABC):
    """The base class of a set of buttons, lights, a trigger and outputs.

    `run` is the panel's thread, and reconnects until `stop`. The other methods are thread-safe.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.problem: str | None = "not connected yet"
        self.tried = threading.Event()
        """Set after the first try to connect, whether or not that worked."""
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._bell = os.fdopen(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC), "rb", buffering=0)

    @abstractmethod
    def show(self, display: Display) -> None:
        """Set the mood, the lights and the held outputs."""

    @abstractmethod
    def pulse(self, pulse: Pulse) -> None:
        """Schedule a pulse on an output."""

    def run(self, deliver: Callable[[Input], None], report: Callable[[str | None], None]) -> None:
        """Connect and pass each input to `deliver`, reconnecting until `stop`.

        `report` is called with each new problem, and with None when the problem is over.
        """

        def set_problem(problem: str | None) -> None:
            if problem != self.problem and (problem or self.tried.is_set()):
                report(problem)
            self.problem = problem
            self.tried.set()

        while not self._stopped.is_set():
            if problem := self._serve(deliver, lambda: set_problem(None)):
                set_problem(problem)
                self._stopped.wait(0.5)

    def stop(self) -> None:
        """Ask `run` to return, without waiting for it."""
        self._stopped.set()
        self._ring()

    def __del__(self) -> None:
        self._bell.close()

    @abstractmethod
    def _serve(self, deliver: Callable[[Input], None], connected: Callable[[], None]) -> str | None:
        """One connection, until it is stopped or fails. Returns why it failed."""

    def _ring(self) -> None:
        os.eventfd_write(self._bell.fileno(), 1)

    def _wait(self, descriptors: Iterable[int], timeout: float | None) -> list[int]:
        """Wait for a readable descriptor, the timeout or another thread's `_ring`. Returns the readable ones."""
        ready = select.select([*descriptors, self._bell.fileno()], [], [], timeout and max(timeout, 0))[0]
        with suppress(BlockingIOError):
            os.eventfd_read(self._bell.fileno())
        return ready
