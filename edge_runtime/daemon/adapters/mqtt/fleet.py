"""Exchanges contributions with a fleet through a broker.

Each device retains its contribution in pieces, and a few bytes with that one's revision. All listen to the
revisions, and fetch a contribution only when theirs is older.
"""

import logging
import math
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessage

from edge_runtime.daemon.adapters.mqtt.connection import Connection
from edge_runtime.daemon.adapters.mqtt.fetcher import Fetcher
from edge_runtime.daemon.adapters.mqtt.pieces import REVISION, UPLOAD
from edge_runtime.daemon.adapters.mqtt.sender import Sender
from edge_runtime.daemon.config.addresses import Broker
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.errors import StorageError
from edge_runtime.learner.fleet import Fleet
from edge_runtime.results.fleet import Meeting, Merged
from edge_runtime.results.spots import DEFAULT_SPOT

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0


class FleetClient:
    """Keeps one spot's contributions in step with its fleet, through a broker.

    The client's thread only posts what it hears. All else happens on the thread that calls `run`.
    """

    def __init__(
        self,
        sharer: Fleet,
        settings: Settings,
        broker: Broker,
        spot: str = DEFAULT_SPOT,
        merged: Callable[[Merged], None] = lambda _: None,
    ) -> None:
        """`merged` hears of each contribution that has changed the model."""
        mqtt = settings.mqtt
        self.name = f"fleet '{mqtt.fleet}' at {broker}"
        self._sharer, self._base = sharer, f"edge-runtime-fleet/{quote(str(mqtt.fleet), safe='')}"
        if spot != DEFAULT_SPOT:  # A spot shares with its namesakes on the other devices.
            self._base += f"/spots/{quote(spot, safe='')}"
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._connection = Connection(
            broker,
            mqtt,
            f"edge_runtime_fleet_{secrets.token_hex(6)}",
            connected=partial(self._inbox.put, self._connected),
            received=lambda message: self._inbox.put(partial(self._received, message)),
        )
        self._client = client = self._connection.client
        meeting = Meeting(str(mqtt.fleet), str(broker), broker.user, mqtt.ca_file, mqtt.cert_file, mqtt.key_file)
        self._sender = Sender(sharer, settings, meeting, client, self._base)
        self._fetcher = Fetcher(sharer, client, self._base, merged)
        client.on_publish = client.on_subscribe = self._post_acknowledgement
        self._stopped = threading.Event()
        self._look_at = -math.inf
        self._has_left = False
        self._failure: str | None = None

    @property
    def problem(self) -> str | None:
        """Why sharing does not work in full, or None if it does."""
        left = "this device has left it. `edge-runtime fleet join` joins it again" if self._has_left else None
        return self._connection.problem or self._failure or left or self._sender.problem or self._fetcher.problem

    def run(self) -> None:
        """Connect, and exchange contributions until `stop`."""
        with self._connection:
            while not self._stopped.is_set():
                self._turn()

    def stop(self) -> None:
        """Make `run` return."""
        self._stopped.set()
        self._inbox.put(lambda: None)

    def withdraw(self, patience: float) -> str | None:
        """For a device that has left: clear what the broker retains of it. Returns why not, if that failed."""
        deadline, self._connection.is_quiet = time.monotonic() + patience, True
        with self._connection:
            while not self._sender.has_withdrawn and time.monotonic() < deadline and not self._connection.has_failed:
                self._turn()
            return None if self._sender.has_withdrawn else self._connection.problem or "it does not answer"

    def _turn(self) -> None:
        with suppress(queue.Empty):
            self._inbox.get(timeout=_LOOK_EVERY)()
            for _ in range(self._inbox.qsize()):
                self._inbox.get()()
        if not self._client.is_connected():
            return
        try:
            self._synchronise(time.monotonic())
            self._failure = None
        except StorageError as error:  # A full disk, say. What was not merged is asked for again.
            if self._failure != (failure := str(error)):
                log.warning("%s: %s", self.name, failure)
            self._failure = failure
            self._stopped.wait(5 * _LOOK_EVERY)

    def _synchronise(self, now: float) -> None:
        if self._fetcher.merge_arrivals(self.name) or now >= self._look_at:
            self._look_at, fleet = now + _LOOK_EVERY, self._sharer.status()
            self._has_left = fleet.has_left
            self._sender.look(fleet, self._fetcher.announced.get(str(fleet.device)), now)
            self._fetcher.look(fleet, now)
        self._sender.pump()

    def _connected(self) -> None:
        self._client.subscribe(f"{self._base}/+/{REVISION}")
        self._sender.start_afresh()
        self._fetcher.resume()
        self._look_at = -math.inf

    def _received(self, message: MQTTMessage) -> None:
        device, _, end = message.topic.removeprefix(f"{self._base}/").partition("/")
        if end == REVISION:
            self._fetcher.hear(device, bytes(message.payload))
            self._look_at = -math.inf
        elif end == UPLOAD:
            self._sender.hear(device, bytes(message.payload), retained=message.retain)
        else:
            self._fetcher.take(device, end, bytes(message.payload), time.monotonic())

    def _post_acknowledgement(self, _client: Client, _data: object, id_: int, *_: object) -> None:
        def note() -> None:
            if self._sender.acknowledged(id_):
                self._look_at = -math.inf

        self._inbox.put(note)
