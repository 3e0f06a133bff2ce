"""The real daemon, with the drawn belt as its camera and a simulated board on its serial port."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace
from PIL import Image

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import CONFIRM, UNDO, PartsMode, Settings
from edge_runtime.daemon.service import Daemon, Startup
from edge_runtime.demo import belt
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.inputs.cameras.source import Renders, Source
from edge_runtime.inputs.pictures import decode
from edge_runtime.learner.learner import Learner
from firmware_bridge.simulator import SimulatedBoard

BUTTONS = dict(enumerate([*belt.KINDS, CONFIRM, UNDO], 1))

GOOD_FIRST = 12
"""So many good washers come before the first flawed one."""

_FRAME_TIME = 0.04
_PATIENCE = 30.0

_Event = TypeVar("_Event", bound=events.Event)


class Line:
    """The demo's production line: a running daemon, the drawn belt and a simulated board."""

    def __init__(self, settings: Settings) -> None:
        self._board = SimulatedBoard()
        self._settings = replace(
            settings, serial=self._board.port, buttons=BUTTONS, decide=PartsMode(label_within=3600)
        )
        self.link = ""
        """Signs a browser in to the page."""
        self._running = ExitStack()
        self.position = -GOOD_FIRST - 1.0
        self.decision: events.Decided | None = None
        self._mapped: tuple[events.Decided, Image.Image] | None = None
        self.refusal = ""
        self.record: list[bool] = []
        """For each part, whether the first answer was right."""

    def close(self) -> None:
        """Stop the daemon, and close the simulated board."""
        with closing(self._board):
            self._running.close()

    @property
    def truth(self) -> str:
        """The true kind of the part in the middle."""
        return belt.kind_of(round(self.position))

    @property
    def number(self) -> int:
        """The place of the part in the middle among all so far, from 1."""
        return round(self.position) + GOOD_FIRST + 1

    def picture(self) -> Image.Image:
        """What the camera sees, under the heat map and boxes if a place stands out."""
        if not ((decision := self.decision) and decision.where):
            return belt.picture(self.position)
        if not self._mapped or self._mapped[0] is not decision:
            jpeg = self.learner.draw_heat(self.learner.embed(belt.picture(self.position)))
            self._mapped = decision, decode(jpeg, belt.SIZE)
        return self._mapped[1]

    def restart(self) -> None:
        """Stop the daemon if it runs, and start a new one from what is on the disk."""
        self._running.close()
        self.decision = None
        self._events: queue.SimpleQueue[events.Event | None] = queue.SimpleQueue()
        self.learner = self._running.enter_context(Learner.open(self._settings.state, models=self._settings.models))
        daemon = Daemon(self._settings, self._hear, Startup(self.learner, Source("the drawn belt", self._frames)))
        running = self._running.enter_context(ThreadPoolExecutor(1)).submit(daemon.run)
        running.add_done_callback(lambda _: self._events.put(None))
        self._running.callback(running.result)
        self._running.callback(daemon.stop)
        self._await(events.Ready)
        if self._settings.http != "off":
            self.link = daemon.link().url

    def inspect(self) -> events.Decided:
        """Trigger the sensor for the part in the middle, and wait for the decision."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            time.sleep(_FRAME_TIME * 2)  # So that the nearest frame shows the belt at rest.
            # A busy machine may miss its moment. The part stands still, so it can be shown again.
            if self._board.trigger() and self._await(events.Part).outcome in ("decided", "unknown"):
                return self._await(events.Decided)
        raise EdgeRuntimeError("The demo's daemon made no decision. Run `edge-runtime doctor`.")

    def inspect_new(self) -> events.Decided:
        """As `inspect`, and add to the record whether the decision was right."""
        decision = self.inspect()
        self.record.append(decision.label == self.truth)
        return decision

    def press(self, meaning: str) -> float | None:
        """Press a button. Returns the seconds until its acknowledgement, or None if it was refused."""
        start = time.perf_counter()
        counted = self._board.press(next(number for number, name in BUTTONS.items() if name == meaning))
        return time.perf_counter() - start if counted else None

    def _frames(self, stopped: threading.Event) -> Renders:
        while not stopped.wait(_FRAME_TIME):
            yield partial(_render, self.position)

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Decided):
            self.decision = event
        elif isinstance(event, events.Refused):
            self.refusal = event.reason
        self._events.put(event)

    def _await(self, kind: type[_Event]) -> _Event:
        with suppress(queue.Empty):
            while event := self._events.get(timeout=_PATIENCE):
                if isinstance(event, kind):
                    return event
        raise EdgeRuntimeError("The demo's daemon does not answer. Run `edge-runtime doctor`.")


def _render(position: float, _least: tuple[int, int]) -> Image.Image:
    return belt.picture(position)
