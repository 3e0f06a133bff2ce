"""All that buttons, HTTP and MQTT can ask of one spot. Each of them only translates."""

import math
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import msgspec

from edge_runtime.daemon import events
from edge_runtime.daemon.camera import Camera
from edge_runtime.daemon.config.settings import PartsMode, SpotSettings, VisitsMode
from edge_runtime.daemon.metrics import SpotMetrics
from edge_runtime.daemon.spot.current import CurrentDecision
from edge_runtime.daemon.spot.drift import DriftWatch
from edge_runtime.daemon.spot.modes.decider import FrameClassifier, Showing, Subject
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.daemon.spot.stills import Still
from edge_runtime.errors import NotFound
from edge_runtime.head.close.examples import Point
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.learner.learner import Learner
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import Commit
from edge_runtime.results.answers import Prediction
from edge_runtime.results.examples import Kind, Taught
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.status import Drift, Health, Status, Storage
from edge_runtime.store.classes import Reference
from edge_runtime.store.folder import storage_problem
from firmware_bridge.panel import Display

_PRESSES_REMEMBERED = 100


class Device(Protocol):
    """Something attached, such as a panel or a broker."""

    name: str

    @property
    def problem(self) -> str | None:
        """Why it does not work, if it does not."""


class Spot:
    """One watched region with its classes and latest decision. Thread-safe."""

    def __init__(
        self,
        learner: Learner,
        settings: SpotSettings,
        camera: Camera | None,
        metrics: SpotMetrics,
        show: Callable[[Display | None], None],
        emit: events.Emit,
    ) -> None:
        self.name, self.learner, self.settings, self.camera, self.metrics = (
            learner.spot,
            learner,
            settings,
            camera,
            metrics,
        )
        self._emit, self._started = emit, time.monotonic()
        self.prefix = "" if self.name == DEFAULT_SPOT else f"{self.name}: "
        """Begins a line of the log about it."""
        self.recent, self.drift = RecentFrames(), DriftWatch(self._announce_drift)
        self.current = CurrentDecision(Routing(settings, learner.model), show, self.emit, self.recent, self._started)
        self.devices: list[Device] = []
        self.is_removed = False
        """Set before its adapters stop, if it will not be back."""
        self.pressed_at: dict[int, float] = {}
        """When the latest presses were stored, by their steps, for an undo button that several spots share."""
        self.edits = time.time_ns() // 1000
        """Rises with each commit, and is unlike any from before a restart."""
        learner.subscribe(self._committed)

    def emit(self, event: events.Event) -> None:
        """Send an event about this spot."""
        self._emit(msgspec.structs.replace(event, spot=self.name))

    def classes(self) -> dict[str, int]:
        """The classes that were taught, and those that only have a button so far."""
        model = self.learner.model
        waiting = [*Routing(self.settings, model).button_classes.values(), *model.sitting_out]
        return dict(sorted((dict.fromkeys(waiting, 0) | model.readout.counts).items()))

    def embed(self, picture: bytes, source: str = "") -> Subject:
        """Run the backbone on a picture that another program has sent."""
        with self.metrics.inference.measure():
            return Subject(self.learner.embed(picture, source))

    def predict(self, picture: bytes) -> tuple[Subject, Prediction]:
        """Classify a picture. It joins the recent decisions, where it can be corrected."""
        subject, model = self.embed(picture), self.learner.model
        while not model.space.gave(subject.embedding):  # A refit has just moved to another backbone.
            subject, model = self.embed(picture), self.learner.model
        prediction = model.predict(subject.features, subject.embedding.patches)
        self.recent.add(subject, prediction, model.classes, is_news=True)
        self.notice(subject, prediction, model, is_look=True)
        return subject, prediction

    def look_now(self) -> tuple[Subject, Prediction]:
        """Classify the camera's newest frame out of turn. It switches nothing, and is no decision."""
        classifier = FrameClassifier(self.learner.model, decoder := FrameDecoder())
        subject = Subject(classifier.embed(self._own_camera().newest()))
        decoder.finish()
        return subject, classifier.predict(subject)

    def keep(self, subject: Subject) -> None:
        """After `predict` has answered: hold the picture as it would be stored, and not as it was sent."""
        subject.embedding.original.picture()
        self.recent.trim()

    def notice(self, subject: Subject, prediction: Prediction, model: Snapshot, *, is_look: bool) -> None:
        """Offer a decision to the review queue, and count it towards drift if it is a new look."""
        self.recent.review.offer(subject, prediction, model)
        if is_look:
            self.drift.look(prediction)

    def label(
        self,
        subjects: Sequence[Subject],
        label: str | Reference,
        kind: Kind = "press",
        step: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
    ) -> tuple[list[Taught], int | None]:
        """Teach frames, parts or visits: all of them in one commit, or none."""
        return self.label_stills(list(map(Still.of, subjects)), label, kind, step, receipt, acknowledge)

    def label_stills(
        self,
        stills: Sequence[Still],
        label: str | Reference,
        kind: Kind = "press",
        step: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
        mark: Point | None = None,
    ) -> tuple[list[Taught], int | None]:
        """As `label`, for exactly these pictures. `mark` is the place on the first that the label is about."""
        model, embeddings = self.learner.model, [each.subject.to_label(each.embedding) for each in stills]
        answers = [model.follow(each.subject.answer) if each.subject.answer else None for each in stills]
        with self.metrics.learning.measure():
            all_taught, step = self.learner.teach_embeddings(embeddings, label, kind, step, receipt, acknowledge, mark)
        if step:
            self.pressed_at = dict([*self.pressed_at.items(), (step, time.monotonic())][-_PRESSES_REMEMBERED:])
        for still, answer, taught in zip(stills, answers, all_taught, strict=True):
            still.subject.example = still.subject.examples[still.embedding.digest] = taught.id
            if taught.previous is None and answer not in (None, taught.label) and taught.label in model.readout.counts:
                self.drift.corrected()
        return all_taught, step

    def age_of(self, showing: Showing) -> float | None:
        """The seconds since a part was judged or a visit ended, or None if the decision is about the present."""
        mode = self.settings.decide
        if not isinstance(mode, PartsMode | VisitsMode) or showing.until == math.inf:
            return None
        return max(time.monotonic() - (showing.until - mode.label_within), 0)

    def preview(self) -> bytes:
        """The camera's newest frame, whether or not it was looked at."""
        return self._own_camera().preview()

    @property
    def problem(self) -> str | None:
        """Why its camera gives no decisions, if it has one and does not."""
        return None if self.current.available or not self.camera else self.current.problem or "no frame yet"

    def status(self, *, with_readiness: bool = True) -> Status:
        """All that `status` shows."""
        return replace(self.learner.status(with_readiness=with_readiness), daemon=self.health())

    def health(self) -> Health:
        """How its devices, storage and timings are doing."""
        devices = {self.camera.source.name: self.problem} if self.camera else {}
        devices |= {device.name: device.problem for device in self.devices}
        if self.settings.outputs:
            devices["outputs"] = Routing(self.settings, self.learner.model).problem
        folder, used = self.learner.folder, self.learner.picture_bytes
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):  # A draft that has just been renamed.
                used += entry.stat().st_size
        problem = storage_problem(folder) or self.learner.budget_problem()
        return Health(
            mode=self.settings.mode,
            decision=self.current.showing.prediction,
            devices=devices,
            storage=Storage(used, shutil.disk_usage(folder).free, problem),
            timings={"inference": self.metrics.inference.median, "learning": self.metrics.learning.median},
            uptime=time.monotonic() - self._started,
            drift=self.drift.drift,
        )

    def _own_camera(self) -> Camera:
        if not self.camera:
            raise NotFound("This spot has no camera.")
        return self.camera

    def _committed(self, commit: Commit) -> None:
        """Every change comes by here, from whichever interface."""
        self.edits += 1
        if commit.forgotten:
            self.recent.forget(commit.forgotten)
        if commit.has_steps:
            examples = {each.example for each in self.recent.review.subjects() if each.example}
            self.recent.review.follow_undo({id_ for id_ in examples if self.learner.label_of(id_) is None})
        for news in commit.news:
            self.emit(events.about(news))
        if self.camera:
            self.camera.wake()
        self.recent.changes.announce()

    def _announce_drift(self, drift: Drift) -> None:
        self.emit(events.Drifted(drift.input, drift.corrections, str(drift)))
        self.recent.changes.announce()
