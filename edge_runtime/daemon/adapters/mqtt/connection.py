"""A client that keeps trying to reach its broker, and can say why it has not."""

import logging
import sys
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.daemon.config.addresses import Broker
from edge_runtime.daemon.config.settings import Mqtt
from edge_runtime.errors import BadInput

log = logging.getLogger(__name__)

_KEEPALIVE = 15

_UNTRIED = "not connected yet"


class Connection:
    """An MQTT client that reconnects while its block lasts.

    `connected` and `received` run on the client's own thread.
    """

    def __init__(
        self,
        broker: Broker,
        settings: Mqtt,
        client_id: str,
        connected: Callable[[], None],
        received: Callable[[MQTTMessage], None],
    ) -> None:
        self._broker, self._connected, self._closing = broker, connected, False
        self.problem: str | None = _UNTRIED
        self.is_quiet = False
        """For a caller that gives up at the first problem, and reports it itself."""
        self.client = client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=True)
        client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            try:
                client.tls_set(settings.ca_file, settings.cert_file, settings.key_file)
            except (OSError, ValueError) as error:
                raise BadInput(f"The certificates for {broker} cannot be loaded: {error}") from error
        client.reconnect_delay_set(1, 8)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answered(reason)
        client.on_connect_fail = lambda *_: self._report(f"it cannot be reached ({sys.exc_info()[1]})")
        client.on_disconnect = lambda *_: self._disconnected()
        client.on_message = lambda _client, _data, message: received(message)

    @property
    def has_failed(self) -> bool:
        """Whether the latest try to connect has failed, or the connection was lost."""
        return self.problem not in (None, _UNTRIED)

    def __enter__(self) -> None:
        self.client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE)
        self.client.loop_start()

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self.client.disconnect()
        self.client.loop_stop()

    def _answered(self, reason: ReasonCode) -> None:
        self._report(f"it refuses us ({reason}). Check the user and password" if reason.is_failure else None)
        self._connected()

    def _disconnected(self) -> None:
        if self.problem == _UNTRIED:
            self._report("it hung up at once. Check whether that port wants mqtt:// or mqtts://")
        else:
            self._report(self.problem or "the connection is lost")

    def _report(self, problem: str | None) -> None:
        is_news = problem != self.problem and (problem or self.problem != _UNTRIED)
        if is_news and not (self._closing or self.is_quiet):
            log.warning("%s: %s.", self._broker, f"{problem}. Trying again until it works" if problem else "connected")
        self.problem = problem
