"""Keeps a broker's retained messages equal to the daemon's state."""

import json
import logging
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict

import msgspec
from paho.mqtt.client import MQTTMessage

from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon import events
from edge_runtime.daemon.adapters.mqtt.connection import Connection
from edge_runtime.daemon.adapters.mqtt.discovery import Topics
from edge_runtime.daemon.adapters.mqtt.instructions import Instructions
from edge_runtime.daemon.config.addresses import Broker
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.daemon.presses import Presses
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.head.readout import NO_ANSWER

log = logging.getLogger(__name__)

# Changes that come faster than this are merged, and the latest is sent.
_PAUSE = 0.05

_CLEARING = 2.0


class MqttBridge:
    """Publishes one spot's state to a broker, and takes commands from it.

    Other threads only set a flag, so no broker can slow them. Nothing is queued while the broker is away: on each
    connection, everything is sent as it is then.
    """

    def __init__(self, spot: Spot, settings: Settings, presses: Presses, broker: Broker) -> None:
        self._spot, self._settings = spot, settings.mqtt
        self._topics = Topics(settings.name or socket.gethostname(), self._settings.discovery_prefix, spot.name)
        self.name = str(broker)
        self._connection = Connection(broker, self._settings, self._topics.node, self._connected, self._received)
        self._client = self._connection.client
        self._client.will_set(self._topics.availability, "offline", qos=1, retain=True)
        self._instructions = Instructions(spot, presses, self._topics, self._client.publish)
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._sent: dict[str, object] = {}
        self._entities: dict[str, str] = {}
        self._on_broker: set[str] = set()  # Entities, some perhaps from before a restart.
        spot.recent.changes.subscribe(self._changed.set)

    @property
    def problem(self) -> str | None:
        """Why the broker is not connected, or None if it is."""
        return self._connection.problem

    def run(self) -> None:
        """Publish each change until `stop`. Then mark the spot offline, or clear its topics if it was removed."""
        with self._connection:
            while self._changed.wait() and not self._stopped.is_set():
                self._changed.clear()
                if self._client.is_connected():
                    self._synchronise()
                self._stopped.wait(_PAUSE)
            if self._spot.is_removed:
                self._clear()
            else:  # A clean end sends no will.
                self._client.publish(self._topics.availability, "offline", retain=True)

    def stop(self) -> None:
        """Make `run` return."""
        self._stopped.set()
        self._changed.set()

    def _connected(self) -> None:
        topics = self._topics
        # At QoS 0 a broker never delivers a command twice.
        self._client.subscribe(
            [(each, 0) for each in (topics.teach, topics.undo, topics.command, topics.birth, topics.own_entities)]
        )
        with self._lock:
            self._spot.current.visits.clear()  # Those from before would pass for new ones.
        self._send_everything()

    def _received(self, message: MQTTMessage) -> None:
        topics = self._topics
        if message.topic in (topics.teach, topics.undo, topics.command):
            self._instructions.receive(
                message.topic, bytes(message.payload), retained=message.retain, now=time.monotonic()
            )
        elif message.topic == topics.birth:
            if message.payload == b"online":
                self._send_everything()
        elif message.retain:
            with self._lock:
                self._on_broker.add(message.topic)
            self._changed.set()

    def _clear(self) -> None:
        """Take a removed spot off the broker, and so out of Home Assistant."""
        topics = self._topics
        with self._lock:
            retained = *self._on_broker, topics.state, topics.drift, topics.visitors, topics.availability
        *_, last = (self._client.publish(topic, b"", qos=1, retain=True) for topic in retained)
        # The broker echoes these, and would drop the rest unread on finding the connection closed.
        with suppress(RuntimeError):  # Not connected.
            last.wait_for_publish(_CLEARING)

    def _send_everything(self) -> None:
        with self._lock:
            self._sent.clear()
        self._changed.set()

    def _synchronise(self) -> None:
        spot, topics = self._spot, self._topics
        changes, available, showing = spot.current.changes, spot.current.available, spot.current.showing
        identities, was_behind = spot.learner.model.classes.by_name, self._client.want_write()
        classes = {name: identities[name].key if name in identities else name for name in spot.classes()}
        prediction, subject = showing.prediction or NO_ANSWER, showing.subject
        has_visits = spot.settings.mode == "visits"
        with self._lock:
            if self._is_new("entities", classes):
                self._entities = topics.entities(classes, pictures=self._settings.pictures, visits=has_visits)
                self._on_broker |= self._entities.keys()
            for topic in self._on_broker - self._entities.keys():
                self._client.publish(topic, b"", retain=True)
                self._on_broker.remove(topic)
                self._sent.pop(topic, None)
            for topic, entity in self._entities.items():
                if self._is_new(topic, entity):
                    self._client.publish(topic, entity, retain=True)
            # News is another answer, part or visit, or a new head's view of the frame. Jitter is not.
            if self._is_new("state", (changes, available)):
                # While the broker is not taking what we send, pictures must not pile up.
                if self._settings.pictures and subject and not was_behind:
                    self._publish_pictures(subject.embedding)
                state = asdict(prediction) | {"where": showing.where, "crop": showing.crop}
                state["frame"] = subject and subject.id
                self._client.publish(topics.state, json.dumps(state), retain=True)
            while spot.current.visits:
                visit = msgspec.structs.replace(spot.current.visits.popleft(), spot=spot.name, time=events.now())
                self._client.publish(topics.visit, msgspec.json.encode(visit))
            if has_visits and self._is_new("visitors", visitors := spot.current.visitors):
                self._client.publish(topics.visitors, visitors, retain=True)
            if self._is_new("drift", ((drift := spot.drift.drift).input, drift.corrections)):
                self._client.publish(topics.drift, json.dumps(asdict(drift)), retain=True)
            availability = "online" if (available or not spot.camera) and not spot.current.is_idle else "offline"
            if self._is_new("availability", availability):
                self._client.publish(topics.availability, availability, retain=True)

    def _publish_pictures(self, embedding: Embedding) -> None:
        self._client.publish(self._topics.picture, embedding.original.preview)
        try:
            self._client.publish(self._topics.heat, self._spot.learner.draw_heat(embedding))
        except EdgeRuntimeError as error:  # The state must go out all the same.
            log.warning("%sThe heat map was not sent: %s", self._spot.prefix, error)

    def _is_new(self, key: str, value: object) -> bool:
        is_new = key not in self._sent or self._sent[key] != value
        self._sent[key] = value
        return is_new
