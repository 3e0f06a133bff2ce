"""The journal's SQLite file: transactions that are durable or refused."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge_runtime.errors import StateDamaged, StorageError
from edge_runtime.files import write_atomically
from edge_runtime.store import schema
from edge_runtime.store.folder import CHECKPOINT, JOURNAL, PICTURES, TALLY, command_for

_SIGNS_OF_DAMAGE = "no such", "Could not decode", "unsupported file format", "no query solution", "table "


def create(path: Path) -> None:
    """Create an empty journal. It appears whole, so a file with no tables always means damage."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            schema.create(connection)
            connection.execute("PRAGMA journal_mode = WAL")
        write_atomically(path, [draft.read_bytes()])
        draft.unlink()
        # SQLite leaves out the group's right to write, which a shared folder gives.
        path.chmod(path.parent.stat().st_mode & 0o666)
    except (OSError, sqlite3.Error) as error:
        raise _refused(path, error) from error


class Database:
    """One connection to the journal's SQLite file. Callers take turns."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path, self._writable = path, writable
        self._connection: sqlite3.Connection
        self._limping, self.is_current = False, True
        self._rollbacks: list[Callable[[], None]] | None = None
        if not path.exists():
            self._start_empty()
        if path.exists():
            with self._explained():
                self._connect()
        version = self.value("PRAGMA user_version")
        if not 1 <= version <= schema.FORMAT:
            self.close()
            if version > schema.FORMAT:
                newer = f"has format {version}, from a newer edge-runtime. Upgrade to open it."
                raise StateDamaged(f"{path} {newer}", f"it {newer}")
            raise self.damaged("it has no tables")

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def value(self, query: str, *parameters: object) -> int:
        """The one number that a query gives, or 0."""
        with self.reading() as connection:
            row = connection.execute(query, parameters).fetchone()
        return int(row[0] or 0) if row else 0

    def row(self, query: str, id_: int, missing: Callable[[int], Exception]) -> sqlite3.Row:
        """The row that a query gives for an id. Raises `missing(id_)` if there is none."""
        with self.reading() as connection:
            row: sqlite3.Row | None = connection.execute(query, [id_]).fetchone() if 0 < id_ < 2**63 else None
        if row is None:
            raise missing(id_)
        return row

    def size(self) -> int:
        """The bytes in use. Pages that a `forget` has freed are used again."""
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return pages * self.value("PRAGMA page_size")

    def copy_to(self, target: sqlite3.Connection) -> None:
        """Copy the database as of one moment, whatever is written meanwhile."""
        with self._explained():
            self._connection.backup(target)

    def replace_with(self, source: "Database") -> None:
        """Replace all its contents by another database's, in one commit."""
        with self.writing():
            pass
        with self._explained():
            source._connection.backup(self._connection)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, whatever another process writes meanwhile."""
        with self._explained():
            if not (self.is_current or self._connection.in_transaction):
                self._follow_upgrade()
            with self._transaction("BEGIN"):
                yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on flash when the outermost block ends, or not there at all."""
        if not self._writable:
            raise StorageError(f"{self.path.parent} was opened read-only. Open it again without read_only.")
        with self._explained():
            if self._limping or not self.is_current:
                self.close()
                self._connect()
                if not self.is_current:
                    raise _refused(self.path, OSError("there is no room to upgrade the journal"))
            try:
                with self._transaction("BEGIN IMMEDIATE"):
                    yield self._connection
            except OSError as error:  # From a picture's file.
                raise _refused(self.path, error) from error

    def on_rollback(self, action: Callable[[], None]) -> None:
        """Have `action` called if the transaction that is open now fails."""
        if self._rollbacks is not None:
            self._rollbacks.append(action)

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file and cut it, so that no erased bytes linger in either.

        False, at once, while another process is in the midst of reading.
        """
        with self._explained():
            self._connection.execute("PRAGMA busy_timeout = 0")
            try:
                return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._connection.execute("PRAGMA busy_timeout = 5000")

    def damaged(self, cause: object) -> StateDamaged:
        """The error to raise for damage with this cause, which says how to recover."""
        return StateDamaged(
            f"{self.path} is damaged: {cause}. Restore a backup, or run {command_for(self.path.parent, 'repair')}, "
            "which sets the file aside and keeps every example that can still be read.",
            str(cause),
        )

    def _start_empty(self) -> None:
        if any(self.path.with_name(name).exists() for name in (CHECKPOINT, TALLY, PICTURES, f"{JOURNAL}-wal")):
            raise self.damaged("it is missing")
        if self._writable:
            create(self.path)
        else:
            self._connection = _open(":memory:")
            schema.create(self._connection)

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
        self.is_current = not 0 < schema.version(self._connection) < schema.FORMAT
        try:
            if self._writable and not self.is_current:
                with suppress(sqlite3.OperationalError):  # A full disk must not stop the predictions.
                    schema.upgrade(self._connection, in_place=True)
                    self.is_current = True
            if not self.is_current:
                schema.upgrade(self._connection, in_place=False)
        except BaseException:
            self.close()
            raise

    def _follow_upgrade(self) -> None:
        """A reader's temporary tables are out of date once a writer has upgraded the file."""
        if schema.version(self._connection) == schema.FORMAT:
            self.close()
            self._connect()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute(begin)
        self._rollbacks = rollbacks = list[Callable[[], None]]()
        try:
            yield
            self._connection.commit()
            rollbacks.clear()
        finally:
            self._rollbacks = None
            self._connection.rollback()
            for action in rollbacks:
                action()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:  # SQLite's message quotes a damaged table's name.
            raise self.damaged("its list of tables cannot be read") from error
        except sqlite3.OperationalError as error:
            if str(error).startswith(_SIGNS_OF_DAMAGE):
                raise self.damaged(error) from error
            raise _refused(self.path, error) from error
        except sqlite3.ProgrammingError as error:
            raise StorageError(f"{self.path.parent} cannot be used: {error}") from error
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from error


def _open(uri: str, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    try:
        for pragma in (*pragmas, "temp_store = MEMORY", "schema_version"):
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
