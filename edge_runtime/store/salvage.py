"""Sets a damaged journal aside, and starts a new one with every example that can still be read."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.backbones.embedding import region_text
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.files import make_shared_folder, sync_folder
from edge_runtime.inputs.originals import StoredPicture
from edge_runtime.store import patches
from edge_runtime.store.contribution import Contribution, Piece
from edge_runtime.store.folder import CHECKPOINT, DAMAGED, JOURNAL, PICTURES, SALVAGE, TALLY, scratch_folder, unused
from edge_runtime.store.journal import Journal
from edge_runtime.store.pictures import file_name
from edge_runtime.store.seals import is_intact
from edge_runtime.store.traces import erase_examples

_EXAMPLE = "SELECT * FROM examples JOIN contents USING (id) WHERE id = ? AND label NOT NULL"


@dataclass(slots=True)
class Salvage:
    """What a salvage has kept and lost, and where the damaged journal went."""

    set_aside: str
    kept: int = 0
    lost: list[int] = field(default_factory=list)
    """Ids that could not be read. If the damage hides how many there were, more are lost."""
    lost_pictures: list[int] = field(default_factory=list)
    """Examples that still count, but would sit out under another region or backbone."""
    lost_settings: list[str] = field(default_factory=list)


def salvage(folder: Path, *, with_examples: bool = True) -> Salvage:
    """Set the journal aside, and copy what can be read into a new one.

    The caller holds the writer's lock. Ids stay as they were, and the history for undo is dropped.
    """
    found = Salvage(str(aside := unused(folder, DAMAGED)))
    try:
        with scratch_folder(folder / SALVAGE) as draft:
            with closing(Journal(draft, writable=True)) as journal, journal.database.writing():
                if (folder / JOURNAL).exists():
                    _copy(folder, journal, found)
                if not with_examples:
                    journal.members.clear()
                    with journal.database.writing() as db:
                        erase_examples(db, [each.id for each in journal.examples()])
                needed = {folder / each.name for each in journal.pictures.files()}
            make_shared_folder(aside)
            for path in set(folder.glob(f"{PICTURES}/*/*")) - needed:
                make_shared_folder((target := aside / path.relative_to(folder)).parent)
                path.rename(target)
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
    return found


def _copy(folder: Path, journal: Journal, found: Salvage) -> None:
    uri = f"{(folder / JOURNAL).as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as old, journal.database.writing() as new:
        old.execute("PRAGMA writable_schema = ON")  # So that SQLite reads a file that was cut short.
        found.lost_settings = _copy_settings(old, journal)
        for id_, data in _readable(old, "SELECT id, data FROM members JOIN contributions ON id = contribution"):
            with suppress(BadInput, AttributeError, TypeError):  # Its device can send it again.
                rows = _readable(
                    old, "SELECT label, lot, is_marked, data FROM shared_patches WHERE contribution = ?", id_
                )
                pieces = [Piece(*row) for row in rows if patches.is_whole(row[-1])]
                journal.members.put(replace(Contribution.decode(data), pieces=pieces))
        bounds = ("SELECT max(id) FROM examples", "SELECT seq FROM sqlite_sequence WHERE name = 'examples'")
        last = max((row[0] or 0 for query in bounds for row in _readable(old, query)), default=0)
        has_origins = any(_readable(old, "SELECT 1 FROM sqlite_master WHERE name = 'origins'"))
        for id_ in range(1, last + 1):
            try:
                _copy_example(old, journal, id_, folder, found, has_origins=has_origins)
            except sqlite3.DatabaseError:
                found.lost.append(id_)
        new.execute("DELETE FROM sqlite_sequence WHERE name = 'examples'")
        new.execute("INSERT INTO sqlite_sequence VALUES ('examples', ?)", [last])
        # A history that starts after a gap makes every reader solve from the examples.
        new.execute("INSERT INTO changes (number, example) VALUES (2, 0)")
        journal.contents.settle()
        backbone = journal.settings.backbone()
        names = [*(backbone.adopted if backbone else ()), *journal.counts(), *journal.members.counts()]
        journal.settings.set_classes(journal.settings.classes().including(names))


def _copy_settings(old: sqlite3.Connection, journal: Journal) -> list[str]:
    """Returns the names of those that cannot be read."""
    seals = dict(map(tuple, _readable(old, "SELECT * FROM seals")))
    unread = set(seals)
    for name, value in _readable(old, "SELECT * FROM settings"):
        with suppress(msgspec.DecodeError, TypeError):
            if name not in seals or is_intact(seals[name], value):
                journal.settings.set(name, msgspec.json.decode(value))
                unread.discard(name)
    return sorted(map(str, unread))


def _copy_example(
    old: sqlite3.Connection, journal: Journal, id_: int, folder: Path, found: Salvage, *, has_origins: bool
) -> None:
    if not (row := old.execute(_EXAMPLE, [id_]).fetchone()):
        return
    _, label, digest, source, camera, taught, checksum, features, inline = row
    if has_origins:
        origin = old.execute("SELECT * FROM origins WHERE id = ?", [id_]).fetchone()
    else:
        space = journal.settings.space()
        origin = id_, space.backbone, region_text(space.region if camera else None), None, False, 0
    if not (origin and isinstance(label, str) and is_intact(checksum, features)):
        found.lost.append(id_)
        return
    if not _is_picture_whole(folder, id_, inline, origin[3], origin[5]):
        origin, inline = (*origin[:3], None, False, 0), b""
        found.lost_pictures.append(id_)
    with journal.database.writing() as new:
        example = [id_, label, digest or b"", str(source), bool(origin[2]), taught if isinstance(taught, float) else 0]
        new.execute("INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?)", example)
        new.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", [id_, checksum, features, inline])
        new.execute("INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?)", origin)
        looks = _readable(old, "SELECT * FROM looks WHERE id = ?", id_)
        new.executemany(
            "REPLACE INTO looks VALUES (?, ?, ?, ?, ?, ?)", [each for each in looks if is_intact(*each[4:])]
        )
        grids = (row for row in _readable(old, "SELECT * FROM patches WHERE id = ?", id_) if patches.is_whole(row[-1]))
        new.executemany("REPLACE INTO patches VALUES (?, ?, ?, ?, ?, ?)", grids)
    found.kept += 1


def _is_picture_whole(folder: Path, id_: int, jpeg: object, checksum: object, size: object) -> bool:
    if size and isinstance(checksum, bytes):
        with suppress(OSError):
            jpeg = (folder / file_name(id_, checksum)).read_bytes()
    if not isinstance(jpeg, bytes) or (size and size != len(jpeg)):
        return False
    return not (checksum or size) or checksum == StoredPicture(jpeg, is_full=False).checksum


def _readable(old: sqlite3.Connection, query: str, *parameters: object) -> Iterator[Sequence[Any]]:
    with suppress(sqlite3.Error):
        yield from old.execute(query, parameters)
