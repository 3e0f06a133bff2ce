"""The learning thread: takes each press from its frame to the flash, and only then answers it."""

import queue
import time
from collections.abc import Callable
from dataclasses import dataclass

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import CONFIRM, UNDO
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.store.classes import Reference
from firmware_bridge.panel import Press

_QUEUE = 256


@dataclass(frozen=True, slots=True)
class Reversal:
    """An undo or a redo of a press, and if `step` is given only of that one."""

    is_redo: bool = False
    step: int | None = None


Job = tuple[Subject, Reference] | Reversal
"""What to label and how, or a reversal."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a press came from. The fields are those of `Press`."""

    answer: Callable[[bool, str], None]
    receipt: str | None = None
    button: int | None = None


class Presses:
    def __init__(self, spot: Spot) -> None:
        self._spot = spot
        self._queue: queue.Queue[tuple[Origin, Job | BadInput] | None] = queue.Queue(_QUEUE)
        self.busy_since: float | None = None

    def submit(self, press: Press) -> None:
        self.order(Origin(press.answer, press.receipt, press.button), lambda: self._bind(press))

    def order(self, origin: Origin, bind: Callable[[], Job]) -> None:
        """Binds the press to its frame at once, however long the flash then takes."""
        try:
            job: Job | BadInput = bind()
        except BadInput as error:
            job = error
        try:
            self._queue.put_nowait((origin, job))
        except queue.Full:
            self._refuse(origin, "too many presses are waiting")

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

    def _bind(self, press: Press) -> Job:
        label = self._spot.settings.buttons.get(press.button)
        if label is None:
            raise BadInput(f"button {press.button} has no class; add --button {press.button}=NAME")
        if label == UNDO:
            self._spot.current.require_available()
            return Reversal()
        subject, prediction = self._spot.current.seen_at(press.at)
        if label != CONFIRM:
            return subject, self._spot.current.routing.buttons[press.button]
        if prediction.label is None:
            raise BadInput("the answer was unknown, so there is nothing to confirm")
        return subject, Reference(prediction.label)

    def _learn(self, origin: Origin, job: Job | BadInput) -> None:
        if origin.receipt and self._spot.learner.has_receipt(origin.receipt):
            origin.answer(True, "already done")  # Before a restart that swallowed the answer.
        elif isinstance(job, BadInput):
            raise job
        elif isinstance(job, Reversal):
            reverse = self._spot.redo if job.is_redo else self._spot.undo
            step = reverse(job.step, presses_only=True, receipt=origin.receipt)
            origin.answer(True, f"{'undone' if step.undone else 'redone'}: {step.description}")
        else:
            self._spot.label(
                [job[0]],
                job[1],
                receipt=origin.receipt,
                acknowledge=lambda taught: origin.answer(True, f"{taught.id} {taught.label}"),
            )

    def _refuse(self, origin: Origin, reason: str) -> None:
        self._spot.emit(events.Refused(origin.button, reason))
        origin.answer(False, reason)
