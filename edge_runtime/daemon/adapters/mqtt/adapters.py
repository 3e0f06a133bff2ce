"""Gives each spot its connections to the broker. Each has its own, since a connection has only one last will."""

import threading
from contextlib import ExitStack

from edge_runtime.daemon.adapters.mqtt.bridge import MqttBridge
from edge_runtime.daemon.adapters.mqtt.fleet import FleetClient
from edge_runtime.daemon.adapters.mqtt.jobs import JobBridge
from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.presses import Presses
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.station import Station
from edge_runtime.daemon.threads import Threads
from edge_runtime.learner.spots import Spots
from edge_runtime.results.spots import DEFAULT_SPOT


class MqttAdapters:
    """All of the daemon's MQTT clients. With no broker in the settings there are none."""

    def __init__(self, station: Station, spots: Spots, presses: Presses, threads: Threads) -> None:
        self._station, self._spots, self._presses, self._threads = station, spots, presses, threads
        self._settings, self._broker = station.settings, addresses.broker(station.settings.mqtt)
        self._jobs: JobBridge | None = None
        self._stack, self._lock = ExitStack(), threading.Lock()
        station.subscribers.append(self.follow)

    def attach(self, spot: Spot, stack: ExitStack) -> None:
        """Connect a spot until `stack` closes. A default spot that nothing uses stays off the broker."""
        settings = self._settings
        is_unused = spot.name == DEFAULT_SPOT and settings.spots and not (spot.camera or spot.classes())
        if not self._broker or is_unused:
            return
        clients: dict[str, MqttBridge | FleetClient] = {}
        if settings.mqtt.decisions:
            clients["mqtt"] = MqttBridge(spot, settings, self._presses, self._broker)
        if settings.mqtt.fleet:
            clients["fleet"] = FleetClient(spot.learner.fleet, settings, self._broker, spot.name)
        for name, client in clients.items():
            self._threads.add(stack, f"{name} {spot.name}", client.run, client.stop, patience=3)
            spot.devices.append(client)

    def follow(self) -> None:
        """Publish the job, once there are jobs."""
        with self._lock:
            if not self._jobs and self._broker and self._settings.mqtt.decisions and self._station.jobs:
                self._jobs = JobBridge(self._station, self._spots, self._broker)
                self._threads.add(self._stack, "mqtt jobs", self._jobs.run, self._jobs.stop, patience=3)
            if self._jobs:
                self._jobs.wake()

    def close(self) -> None:
        """Disconnect what belongs to no spot."""
        self._stack.close()
