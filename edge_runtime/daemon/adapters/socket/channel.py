"""How commands and their results travel over the daemon's socket."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_runtime import errors
from edge_runtime.files import opened_folder
from edge_runtime.store.folder import SOCKET

_LENGTH = struct.Struct("<I")
_MAX_MESSAGE = 2**30  # A large backbone, on its way to a refit.

_Result = TypeVar("_Result")


class Channel:
    """A client's connection to the daemon's socket."""

    def __init__(self, connection: socket.socket) -> None:
        with connection:  # The stream keeps it open.
            self._stream = connection.makefile("rwb")

    @classmethod
    def connect(cls, folder: Path) -> "Channel | None":
        """Connect to the daemon of a state folder, or return None if none is running there."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            with address(folder) as path:
                connection.connect(path)
        except OSError as error:
            connection.close()
            if isinstance(error, PermissionError):
                raise errors.StorageError(f"You may not reach the daemon in {folder}. Join its group.") from error
            return None
        return cls(connection)

    def close(self) -> None:
        """Close the connection, even if the daemon has gone."""
        with suppress(OSError):
            self._stream.close()

    def call(self, kind: str, method: str, result: type[_Result], spot: str | None, /, **arguments: object) -> _Result:
        """Call a method of one of the daemon's objects. `client.remote` does this with checked types."""
        try:
            send(self._stream, f"{kind}.{method}", (spot, arguments))
            failure, body = receive(self._stream)
        except (UnicodeError, OverflowError) as error:
            raise errors.BadInput(f"That cannot be a label or an id: {error}.") from error
        except (OSError, EOFError) as error:
            raise errors.EdgeRuntimeError("The daemon stopped before it answered. Run the command again.") from error
        if failure:
            raise getattr(errors, failure)(msgspec.msgpack.decode(body, type=str))
        return msgspec.msgpack.decode(body, type=result)


def send(stream: BufferedIOBase, name: str, body: object) -> None:
    """Write one message. A request names its method. A reply names its error's type, or nothing."""
    data = msgspec.msgpack.encode((name, body))
    stream.write(_LENGTH.pack(len(data)))
    stream.write(data)
    stream.flush()


def receive(stream: BufferedIOBase) -> tuple[str, msgspec.Raw]:
    """Read one message: its name, and its body still encoded.

    Raises EOFError when the other side has gone, or speaks something else.
    """
    try:
        (length,) = _LENGTH.unpack(stream.read(_LENGTH.size))
        if length > _MAX_MESSAGE:
            raise EOFError
        return msgspec.msgpack.decode(stream.read(length), type=tuple[str, msgspec.Raw])
    except (struct.error, msgspec.DecodeError) as error:
        raise EOFError from error


@contextmanager
def address(folder: Path) -> Iterator[str]:
    """The socket's path, spelled so that it fits the 108 bytes allowed however deep the folder is."""
    with opened_folder(folder) as descriptor:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
