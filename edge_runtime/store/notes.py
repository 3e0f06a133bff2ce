"""Notes beside the journal that no answer depends on: the status, which so needs no NumPy, and where backups went."""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from edge_runtime.files import write_atomically
from edge_runtime.results.status import Status
from edge_runtime.store.folder import BACKUPS, JOURNAL, NOTE

_BACKUPS_NAMED = 10


@dataclass(frozen=True, slots=True)
class Note:
    """A state's status as of when its journal was last closed."""

    journal: tuple[int, ...]
    """Its file, as it was when it was closed."""
    edition: str
    """Of the head whose readiness this is."""
    status: Status


def write(folder: Path, edition: str, status: Status) -> None:
    """Save the status with a stamp of the closed journal, if either has changed. A failure is ignored."""
    with suppress(OSError):
        if (note := Note(_stamp(folder), edition, status)) != read(folder):
            text = msgspec.json.encode(note)
            write_atomically(folder / NOTE, [b"%08x " % zlib.crc32(text), text])


def read(folder: Path) -> Note | None:
    """The saved note, or None if it is missing or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        checksum, _, text = (folder / NOTE).read_bytes().partition(b" ")
        if checksum == b"%08x" % zlib.crc32(text):
            return msgspec.json.decode(text, type=Note)
    return None


def current(folder: Path) -> Status | None:
    """The saved status, or None if anything has touched the journal since."""
    with suppress(OSError):
        if (note := read(folder)) and note.journal == _stamp(folder):
            return replace(note.status, state=str(folder))
    return None


def backups(folder: Path) -> dict[str, int]:
    """The latest few backup files, each with the id of the newest example in it."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode((folder / BACKUPS).read_bytes(), type=dict[str, int])
    return {}


def add_backup(folder: Path, file: Path, newest: int) -> None:
    """Remember where a backup went and its newest example, so that a forget can name it. A failure is ignored."""
    name = os.fsencode(file.absolute()).decode(errors="replace")
    others = [each for each in backups(folder).items() if each[0] != name]
    with suppress(OSError):
        write_atomically(folder / BACKUPS, [msgspec.json.encode(dict([*others, (name, newest)][-_BACKUPS_NAMED:]))])


def _stamp(folder: Path) -> tuple[int, ...]:
    file, log = (folder / JOURNAL).stat(), folder / f"{JOURNAL}-wal"
    if log.exists() and log.stat().st_size:
        raise OSError("The journal is open, or was not closed.")
    return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
