"""Groups the frames in which something stands out from the background into one visit with one label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edge_runtime.daemon.config.settings import VisitsMode
from edge_runtime.daemon.events import Event, Visit
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Shot, Showing
from edge_runtime.daemon.spot.modes.sample import VisitSample
from edge_runtime.daemon.spot.modes.steady import Pace
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.motion import Thumbnail, changed

_MOTION, _QUIET = 0.02, 3.0

# The share of each empty frame that goes into the background, which so follows the daylight.
_ADAPTATION = 0.05


@dataclass
class _Visit:
    sample: VisitSample
    start: float
    last: float
    frames: int = 0


class VisitWatcher(Decider):
    """Finds visits against a background that adapts slowly, and gives each one label from the whole region."""

    def __init__(self, settings: VisitsMode) -> None:
        self._settings, self._pace = settings, Pace(settings.rate)
        self._motion, self._quiet = settings.motion or _MOTION, _QUIET if settings.quiet is None else settings.quiet
        self._background: Thumbnail | None = None
        self._visit: _Visit | None = None

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing | Event]:
        """Add the newest frame to the visit if something stands out, and end a visit that is quiet or too long."""
        if not frames or not self._pace.is_due(frame := frames[-1]):
            return
        thumbnail = classifier.glance(frame)
        if self._background is None:
            self._background = thumbnail.copy()
        if changed(thumbnail, self._background, any_light=True).mean() >= self._motion:
            yield from self._present(frame, classifier)
            if self._visit and frame.at - self._visit.start >= self._settings.longest:
                self._background = thumbnail.copy()  # No visitor stays this long: the scene has changed.
                yield from self._end(self._visit, classifier, now)
        else:
            self._background += _ADAPTATION * (thumbnail - self._background)
            if self._visit and frame.at - self._visit.last >= self._quiet:
                yield from self._end(self._visit, classifier, now)
        self._pace.done(frame)

    def _present(self, frame: Frame, classifier: FrameClassifier) -> Iterator[Showing]:
        visit = self._visit
        if not visit or visit.frames % visit.sample.stride == 0:
            shot = Shot(classifier.embed(frame))
            if visit:
                visit.sample.add(shot)
            else:
                visit = self._visit = _Visit(VisitSample(shot), frame.at, frame.at)
            subject = visit.sample.subject
            yield self._show(Showing(subject, classifier.predict(subject), holds_outputs=True, is_new=not visit.frames))
        visit.frames, visit.last = visit.frames + 1, frame.at

    def _end(self, visit: _Visit, classifier: FrameClassifier, now: float) -> Iterator[Showing | Event]:
        self._visit, subject = None, visit.sample.subject
        prediction = classifier.predict(subject)
        yield self._show(Showing(subject, prediction, until=now + self._settings.label_within, is_revised=True))
        yield Visit(prediction.label, prediction.confidence, round(visit.last - visit.start, 2), visit.frames)
