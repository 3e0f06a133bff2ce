"""The journal's SQLite file: its format, and transactions that are durable or refused."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_runtime.errors import StateDamaged, StorageError
from edge_runtime.files import write_atomically
from edge_runtime.store.folder import CHECKPOINT, JOURNAL

FORMAT = 1

_SCHEMA = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- An example with no label is out of the head, and kept only while an undo may bring it back.
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, digest BLOB NOT NULL,
    source TEXT NOT NULL, camera INTEGER NOT NULL, taught REAL NOT NULL
);
CREATE INDEX examples_by_digest ON examples (digest);
CREATE INDEX hidden_examples ON examples (id) WHERE label IS NULL;

-- Apart, so that listing and relabelling never touch the bulk. Features are little-endian float32.
CREATE TABLE contents (
    id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, features BLOB NOT NULL, picture BLOB NOT NULL
);

-- What undo can take back. `first` is no later than the command's first change.
CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, first INTEGER NOT NULL);

-- Every move of an example, in order. A checkpoint names its place here by number and random stamp.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER NOT NULL DEFAULT (random()),
    command INTEGER, example INTEGER NOT NULL, old TEXT, new TEXT
);

-- The latest presses that took effect, so that a repeat after a restart is known as one.
CREATE TABLE receipts (number INTEGER PRIMARY KEY, press TEXT NOT NULL);

PRAGMA user_version = {FORMAT};
"""


def create(path: Path) -> None:
    """An empty journal appears whole, so a file with no tables always means damage."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA} PRAGMA journal_mode = WAL;")
        write_atomically(path, [draft.read_bytes()])
        draft.unlink()
        # SQLite leaves out the group's right to write, which a shared folder gives.
        path.chmod(path.parent.stat().st_mode & 0o666)
    except (OSError, sqlite3.Error) as error:
        raise _refused(path, error) from error


class Database:
    """One connection. Callers take turns."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path, self._writable = path, writable
        self._connection: sqlite3.Connection
        self._limping = False
        if not path.exists():
            self._start_empty()
        if path.exists():
            with self._explained():
                self._connect()
        version = self.value("PRAGMA user_version")
        if version != FORMAT:
            self.close()
            if version > FORMAT:
                raise StateDamaged(f"{path} has format {version}, from a newer edge-runtime. Upgrade to open it.")
            raise self.damaged("it has no tables")

    def close(self) -> None:
        self._connection.close()

    def value(self, query: str, *parameters: object) -> int:
        """The one number that a query gives, or 0."""
        with self.reading() as connection:
            row = connection.execute(query, parameters).fetchone()
        return int(row[0] or 0) if row else 0

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, whatever another process writes meanwhile."""
        with self._explained(), self._transaction("BEGIN"):
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """On flash when the outermost block ends, or not there at all."""
        if not self._writable:
            raise StorageError(f"{self.path.parent} was opened read-only. Open it again without read_only.")
        with self._explained():
            if self._limping:
                self.close()
                self._connect()
            with self._transaction("BEGIN IMMEDIATE"):
                yield self._connection

    def empty_log(self) -> None:
        """Move the write-ahead log into the file and cut it, so that no erased bytes linger there."""
        with self._explained():
            if self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StorageError(f"Another process is still reading {self.path}. Try again when it has ended.")

    def damaged(self, cause: object) -> StateDamaged:
        return StateDamaged(
            f"{self.path} is damaged: {cause}. Restore the folder from a copy, or run `edge-runtime repair`, "
            "which sets the file aside and keeps every example that can still be read."
        )

    def _start_empty(self) -> None:
        if any(self.path.with_name(name).exists() for name in (CHECKPOINT, f"{JOURNAL}-wal")):
            raise self.damaged("it is missing")
        if self._writable:
            create(self.path)
        else:
            self._connection = _open(":memory:")
            self._connection.executescript(_SCHEMA)

    def _connect(self) -> None:
        uri = self.path.absolute().as_uri()
        try:
            # In power cuts, WAL with anything less than FULL loses acknowledged commits.
            pragmas = "synchronous = FULL", "secure_delete = ON", "journal_size_limit = 8000000"
            self._connection = _open(f"{uri}?mode={'rw' if self._writable else 'ro'}", *pragmas)
            self._limping = False
        except sqlite3.OperationalError:
            # On a full or read-only disk SQLite cannot make the log's index. These two ways read without it.
            if self.path.with_name(f"{self.path.name}-wal").exists():
                self._connection = _open(f"{uri}?mode=ro&vfs=unix-none", "locking_mode = EXCLUSIVE")
            else:
                self._connection = _open(f"{uri}?immutable=1")
            self._limping = True

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute(begin)
        try:
            yield
            self._connection.commit()
        finally:
            self._connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise _refused(self.path, error) from error
        except sqlite3.ProgrammingError as error:
            raise StorageError(f"{self.path.parent} cannot be used: {error}") from error
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from error


def _open(uri: str, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    try:
        for pragma in (*pragmas, "schema_version"):
            connection.execute(f"PRAGMA {pragma}").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _refused(path: Path, error: Exception) -> StorageError:
    return StorageError(
        f"The disk refused, so nothing was changed: {error}. "
        f"Check that {path.parent} has free space and is not read-only for this user."
    )
