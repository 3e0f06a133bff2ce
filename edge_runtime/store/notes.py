"""What the last writer left for `status`, which so needs neither NumPy nor the head. It can be made again."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from edge_runtime.files import write_atomically
from edge_runtime.health import Summary
from edge_runtime.store.folder import JOURNAL, NOTE


@dataclass(frozen=True, slots=True)
class Note:
    journal: tuple[int, ...]
    """Its file, as it was when it was closed."""
    edition: str
    """Of the head whose readiness this is."""
    summary: Summary


def write(folder: Path, edition: str, summary: Summary) -> None:
    with suppress(OSError):
        if (note := Note(_stamp(folder), edition, summary)) != read(folder):
            text = msgspec.json.encode(note)
            write_atomically(folder / NOTE, [b"%08x " % zlib.crc32(text), text])


def read(folder: Path) -> Note | None:
    with suppress(OSError, msgspec.DecodeError):
        checksum, _, text = (folder / NOTE).read_bytes().partition(b" ")
        if checksum == b"%08x" % zlib.crc32(text):
            return msgspec.json.decode(text, type=Note)
    return None


def current(folder: Path) -> Summary | None:
    """None if anything has touched the journal since."""
    with suppress(OSError):
        if (note := read(folder)) and note.journal == _stamp(folder):
            return replace(note.summary, state=str(folder))
    return None


def _stamp(folder: Path) -> tuple[int, ...]:
    file, log = (folder / JOURNAL).stat(), folder / f"{JOURNAL}-wal"
    if log.exists() and log.stat().st_size:
        raise OSError("The journal is open, or was not closed.")
    return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
