"""A whole state in one file, and back. The file is a SQLite database, followed by a mark and its SHA-256."""

import hashlib
import itertools
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from msgspec.structs import replace

from edge_runtime.binding import Binding
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.files import make_folder, sync_folder, write_atomically
from edge_runtime.keeper import Keeper
from edge_runtime.store.folder import CHECKPOINT, FITS, JOURNAL, OWN_BACKBONES, RESTORE, TALLY
from edge_runtime.store.journal import Journal

_MARK = b"EDGEBACK"
_TRAILER = len(_MARK) + hashlib.sha256().digest_size

# What a state holds beside its journal, and cannot make again. The token stays with its device.
_FILES = OWN_BACKBONES, f"{FITS}/*"


def write(folder: Path, file: Path) -> int:
    """It only reads the state, so a writer may go on. Returns the number of examples."""
    if file.parent.resolve() == folder.resolve() and file.suffix != ".backup":
        raise BadInput(f"A backup in {folder} would be lost with the state. Choose another folder.")
    draft = file.with_name(f"{file.name}.draft")
    try:
        with closing(Journal(folder, writable=False)) as journal, closing(_new_database(draft)) as copy:
            journal.database.copy_to(copy)
            copy.executescript("PRAGMA journal_mode = OFF; CREATE TABLE files (name TEXT, data BLOB);")
            for path in (path for pattern in _FILES for path in folder.glob(pattern) if path.is_file()):
                copy.execute("INSERT INTO files VALUES (?, ?)", [str(path.relative_to(folder)), path.read_bytes()])
            count = int(copy.execute("SELECT count(label) FROM examples").fetchone()[0])
        with draft.open("r+b") as stream:
            stream.write(_MARK + _copied(stream, None, draft.stat().st_size))
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
        sync_folder(file.parent)
    except (OSError, sqlite3.Error, StorageError) as error:
        cause = getattr(error, "strerror", None) or error.__cause__ or error
        raise StorageError(f"{file} cannot be written: {cause}. Check that its folder exists and has room.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
    return count


def unpack(file: Path, folder: Path) -> None:
    """Check a backup, and lay it ready for `install` in the state folder. Nothing in use changes."""
    target = folder / RESTORE
    try:
        shutil.rmtree(target, ignore_errors=True)
        make_folder(folder, 0o750)
        for each in (target, target / FITS):  # A daemon may run as another user of the folder's group.
            each.mkdir()
            each.chmod(folder.stat().st_mode & 0o7777)
        with file.open("rb") as source, (target / JOURNAL).open("wb") as copy:
            size = max(os.fstat(source.fileno()).st_size - _TRAILER, 0)
            if _MARK + _copied(source, copy, size) != source.read():
                raise BadInput(f"{file} is no backup, or is damaged: it fails its checksum. Nothing was changed.")
        (target / JOURNAL).chmod(folder.stat().st_mode & 0o666)
        with closing(Journal(target, writable=True)) as journal, journal.database.writing() as db:
            for name, data in db.execute("SELECT name, data FROM files"):
                if any(PurePosixPath("/", name).match(f"/{pattern}") for pattern in _FILES):
                    (target / name).write_bytes(data)
            db.execute("DROP TABLE files")
            journal.check()
    except BaseException as error:
        shutil.rmtree(target, ignore_errors=True)
        if isinstance(error, OSError):
            raise StorageError(f"{file} cannot be restored into {folder}: {error.strerror}.") from error
        raise


def install(keeper: Keeper) -> tuple[int, str | None]:
    """Replace the state by what was unpacked. Returns its examples, and the backup of what it replaced, if any."""
    folder, journal, unpacked, kept = keeper.folder, keeper.journal, keeper.folder / RESTORE, None
    if not (unpacked / JOURNAL).exists():
        raise BadInput("No backup has been unpacked. Run `edge-runtime restore` again.")
    try:
        with keeper.turn, closing(Journal(unpacked, writable=True)) as source:
            keeper.void_refit()
            if not journal.is_empty() or keeper.binding.spec.adopted:
                kept = next(path for n in itertools.count(1) if not (path := folder / f"replaced-{n}.backup").exists())
                write(folder, kept)
            _carry_counters(journal, source)
            for path in (path for pattern in _FILES for path in unpacked.glob(pattern)):
                target = folder / path.relative_to(unpacked)
                make_folder(target.parent)
                # Each network keeps a file of its own until the commit, so a power cut leaves either state whole.
                name = path.name if path.parent != unpacked else Binding.file_name(path.read_bytes())
                write_atomically(target.with_name(name), [path.read_bytes()])
            for name in (CHECKPOINT, TALLY):
                (folder / name).unlink(missing_ok=True)
            sync_folder(folder)
            journal.database.replace_with(source.database)
            keeper.reload(Binding(folder, journal, None, keeper.binding.hardware))
            return sum(journal.counts().values()), str(kept) if kept else None
    except OSError as error:
        raise StorageError(f"The backup cannot be restored into {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)


def _carry_counters(old: Journal, new: Journal) -> None:
    """Ids are never reused, and a fleet must see the restored examples as news."""
    with old.database.reading() as before, new.database.writing() as after:
        for name, last in before.execute("SELECT name, seq FROM sqlite_sequence WHERE name != 'changes'").fetchall():
            last = max(last, new.database.value("SELECT seq FROM sqlite_sequence WHERE name = ?", name))
            after.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
            after.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, last])
        own = new.members.membership()
        revision = max(own.revision, old.members.membership().revision)
        new.members.set_membership(replace(own, revision=revision, exported=""))


def _new_database(path: Path) -> sqlite3.Connection:
    path.unlink(missing_ok=True)
    path.touch(0o640)
    return sqlite3.connect(path, isolation_level=None)


def _copied(source: BinaryIO, target: BinaryIO | None, size: int) -> bytes:
    """The SHA-256 of the next `size` bytes."""
    digest = hashlib.sha256()
    while chunk := source.read(min(size, 1 << 20)):
        digest.update(chunk)
        size -= len(chunk)
        if target:
            target.write(chunk)
    return digest.digest()
