"""All that buttons, HTTP and MQTT can ask of the daemon. Each of them only translates."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.spot.current import CurrentDecision
from edge_runtime.daemon.spot.drift import DriftWatch
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.errors import NotFound
from edge_runtime.head import Prediction
from edge_runtime.inputs.cameras import Capture
from edge_runtime.inputs.pictures import small_jpeg
from edge_runtime.learner.learner import Learner
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state_encoder import Prepared
from edge_runtime.results.reports import Refitted
from edge_runtime.results.status import Drift, Health, Storage, Summary
from edge_runtime.store.changes import Kind
from edge_runtime.store.classes import Reference
from edge_runtime.store.folder import storage_problem
from edge_runtime.store.records import Taught
from edge_runtime.store.steps import Step


class Device(Protocol):
    name: str

    @property
    def problem(self) -> str | None: ...


class Spot:
    """Any thread may call it."""

    def __init__(
        self,
        learner: Learner,
        settings: Settings,
        current: CurrentDecision,
        recent: RecentFrames,
        metrics: Metrics,
        capture: Capture | None,
        emit: events.Emit,
    ) -> None:
        self.learner, self.settings, self.current, self.recent = learner, settings, current, recent
        self.metrics, self.emit, self._capture = metrics, emit, capture
        self.devices: list[Device] = []
        self.drift = DriftWatch(self._announce_drift)
        self._started = time.monotonic()

    @property
    def has_camera(self) -> bool:
        return self._capture is not None

    def classes(self) -> dict[str, int]:
        """Those that were taught, and those that only have a button so far."""
        model = self.learner.model
        waiting = [*Routing(self.settings, model).button_classes.values(), *model.sitting_out]
        return dict(sorted((dict.fromkeys(waiting, 0) | model.readout.counts).items()))

    def look(self, picture: bytes, source: str = "") -> Subject:
        with self.metrics.inference.measure():
            return Subject(self.learner.look(picture, source))

    def predict(self, picture: bytes) -> tuple[Subject, Prediction]:
        """It joins the recent decisions, where it can be corrected."""
        subject, model = self.look(picture), self.learner.model
        while not model.space.gave(subject.embedding):  # A refit has just moved to another backbone.
            subject, model = self.look(picture), self.learner.model
        prediction = model.predict(subject.features)
        self.recent.add(subject, prediction, model.classes, is_news=True)
        self.notice(subject, prediction, model, is_look=True)
        return subject, prediction

    def keep(self, subject: Subject) -> None:
        """After `predict` has answered: hold the picture as it would be stored, and not as it was sent."""
        subject.embedding.original.picture()
        self.recent.trim()

    def notice(self, subject: Subject, prediction: Prediction, model: Snapshot, *, is_look: bool) -> None:
        """A decision may be worth a label, or a sign of drift."""
        self.recent.review.offer(subject, prediction, model)
        if is_look:
            self.drift.look(prediction)

    def refit(self, backbone: Prepared | None = None, *, automatic: bool = False) -> Refitted:
        done = self.learner.refitter.refit(backbone, automatic=automatic)
        self.emit(events.Refit(done.swapped, done.reason, done.recipe))
        return done

    def label(
        self,
        subjects: Sequence[Subject],
        label: str | Reference,
        kind: Kind = "press",
        step: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
    ) -> tuple[list[Taught], int | None]:
        """All of them in one commit, or none."""
        model, embeddings = self.learner.model, [each.to_label() for each in subjects]
        answers = [model.follow(each.answer) if each.answer else None for each in subjects]
        with self.metrics.learning.measure():
            all_taught, step = self.learner.teach_embeddings(embeddings, label, kind, step, receipt, acknowledge)
        for subject, answer, taught in zip(subjects, answers, all_taught, strict=True):
            subject.example = taught.id
            if taught.previous is None and answer not in (None, taught.label) and taught.label in model.readout.counts:
                self.drift.corrected()
            if taught.previous != taught.label:
                self.emit(events.Learned(taught.id, taught.label, taught.previous))
        return all_taught, step

    def undo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        return self._tell(events.Undone, self.learner.undo(step, presses_only=presses_only, receipt=receipt))

    def redo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        return self._tell(events.Redone, self.learner.redo(step, presses_only=presses_only, receipt=receipt))

    def preview(self) -> bytes:
        """The camera's newest frame, whether or not it was looked at."""
        if not (self._capture and self._capture.newest and self.current.available):
            raise NotFound("There is no camera, or it is unavailable.")
        return small_jpeg(self._capture.newest.render((360, 360)))

    def summary(self) -> Summary:
        return self.learner.summary(self.health())

    def health(self) -> Health:
        devices = {device.name: device.problem for device in self.devices}
        if self.settings.outputs:
            devices["outputs"] = Routing(self.settings, self.learner.model).problem
        if self._capture:
            problem = None if self.current.available else self.current.problem or "no frame yet"
            devices = {self._capture.source.name: problem} | devices
        folder, used = self.learner.folder, self.learner.picture_bytes
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):  # A draft that has just been renamed.
                used += entry.stat().st_size
        storage = Storage(
            used, shutil.disk_usage(folder).free, storage_problem(folder) or self.learner.budget_problem()
        )
        timings = {"inference": self.metrics.inference.median, "learning": self.metrics.learning.median}
        uptime = time.monotonic() - self._started
        return Health(
            self.settings.mode, self.current.showing.prediction, devices, storage, timings, uptime, self.drift.drift
        )

    def _tell(self, event: type[events.Undone], step: Step) -> Step:
        self.emit(event(step.step, step.kind, step.examples, step.classes, step.description))
        return step

    def _announce_drift(self, drift: Drift) -> None:
        self.emit(events.Drifted(drift.input, drift.corrections, str(drift)))
        self.recent.changes.announce()
