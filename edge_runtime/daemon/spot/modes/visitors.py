"""Follows each object that comes into the picture, and makes a visit of it with one label from its crops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_runtime.daemon.config.settings import VisitsMode
from edge_runtime.daemon.events import Event, Visit
from edge_runtime.daemon.spot.modes.decider import Aside, Decider, FrameClassifier, Shot, Showing
from edge_runtime.daemon.spot.modes.sample import VisitSample
from edge_runtime.daemon.spot.modes.steady import Pace
from edge_runtime.head import Prediction
from edge_runtime.inputs.blobs import Bounds
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.motion import THRESHOLD, Thumbnail
from edge_runtime.inputs.tracking import Track, Tracker

_FINE = 96, 96

_SMALLEST, _QUIET = 0.003, 1.0

# Runs of the network for one frame, however many visitors there are.
_LOOKS = 2


@dataclass(eq=False)
class _Visitor:
    track: Track
    sample: VisitSample
    prediction: Prediction
    shot: Shot
    """The latest run of the network on it."""
    shot_at: float
    sampled_at: int
    """At which of its sightings the sample last grew."""

    @property
    def has_moved(self) -> bool:
        """Whether a new crop would differ from the latest."""
        return self.track.moved_at > self.shot_at


class VisitorWatcher(Decider):
    """Gives each moving object a visit of its own. It shows the one that came last, which is what a press labels."""

    def __init__(self, settings: VisitsMode) -> None:
        self._settings, self._pace = settings, Pace(settings.rate)
        self._tracker = Tracker(
            smallest=settings.motion or _SMALLEST,
            quiet=_QUIET if settings.quiet is None else settings.quiet,
            still=settings.still,
            longest=settings.longest,
        )
        self._calm: Thumbnail | None = None
        self._visitors: list[_Visitor] = []
        self._waiting: dict[Track, tuple[Frame, Bounds]] = {}  # For their first look.
        self._shown: _Visitor | None = None

    def step(
        self, frames: Sequence[Frame], classifier: FrameClassifier, now: float
    ) -> Iterator[Showing | Aside | Event]:
        """Follow the objects into the newest frame, look at those whose turn it is, and end finished visits."""
        if not frames or not self._pace.is_due(frame := frames[-1]):
            return
        if self._is_astir(frame, classifier):
            self._tracker.update(classifier.thumbnail(frame, _FINE), frame.at)
            yield from self._look(frame, classifier)
            yield from self._end_visits(classifier, now)
        self._pace.done(frame)

    def reconsider(self, classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Judge every visitor again, since each may hold an output."""
        for visitor in self._visitors:
            visitor.prediction = classifier.predict(visitor.sample.subject)
        if self.showing:
            self.showing = self._with_company(self.showing)
        return super().reconsider(classifier, now)

    def _is_astir(self, frame: Frame, classifier: FrameClassifier) -> bool:
        """Whether the frame is worth the tracker's time. An empty, still scene gets only a glance."""
        if self._tracker.tracks:
            self._calm = None
            return True
        glance = classifier.glance(frame)
        if self._calm is not None and np.abs(glance - self._calm).max() < THRESHOLD / 2:
            return False
        self._calm = glance
        return True

    def _look(self, frame: Frame, classifier: FrameClassifier) -> Iterator[Showing | Aside]:
        known = {each.track for each in self._visitors}
        for track in self._tracker.tracks:
            if track not in known and track.is_confirmed and track.last == frame.at and track.is_alone:
                self._waiting[track] = frame, track.blob.bounds
        due = sorted((each for each in self._visitors if _is_due(each, frame)), key=lambda each: each.shot_at)
        # One that has left before its turn cannot wait any longer.
        first = [each for n, each in enumerate(self._waiting) if n < _LOOKS or each not in self._tracker.tracks]
        for track in first:
            yield self._welcome(track, classifier)
        for visitor in [each for each in due if each.has_moved][: max(0, _LOOKS - len(first))]:
            visitor.shot, visitor.shot_at = classifier.embed_object(frame, visitor.track.blob.bounds), frame.at
        for visitor in due:
            if not visitor.has_moved:  # A pose counts for as long as it is held, with no more runs of the network.
                yield from self._sample(visitor, classifier)

    def _welcome(self, track: Track, classifier: FrameClassifier) -> Showing:
        frame, bounds = self._waiting.pop(track)
        shot = classifier.embed_object(frame, bounds)
        sample = VisitSample(shot)
        prediction = classifier.predict(sample.subject)
        self._visitors.append(_Visitor(track, sample, prediction, shot, frame.at, track.sightings))
        return self._present(self._visitors[-1], is_new=True)

    def _sample(self, visitor: _Visitor, classifier: FrameClassifier) -> Iterator[Showing | Aside]:
        visitor.sample.add(visitor.shot)
        visitor.prediction, visitor.sampled_at = classifier.predict(visitor.sample.subject), visitor.track.sightings
        if visitor is self._shown or (self._shown not in self._visitors and not visitor.track.is_resting):
            yield self._present(visitor, is_revised=visitor is not self._shown)
        else:
            yield Aside(visitor.sample.subject, visitor.prediction)

    def _end_visits(self, classifier: FrameClassifier, now: float) -> Iterator[Showing | Aside | Event]:
        for visitor in [each for each in self._visitors if each.track not in self._tracker.tracks]:
            self._visitors.remove(visitor)
            track, subject, prediction = visitor.track, visitor.sample.subject, visitor.prediction
            if visitor is self._shown:
                ended = Showing(subject, prediction, until=now + self._settings.label_within, is_revised=True)
                yield self._show(self._with_company(ended))
            box = bounds.in_frame(classifier.model.region) if (bounds := visitor.sample.bounds) else None
            seconds = round(track.last - track.first, 2)
            yield Visit(prediction.label, prediction.confidence, seconds, track.sightings, track.company, box)
        if self.showing and (showing := self._with_company(self.showing)).others != self.showing.others:
            yield self._show(replace(showing, is_new=False, is_revised=False))

    def _present(self, visitor: _Visitor, *, is_new: bool = False, is_revised: bool = False) -> Showing:
        self._shown, subject = visitor, visitor.sample.subject
        showing = Showing(subject, visitor.prediction, holds_outputs=True, is_new=is_new, is_revised=is_revised)
        return self._show(self._with_company(showing))

    def _with_company(self, showing: Showing) -> Showing:
        others = (each.prediction.label for each in self._visitors if each is not self._shown)
        return replace(showing, others=tuple(others))


def _is_due(visitor: _Visitor, frame: Frame) -> bool:
    """Whether this frame belongs in a visitor's sample. In a crowd, its crop would show two."""
    track, sample = visitor.track, visitor.sample
    is_clear = track.last == frame.at and track.is_alone and sample.wants(track.blob.bounds)
    return is_clear and track.sightings - visitor.sampled_at >= sample.stride
