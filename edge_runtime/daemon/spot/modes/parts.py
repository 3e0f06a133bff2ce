"""One decision for each part, from the frame that was taken as it passed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edge_runtime.daemon.config.settings import PartsMode
from edge_runtime.daemon.sorter import Inspector
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Showing, Subject
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.motion import Thumbnail, changed

BACKLOG = 16

# A frame further than this from a part's moment may show another part.
_TOLERANCE = 0.12

_ADAPTATION = 0.05

# Blocked through this many seconds of movement, the barrier has a wrong idea of the empty belt.
_RELEARN = 3.0
_SAMPLES = 200


class PartWatcher(Decider):
    """Judges each part that its inspector is given, and with the motion trigger also finds the parts."""

    def __init__(self, inspector: Inspector, is_idle: Callable[[], bool] = lambda: False) -> None:
        self._settings, self._inspector, self._is_idle = inspector.mode, inspector, is_idle
        self._barrier = Barrier(inspector.mode) if inspector.source == inspector.name else None
        self._recent: deque[Frame] = deque(maxlen=BACKLOG)
        self._used: Frame | None = None

    def step(self, frames: Sequence[Frame], classifier: FrameClassifier, now: float) -> Iterator[Showing]:
        """Look for new parts, and judge each waiting part from the frame nearest to its moment."""
        self._recent.extend(frames)
        for frame in frames:
            if self._barrier and self._barrier.is_broken_by(classifier.glance(frame), frame.at) and not self._is_idle():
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


class Barrier:
    """A light barrier in software: a stripe across the belt, in the middle of the region."""

    def __init__(self, settings: PartsMode) -> None:
        self._motion = settings.motion
        self._stripe = np.s_[:, 22:26] if settings.belt == "horizontal" else np.s_[22:26]
        self._belt: Thumbnail | None = None
        self._blocked: deque[Thumbnail] = deque(maxlen=_SAMPLES)
        self._moved, self._last_at = 0.0, 0.0

    def is_broken_by(self, thumbnail: Thumbnail, at: float) -> bool:
        """Whether a part's front edge has just reached the stripe. It is true once for each part."""
        if self._belt is None:
            self._belt = thumbnail.copy()
        elapsed, self._last_at = at - self._last_at, at
        differs = changed(thumbnail, self._belt, any_light=True)
        covered = differs[self._stripe].mean()
        # It takes less to keep the barrier blocked than to break it, so that an edge cannot count twice.
        if covered < self._motion / (2 if self._blocked else 1):
            self._blocked.clear()
            self._belt[~differs] += _ADAPTATION * (thumbnail - self._belt)[~differs]
            return False
        self._blocked.append(thumbnail)
        if len(self._blocked) == 1:
            self._moved = 0.0
            return True
        if changed(thumbnail, self._blocked[-2]).mean() >= self._motion / 10:  # A halted belt is no fault.
            self._moved += elapsed
        if self._moved > _RELEARN:
            self._belt, self._moved = np.median(np.array(self._blocked), axis=0), 0.0
        return False
