"""Starts the daemon's threads, watches over them, and stops them in order."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from edge_runtime import process
from edge_runtime.daemon import events, systemd
from edge_runtime.daemon.adapters.mqtt import FleetClient, MqttBridge
from edge_runtime.daemon.adapters.panels import Panels
from edge_runtime.daemon.adapters.socket.server import ControlServer
from edge_runtime.daemon.adapters.web import WebServer
from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.config.loading import check_classes
from edge_runtime.daemon.config.settings import PartsMode, Settings
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.presses import Presses
from edge_runtime.daemon.scheduler import Scheduler
from edge_runtime.daemon.sorter import Sorter
from edge_runtime.daemon.spot.current import STALE, CurrentDecision
from edge_runtime.daemon.spot.loop import FrameLoop
from edge_runtime.daemon.spot.modes import parts
from edge_runtime.daemon.spot.recent import RecentFrames
from edge_runtime.daemon.spot.routing import Routing, places
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import BadInput, EdgeRuntimeError, StorageError
from edge_runtime.inputs.cameras import Capture, Source
from edge_runtime.learner.learner import Learner
from edge_runtime.results.status import SignInLink
from firmware_bridge.panel import Input, Panel, Press

log = logging.getLogger(__name__)

# Work that takes longer than this has hung. A press may have to wait for a `verify` of a large state.
INFERENCE_LIMIT, LEARNING_LIMIT = 10.0, 300.0

_TICK, _LOOK = 0.25, 0.99
_EVENTS = 10_000


class Daemon:
    """With no source it is a learning service for other programs.

    `listener` hears the events on a thread of its own, so a slow one holds nothing up.
    """

    def __init__(self, learner: Learner, settings: Settings, source: Source | None, listener: events.Emit) -> None:
        check_classes(settings, learner.class_names())
        self._settings, self._listener = settings, listener
        self._events: queue.Queue[events.Event | None] = queue.Queue(_EVENTS)
        self._nudges: queue.SimpleQueue[None] = queue.SimpleQueue()  # Unlike an Event, safe in a signal handler.
        self._stopping = False
        self._crashed: str | None = None
        self._web: WebServer | None = None

        self._panels, self._metrics, recent = Panels(settings), Metrics(), RecentFrames()
        with process.without_lapack():
            learner.warm_up()
        with suppress(StorageError):  # Names still lead to their classes, unless two have swapped theirs.
            learner.wire(places(settings))
        self._capture = Capture(source, parts.BACKLOG if settings.mode == "parts" else 1) if source else None
        routing = Routing(settings, learner.model)
        if routing.problem:
            log.warning("%s.", routing.problem)
        self._current = CurrentDecision(routing, self._panels.show, self._emit, recent, time.monotonic())
        self._sorter = Sorter(routing, self._panels.pulse, self._emit, partial(self._nudges.put, None))
        self._spot = Spot(learner, settings, self._current, recent, self._metrics, self._capture, self._emit)
        self._loop = FrameLoop(self._spot, self._capture.take if self._capture else list, self._sorter)
        self._presses = Presses(self._spot)
        broker = addresses.broker(settings.mqtt)
        self._clients: dict[str, MqttBridge | FleetClient] = {}
        if broker and settings.mqtt.decisions:
            self._clients["mqtt"] = MqttBridge(self._spot, self._presses, broker)
        if broker and settings.mqtt.fleet:
            self._clients["fleet"] = FleetClient(learner.fleet, settings, broker, self._emit)
        self._spot.devices += [*self._panels.all, *self._clients.values()]
        learner.subscribe(self._loop.wake)
        learner.subscribe(recent.changes.announce)
        learner.subscribe_to_forget(recent.forget)

    def run(self) -> None:
        """Returns after `stop`, or at the end of a finite source."""
        with ExitStack() as stack:
            start = partial(self._start, stack)
            start("events", self._announce, partial(self._queue_event, None))
            for panel in self._panels.all:
                start(panel.name, partial(panel.run, self._deliver, partial(_report, panel)), panel.stop)
                panel.tried.wait(2)  # Opening a port drops what was sent before, so this comes before `ready`.
            start("learning", self._presses.run, self._presses.stop, patience=30)
            if address := addresses.listening(self._settings.http):
                self._web = WebServer(self._spot, address, may_move=self._settings.http is None)
                start("web", self._web.run, self._web.stop, patience=5)
                self._emit(events.Serving(self._web.url))
            for name, link in self._clients.items():
                start(name, link.run, link.stop, patience=3)
            start("scheduler", (scheduler := Scheduler(self._spot)).run, scheduler.stop)
            try:
                own: dict[str, Callable[..., object]] = {
                    "summary": self._spot.summary,
                    "link": self.link,
                    "refit": self._spot.refit,
                    "undo": self._spot.undo,
                    "redo": self._spot.redo,
                }
                control = ControlServer(self._spot.learner, own)
                start("control", control.run, control.stop)
            except OSError as error:
                log.warning("Other commands cannot change the state while this runs: %s", error)
            if self._capture:
                start("inference", self._loop.run, self._loop.stop)
                start("capture", partial(self._capture.run, self._loop.wake, self._lose_source), self._capture.stop)
            else:
                self._emit(events.Ready())
            process.give_back()
            systemd.notify("READY=1")
            self._supervise()
            systemd.notify("STOPPING=1")
        if self._crashed:
            raise EdgeRuntimeError(f"The daemon stopped because its {self._crashed}. Nothing acknowledged is lost.")

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self._nudges.put(None)

    def link(self) -> SignInLink:
        if not self._web:
            raise BadInput("The page is off. Start the daemon without --http off.")
        return self._web.link()

    def _start(
        self, stack: ExitStack, name: str, run: Callable[[], None], stop: Callable[[], None], patience: float = 1
    ) -> None:
        def guarded() -> None:
            try:
                run()
            except Exception as error:
                log.exception("The %s thread failed.", name)
                self._crashed = f"{name} thread failed: {error}"
            self.stop()

        # A thread that is stuck in a driver must not keep the process alive.
        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        stack.callback(thread.join, patience)
        stack.callback(stop)

    def _supervise(self) -> None:
        interval, report_at, look_at = systemd.watchdog_interval(), 0.0, 0.0
        while not self._stopping:
            now = time.monotonic()
            inference, learning = (now - (since or now) for since in (self._loop.busy_since, self._presses.busy_since))
            if self._capture:
                source_problem = f"{self._capture.source.name}: {self._loop.problem}"
                self._current.check("inference is stuck" if inference > STALE / 2 else source_problem, now)
            # A scene has no parts or visits to count, and may stand still.
            if (
                self._settings.mode in ("frames", "state")
                and now >= look_at
                and (seen := self._current.showing.prediction)
            ):
                self._spot.drift.look(seen, of_a_scene=True)
                look_at = now + _LOOK
            due = self._sorter.expire(now, "late" if self._current.available and inference else "unavailable")
            if interval and now >= report_at and inference < INFERENCE_LIMIT and learning < LEARNING_LIMIT:
                systemd.notify("WATCHDOG=1")
                report_at = now + interval
            with suppress(queue.Empty):
                self._nudges.get(timeout=min(_TICK, max(due - now, 0) if due else _TICK))

    def _deliver(self, event: Input) -> None:
        if isinstance(event, Press):
            if not self._stopping:
                self._presses.submit(event)
            elif not event.receipt:  # The firmware repeats its press to the next daemon, which knows the receipts.
                event.answer(False, "the daemon is stopping")
        elif isinstance(mode := self._settings.decide, PartsMode) and mode.trigger == "sensor":
            self._sorter.add(event.at)
            self._loop.wake()

    def _lose_source(self, reason: str) -> None:
        self._current.lose(reason, time.monotonic())

    def _emit(self, event: events.Event) -> None:
        self._metrics.count(event)
        self._queue_event(event)

    def _queue_event(self, event: events.Event | None) -> None:
        with suppress(queue.Full):  # Nobody has read for a long time.
            self._events.put_nowait(event)

    def _announce(self) -> None:
        while event := self._events.get():
            self._listener(event)


def _report(panel: Panel, problem: str | None) -> None:
    log.warning("%s: %s.", panel.name, f"{problem}. Trying again until it works" if problem else "connected")
