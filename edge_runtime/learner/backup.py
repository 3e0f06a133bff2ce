"""A whole state in one file: a SQLite database, the pictures that it lists, and then a mark and the SHA-256 of both."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from edge_runtime.backbones.encoder import Hardware
from edge_runtime.errors import BackboneError, BadInput, NotFound, StateBusy, StateDamaged, StorageError
from edge_runtime.files import sync_folder, write_shared
from edge_runtime.learner.network import StateNetwork
from edge_runtime.lsq import archive
from edge_runtime.store import tally
from edge_runtime.store.folder import FITS, JOURNAL, OWN_BACKBONES
from edge_runtime.store.journal import Journal

_MARK = b"EDGEBACK"
_TRAILER = len(_MARK) + hashlib.sha256().digest_size

# What a state holds beside its journal and pictures, and cannot make again. The token stays with its device.
_FILES = OWN_BACKBONES, f"{FITS}/*"

_ATTEMPTS = 5

_NO_HARDWARE = Hardware("", None, "cpu")


@dataclass(frozen=True, slots=True)
class Written:
    """What went into a backup."""

    examples: int
    newest_id: int


def write(folder: Path, file: Path, *, mark: int = 0, shown_as: Path | None = None) -> Written:
    """Check a state, and only then replace `file`. A writer may go on meanwhile.

    `mark` goes into the file's header, to tell it from others that have had its name.
    """
    draft, name = file.with_name(f"{file.name}.draft"), shown_as or file
    try:
        for _ in range(_ATTEMPTS):
            with suppress(NotFound):  # A picture was erased after the journal had been copied.
                written = _write(folder, draft, mark)
                draft.replace(file)
                sync_folder(file.parent)
                return written
        raise StateBusy(f"Examples kept being erased while {name} was written, so it was not. Try again.")
    except StateDamaged as error:
        raise StateDamaged(f"{name} was left as it is. {error}") from error
    except (OSError, sqlite3.Error, StorageError) as error:
        cause = getattr(error, "strerror", None) or error.__cause__ or error
        raise StorageError(f"{name} cannot be written: {cause}. Check that its folder exists and has room.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def unpack(file: Path, target: Path, shown_as: object = None) -> None:
    """Make an empty folder the state that a backup holds, and check all of it."""
    name = shown_as or file
    try:
        with file.open("rb") as source:
            size = max(os.fstat(source.fileno()).st_size - _TRAILER, 0)
            if _MARK + _digest(source, size).digest() != source.read():
                raise BadInput(f"{name} is no backup, or is damaged: it fails its checksum. Nothing was changed.")
            source.seek(0)
            with opened(file) as db:
                pages, page_size = (db.execute(f"PRAGMA {each}").fetchone()[0] for each in ("page_count", "page_size"))
            write_shared(target / JOURNAL, _chunks(source, pages * page_size))
            with closing(Journal(target, writable=True)) as journal:
                _unpack_files(journal, source, target)
                _check(journal, target)
    except (StateDamaged, BackboneError, sqlite3.Error) as error:
        cause = error.cause if isinstance(error, StateDamaged) else error
        raise BadInput(f"{name} cannot be restored, so nothing was changed: {str(cause).rstrip('.')}.") from error
    except OSError as error:
        raise StorageError(f"{name} cannot be restored into {target.parent}: {error.strerror}.") from error


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    """The journal in a backup, unchecked and in the format that it was written in."""
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as db:
        yield db


def other_files(folder: Path) -> list[Path]:
    """The files in a state folder that a backup takes beside the journal and the pictures."""
    return [path for pattern in _FILES for path in folder.glob(pattern) if path.is_file() and path.suffix != ".draft"]


def _write(folder: Path, draft: Path, mark: int) -> Written:
    tallied = tally.read(folder)
    with closing(Journal(folder, writable=False)) as journal:
        with closing(_new_database(draft)) as copy, journal.database.reading():
            journal.require_tallied(tallied)
            _check(journal, folder)
            journal.database.copy_to(copy)
            pictures = journal.pictures.files()
            written = Written(sum(journal.counts().values()), journal.database.value("SELECT max(id) FROM examples"))
            copy.executescript("PRAGMA journal_mode = OFF; CREATE TABLE files (name TEXT, data BLOB);")
            copy.execute(f"PRAGMA application_id = {mark}")
            for path in other_files(folder):
                copy.execute("INSERT INTO files VALUES (?, ?)", [str(path.relative_to(folder)), path.read_bytes()])
        with draft.open("r+b") as stream:
            digest = _digest(stream, draft.stat().st_size)
            for each in pictures:
                if (picture := journal.pictures.read(each.id)).checksum != each.checksum:
                    raise NotFound("A restore has given its id to another picture.")
                stream.write(picture.jpeg)
                digest.update(picture.jpeg)
            stream.write(_MARK + digest.digest())
            stream.flush()
            os.fsync(stream.fileno())
    return written


def _check(journal: Journal, folder: Path) -> None:
    """All but the pictures that are files."""
    journal.check()
    StateNetwork(folder, journal, None, _NO_HARDWARE).check()
    for path in other_files(folder):
        if path.parent.name == FITS:
            archive.load(path, dict)


def _unpack_files(journal: Journal, pictures: BinaryIO, target: Path) -> None:
    with journal.database.writing() as db:
        for name, data in db.execute("SELECT name, data FROM files"):
            if any(PurePosixPath("/", name).match(f"/{pattern}") for pattern in _FILES):
                # Each network keeps a file of its own until the commit, so a power cut leaves either state whole.
                write_shared(target / (name if name.startswith(FITS) else StateNetwork.file_name(data)), [data])
        db.execute("DROP TABLE files")
    for each in journal.pictures.files():
        write_shared(target / each.name, _chunks(pictures, each.size))
        journal.pictures.read(each.id)


def _new_database(path: Path) -> sqlite3.Connection:
    path.unlink(missing_ok=True)
    path.touch(0o640)
    return sqlite3.connect(path, isolation_level=None)


def _digest(source: BinaryIO, size: int) -> "hashlib._Hash":
    digest = hashlib.sha256()
    for chunk in _chunks(source, size):
        digest.update(chunk)
    return digest


def _chunks(source: BinaryIO, size: int) -> Iterator[bytes]:
    """The next `size` bytes."""
    while chunk := source.read(min(size, 1 << 20)):
        size -= len(chunk)
        yield chunk
