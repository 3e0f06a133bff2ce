"""Keeps a broker's retained messages equal to the daemon's state."""

import json
import logging
import socket
import sys
import threading
import time
from dataclasses import asdict

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.daemon.addresses import Broker
from edge_runtime.daemon.desk import Desk
from edge_runtime.daemon.mqtt.commands import Commands
from edge_runtime.daemon.mqtt.discovery import Topics
from edge_runtime.daemon.presses import Presses
from edge_runtime.errors import BadInput
from edge_runtime.head import Prediction

log = logging.getLogger(__name__)

_KEEPALIVE = 15

# Changes that come faster than this are merged, and the latest is sent.
_PAUSE = 0.05

_UNTRIED = "not connected yet"

_NO_DECISION = Prediction(None, None, 0.0, {})


class MqttBridge:
    """Other threads only set a flag, so no broker can slow them.

    Nothing is queued while the broker is away: on each connection, everything is sent as it is then.
    """

    def __init__(self, desk: Desk, presses: Presses, broker: Broker) -> None:
        self._desk, self._broker, self._settings = desk, broker, desk.settings.mqtt
        self._topics = Topics(desk.settings.name or socket.gethostname(), self._settings.discovery_prefix)
        self.name = str(broker)
        self.problem: str | None = _UNTRIED
        self._client = self._make_client()
        self._commands = Commands(desk, presses, self._topics, self._client.publish)
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._sent: dict[str, object] = {}
        self._entities: dict[str, str] = {}
        self._on_broker: set[str] = set()  # Entities, some perhaps from before a restart.
        desk.gallery.changes.subscribe(self._changed.set)

    def run(self) -> None:
        self._client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE)
        self._client.loop_start()
        while self._changed.wait() and not self._stopped.is_set():
            self._changed.clear()
            if self._client.is_connected():
                self._synchronise()
            self._stopped.wait(_PAUSE)
        self._client.publish(self._topics.availability, "offline", retain=True)  # A clean end sends no will.
        self._client.disconnect()
        self._client.loop_stop()

    def stop(self) -> None:
        self._stopped.set()
        self._changed.set()

    def _make_client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, self._topics.node, clean_session=True)
        client.username_pw_set(self._broker.user, self._broker.password)
        if self._broker.tls:
            try:
                client.tls_set(self._settings.ca_file, self._settings.cert_file, self._settings.key_file)
            except (OSError, ValueError) as error:
                raise BadInput(f"The certificates for {self.name} cannot be loaded: {error}") from error
        client.will_set(self._topics.availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 8)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._connected(reason)
        client.on_connect_fail = lambda *_: self._report(f"it cannot be reached ({sys.exc_info()[1]})")
        client.on_disconnect = lambda *_: self._disconnected()
        client.on_message = lambda _client, _data, message: self._received(message)
        return client

    def _connected(self, reason: ReasonCode) -> None:
        self._report(f"it refuses us ({reason}). Check the user and password" if reason.is_failure else None)
        topics = self._topics
        # At QoS 0 a broker never delivers a command twice.
        self._client.subscribe(
            [(each, 0) for each in (topics.teach, topics.undo, topics.command, topics.birth, topics.own_entities)]
        )
        self._send_everything()

    def _disconnected(self) -> None:
        if self.problem == _UNTRIED:
            self._report("it hung up at once. Check whether that port wants mqtt:// or mqtts://")
        else:
            self._report(self.problem or "the connection is lost")

    def _received(self, message: MQTTMessage) -> None:
        topics = self._topics
        if message.topic in (topics.teach, topics.undo, topics.command):
            self._commands.receive(message.topic, bytes(message.payload), retained=message.retain, now=time.monotonic())
        elif message.topic == topics.birth:
            if message.payload == b"online":
                self._send_everything()
        elif message.retain:
            with self._lock:
                self._on_broker.add(message.topic)
            self._changed.set()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem and not self._stopped.is_set() and (problem or self.problem != _UNTRIED):
            log.warning("%s: %s.", self.name, f"{problem}. Trying again until it works" if problem else "connected")
        self.problem = problem

    def _send_everything(self) -> None:
        with self._lock:
            self._sent.clear()
        self._changed.set()

    def _synchronise(self) -> None:
        desk, topics = self._desk, self._topics
        edition, available, showing = desk.stage.edition, desk.stage.available, desk.stage.showing
        classes, was_behind = list(desk.classes()), self._client.want_write()
        prediction, subject = showing.prediction or _NO_DECISION, showing.subject
        with self._lock:
            if self._is_new("entities", classes):
                self._entities = topics.entities(classes, pictures=self._settings.pictures)
                self._on_broker |= self._entities.keys()
            for topic in self._on_broker - self._entities.keys():
                self._client.publish(topic, b"", retain=True)
                self._on_broker.remove(topic)
                self._sent.pop(topic, None)
            for topic, entity in self._entities.items():
                if self._is_new(topic, entity):
                    self._client.publish(topic, entity, retain=True)
            # News is another answer, part or visit, or a new head's view of the frame. Jitter is not.
            if self._is_new("state", (edition, available)):
                # While the broker is not taking what we send, pictures must not pile up.
                if self._settings.pictures and subject and not was_behind:
                    self._client.publish(topics.picture, subject.sight.picture)
                state = asdict(prediction) | {"frame": subject and subject.id}
                self._client.publish(topics.state, json.dumps(state), retain=True)
            availability = "online" if available or not desk.has_camera else "offline"
            if self._is_new("availability", availability):
                self._client.publish(topics.availability, availability, retain=True)

    def _is_new(self, key: str, value: object) -> bool:
        is_new = key not in self._sent or self._sent[key] != value
        self._sent[key] = value
        return is_new
