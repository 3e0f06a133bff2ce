"""What people are shown now, and what they were shown a moment ago, when they pressed."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from edge_runtime.daemon import events
from edge_runtime.daemon.camera import STALE
from edge_runtime.daemon.spot.modes.decider import Aside, Showing, Subject
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.errors import BadInput
from edge_runtime.head import Prediction
from edge_runtime.results.answers import Box
from firmware_bridge.panel import Display, Mood

# How far back a press may reach. The firmware repeats one for this long.
_MEMORY = 10.0

_VISITS = 32

# While the label stays, other boxes are a change at most once in so many seconds.
_BOXES = 2.0

_NOTHING = Showing(None, None)


class CurrentDecision:
    """One spot's decision, with its lights and held outputs. Thread-safe. Times are arguments."""

    def __init__(
        self,
        routing: Routing,
        show: Callable[[Display | None], None],
        emit: events.Emit,
        recent: RecentFrames,
        now: float,
    ) -> None:
        self.routing, self._show, self._emit, self._recent = routing, show, emit, recent
        self._lock = threading.Lock()
        self._history: deque[tuple[float, Showing]] = deque([(-math.inf, _NOTHING)])
        self._display: Display | None = None
        self._fresh_at, self._lost_at = now, -math.inf
        self._ready = False
        self._told: tuple[str | None, str | None] | None = None
        self._where: list[Box] = []
        self._where_at = -math.inf
        self.changes = 0
        """Rises when the decision changes, is made again or points elsewhere, but not for each frame."""
        self.is_idle = False
        """The spot belongs to a job that is not chosen, so it shows nothing and switches nothing."""
        self.visits: deque[events.Visit] = deque(maxlen=_VISITS)
        """The latest visits that have ended, for MQTT to take."""
        self.patience = STALE
        """For how many seconds a frame stands for the scene."""
        self.available = False
        self.problem: str | None = None
        self._update(now)

    @property
    def showing(self) -> Showing:
        """The decision that is shown now, with its subject."""
        return self._history[-1][1]

    @property
    def visitors(self) -> int:
        """In mode `visits`, how many visits are going on."""
        showing = self.showing
        return showing.holds_outputs + len(showing.others)

    def present(self, showing: Showing | None, frame_at: float, now: float) -> None:
        """Note that a frame from `frame_at` was dealt with. `showing` is None if that changed nothing."""
        with self._lock:
            if now - frame_at > self.patience or frame_at <= self._lost_at:
                return
            self._fresh_at, showing = frame_at, None if self.is_idle else showing
            if showing:
                self._record(showing, now)
            if not self.available:
                self.available = True
                if self.problem:
                    self.problem = None
                    self._emit(events.Available())
                if not self._ready:
                    self._ready = True
                    self._emit(events.Ready())
                self._recent.changes.announce()
            if showing and showing.subject and (prediction := showing.prediction):
                if is_news := showing.is_new or self._told != (prediction.label, prediction.best):
                    self._emit(events.Decided.of(replace(prediction, where=showing.where), showing.crop))
                self._told = prediction.label, prediction.best
                if is_news or showing.is_revised:
                    self._note_change(now)
                self._recent.add(showing.subject, prediction, self.routing.model.classes, is_news=is_news)
            elif showing:
                self._note_change(now)
                self._recent.changes.announce()
            if now - self._where_at >= _BOXES and not _are_alike(self._where, self.showing.where):
                self._note_change(now)
                self._recent.changes.announce()
            self._update(now)

    def revise(self, aside: Aside) -> None:
        """Bring a visitor that is not showing up to date among the recent decisions."""
        self._recent.add(aside.subject, aside.prediction, self.routing.model.classes, is_news=False)

    def end_visit(self, visit: events.Visit) -> None:
        """Tell of a visit that is over."""
        self._emit(visit)
        self.visits.append(visit)
        self._recent.changes.announce()

    def set_idle(self, is_idle: bool) -> None:
        """Withdraw the decision until the spot's job is chosen again, or end that."""
        with self._lock:
            if is_idle != self.is_idle:
                now = time.monotonic()
                self.is_idle, self._told = is_idle, None
                self._record(_NOTHING, now)
                self._note_change(now)
                self._recent.changes.announce()
                self._update(now)

    def lose(self, reason: str, now: float) -> None:
        """Withdraw the decision, and become unavailable for this reason."""
        with self._lock:
            self._lose(reason, now)

    def check(self, reason: str, now: float) -> None:
        """Become unavailable, for this reason, if frames have stopped."""
        with self._lock:
            if not self.problem and now - self._fresh_at > self.patience:
                self._lose(reason, now)

    def seen_at(self, at: float) -> tuple[Subject, Prediction]:
        """What was showing when a button went down."""
        with self._lock:
            self.require_available()
            showing = next((each for since, each in reversed(self._history) if since <= at), None)
        if not showing:
            raise BadInput("the frame of that press is gone")
        if not (showing.subject and showing.prediction):
            raise BadInput("nothing was showing at that moment")
        if at > showing.until:
            raise BadInput("too late for what was last shown")
        return showing.subject, showing.prediction

    def require_available(self) -> None:
        """Raise BadInput if the spot's job is not chosen or its camera is unavailable."""
        if self.is_idle:
            raise BadInput("the spot's job is not chosen")
        if not self.available:
            raise BadInput("the camera is unavailable")

    def _note_change(self, now: float) -> None:
        self.changes += 1
        self._where, self._where_at = self.showing.where, now

    def _lose(self, reason: str, now: float) -> None:
        self._lost_at = now
        if not self.problem:
            self._record(_NOTHING, now)
            self.available, self._told = False, None
            self._emit(events.Unavailable(reason))
            self._update(now)
        if reason != self.problem:
            self.problem = reason
            self._recent.changes.announce()

    def _record(self, showing: Showing, now: float) -> None:
        self._history.append((now, showing))
        while self._history[1][0] < now - _MEMORY:
            self._history.popleft()

    def _update(self, now: float) -> None:
        routing, showing = self.routing, self.showing
        held = frozenset(number for label in showing.others for number in routing.outputs_for(label))
        if self.is_idle:
            display = None
        elif not self.available:
            # On a belt the safe output is pulsed for each part instead.
            display = Display(outputs=frozenset() if routing.settings.mode == "parts" else routing.outputs_for(None))
        elif not showing.prediction or now > showing.until:
            display = Display(Mood.SURE, outputs=held)
        else:
            label = showing.prediction.label
            display = Display(
                Mood.UNKNOWN if label is None else Mood.SURE,
                routing.lights_for(label),
                held | routing.outputs_for(label) if showing.holds_outputs else held,
            )
        if display != self._display:
            self._display = display
            self._show(display)


def _are_alike(these: list[Box], those: list[Box]) -> bool:
    """Whether each box overlaps one of the other list. A box that shifts by a cell is only jitter."""
    return all(
        any(left < x + w and x < left + width and top < y + h and y < top + height for x, y, w, h in others)
        for boxes, others in ((these, those), (those, these))
        for left, top, width, height in boxes
    )
