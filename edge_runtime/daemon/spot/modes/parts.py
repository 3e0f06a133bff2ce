"""One decision for each part, from the frame that was taken as it passed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from edge_runtime.daemon.sorter import Inspector
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Showing, Subject
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.conveyor import Barrier, lengthwise

BACKLOG = 16

# A frame further than this from a part's moment may show another part.
_TOLERANCE = 0.12


class PartWatcher(Decider):
    """Judges each part that its inspector is given, and with the motion trigger also finds the parts."""

    def __init__(self, inspector: Inspector, is_idle: Callable[[], bool] = lambda: False) -> None:
        self._settings, self._inspector, self._is_idle = inspector.mode, inspector, is_idle
        self._barrier: Barrier | None = None
        self._recent: deque[Frame] = deque(maxlen=BACKLOG)
        self._used: Frame | None = None

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Look for new parts, and judge each waiting part from the frame nearest to its moment."""
        self._recent.extend(frames)
        for frame in frames if self._inspector.source == self._inspector.name else ():
            thumbnail = lengthwise(classifier.glance(frame), self._settings.belt)
            self._barrier = self._barrier or Barrier(self._settings.motion, thumbnail)
            if self._barrier.is_broken_by(thumbnail, frame.at) and not self._is_idle():
                self._inspector.trigger(frame.at)
        for part in self._inspector.waiting():
            moment = part.at + self._settings.look_after
            if not self._recent or self._recent[-1].at < moment:
                continue
            frame = min(self._recent, key=lambda frame: abs(frame.at - moment))
            if abs(frame.at - moment) > _TOLERANCE or frame is self._used:
                self._inspector.miss(part, "late" if moment < self._recent[0].at else "unavailable")
                yield self._show(Showing(None, None))  # A press now is not meant for the part before.
                continue
            try:
                subject = Subject(classifier.embed(frame))
            except BadInput:
                self._inspector.miss(part, "unavailable")
                yield self._show(Showing(None, None))
                raise
            self._used, prediction = frame, classifier.predict(subject)
            self._inspector.decide(part, prediction.label)
            yield self._show(Showing(subject, prediction, now + self._settings.label_within, is_new=True))
