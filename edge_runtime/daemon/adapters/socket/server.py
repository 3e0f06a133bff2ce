"""Serves other processes' commands on a Unix socket in the state folder."""

import logging
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import msgspec

from edge_runtime.daemon.adapters.socket import channel, wire
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.learner.learner import Learner

log = logging.getLogger(__name__)

MAX_CLIENTS = 16


class ControlServer:
    """The caller holds the writer's lock, so any socket that is there already is a dead one."""

    def __init__(self, learner: Learner, own: Mapping[str, Callable[..., object]]) -> None:
        """`own` are the commands that are the daemon's rather than the learner's."""
        self._learner, self._own = learner, own
        self._places = threading.Semaphore(MAX_CLIENTS)
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            with channel.address(learner.folder) as address:
                Path(address).unlink(missing_ok=True)
                self._socket.bind(address)
                Path(address).chmod(0o660)  # Nobody can connect before `listen`.
            self._socket.listen(128)
        except OSError:
            self._socket.close()
            raise

    def run(self) -> None:
        with self._socket, suppress(OSError):
            while self._places.acquire():  # Further clients wait their turn.
                client, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=[client], name="command", daemon=True).start()

    def stop(self) -> None:
        with suppress(OSError), channel.address(self._learner.folder) as address:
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
        try:
            arguments = msgspec.msgpack.decode(body, type=wire.COMMANDS[name][0])
        except (KeyError, msgspec.DecodeError) as error:
            raise BadInput(f"The daemon cannot take this '{name}' ({error}). After an upgrade, restart it.") from error
        return (self._own.get(name) or attrgetter(name)(self._learner))(*arguments)
