"""The learning thread: takes each press from its frame to the flash, and only then answers it."""

import queue
import time
from collections.abc import Callable, Mapping

from edge_runtime.daemon import events
from edge_runtime.daemon.settings import CONFIRM, UNDO
from edge_runtime.daemon.stage import Stage
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.learner import Learner
from edge_runtime.store.records import Sight
from firmware_bridge.panel import Press

_QUEUE = 256

_Job = tuple[Sight, str] | None | BadInput
"""A frame and its label, None for an undo, or why the press cannot count."""


class Presses:
    def __init__(
        self, learner: Learner, buttons: Mapping[int, str], stage: Stage, emit: events.Emit, changed: Callable[[], None]
    ) -> None:
        self._learner, self._buttons, self._stage, self._emit, self._changed = (learner, buttons, stage, emit, changed)
        self._queue: queue.Queue[tuple[Press, _Job] | None] = queue.Queue(_QUEUE)
        self.busy_since: float | None = None

    def submit(self, press: Press) -> None:
        """Binds the press to its frame at once, however long the flash then takes."""
        try:
            job = self._bind(press)
        except BadInput as error:
            job = error
        try:
            self._queue.put_nowait((press, job))
        except queue.Full:
            self._refuse(press, "too many presses are waiting")

    def stop(self) -> None:
        """Presses that are waiting are still learned and answered."""
        self._queue.put(None)

    def run(self) -> None:
        while item := self._queue.get():
            self.busy_since = time.monotonic()
            try:
                self._learn(*item)
            except EdgeRuntimeError as error:
                self._refuse(item[0], str(error))
            self.busy_since = None

    def _bind(self, press: Press) -> _Job:
        label = self._buttons.get(press.button)
        if label is None:
            raise BadInput(f"button {press.button} has no class; add --button {press.button}=NAME")
        if label == UNDO:
            self._stage.require_available()
            return None
        showing = self._stage.seen_at(press.at)
        assert showing.subject
        assert showing.prediction
        if label == CONFIRM and (label := showing.prediction.label) is None:
            raise BadInput("the answer was unknown, so there is nothing to confirm")
        return showing.subject.to_label(), label

    def _learn(self, press: Press, job: _Job) -> None:
        if press.receipt and self._learner.has_receipt(press.receipt):
            press.answer(True, "already done")  # Before a restart that swallowed the answer.
            return
        if isinstance(job, BadInput):
            raise job
        if job is None:
            self._learner.undo_press(press.receipt)
            self._emit(events.Undone())
            press.answer(True, "undone")
        else:
            taught = self._learner.teach_press(*job, press.receipt)
            if taught.previous != taught.label:
                self._emit(events.Learned(taught.id, taught.label, taught.previous))
            press.answer(True, f"{taught.id} {taught.label}")
        self._changed()

    def _refuse(self, press: Press, reason: str) -> None:
        self._emit(events.Refused(press.button, reason))
        press.answer(False, reason)
