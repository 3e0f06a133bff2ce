"""How commands and their results travel over the daemon's socket."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.binding import Prepared
from edge_runtime.daemon.health import Health, Link
from edge_runtime.files import opened_folder
from edge_runtime.head import Prediction
from edge_runtime.learner import Status
from edge_runtime.replay import Verification
from edge_runtime.reports import Export, Fleet, Member, Merged, Readiness, Refitted, Suspect
from edge_runtime.store.folder import SOCKET
from edge_runtime.store.records import Example, Taught, Undone
from edge_runtime.vision.region import Region

_LENGTH = struct.Struct("<I")
_MAX_MESSAGE = 2**30  # A large backbone, on its way to a refit.


# Each command's arguments and result. Pictures are bytes: the daemon opens no path for a client.
COMMANDS: dict[str, tuple[Any, Any]] = {
    "teach_batch": (tuple[list[tuple[bytes, str, str]], int | None], tuple[list[Taught | str], int | None]),
    "predict_batch": (tuple[list[bytes]], list[Prediction | str]),
    "undo": (tuple[()], Undone),
    "relabel": (tuple[str | int, ...], list[Taught]),
    "forget": (tuple[int, ...], int),
    "rename_class": (tuple[str, str], int),
    "merge_classes": (tuple[str, str], int),
    "remove_class": (tuple[str], int),
    "set_region": (tuple[Region], int),
    "examples": (tuple[str | None], list[Example]),
    "picture": (tuple[int], bytes),
    "status": (tuple[()], Status),
    "verify": (tuple[()], Verification),
    "rebuild": (tuple[()], None),
    "readiness": (tuple[()], Readiness),
    "suspects": (tuple[int], list[Suspect]),
    "set_window": (tuple[int | None], None),
    "set_budget": (tuple[int | None], None),
    "refit": (tuple[Prepared | None], Refitted),
    "roll_back": (tuple[()], Refitted),
    "restore": (tuple[()], tuple[int, str | None]),
    "fleet.status": (tuple[()], Fleet),
    "fleet.export": (tuple[str | None], Export),
    "fleet.merge": (tuple[list[bytes]], list[Merged | str]),
    "fleet.set_dropped": (tuple[str, bool], Member),
    "fleet.leave": (tuple[bool], int),
    "health": (tuple[()], Health),
    "link": (tuple[()], Link),
}


def send(stream: BufferedIOBase, name: str, body: object) -> None:
    """A request names its command. A reply names its error's type, or nothing."""
    data = msgspec.msgpack.encode((name, body))
    stream.write(_LENGTH.pack(len(data)))
    stream.write(data)
    stream.flush()


def receive(stream: BufferedIOBase) -> tuple[str, msgspec.Raw]:
    """Raises EOFError when the other side has gone, or speaks something else."""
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
