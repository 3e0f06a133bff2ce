"""Reads the network addresses in the settings."""

import os
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from edge_runtime.daemon.config.settings import Mqtt
from edge_runtime.errors import BadInput

DEFAULT_HTTP = "127.0.0.1", 8470


@dataclass(frozen=True, slots=True)
class Broker:
    """An MQTT broker's address and credentials. Its printed forms leave out the password."""

    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"


def listening(text: str | None) -> tuple[str, int] | None:
    """Where HTTP listens. With no host that is loopback, never everywhere."""
    if text is None:
        return DEFAULT_HTTP
    if text.lower() == "off":
        return None
    host, _, port = text.removeprefix("http://").rstrip("/").rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise BadInput(f"http is HOST:PORT, such as 0.0.0.0:8470, or off, not '{text}'.")
    return host.strip("[]") or DEFAULT_HTTP[0], int(port)


def broker(settings: Mqtt) -> Broker | None:
    """The broker that the settings name, or None. Raises BadInput if they cannot work."""
    if settings.fleet and not settings.url:
        raise BadInput("A fleet needs a broker. Name it with --mqtt mqtt://HOST:PORT.")
    if not settings.url:
        return None
    try:
        url = urlsplit(settings.url)
        tls = {"mqtt": False, "mqtts": True}[url.scheme]
        port = (8883 if tls else 1883) if url.port is None else url.port
        if not (url.hostname and port) or url.path.strip("/") or url.query or url.fragment:
            raise ValueError
    except (ValueError, KeyError):  # The text is not repeated, since it may hold a password.
        raise BadInput(
            "The broker is mqtt://HOST:PORT or mqtts://HOST:PORT. Give a password with signs in it as mqtt.password."
        ) from None
    if not tls and (settings.ca_file or settings.cert_file or settings.key_file):
        raise BadInput("Certificates are set, but mqtt:// is not encrypted. Write mqtts:// instead.")
    user = settings.user or (url.username and unquote(url.username))
    password = settings.password or (url.password and unquote(url.password))
    return Broker(url.hostname, port, tls, user, password or os.environ.get("EDGE_RUNTIME_MQTT_PASSWORD"))
