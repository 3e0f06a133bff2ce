"""Listens for HTTP inside the daemon, and says how a browser gets there."""

import asyncio
import errno
import fcntl
import ipaddress
import logging
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_runtime.backbones.backbone import default_threads
from edge_runtime.daemon.adapters.web.app import build
from edge_runtime.daemon.adapters.web.keys import CODE_MINUTES, Keys
from edge_runtime.daemon.metrics import Metrics
from edge_runtime.daemon.station import Station
from edge_runtime.errors import BadInput
from edge_runtime.learner.spots import Spots
from edge_runtime.results.status import SignInLink

MAX_CONNECTIONS = 128
IDLE_SECONDS = 10

_IP_FREEBIND, _SIOCGIFADDR = 15, 0x8915


class WebServer:
    """The HTTP server of the API and the page. It takes its port as soon as it is made."""

    def __init__(
        self, station: Station, spots: Spots, metrics: Metrics, address: tuple[str, int], may_move: bool
    ) -> None:
        """With `may_move`, a port that is taken gives way to a free one."""
        self._station, self._keys = station, Keys(station.root)
        self._socket = _listen(*address, may_move=may_move)
        self._workers = ThreadPoolExecutor(default_threads(), "pictures")
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # A stranger must not fill the log.
        config = uvicorn.Config(
            build(station, spots, metrics, self._keys, self._workers),
            http=_Impatient,
            ws="none",
            loop="asyncio",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._host, self._port = ipaddress.ip_address(self._socket.getsockname()[0]), self._socket.getsockname()[1]

    @property
    def url(self) -> str:
        """The page's address. If it listens on every interface, this has the machine's address on the local network."""
        host = _own_address() if self._host.is_unspecified else str(self._host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self._port}"

    def link(self) -> SignInLink:
        """A new link that signs a browser in once."""
        # After the #, the code reaches no log, and a chat's preview of the link does not use it up.
        return SignInLink(f"{self.url}/signin#{self._keys.new_code()}", CODE_MINUTES, self._host.is_loopback)

    def run(self) -> None:
        """Serve requests until `stop`."""
        with self._workers:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return, and release the requests that are waiting for a change."""
        self._server.should_exit = True
        for spot in self._station.spots:
            spot.recent.changes.close()


class _Impatient(H11Protocol):
    """Uvicorn waits for ever for a request's head, so silent connections could take every place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > 2 * MAX_CONNECTIONS:
            transport.abort()
        self._watch()

    def _watch(self) -> None:
        idle = self.cycle is None or self.cycle.response_complete
        self.loop.call_later(IDLE_SECONDS, self._check, self.cycle, idle)

    def _check(self, cycle: object, was_idle: bool) -> None:
        if was_idle and cycle is self.cycle:
            self.transport.close()
        elif not self.transport.is_closing():
            self._watch()


def _listen(host: str, port: int, *, may_move: bool) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # The network may come up after us. A peer that stops reading is dropped after 30 s.
    listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 30_000)
    try:
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        if may_move and error.errno == errno.EADDRINUSE:
            return _listen(host, 0, may_move=False)
        raise BadInput(
            f"The page cannot listen on {host}:{port}: {error.strerror}. Choose another with --http."
        ) from error
    return listener


def _own_address() -> str:
    """The first interface's address on the local network, found without sending anything."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no address.
                reply = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", name.encode()))
                if not (address := ipaddress.IPv4Address(reply[20:24])).is_loopback:
                    return str(address)
    return socket.gethostname()
