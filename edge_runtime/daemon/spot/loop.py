"""A spot's turn on its camera's inference thread: hands the newest frames and the newest model to the decider."""

import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial

from edge_runtime.daemon.camera import STALE, Camera
from edge_runtime.daemon.config.settings import FramesMode, PartsMode, StateMode, VisitsMode
from edge_runtime.daemon.events import Event, Visit
from edge_runtime.daemon.sorter import Inspector, Miss
from edge_runtime.daemon.spot.hurry import Hurry
from edge_runtime.daemon.spot.looks import LookChoice
from edge_runtime.daemon.spot.modes import parts
from edge_runtime.daemon.spot.modes.decider import Aside, Decider, FrameClassifier, Showing
from edge_runtime.daemon.spot.modes.passing import PartFollower
from edge_runtime.daemon.spot.modes.steady import EveryFrame, SteadyState
from edge_runtime.daemon.spot.modes.visitors import VisitorWatcher
from edge_runtime.daemon.spot.modes.visits import VisitWatcher
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.store.framing import LookKind

log = logging.getLogger(__name__)

_NO_FRAMES = "it sends no frames"

# In seconds. A part on a belt cannot wait at all.
_WAIT_FOR_CHECKS = 0.05


class SpotLoop:
    """A camera's viewer for one spot. A failure here makes this spot unavailable, and no other."""

    def __init__(self, spot: Spot, camera: Camera, inspector: Inspector | None) -> None:
        self._spot, self._camera, self._inspector, self._current = spot, camera, inspector, spot.current
        self._model, self._was_idle = spot.current.routing.model, False
        self._hurry = Hurry(0 if inspector else _WAIT_FOR_CHECKS, camera.wake)
        self._hurried = self._hurry.snapshot(self._model)
        mode, self._looks = spot.settings.decide, None
        if isinstance(mode, VisitsMode) or (isinstance(mode, PartsMode) and spot.settings.triggers_by_motion):
            self._looks = LookChoice(mode, spot.learner, spot.prefix)
        self._look: LookKind = "region"
        self._decider = self._new_decider()
        self._frame_at, self._problem = 0.0, _NO_FRAMES
        self.backlog = parts.BACKLOG if inspector else 1

    def take(self, frames: Sequence[Frame], decoder: FrameDecoder) -> None:
        """Decide on the frames since the last call."""
        self._current.patience = self._camera.patience
        try:
            self._step(frames, decoder)
            self._problem = _NO_FRAMES
        except BadInput as error:
            self._problem = f"its frames cannot be used ({error})"
        except EdgeRuntimeError as error:
            self._problem = str(error)
        except Exception as error:  # No picture may end the thread, which the camera's other spots need too.
            if self._problem != (problem := f"its frames cannot be used ({error!r})"):
                log.exception("%sA frame could not be judged.", self._spot.prefix)
            self._problem = problem
            self.lose(f"{self._camera.source.name}: {problem}")  # The decider is in doubt, and is now replaced.

    def tidy(self) -> None:
        """Hold the recent frames within their memory."""
        self._spot.recent.trim()

    def lose(self, reason: str) -> None:
        """Withdraw the decision."""
        self._current.lose(reason, time.monotonic())

    def supervise(self, now: float) -> None:
        """From another thread: withdraw the decision if frames have stopped, or this thread is stuck."""
        is_stuck = now - (self._camera.busy_since or now) > STALE / 2
        # A slow camera excuses no slow inference.
        self._current.patience = STALE if now - (self._camera.busy_since or now) > STALE else self._camera.patience
        self._current.check("inference is stuck" if is_stuck else f"{self._camera.source.name}: {self._problem}", now)

    def why_silent(self) -> Miss:
        """Why a part has no verdict from this spot in time."""
        return "late" if self._current.available and self._camera.busy_since else "unavailable"

    def _step(self, frames: Sequence[Frame], decoder: FrameDecoder) -> None:
        model, old, is_idle = self._spot.learner.model, self._model, self._current.is_idle
        judged_by, self._hurried = self._hurried, self._hurry.snapshot(model)
        classifier = FrameClassifier(self._hurried, decoder, self._spot.metrics.inference.measure)
        if model is not old:
            self._model = model
            self._reroute(Routing(self._spot.settings, model))
        # On a belt an idle spot goes on collecting frames, for the parts in flight and the first of its job.
        is_resuming, self._was_idle = self._was_idle and not self._inspector, is_idle
        is_another_scene = model.space != old.space or not self._current.available or is_resuming
        look_before, self._look = self._look, self._choose_look(frames, classifier, is_another_scene)
        if is_another_scene or self._look != look_before:
            self._decider = self._new_decider()  # What it remembers is about another scene, or other pictures of it.
            if self._looks and self._current.showing.subject:  # No decider would ever end that visit.
                self._present([Showing(None, None)], self._frame_at)
        elif self._hurried is not judged_by:
            self._present(self._decider.reconsider(classifier, time.monotonic()), self._frame_at)
        frame_at = frames[-1].at if frames else self._frame_at
        if self._inspector or not is_idle:
            self._present(self._decider.step(frames, classifier, time.monotonic()), frame_at)
        self._frame_at = frame_at
        self._current.present(None, frame_at, time.monotonic())

    def _choose_look(self, frames: Sequence[Frame], classifier: FrameClassifier, is_another_scene: bool) -> LookKind:
        if not self._looks:
            return "region"
        if is_another_scene:
            self._looks.forget_camera()
        return self._looks.look(partial(classifier.proportions, frames[-1])) if frames else self._look

    def _reroute(self, routing: Routing) -> None:
        """Before the new model's first answer, which may have a new name."""
        if routing.problem and routing.problem != self._current.routing.problem:
            log.warning("%s%s.", self._spot.prefix, routing.problem)
        self._current.routing = routing
        if self._inspector:
            self._inspector.routing = routing

    def _present(self, results: Iterable[Showing | Aside | Event], frame_at: float) -> None:
        for result in results:
            if isinstance(result, Showing):
                self._current.present(result, frame_at, time.monotonic())
                if result.subject and result.prediction:
                    self._spot.notice(result.subject, result.prediction, self._hurried, is_look=result.is_new)
            elif isinstance(result, Aside):
                self._current.revise(result)
            elif isinstance(result, Visit):
                self._current.end_visit(result)
            else:
                self._spot.emit(result)

    def _new_decider(self) -> Decider:
        match mode := self._spot.settings.decide:
            case FramesMode():
                return EveryFrame(mode)
            case StateMode():
                return SteadyState(mode)
            case VisitsMode():
                return VisitorWatcher(mode) if self._look == "object" else VisitWatcher(mode)
            case PartsMode():
                assert self._inspector
                if self._look == "region":
                    return parts.PartWatcher(self._inspector, lambda: self._current.is_idle)
                return PartFollower(self._inspector, lambda: self._current.is_idle, crops=self._look == "object")
