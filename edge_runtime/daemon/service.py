"""Puts the daemon together, watches over its threads, and stops them in order."""

import logging
import queue
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from edge_runtime import process
from edge_runtime.backbones.choice import Choice
from edge_runtime.daemon import events, systemd
from edge_runtime.daemon.adapters.mqtt import MqttAdapters
from edge_runtime.daemon.adapters.panels import Panels
from edge_runtime.daemon.adapters.socket.channel import Channel
from edge_runtime.daemon.adapters.socket.server import SocketServer
from edge_runtime.daemon.adapters.web import WebServer
from edge_runtime.daemon.camera import Camera
from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.config.settings import Settings, SpotSettings
from edge_runtime.daemon.displays import Displays
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.presses import Presses
from edge_runtime.daemon.scheduler import Scheduler
from edge_runtime.daemon.sorter import Sorter
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.spot_commands import LiveSpots
from edge_runtime.daemon.station import Shared, Station
from edge_runtime.daemon.threads import Threads
from edge_runtime.daemon.views import ViewKeeper
from edge_runtime.errors import BadInput, EdgeRuntimeError, StateBusy
from edge_runtime.inputs.cameras import Source, choose_source, choose_source_later
from edge_runtime.inputs.cameras.choose import is_pi_camera
from edge_runtime.learner.learner import Learner
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.results.status import SignInLink
from edge_runtime.store.folder import locate
from edge_runtime.store.spots import SpotList
from firmware_bridge.panel import Input, Panel, Press

log = logging.getLogger(__name__)

# Work that takes longer than this has hung. A press may have to wait for a `verify` of a large state.
INFERENCE_LIMIT, LEARNING_LIMIT = 10.0, 300.0

_TICK, _LOOK = 0.25, 0.99
_RETRY_SPOTS = 10.0
_EVENTS = 10_000


@dataclass(frozen=True, slots=True)
class Startup:
    """What a start can be given beside its settings."""

    learner: Learner | None = None
    """The default spot's, if the caller has opened it. It then stays open."""
    source: Source | None = None
    """The default camera, in place of the one that the settings name."""
    backbone: Choice | None = None
    only: str | None = None
    """Run this spot alone."""
    check: bool = False
    """Only check the settings and get the models ready."""
    joining: bool = False
    """End a `fleet leave`, which a mere restart does not."""
    recording: bool = True
    """Whether these settings are the state's configuration, to be noted for commands."""


_PLAIN = Startup()


class Daemon:
    """Watches every spot, and learns from every interface. With no camera it is a learning service for programs."""

    def __init__(self, settings: Settings, listener: events.Emit, startup: Startup = _PLAIN) -> None:
        """`listener` hears the events on a thread of its own, so a slow one holds nothing up."""
        self._settings, self._listener, self._startup = settings, listener, startup
        self._root = startup.learner.root if startup.learner else locate(settings.state)
        self._events: queue.Queue[events.Event | None] = queue.Queue(_EVENTS)
        self._nudges: queue.SimpleQueue[None] = queue.SimpleQueue()  # Unlike an Event, safe in a signal handler.
        self._follow_spots, self._stopping = threading.Event(), False
        self._web: WebServer | None = None

        self._threads, self._panels, self._metrics = Threads(self.stop), Panels(settings), Metrics()
        self._cameras = {name: Camera(name, source) for name, source in self._sources().items()}
        self._unfinished, self._views = set(self._cameras), self._view_keepers()
        self._sorter = Sorter(self._panels.pulse, self._emit, self._part_added)
        displays = Displays(self._panels.show)
        shared = Shared(self._cameras, self._sorter, displays, self._metrics, self._emit, self._open, self._attach)
        self.station = station = Station(self._root, settings, shared, startup.only)
        self.spots = LiveSpots(station)
        self._presses = Presses(station, self.spots, self._emit)
        self._mqtt = MqttAdapters(station, self.spots, self._presses, self._threads)
        is_taken = self._is_taken()
        if is_taken and not startup.check:
            raise StateBusy(f"{self._root} is in use by another process. Stop that daemon, or choose another state.")
        if startup.recording and not is_taken and (settings.spots or not startup.check):
            station.record_configuration()
        try:
            station.start(strict=startup.check)
            for name, keeper in self._views.items():
                camera = keeper.settle()
                self._cameras[name].source = choose_source(camera.source, camera)
        except BaseException:
            station.close()
            raise

    def run(self) -> None:
        """Run until `stop`, or until every source is finite and has ended. The spots are closed afterwards."""
        with closing(self.station), ExitStack() as stack:
            start = partial(self._threads.add, stack)
            self._threads.begin()
            start("events", self._announce, partial(self._queue_event, None))
            for panel in self._panels.all:
                start(panel.name, partial(panel.run, self._deliver, partial(_report, panel)), panel.stop)
                panel.tried.wait(2)  # Opening a port drops what was sent before, so this comes before `ready`.
            start("learning", self._presses.run, self._presses.stop, patience=30)
            if address := addresses.listening(self._settings.http):
                self._web = WebServer(self.station, self.spots, self._metrics, address, self._settings.http is None)
                start("web", self._web.run, self._web.stop, patience=5)
                self._emit(events.Serving(self._web.url))
            stack.enter_context(closing(self._mqtt)).follow()
            stack.callback(self.station.stop_adapters)
            start("scheduler", (scheduler := Scheduler(self.station)).run, scheduler.stop)
            start("spots", self._keep_following, self._stop_following, patience=30)
            try:
                server = SocketServer(self.station, self.spots, self.link)
                start("socket", server.run, server.stop)
            except OSError as error:
                log.warning("Other commands cannot change the state while this runs: %s", error)
            for camera in self._cameras.values():
                start(f"inference {camera.name}", camera.infer, camera.stop)
                start(f"capture {camera.name}", partial(self._capture, camera), camera.stop, 1 + camera.source.closing)
            if not self._cameras:
                self._emit(events.Ready(spot=self._startup.only or DEFAULT_SPOT))
            process.give_back()
            systemd.notify("READY=1")
            self._supervise()
            systemd.notify("STOPPING=1")
        if crash := self._threads.crash:
            raise EdgeRuntimeError(f"The daemon stopped because its {crash}. Nothing acknowledged is lost.")

    def stop(self) -> None:
        """Make `run` return. Safe in a signal handler."""
        self._stopping = True
        self._nudges.put(None)

    def close(self) -> None:
        """Close the spots of a daemon that has not run."""
        self.station.close()

    def link(self) -> SignInLink:
        """A new link that signs a browser in to the page."""
        if not self._web:
            raise BadInput("The page is off. Start the daemon without --http off.")
        return self._web.link()

    def _sources(self) -> dict[str, Source]:
        given = {DEFAULT_SPOT: self._startup.source} if self._startup.source else {}
        cameras = self._settings.all_cameras
        if (only := self._startup.only) in self._settings.spots:
            cameras = {name: each for name, each in cameras.items() if name == self._settings.all_spots()[only].camera}
        choose = choose_source_later if len(cameras) > 1 and not self._startup.check else choose_source
        return {name: choose(each.source, each) for name, each in cameras.items() if name not in given} | given

    def _view_keepers(self) -> dict[str, ViewKeeper]:
        cameras = {} if self._startup.check else self._settings.all_cameras
        return {
            name: ViewKeeper(each)
            for name, each in cameras.items()
            if name in self._cameras and is_pi_camera(self._cameras[name].source.name)
        }

    def _is_taken(self) -> bool:
        """The default spot's lock does not tell, since a daemon runs on without that spot if it is damaged."""
        if channel := Channel.connect(self._root):
            channel.close()
        return channel is not None

    def _open(self, name: str, spot: SpotSettings, stack: ExitStack) -> Learner:
        settings, startup = self._settings, self._startup
        learner = startup.learner if name == DEFAULT_SPOT else None
        if not learner:
            # A check may come before the spot is listed, and reads its folder as a state of its own.
            state, chosen = (SpotList(self._root).folder(name), None) if startup.check else (self._root, name)
            learner = Learner.open(
                state,
                spot.backbone or startup.backbone,
                spot=chosen,
                models=settings.models,
                threads=settings.threads,
                provider=settings.provider,
                read_only=startup.check,
            )
            stack.enter_context(learner)
        if startup.joining and not startup.check:
            learner.fleet.join()
        return learner

    def _attach(self, spot: Spot, stack: ExitStack) -> None:
        spot.devices += self._panels.all
        if keeper := self._views.get(spot.settings.camera or ""):
            keeper.admit(spot.name, spot.learner)
        self._mqtt.attach(spot, stack)
        if spot.name == DEFAULT_SPOT:  # Its undo may bring back a spot, and its restore other spots and another job.
            spot.learner.subscribe(lambda commit: self._follow_spots.set() if commit.has_steps else None)

    def _keep_following(self) -> None:
        while not self._stopping:
            if self._follow_spots.wait(_RETRY_SPOTS) or self.station.problems:
                self._follow_spots.clear()
                self.station.follow()

    def _stop_following(self) -> None:
        self._stopping = True
        self._follow_spots.set()

    def _capture(self, camera: Camera) -> None:
        camera.capture()
        self._unfinished.discard(camera.name)
        if not self._unfinished:
            self.stop()

    def _supervise(self) -> None:
        interval, report_at, look_at = systemd.watchdog_interval(), 0.0, 0.0
        while not self._stopping:
            now = time.monotonic()
            inference = max((now - (each.busy_since or now) for each in self._cameras.values()), default=0)
            learning = now - (self._presses.busy_since or now)
            self.station.supervise(now)
            if now >= look_at:
                look_at = now + _LOOK
                # A scene has no parts or visits to count, and may stand still.
                for spot in self.station.spots:
                    if spot.settings.mode in ("frames", "state") and (seen := spot.current.showing.prediction):
                        spot.drift.look(seen, of_a_scene=True)
            due = self._sorter.expire(now, self.station.why_silent)
            if interval and now >= report_at and inference < INFERENCE_LIMIT and learning < LEARNING_LIMIT:
                systemd.notify("WATCHDOG=1")
                report_at = now + interval
            with suppress(queue.Empty):
                self._nudges.get(timeout=min(_TICK, max(due - now, 0) if due else _TICK))

    def _deliver(self, event: Input) -> None:
        if not isinstance(event, Press):
            self._sorter.add(event.at)
        elif not self._stopping:
            self._presses.submit(event)
        elif not event.receipt:  # The firmware repeats its press to the next daemon, which knows the receipts.
            event.answer(False, "the daemon is stopping")

    def _part_added(self) -> None:
        self._nudges.put(None)
        for camera in self._cameras.values():
            camera.wake()

    def _emit(self, event: events.Event) -> None:
        self._metrics.count(event)
        self._queue_event(msgspec.structs.replace(event, time=events.now()))

    def _queue_event(self, event: events.Event | None) -> None:
        with suppress(queue.Full):  # Nobody has read for a long time.
            self._events.put_nowait(event)

    def _announce(self) -> None:
        while event := self._events.get():
            self._listener(event)


def _report(panel: Panel, problem: str | None) -> None:
    log.warning("%s: %s.", panel.name, f"{problem}. Trying again until it works" if problem else "connected")
