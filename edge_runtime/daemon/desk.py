"""All that buttons, HTTP and MQTT can ask of the daemon. Each of them only translates."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from edge_runtime.binding import Prepared
from edge_runtime.daemon import events
from edge_runtime.daemon.deciding.decider import Subject
from edge_runtime.daemon.drift import DriftWatch
from edge_runtime.daemon.gallery import Gallery
from edge_runtime.daemon.meters import Meters
from edge_runtime.daemon.settings import Settings
from edge_runtime.daemon.stage import Stage
from edge_runtime.errors import NotFound
from edge_runtime.head import Prediction
from edge_runtime.health import Drift, Health, Storage, Summary
from edge_runtime.learner import Learner
from edge_runtime.model import Model
from edge_runtime.reports import Refitted
from edge_runtime.store.folder import storage_problem
from edge_runtime.store.records import Kind, Taught, Undone
from edge_runtime.vision.cameras import Capture
from edge_runtime.vision.pictures import small_jpeg


class Device(Protocol):
    name: str

    @property
    def problem(self) -> str | None: ...


class Desk:
    """Any thread may call it."""

    def __init__(
        self,
        learner: Learner,
        settings: Settings,
        stage: Stage,
        gallery: Gallery,
        meters: Meters,
        capture: Capture | None,
        emit: events.Emit,
    ) -> None:
        self.learner, self.settings, self.stage, self.gallery = learner, settings, stage, gallery
        self.meters, self.emit, self._capture = meters, emit, capture
        self.devices: list[Device] = []
        self.drift = DriftWatch(self._announce_drift)
        self._started = time.monotonic()

    @property
    def has_camera(self) -> bool:
        return self._capture is not None

    def classes(self) -> dict[str, int]:
        """Those that were taught, and those that only have a button so far."""
        waiting = (name for name in self.settings.buttons.values() if not name.startswith(":"))
        return dict(sorted((dict.fromkeys(waiting, 0) | self.learner.model.readout.counts).items()))

    def look(self, picture: bytes, source: str = "") -> Subject:
        with self.meters.inference.measure():
            return Subject(self.learner.look(picture, source))

    def predict(self, picture: bytes) -> tuple[Subject, Prediction]:
        """It joins the recent decisions, where it can be corrected."""
        sight, model = self.look(picture).sight, self.learner.model
        subject = Subject(model.current(sight))
        prediction = model.predict(subject.features)
        self.gallery.add(subject, prediction, is_news=True)
        self.notice(subject, prediction, model, is_look=True)
        return subject, prediction

    def notice(self, subject: Subject, prediction: Prediction, model: Model, *, is_look: bool) -> None:
        """A decision may be worth a label, or a sign of drift."""
        self.gallery.review.offer(subject, prediction, model)
        if is_look:
            self.drift.look(prediction)

    def refit(self, backbone: Prepared | None = None) -> Refitted:
        done = self.learner.refit(backbone)
        self.emit(events.Refit(done.swapped, done.reason, done.recipe))
        return done

    def label(
        self,
        subject: Subject,
        label: str,
        kind: Kind = "press",
        command: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
    ) -> tuple[Taught, int | None]:
        answer, classes = subject.answer, self.learner.model.readout.classes
        with self.meters.learning.measure():
            taught, command = self.learner.teach_sight(subject.to_label(), label, kind, command, receipt, acknowledge)
        subject.example = taught.id
        if taught.previous is None and answer not in (None, taught.label) and taught.label in classes:
            self.drift.corrected()
        if taught.previous != taught.label:
            self.emit(events.Learned(taught.id, taught.label, taught.previous))
        return taught, command

    def undo(self, *, presses_only: bool, receipt: str | None = None) -> Undone:
        undone = self.learner.undo_press(receipt) if presses_only else self.learner.undo()
        self.emit(events.Undone())
        return undone

    def preview(self) -> bytes:
        """The camera's newest frame, whether or not it was looked at."""
        if not (self._capture and self._capture.newest and self.stage.available):
            raise NotFound("There is no camera, or it is unavailable.")
        return small_jpeg(self._capture.newest.render((360, 360)))

    def summary(self) -> Summary:
        return self.learner.summary(self.health())

    def health(self) -> Health:
        devices = {device.name: device.problem for device in self.devices}
        if self._capture:
            problem = None if self.stage.available else self.stage.problem or "no frame yet"
            devices = {self._capture.source.name: problem} | devices
        folder, used = self.learner.folder, 0
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):  # A draft that has just been renamed.
                used += entry.stat().st_size
        storage = Storage(
            used, shutil.disk_usage(folder).free, storage_problem(folder) or self.learner.budget_problem()
        )
        timings = {"inference": self.meters.inference.median, "learning": self.meters.learning.median}
        uptime = time.monotonic() - self._started
        return Health(
            self.settings.mode, self.stage.showing.prediction, devices, storage, timings, uptime, self.drift.drift
        )

    def _announce_drift(self, drift: Drift) -> None:
        self.emit(events.Drifted(drift.input, drift.corrections, str(drift)))
        self.gallery.changes.announce()
