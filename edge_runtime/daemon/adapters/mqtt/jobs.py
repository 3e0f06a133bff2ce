"""Publishes the chosen job, takes orders to switch it, and offers both to Home Assistant."""

import json
import queue
import socket

from paho.mqtt.client import MQTTMessage

from edge_runtime.daemon.adapters.mqtt.connection import Connection
from edge_runtime.daemon.adapters.mqtt.discovery import Topics
from edge_runtime.daemon.config.addresses import Broker
from edge_runtime.daemon.station import Station
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.learner.spots import Spots

_MOST_WAITING, _MAX_PAYLOAD = 16, 256


class JobBridge:
    """The device's job on the broker. A switch is written to the flash on this thread, and not on the client's."""

    def __init__(self, station: Station, spots: Spots, broker: Broker) -> None:
        settings = station.settings
        self._station, self._spots, self._stopped = station, spots, False
        self._topics = topics = Topics(settings.name or socket.gethostname(), settings.mqtt.discovery_prefix)
        self._orders: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._connection = Connection(broker, settings.mqtt, topics.job_node, self._connected, self._received)
        self._client = self._connection.client
        self._client.will_set(topics.job_availability, "offline", qos=1, retain=True)

    def run(self) -> None:
        """The bridge's thread."""
        topics = self._topics
        with self._connection:
            while not self._stopped:
                if (order := self._orders.get()) is not None:
                    self._switch(order)
                # Home Assistant spells "no option" as None.
                self._client.publish(*topics.job_entity(self._station.jobs), retain=True)
                self._client.publish(topics.job, self._station.job or "None", retain=True)
                self._client.publish(topics.job_availability, "offline" if self._stopped else "online", retain=True)

    def wake(self) -> None:
        """Publish the job and the jobs again."""
        self._orders.put(None)

    def stop(self) -> None:
        """End the thread."""
        self._stopped = True
        self.wake()

    def _connected(self) -> None:
        self._client.subscribe([(self._topics.set_job, 0), (self._topics.birth, 0)])
        self.wake()

    def _received(self, message: MQTTMessage) -> None:
        # A retained order comes again at every connection, and would undo a later switch.
        is_order = message.topic == self._topics.set_job and message.payload and not message.retain
        if self._orders.qsize() < _MOST_WAITING:
            self._orders.put(bytes(message.payload[:_MAX_PAYLOAD]) if is_order else None)

    def _switch(self, order: bytes) -> None:
        try:
            counted, words = True, f"job {self._spots.set_job(order.decode(errors='replace')).job}"
        except EdgeRuntimeError as error:
            counted, words = False, str(error)
        self._client.publish(self._topics.result, json.dumps({"id": None, "ok": counted, "detail": words}))
