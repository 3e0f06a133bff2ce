"""The learning thread: takes each press from its frame to the flash, and only then answers it."""

import queue
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import CONFIRM, UNDO
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.station import Station
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.learner.spots import Spots
from edge_runtime.results.examples import Taught
from edge_runtime.store.classes import Reference
from firmware_bridge.panel import Press

_QUEUE = 256


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a press came from. The fields are those of `Press`."""

    answer: Callable[[bool, str], None]
    receipt: str | None = None
    button: int | None = None


Work = Callable[[Origin], None]
"""Carries a press out, and answers it."""


class Presses:
    """A bounded queue of presses, from buttons and from MQTT."""

    def __init__(self, station: Station, spots: Spots, emit: events.Emit) -> None:
        self._station, self._spots, self._emit = station, spots, emit
        self._queue: queue.Queue[tuple[Origin, Sequence[Spot], Work | BadInput] | None] = queue.Queue(_QUEUE)
        self.busy_since: float | None = None

    def submit(self, press: Press) -> None:
        """Take a button's press. It goes to each running spot that has that button."""
        names = [name for name, each in self._station.running().items() if press.button in each.buttons]
        spots = [spot for spot in map(self._station.find, names) if spot]
        self.order(Origin(press.answer, press.receipt, press.button), spots, partial(self._bind, press, names, spots))

    def order(self, origin: Origin, spots: Sequence[Spot], bind: Callable[[], Work]) -> None:
        """Queue a press for these spots. `bind` ties it to its frame at once, however long the flash then takes."""
        try:
            work: Work | BadInput = bind()
        except BadInput as error:
            work = error
        try:
            self._queue.put_nowait((origin, spots, work))
        except queue.Full:
            self._refuse(origin, spots, "too many presses are waiting")

    def stop(self) -> None:
        """End the thread. Presses that are waiting are still learned and answered."""
        self._queue.put(None)

    def run(self) -> None:
        """The learning thread."""
        while item := self._queue.get():
            (origin, spots, work), self.busy_since = item, time.monotonic()
            try:
                if origin.receipt and any(each.learner.has_receipt(origin.receipt) for each in spots):
                    origin.answer(True, "already done")  # Before a restart that swallowed the answer.
                elif isinstance(work, BadInput):
                    raise work
                else:
                    work(origin)
            except EdgeRuntimeError as error:
                self._refuse(origin, spots, str(error))
            self.busy_since = None

    def _bind(self, press: Press, names: list[str], spots: list[Spot]) -> Work:
        if job := self._station.settings.job_buttons.get(press.button):
            return lambda origin: origin.answer(True, f"job {self._spots.set_job(job).job}")
        if not names and press.button in self._station.settings.all_buttons:
            raise BadInput(f"button {press.button} belongs to a job that is not chosen")
        if not names:
            raise BadInput(f"button {press.button} has no class; add --button {press.button}=NAME")
        if all(each.settings.buttons[press.button] == UNDO for each in spots) and spots:
            if len(spots) == 1:
                spots[0].current.require_available()
            return lambda origin: reverse(_last_pressed(spots), False, None, origin)
        if len(spots) < len(names):
            raise BadInput("its spot is unavailable")
        return partial(teach, [_meaning(each, press) for each in spots])

    def _refuse(self, origin: Origin, spots: Sequence[Spot], reason: str) -> None:
        (spots[0].emit if spots else self._emit)(events.Refused(origin.button, reason))
        origin.answer(False, reason)


def teach(lessons: Sequence[tuple[Spot, Subject, Reference]], origin: Origin) -> None:
    """Label one subject in each spot, and answer when the last is on flash. If one is refused, none stays."""

    def acknowledge(taught: Taught) -> None:
        origin.answer(True, f"{taught.id} {taught.label}")

    made: list[tuple[Spot, int]] = []
    try:
        for spot, subject, label in lessons[:-1]:
            if step := spot.label([subject], label)[1]:
                made.append((spot, step))
        spot, subject, label = lessons[-1]
        spot.label([subject], label, receipt=origin.receipt, acknowledge=acknowledge)
    except EdgeRuntimeError:
        for spot, step in made:
            with suppress(EdgeRuntimeError):
                spot.learner.undo(step)
        raise


def reverse(spot: Spot, is_redo: bool, expected: int | None, origin: Origin) -> None:
    """Undo a press, or redo one, and answer with what it was."""
    step = (spot.learner.redo if is_redo else spot.learner.undo)(expected, presses_only=True, receipt=origin.receipt)
    origin.answer(True, f"{'undone' if step.undone else 'redone'}: {step.description}")


def _meaning(spot: Spot, press: Press) -> tuple[Spot, Subject, Reference]:
    subject, prediction = spot.current.seen_at(press.at)
    if spot.settings.buttons[press.button] != CONFIRM:
        return spot, subject, spot.current.routing.buttons[press.button]
    if prediction.label is None:
        raise BadInput("the answer was unknown, so there is nothing to confirm")
    return spot, subject, Reference(prediction.label)


def _last_pressed(spots: Sequence[Spot]) -> Spot:
    """Of spots that share an undo button, the one whose latest step is the latest press."""
    if len(spots) == 1:
        return spots[0]
    latest = {spot: next((each.step for each in spot.learner.steps() if not each.undone), 0) for spot in spots}
    times = {spot: spot.pressed_at[step] for spot, step in latest.items() if step in spot.pressed_at}
    if not times:
        raise BadInput("none of this button's spots has had a press since the start; use `edge-runtime undo --spot`")
    return max(times, key=times.__getitem__)
