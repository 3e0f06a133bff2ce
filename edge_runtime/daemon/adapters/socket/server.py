"""Serves other processes' commands on a Unix socket in the state folder."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_runtime.daemon.adapters.socket import channel
from edge_runtime.daemon.adapters.socket.queries import Queries
from edge_runtime.daemon.adapters.socket.signatures import described
from edge_runtime.daemon.station import Station
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.learner.commands import Commands
from edge_runtime.learner.fleet import Fleet
from edge_runtime.learner.spots import Spots
from edge_runtime.limits import MAX_SPOTS
from edge_runtime.results.status import SignInLink

log = logging.getLogger(__name__)

MAX_CLIENTS = 16 + MAX_SPOTS  # `fleet serve` has one for each spot.


class SocketServer:
    """Serves the public methods of four classes, a thread for each client. No other daemon may run on the state."""

    def __init__(self, station: Station, spots: Spots, link: Callable[[], SignInLink]) -> None:
        self._root = station.root
        self._served: dict[type, Callable[[str | None], object]] = {
            Commands: lambda spot: station.spot(spot).learner,
            Fleet: lambda spot: station.spot(spot).learner.fleet,
            Spots: lambda _: spots,
            Queries: lambda spot: Queries(station, spot, link),
        }
        self._places = threading.Semaphore(MAX_CLIENTS)
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            with channel.address(self._root) as address:
                Path(address).unlink(missing_ok=True)
                self._socket.bind(address)
                Path(address).chmod(0o660)  # Nobody can connect before `listen`.
            self._socket.listen(128)
        except OSError:
            self._socket.close()
            raise

    def run(self) -> None:
        """Accept clients until `stop`, and serve each on a thread of its own."""
        with self._socket, suppress(OSError):
            while self._places.acquire():  # Further clients wait their turn.
                client, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=[client], name="command", daemon=True).start()

    def stop(self) -> None:
        """Remove the socket's file, and make `run` return."""
        with suppress(OSError), channel.address(self._root) as address:
            Path(address).unlink()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._places.release()

    def _serve(self, client: socket.socket) -> None:
        with suppress(EOFError, OSError), client, client.makefile("rwb") as stream:
            while True:
                request = channel.receive(stream)
                try:
                    reply = "", self._execute(*request)
                except EdgeRuntimeError as error:
                    reply = type(error).__name__, str(error)
                except Exception as error:
                    log.exception("The command %s failed.", request[0])
                    reply = (EdgeRuntimeError.__name__, f"The daemon failed at this command: {error!r}. See its log.")
                channel.send(stream, *reply)
        self._places.release()

    def _execute(self, name: str, body: msgspec.Raw) -> object:
        kind_name, _, method_name = name.partition(".")
        try:
            kind = {each.__name__: each for each in self._served}[kind_name]
            method = described(kind, method_name)
            spot, given = msgspec.msgpack.decode(body, type=tuple[str | None, dict[str, msgspec.Raw]])
            values = {key: msgspec.msgpack.decode(raw, type=method.parameters[key]) for key, raw in given.items()}
        except (KeyError, msgspec.DecodeError) as error:
            raise BadInput(f"The daemon cannot take this '{name}' ({error}). After an upgrade, restart it.") from error
        bound = method.signature.bind_partial(None)
        bound.arguments.update(values)
        return getattr(self._served[kind](spot), method_name)(*bound.args[1:], **bound.kwargs)
