"""The real daemon, with the drawn belt as its camera and a simulated board on its serial port."""

import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from PIL import Image

from edge_runtime.daemon import events
from edge_runtime.daemon.service import Daemon
from edge_runtime.daemon.settings import CONFIRM, UNDO, Parts, Settings
from edge_runtime.demo import belt
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.learner import Learner
from edge_runtime.vision.cameras.source import Renders, Source
from firmware_bridge.simulator import SimulatedBoard

BUTTONS = dict(enumerate([*belt.KINDS, CONFIRM, UNDO], 1))

_FRAME_TIME = 0.04
_PATIENCE = 30.0

_Event = TypeVar("_Event", bound=events.Event)


class Line:
    def __init__(self, state: Path, models: Path | None, board: SimulatedBoard) -> None:
        self._state, self._models, self._board = state, models, board
        self._running = ExitStack()
        self.position = 0.0
        self.decision: events.Decided | None = None
        self.refusal = ""
        self.record: list[bool] = []
        """For each part, whether the first answer was right."""

    @classmethod
    @contextmanager
    def open(cls, state: Path | None, models: Path | None) -> Iterator["Line"]:
        """With no `state` it learns in a temporary folder, never in the user's real one."""
        with tempfile.TemporaryDirectory() as scratch, closing(SimulatedBoard()) as board:
            line = cls(state or Path(scratch), models, board)
            with line._running:
                line.restart()
                yield line

    @property
    def truth(self) -> str:
        return belt.kind_of(round(self.position))

    def restart(self) -> None:
        """Stop the daemon if it runs, and start a new one from what is on the disk."""
        self._running.close()
        self.decision = None
        self._events: queue.SimpleQueue[events.Event] = queue.SimpleQueue()
        self.learner = self._running.enter_context(Learner.open(self._state, models=self._models))
        settings = Settings(serial=self._board.port, buttons=BUTTONS, decide=Parts(label_within=3600))
        daemon = Daemon(self.learner, settings, Source("the drawn belt", self._frames), self._hear)
        self._running.callback(self._running.enter_context(ThreadPoolExecutor(1)).submit(daemon.run).result)
        self._running.callback(daemon.stop)
        self._await(events.Ready)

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
        decision = self.inspect()
        self.record.append(decision.label == self.truth)
        return decision

    def press(self, meaning: str) -> float | None:
        """Seconds from the press to its acknowledgement, or None if it was refused."""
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
        try:
            while not isinstance(event := self._events.get(timeout=_PATIENCE), kind):
                pass
        except queue.Empty:
            raise EdgeRuntimeError("The demo's daemon does not answer. Run `edge-runtime doctor`.") from None
        return event


def _render(position: float, _least: tuple[int, int]) -> Image.Image:
    return belt.picture(position)
