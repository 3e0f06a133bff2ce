"""Sets a damaged journal aside, and starts a new one with every example that can still be read."""

import itertools
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.errors import BadInput, StorageError
from edge_runtime.files import sync_folder
from edge_runtime.store.contribution import Contribution
from edge_runtime.store.folder import CHECKPOINT, JOURNAL, TALLY
from edge_runtime.store.journal import Journal
from edge_runtime.store.settings import is_intact

_EXAMPLE = "SELECT * FROM examples JOIN contents USING (id) WHERE id = ? AND label NOT NULL"


@dataclass(frozen=True, slots=True)
class Salvage:
    kept: int
    lost: list[int]
    """Ids that could not be read. If the damage hides how many there were, more are lost."""
    lost_settings: list[str]
    set_aside: str


def salvage(folder: Path) -> Salvage:
    """The caller holds the writer's lock. Ids stay as they were, and the history for undo is dropped."""
    aside = next(path for number in itertools.count(1) if not (path := folder / f"damaged-{number}").exists())
    draft = folder / "salvage"
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(folder.stat().st_mode & 0o7777)
        with closing(Journal(draft, writable=True)) as journal, journal.database.writing() as new:
            kept, lost, settings = _copy(folder / JOURNAL, journal, new)
        aside.mkdir()
        # The checkpoint goes last: if this is cut short, it shows that the folder is not a new one.
        for name in (JOURNAL, f"{JOURNAL}-wal", f"{JOURNAL}-shm"):
            with suppress(FileNotFoundError):
                (folder / name).rename(aside / name)
        (draft / JOURNAL).rename(folder / JOURNAL)
        for name in (CHECKPOINT, TALLY):
            with suppress(FileNotFoundError):
                (folder / name).rename(aside / name)
        sync_folder(folder)
    except OSError as error:
        raise StorageError(f"The repair needs room for a second journal in {folder}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Salvage(kept, lost, settings, str(aside))


def _copy(path: Path, journal: Journal, new: sqlite3.Connection) -> tuple[int, list[int], list[str]]:
    if not path.exists():
        return 0, [], []
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as old:
        old.execute("PRAGMA writable_schema = ON")  # So that SQLite reads a file that was cut short.
        seals = dict(map(tuple, _readable(old, "SELECT * FROM seals")))
        unread = set(seals)
        for name, value in _readable(old, "SELECT * FROM settings"):
            with suppress(msgspec.DecodeError, TypeError):
                if name not in seals or is_intact(seals[name], value):
                    journal.settings.set(name, msgspec.json.decode(value))
                    unread.discard(name)
        for (data,) in _readable(old, "SELECT data FROM members JOIN contributions ON id = contribution"):
            with suppress(BadInput, AttributeError, TypeError):  # Its device can send it again.
                journal.members.put(Contribution.decode(data).facts, data)
        bounds = ("SELECT max(id) FROM examples", "SELECT seq FROM sqlite_sequence WHERE name = 'examples'")
        last = max((row[0] or 0 for query in bounds for row in _readable(old, query)), default=0)
        kept, lost = 0, []
        for id_ in range(1, last + 1):
            try:
                row = old.execute(_EXAMPLE, [id_]).fetchone()
            except sqlite3.Error:
                lost.append(id_)
                continue
            if row and is_intact(*row[-3:-1]):
                new.execute("INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?)", row[:-3])
                new.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", [id_, *row[-3:]])
                kept += 1
            elif row:
                lost.append(id_)
    new.execute("DELETE FROM sqlite_sequence WHERE name = 'examples'")
    new.execute("INSERT INTO sqlite_sequence VALUES ('examples', ?)", [last])
    # A history that starts after a gap makes every reader solve from the examples.
    new.execute("INSERT INTO changes (number, example) VALUES (2, 0)")
    return kept, lost, sorted(map(str, unread))


def _readable(old: sqlite3.Connection, query: str) -> Iterator[Sequence[Any]]:
    with suppress(sqlite3.Error):
        yield from old.execute(query)
