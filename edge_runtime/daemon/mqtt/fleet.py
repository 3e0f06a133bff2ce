"""Exchanges contributions with a fleet through a broker.

Each device retains two messages: its contribution, and a few bytes with that one's revision. All listen to the
revisions, and fetch a contribution only when theirs is older. So a reconnection costs one upload and no more.
"""

import logging
import math
import queue
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol
from urllib.parse import quote

from paho.mqtt.client import MQTTMessage

from edge_runtime.daemon import events
from edge_runtime.daemon.addresses import Broker
from edge_runtime.daemon.mqtt.connection import Connection
from edge_runtime.daemon.settings import Settings
from edge_runtime.errors import StorageError
from edge_runtime.limits import MAX_DEVICES
from edge_runtime.reports import Export, Fleet, Merged

log = logging.getLogger(__name__)

# Every other device writes a contribution to its flash, so large ones go less often.
_BYTES_A_SECOND = 100_000

_LOOK_EVERY = 1.0
_PATIENCE = 60.0

# So many bytes are asked for at a time, and merged in one commit.
_IN_FLIGHT = 16_000_000


class Sharer(Protocol):
    """A learner's part, whether it is in this process or in the daemon."""

    def status(self) -> Fleet: ...
    def export(self, name: str | None) -> Export: ...
    def merge(self, contributions: Sequence[bytes]) -> list[Merged | str]: ...


class FleetLink:
    def __init__(self, sharer: Sharer, settings: Settings, broker: Broker, emit: events.Emit) -> None:
        self._sharer, self._settings, self._emit = sharer, settings, emit
        self._base = f"edge-runtime-fleet/{quote(str(settings.mqtt.fleet), safe='')}"
        self.name = f"fleet '{settings.mqtt.fleet}' at {broker}"
        client_id = f"edge_runtime_fleet_{secrets.token_hex(6)}"
        self._connection = Connection(broker, settings.mqtt, client_id, self._connected, self._received)
        self._client = self._connection.client
        self._awake, self._stopped = threading.Event(), threading.Event()
        self._announced: dict[str, tuple[int, int]] = {}  # A revision and its bytes
        self._asked: dict[str, tuple[int, float]] = {}  # A revision, and since when
        self._refused: dict[str, tuple[int, str]] = {}  # A revision, and why
        self._arrived: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self._is_fresh = False
        self._sent: tuple[str | None, int] = None, 0
        self._send_at = -math.inf
        self._failure: str | None = None

    @property
    def problem(self) -> str | None:
        refusals = (reason for _, reason in self._refused.copy().values())
        return self._connection.problem or self._failure or next(refusals, None)

    def run(self) -> None:
        with self._connection:
            while not self._stopped.is_set():
                self._awake.clear()
                try:
                    if self._client.is_connected():
                        self._synchronise(time.monotonic())
                    self._failure = None
                except StorageError as error:  # A full disk, say. What was not merged is asked for again.
                    if self._failure != (failure := str(error)):
                        log.warning("%s: %s", self.name, failure)
                    self._failure = failure
                    self._stopped.wait(5 * _LOOK_EVERY)
                self._awake.wait(_LOOK_EVERY)

    def stop(self) -> None:
        self._stopped.set()
        self._awake.set()

    def _connected(self) -> None:
        self._announced.clear()
        self._client.subscribe(f"{self._base}/+/revision")
        self._is_fresh = True
        self._awake.set()

    def _received(self, message: MQTTMessage) -> None:
        device, kind = message.topic.split("/")[-2:]
        if kind == "contribution" and device in self._asked:
            self._arrived.put((device, bytes(message.payload)))
        elif kind == "revision" and (device in self._announced or len(self._announced) <= MAX_DEVICES):
            with suppress(ValueError):
                revision, size = map(int, message.payload[:99].split())
                self._announced[device] = revision, size
        self._awake.set()

    def _synchronise(self, now: float) -> None:
        if self._is_fresh:  # The broker may have lost everything.
            self._is_fresh, self._sent, self._asked = False, (None, 0), {}
        self._merge_arrivals()
        fleet = self._sharer.status()
        if (
            self._sent != (fleet.device, fleet.revision)
            or not fleet.device
            or (fleet.has_news and now >= self._send_at)
        ):
            self._send(now)
            fleet = self._sharer.status()
        held = {each.device: each.revision for each in fleet.members} | {str(fleet.device): fleet.revision}
        announced = self._announced.copy()
        for device, (_, since) in self._asked.copy().items():
            if now - since > _PATIENCE:  # To the back of the line.
                self._finish(device)
                announced |= {device: announced.pop(device, (-1, 0))}
        room = _IN_FLIGHT - sum(announced.get(device, (0, 0))[1] for device in self._asked)
        for device, (revision, size) in announced.items():
            wanted = revision > max(held.get(device, -1), self._refused.get(device, (-1, ""))[0])
            if wanted and device not in self._asked and (size <= room or not self._asked):
                self._asked[device], room = (revision, now), room - size
                self._client.subscribe(f"{self._base}/{device}/contribution")

    def _send(self, now: float) -> None:
        export = self._sharer.export(self._settings.name)
        topic, size = f"{self._base}/{export.device}", len(export.data)
        # Nothing is queued for a broker that is away: the next connection sends what is current then.
        self._client.publish(f"{topic}/contribution", export.data, retain=True)
        self._client.publish(f"{topic}/revision", f"{export.revision} {size}", retain=True)
        pause = max(self._settings.mqtt.share_every, size / _BYTES_A_SECOND, 10 * (time.monotonic() - now))
        self._sent, self._send_at = (export.device, export.revision), now + pause

    def _merge_arrivals(self) -> None:
        arrivals = dict(self._arrived.get() for _ in range(self._arrived.qsize()))
        asked = {device: self._finish(device) for device in arrivals if device in self._asked}
        outcomes = self._sharer.merge([arrivals[device] for device in asked]) if asked else []
        for (device, revision), outcome in zip(asked.items(), outcomes, strict=True):
            if not isinstance(outcome, str) and (outcome.device != device or outcome.revision < revision):
                outcome = f"The contribution of {device} is not the one that it announced."
            if isinstance(outcome, str):
                self._refused[device] = revision, outcome
                log.warning("%s: %s", self.name, outcome)
                continue
            self._refused.pop(device, None)
            if outcome.result == "merged":
                self._emit(events.Shared(outcome.device, outcome.name, outcome.examples))

    def _finish(self, device: str) -> int:
        self._client.unsubscribe(f"{self._base}/{device}/contribution")
        return self._asked.pop(device)[0]
