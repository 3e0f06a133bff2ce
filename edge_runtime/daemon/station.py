"""All the spots of a daemon: it opens and closes them as the list of spots says, and switches between jobs."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from edge_runtime import process
from edge_runtime.daemon import events
from edge_runtime.daemon.camera import Camera
from edge_runtime.daemon.config.checks import check_classes
from edge_runtime.daemon.config.settings import PartsMode, Settings, SpotSettings
from edge_runtime.daemon.displays import Displays
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.sorter import Miss, Sorter
from edge_runtime.daemon.spot.loop import SpotLoop
from edge_runtime.daemon.spot.routing import places
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput, EdgeRuntimeError, SpotNotOpen, StateBusy, StateDamaged, StorageError
from edge_runtime.learner.learner import Learner
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.store.spots import Listing, Placement, SpotList
from firmware_bridge.panel import Display

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Shared:
    """What all the spots of a daemon use."""

    cameras: Mapping[str, Camera]
    sorter: Sorter
    displays: Displays
    metrics: Metrics
    emit: events.Emit
    open_learner: Callable[[str, SpotSettings, ExitStack], Learner]
    """The stack closes it."""
    attach: Callable[[Spot, ExitStack], None]
    """Gives a spot its adapters, which the stack stops."""


@dataclass(slots=True)
class _Place:
    """A spot that should run, whether or not it could be opened."""

    settings: SpotSettings
    spot: Spot | None = None
    loop: SpotLoop | None = None
    problem: str | None = None
    adapters: ExitStack = field(default_factory=ExitStack)
    state: ExitStack = field(default_factory=ExitStack)


class Station:
    """The spots by name. One that cannot be opened is tried again, and the others work meanwhile. Thread-safe."""

    def __init__(self, root: Path, settings: Settings, shared: Shared, only: str | None = None) -> None:
        """With `only`, that spot runs alone."""
        self.root, self.settings, self.cameras, self._shared, self._only = root, settings, shared.cameras, shared, only
        self._list, self._listing, self._lock = SpotList(root), Listing(), threading.RLock()
        self._places: dict[str, _Place] = {}
        self._closed = False
        self.job: str | None = None
        self.subscribers: list[Callable[[], None]] = []
        """Called when the spots or the job may have changed."""

    @property
    def spots(self) -> list[Spot]:
        """The spots that are open."""
        return [each.spot for each in self._places.values() if each.spot]

    @property
    def problems(self) -> dict[str, str]:
        """For each spot that could not be opened, the reason."""
        return {name: each.problem for name, each in self._places.items() if each.problem and not each.spot}

    @property
    def jobs(self) -> list[str]:
        """All the jobs that its spots name."""
        return sorted({job for each in self._places.values() for job in each.settings.jobs})

    def running(self) -> dict[str, SpotSettings]:
        """The spots of the chosen job and those with none, open or not."""
        return {name: each.settings for name, each in self._places.items() if each.settings.runs_in(self.job)}

    def find(self, name: str) -> Spot | None:
        """An open spot, at once."""
        return place.spot if (place := self._places.get(name)) else None

    def spot(self, name: str | None) -> Spot:
        """An open spot. One that was just added, brought back or mended is opened now."""
        if not (spot := self.find(name or DEFAULT_SPOT)):
            name = self._list.existing(name)
            self.follow()
            spot = self.find(name)
        if not spot:
            raise SpotNotOpen(self.problems.get(str(name), f"This daemon does not run the spot '{name}'."))
        return spot

    def record_configuration(self) -> None:
        """Note the configured spots and cameras in the state, for commands that run with no daemon."""
        placements = {name: Placement(each.camera, each.mode, each.jobs) for name, each in self._configured().items()}
        with suppress(StorageError, StateDamaged), self._list.editing() as listing:
            if self._only:
                listing.configured.setdefault(self._only, placements.get(self._only, Placement()))
            else:
                listing.cameras, listing.configured = list(self.cameras), placements

    def start(self, *, strict: bool) -> None:
        """Open the spots. A mistake in the configuration is raised, and so is any failure if `strict`."""
        with self._lock:
            failures = self._reconcile()
        for name, error in failures.items():
            is_fatal = isinstance(error, BadInput) or (name == DEFAULT_SPOT and isinstance(error, StateBusy))
            if strict or is_fatal or len(self._places) == 1:
                raise error if name == DEFAULT_SPOT else type(error)(f"The spot '{name}': {error}")
        for name, error in failures.items():
            self._report(name, str(error))

    def follow(self) -> None:
        """Bring the open spots and the job in line with the list of spots."""
        with self._lock:
            known = self.problems
            for name, error in {} if self._closed else self._reconcile().items():
                if known.get(name) != str(error):
                    self._report(name, str(error))
        for subscriber in self.subscribers:
            subscriber()

    def supervise(self, now: float) -> None:
        """Withdraw the decisions that have gone stale."""
        for place in self._places.values():
            if place.loop:
                place.loop.supervise(now)

    def why_silent(self, name: str) -> Miss:
        """Why a spot has not judged a part in time."""
        return place.loop.why_silent() if (place := self._places.get(name)) and place.loop else "unavailable"

    def stop_adapters(self) -> None:
        """Stop every spot's adapters, so that nothing more comes in. This is the first half of the end."""
        with self._lock:
            self._closed = True
        for place in self._places.values():
            place.adapters.close()

    def close(self) -> None:
        """Close every spot's state."""
        self.stop_adapters()
        with ExitStack() as stack:
            for place in self._places.values():
                stack.push(place.state)

    def _configured(self) -> dict[str, SpotSettings]:
        return self.settings.all_spots(has_source=DEFAULT_SPOT in self.cameras)

    def _wanted(self) -> dict[str, SpotSettings]:
        """The configured spots, those that were added, and with no camera those that only have a folder."""
        with suppress(StateDamaged):  # `spots` and `doctor` report it, and the configured spots need no list.
            self._listing = self._list.read()
        wanted, only_camera = self._configured(), next(iter(self.cameras)) if len(self.cameras) == 1 else None
        has_sensor = any(
            isinstance(each.decide, PartsMode) and each.decide.trigger == "sensor" for each in wanted.values()
        )
        for name in self._list.names(self._listing):
            added = self._listing.added.get(name)
            mode = {"mode": added.mode} if added else {"mode": "frames"}
            mode |= {"trigger": "motion"} if mode["mode"] == "parts" and not has_sensor else {}
            fields = {"camera": added.camera or only_camera, "job": added.jobs} if added else {}
            wanted.setdefault(name, msgspec.convert(fields | {"decide": mode}, SpotSettings))
        if self._only:
            return {self._only: wanted.get(self._only, SpotSettings())}
        return wanted

    def _reconcile(self) -> dict[str, EdgeRuntimeError]:
        wanted, failures = self._wanted(), {}
        for name, place in self._places.items():
            if wanted.get(name) != place.settings:
                self._places = {other: each for other, each in self._places.items() if other != name}
                self._retire(name, place)
        self._places = {name: self._places.get(name) or _Place(settings) for name, settings in wanted.items()}
        self._switch_job(self._listing.job if self._listing.job in self.jobs else None)
        for name, place in self._places.items():
            try:
                if not place.spot:
                    self._open(name, place)
            except EdgeRuntimeError as error:
                place.problem, failures[name] = str(error), error
                self._hold_safe(name, place)
        return failures

    def _open(self, name: str, place: _Place) -> None:
        shared, settings = self._shared, place.settings
        camera = self.cameras.get(settings.camera) if settings.camera else None
        inspector = shared.sorter.enrol(name, settings) if settings.mode == "parts" and settings.camera else None
        with ExitStack() as state, ExitStack() as adapters:
            learner = shared.open_learner(name, settings, state)
            check_classes(settings, learner.class_names())
            with process.without_lapack():
                learner.warm_up()
            with suppress(StorageError):  # Names still lead to their classes, unless two have swapped theirs.
                learner.wire(places(settings))
            show = partial(shared.displays.set, name, bool(settings.buttons))
            has_say = camera or settings.outputs or len(self._places) == 1
            spot = Spot(
                learner, settings, camera, shared.metrics.of(name), show if has_say else lambda _: None, shared.emit
            )
            spot.current.set_idle(not settings.runs_in(self.job))
            if problem := spot.current.routing.problem:
                log.warning("%s%s.", spot.prefix, problem)
            shared.attach(spot, adapters)
            if inspector:
                inspector.routing = spot.current.routing
            if camera:
                camera.attach(loop := SpotLoop(spot, camera, inspector))
                adapters.callback(camera.detach, loop)
                place.loop = loop
            adapters.callback(spot.recent.changes.close)
            place.spot, place.problem, place.adapters, place.state = spot, None, adapters.pop_all(), state.pop_all()

    def _retire(self, name: str, place: _Place) -> None:
        self._shared.sorter.dismiss(name)
        if place.spot:
            place.spot.is_removed = name not in self._list.names(self._listing)
            place.spot.current.set_idle(True)
        with place.state, place.adapters:
            self._shared.displays.set(name, False, None)

    def _switch_job(self, job: str | None) -> None:
        is_news = job != self.job
        self._shared.sorter.job = self.job = job  # One assignment, and each part has its spots from its trigger on.
        for name, place in self._places.items():
            if place.spot:
                place.spot.current.set_idle(not place.settings.runs_in(job))
            elif place.problem:
                self._hold_safe(name, place)
        lights = (number for number, name in self.settings.job_buttons.items() if name == job)
        self._shared.displays.set_job_lights(frozenset(lights))
        if is_news:
            self._shared.emit(events.JobChosen(job))
            for camera in self.cameras.values():
                camera.wake()

    def _hold_safe(self, name: str, place: _Place) -> None:
        """A spot that cannot be opened is unavailable. On a belt its safe output is pulsed for each part instead."""
        settings = place.settings
        held = Display(outputs=frozenset() if settings.mode == "parts" else settings.safe_outputs)
        self._shared.displays.set(name, bool(settings.buttons), held if settings.runs_in(self.job) else None)

    def _report(self, name: str, problem: str) -> None:
        log.warning("The spot '%s' is unavailable, and is tried again: %s", name, problem)
        self._shared.emit(events.Unavailable(problem, spot=name))
