"""The inference thread: hands the newest frames and the newest model to the decider."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from edge_runtime.daemon.config import settings as modes
from edge_runtime.daemon.events import Event
from edge_runtime.daemon.sorter import Sorter
from edge_runtime.daemon.spot.modes.decider import Decider, FrameClassifier, Showing
from edge_runtime.daemon.spot.modes.parts import PartWatcher
from edge_runtime.daemon.spot.modes.steady import EveryFrame, SteadyState
from edge_runtime.daemon.spot.modes.visits import VisitWatcher
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import Frame

log = logging.getLogger(__name__)


class FrameLoop:
    def __init__(self, spot: Spot, take: Callable[[], Sequence[Frame]], sorter: Sorter) -> None:
        self._spot, self._learner, self._current = spot, spot.learner, spot.current
        self._take, self._sorter = take, sorter
        self._mode, self._timed = spot.settings.decide, spot.metrics.inference.measure
        self._classifier = FrameClassifier(self._current.routing.model, self._timed)
        self._decider = self._new_decider()
        self._frame_at = 0.0
        self._awake, self._stopped = threading.Event(), False
        self.busy_since: float | None = None
        self.problem = "it sends no frames"
        """Why nothing is being decided, if nothing is."""

    def wake(self) -> None:
        self._awake.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def run(self) -> None:
        while self._awake.wait() and not self._stopped:
            self._awake.clear()
            self.busy_since = time.monotonic()
            try:
                self._turn(self._take())
                if self._classifier.keep_frames():
                    self._spot.recent.trim()
                self.problem = "it sends no frames"
            except BadInput as error:
                self.problem = f"its frames cannot be used ({error})"
            self.busy_since = None

    def _turn(self, frames: Sequence[Frame]) -> None:
        model, old = self._learner.model, self._classifier.model
        if model is not old:
            self._classifier = FrameClassifier(model, self._timed)
            self._reroute(Routing(self._spot.settings, model))
        if not model.sees_like(old) or not self._current.available:
            self._decider = self._new_decider()  # What it remembers is about another scene.
        elif model is not old:
            self._present(self._decider.reconsider(self._classifier, time.monotonic()), self._frame_at)
        frame_at = frames[-1].at if frames else self._frame_at
        self._present(self._decider.step(frames, self._classifier, time.monotonic()), frame_at)
        self._frame_at = frame_at
        self._current.present(None, frame_at, time.monotonic())

    def _reroute(self, routing: Routing) -> None:
        """Before the new model's first answer, which may have a new name."""
        if routing.problem and routing.problem != self._current.routing.problem:
            log.warning("%s.", routing.problem)
        self._current.routing = self._sorter.routing = routing

    def _present(self, results: Iterable[Showing | Event], frame_at: float) -> None:
        for result in results:
            if isinstance(result, Showing):
                self._current.present(result, frame_at, time.monotonic())
                if result.subject and result.prediction:
                    self._spot.notice(result.subject, result.prediction, self._classifier.model, is_look=result.is_new)
            else:
                self._spot.emit(result)

    def _new_decider(self) -> Decider:
        match self._mode:
            case modes.FramesMode():
                return EveryFrame(self._mode)
            case modes.StateMode():
                return SteadyState(self._mode)
            case modes.PartsMode():
                return PartWatcher(self._mode, self._sorter)
            case modes.VisitsMode():
                return VisitWatcher(self._mode)
