"""Gives commands to the daemon that owns a state."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec

from edge_runtime import errors
from edge_runtime.bulk import Bulk, Lesson
from edge_runtime.daemon import wire
from edge_runtime.head import Prediction
from edge_runtime.store.records import Taught
from edge_runtime.vision.pictures import Picture


class RemoteLearner(Bulk):
    """Has those methods of `Learner` that `wire.COMMANDS` lists."""

    def __init__(self, connection: socket.socket) -> None:
        with connection:  # The stream keeps it open.
            self._stream = connection.makefile("rwb")

    @classmethod
    def connect(cls, folder: Path) -> "RemoteLearner | None":
        """None if no daemon is running there."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            with wire.address(folder) as address:
                connection.connect(address)
        except OSError as error:
            connection.close()
            if isinstance(error, PermissionError):
                raise errors.StorageError(f"You may not reach the daemon in {folder}. Join its group.") from error
            return None
        return cls(connection)

    @property
    def fleet(self) -> Any:
        names = (name for name in wire.COMMANDS if name.startswith("fleet."))
        return SimpleNamespace(**{name.removeprefix("fleet."): partial(self._call, name) for name in names})

    def close(self) -> None:
        with suppress(OSError):
            self._stream.close()

    def teach_batch(self, lessons: Sequence[Lesson], command: int | None) -> tuple[list[Taught | str], int | None]:
        outcomes, command = self._call("teach_batch", lessons, command)
        return outcomes, command

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        return list(self._call("predict_batch", pictures))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in wire.COMMANDS:
            raise AttributeError(name)
        return partial(self._call, name)

    def _call(self, name: str, *arguments: object) -> Any:
        try:
            wire.send(self._stream, name, arguments)
            failure, body = wire.receive(self._stream)
        except (UnicodeError, OverflowError) as error:
            raise errors.BadInput(f"That cannot be a label or an id: {error}.") from error
        except (OSError, EOFError) as error:
            raise errors.EdgeRuntimeError("The daemon stopped before it answered. Run the command again.") from error
        if failure:
            raise getattr(errors, failure)(msgspec.msgpack.decode(body, type=str))
        return msgspec.msgpack.decode(body, type=wire.COMMANDS[name][1])
