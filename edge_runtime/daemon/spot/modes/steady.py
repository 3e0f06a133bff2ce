"""Deciding about a scene: frame by frame, or as a state that changes only when it is sure to."""

import math
from collections.abc import Iterator, Sequence

from edge_runtime.daemon.config.settings import FramesMode, StateMode
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Showing, Subject
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.motion import Thumbnail, changed

# Even a still scene gets a look this often, for changes that are too small to count as motion.
_REFRESH = 5.0

# A scene is still after this long. In mode `frames` it then gets a look this often.
_SETTLED = 2.0


class Pace:
    """Picks the first frame of each tick of a clock that all spots share, so that they pick the same frames."""

    def __init__(self, rate: float) -> None:
        self._rate, self._tick = rate, -math.inf

    def is_due(self, frame: Frame) -> bool:
        """Whether no frame of this tick has been dealt with."""
        return self._tick_of(frame) > self._tick

    def done(self, frame: Frame) -> None:
        """Mark this frame's tick as dealt with.

        Call it only after success, so that frames that cannot be decoded never pass for skipped ones.
        """
        self._tick = self._tick_of(frame)

    def _tick_of(self, frame: Frame) -> int:
        return math.floor(frame.at * self._rate + 1e-6)


class EveryFrame(Decider):
    """Decides on each frame, up to a rate.

    A scene that has stood still for a while is mostly just glanced at, until it moves again.
    """

    def __init__(self, settings: FramesMode) -> None:
        self._pace, self._glances = Pace(settings.rate), Pace(min(settings.still_rate, settings.rate))
        self._at_rest = Pace(1 / _SETTLED)
        self._may_rest = settings.still_rate < settings.rate
        self._last: Frame | None = None
        self._reference: Thumbnail | None = None
        self._moved_at = -math.inf

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Classify the newest frame, unless it is not due or the scene is at rest."""
        if (
            not frames
            or not self._pace.is_due(frame := frames[-1])
            or (self._last and frame.render is self._last.render)
        ):
            return
        if self._may_rest and self._glances.is_due(frame):
            thumbnail = classifier.glance(frame)
            self._glances.done(frame)
            if self._reference is None or changed(thumbnail, self._reference).any():
                self._reference, self._moved_at = thumbnail, frame.at
        if self._may_rest and frame.at - self._moved_at > _SETTLED and not self._at_rest.is_due(frame):
            return
        subject, before = Subject(classifier.embed(frame)), self.showing and self.showing.prediction
        self._pace.done(frame)
        self._at_rest.done(frame)
        self._last, prediction = frame, classifier.predict(subject)
        if before and before.label != prediction.label:
            self._moved_at = frame.at
        yield self._show(Showing(subject, prediction, holds_outputs=True))


class SteadyState(Decider):
    """Holds one decision about a scene, and changes it only when another label has lasted."""

    def __init__(self, settings: StateMode) -> None:
        self._settings, self._pace, self._at_rest = settings, Pace(settings.rate), Pace(settings.rate / 2)
        self._reference: Thumbnail | None = None
        self._refresh_at = self._moved_at = -math.inf
        self._glance: Thumbnail | None = None
        self._challenger: tuple[str | None, float] | None = None  # Another label, and since when.
        self._doubted_at = math.inf  # Since when no frame has had the label that is held.

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Judge the newest frame if the scene has changed, another label is on trial, or a refresh is due."""
        if not frames or not self._pace.is_due(frame := frames[-1]):
            return
        # Decoding is most of what a still scene costs, so it is glanced at half as often.
        if frame.at - self._moved_at > _SETTLED and not self._challenger and not self._at_rest.is_due(frame):
            return
        thumbnail = classifier.glance(frame)
        share = 1.0 if self._reference is None else changed(thumbnail, self._reference).mean()
        moved = share >= self._settings.motion
        # Too small to count as motion, but it has come to rest, as leaves and rain do not.
        has_settled = share > 0 and self._glance is not None and not changed(thumbnail, self._glance).any()
        self._glance, self._moved_at = thumbnail, frame.at if moved else self._moved_at
        if moved or has_settled or self._challenger or frame.at >= self._refresh_at:
            self._reference, self._refresh_at = thumbnail, (frame.at // _REFRESH + 1) * _REFRESH
            yield self._judge(frame, classifier)
        self._pace.done(frame)
        self._at_rest.done(frame)

    def reconsider(self, classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Show the new head's answer at once, and drop the label that was on trial."""
        # Keeping the frame for a while lets a second press correct the first.
        self._challenger, self._refresh_at = None, now + _REFRESH
        return super().reconsider(classifier, now)

    def _judge(self, frame: Frame, classifier: FrameClassifier) -> Showing:
        subject = Subject(classifier.embed(frame))
        prediction = classifier.predict(subject)
        held = self.showing and self.showing.prediction
        if held and prediction.label != held.label:
            if not self._challenger:
                self._doubted_at = frame.at
            if not self._challenger or self._challenger[0] != prediction.label:
                self._challenger = prediction.label, frame.at
            # Two other labels that take turns, such as a class and unknown, must not keep the old one for ever.
            steady = self._settings.steady
            if frame.at - self._challenger[1] < steady and frame.at - self._doubted_at < 2 * steady:
                # The label waits, but a press is about what the person sees now.
                return self._show(Showing(subject, held, holds_outputs=True))
        self._challenger = None
        return self._show(Showing(subject, prediction, holds_outputs=True))
