"""The journal's tables, as the migrations that lead from each format to the next.

A reader may not write, so it runs the same migrations on temporary tables, which hide those in the file.
"""

import secrets
import sqlite3
import zlib
from contextlib import closing, suppress

import msgspec

from edge_runtime.backbones.embedding import region_text
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.region import WHOLE, Region
from edge_runtime.store.changes import Change
from edge_runtime.store.classes import Classes
from edge_runtime.store.seals import read_setting, sealed_json, write_setting
from edge_runtime.store.traces import Erasure, erase_examples, traces_of

FORMAT = 3

_FIRST = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- An example with no label is out of the head, and kept only while an undo or a redo may bring it back.
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, digest BLOB NOT NULL,
    source TEXT NOT NULL, camera INTEGER NOT NULL, taught REAL NOT NULL
);
CREATE INDEX examples_by_digest ON examples (digest);

-- As an example was taught, and never changed. Features are little-endian float32. A large picture is a file instead.
CREATE TABLE contents (
    id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, features BLOB NOT NULL, picture BLOB NOT NULL
);

CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, first INTEGER NOT NULL);

-- Every move of an example, in order, with its step. A checkpoint names its place here by number and random stamp.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER NOT NULL DEFAULT (random()),
    command INTEGER, example INTEGER NOT NULL, old TEXT, new TEXT
);

-- The latest presses that took effect, so that a repeat after a restart is known as one.
CREATE TABLE receipts (number INTEGER PRIMARY KEY, press TEXT NOT NULL);
"""

_SECOND_TABLES = """
-- A checksum for each setting.
CREATE {kind} TABLE seals (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO seals SELECT name, crc32(value) FROM settings;

CREATE {kind} TABLE former_features (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, features BLOB NOT NULL);

-- The other devices of a fleet. A replaced contribution stays while a checkpoint or an undo needs it.
CREATE {kind} TABLE members (device TEXT PRIMARY KEY, contribution INTEGER NOT NULL, facts BLOB NOT NULL) WITHOUT ROWID;
CREATE {kind} TABLE contributions (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL)
"""

_SECOND_INDEXES = """
DROP INDEX IF EXISTS hidden_examples;
CREATE INDEX examples_by_label ON examples (label);
-- Digests are as good as random, and the same in whatever order pictures came. So this draws a fair sample.
CREATE INDEX examples_by_lot ON examples (label, digest)
"""

_THIRD_TABLES = """
-- The backbone and region that gave the features in `contents`, where a file has the region ''. Then the picture's
-- checksum if it has one, whether it has its full detail, and its size if it is a file.
CREATE {kind} TABLE origins (
    id INTEGER PRIMARY KEY, backbone TEXT NOT NULL, region TEXT NOT NULL,
    picture BLOB, is_full INTEGER NOT NULL DEFAULT 0, size INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX frames_by_picture ON origins (picture) WHERE region != '';

-- Features for other backbones and regions. They can be made again from the picture, unless they are exact.
CREATE {kind} TABLE looks (
    id INTEGER NOT NULL, backbone TEXT NOT NULL, region TEXT NOT NULL, is_exact INTEGER NOT NULL,
    checksum INTEGER NOT NULL, features BLOB NOT NULL, UNIQUE (id, backbone, region)
);

-- For the close look, as `patches.encode` writes them. No bytes mean that the backbone or the picture allows none.
CREATE {kind} TABLE patches (
    id INTEGER NOT NULL, backbone TEXT NOT NULL, region TEXT NOT NULL, detail TEXT NOT NULL, is_exact INTEGER NOT NULL,
    data BLOB NOT NULL, UNIQUE (id, backbone, region, detail)
);

-- The patches that contributions bring: of one example with its lot, or with no lot the sums of a class's others.
CREATE {kind} TABLE shared_patches (
    id INTEGER PRIMARY KEY AUTOINCREMENT, contribution INTEGER NOT NULL, detail TEXT NOT NULL, label TEXT NOT NULL,
    lot BLOB NOT NULL, is_marked INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX shared_patches_by_label ON shared_patches (label, detail, contribution, lot, is_marked);

-- The examples with no features for today's backbone and region.
CREATE {kind} TABLE sitting_out (id INTEGER PRIMARY KEY);

-- What undo and redo walk along. `first` is no later than the step's first change.
CREATE {kind} TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, first INTEGER NOT NULL, undone INTEGER NOT NULL,
    checksum INTEGER NOT NULL, change BLOB NOT NULL
);
CREATE INDEX undone_steps ON steps (id) WHERE undone;

-- Where to find the examples that contributions bring along for calibration.
CREATE {kind} TABLE sampled (
    label TEXT, lot BLOB, contribution INTEGER, place INTEGER, PRIMARY KEY (label, lot, contribution, place)
) WITHOUT ROWID
"""

_SETTINGS_OF_A_READER = """
CREATE TEMP TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO temp.settings SELECT * FROM main.settings
"""

_SEALS_OF_A_READER = """
CREATE TEMP TABLE seals (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO temp.seals SELECT * FROM main.seals
"""


def create(db: sqlite3.Connection) -> None:
    """Create the tables in an empty database: the first format, and then every migration."""
    db.executescript(f"{_FIRST} PRAGMA user_version = 1;")
    upgrade(db, in_place=True)


def version(db: sqlite3.Connection) -> int:
    """The number of the format that a journal is in."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def is_whole(db: sqlite3.Connection) -> bool:
    """Whether each table has the columns that a new journal's has."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as new:
        create(new)
        queries = [f"PRAGMA table_info({name})" for name in _names(new, "SELECT tbl_name FROM sqlite_master")]
        return all(db.execute(query).fetchall() == new.execute(query).fetchall() for query in queries)


def upgrade(db: sqlite3.Connection, *, in_place: bool) -> None:
    """Migrate from an earlier format, in one commit. Unless `in_place`, only this connection sees the result."""
    kind = "" if in_place else "TEMP"
    db.create_function("crc32", 1, zlib.crc32)
    db.execute("BEGIN IMMEDIATE" if in_place else "BEGIN")
    try:
        found = version(db)
        if found == FORMAT:  # A writer has been quicker.
            return
        if not in_place:
            _run(db, _SETTINGS_OF_A_READER)
        if found == 1:
            _run(db, _SECOND_TABLES.format(kind=kind))
            _run(db, _SECOND_INDEXES if in_place else "")
        elif not in_place:
            _run(db, _SEALS_OF_A_READER)
        _run(db, _THIRD_TABLES.format(kind=kind))
        backbone = _backbone(db)
        _add_origins(db, backbone.fingerprint if backbone else "")
        _add_steps_and_classes(db, backbone.adopted if backbone else ())
        if in_place:
            _finish_in_place(db)
        db.commit()
    finally:
        db.rollback()


def _run(db: sqlite3.Connection, script: str) -> None:
    """`executescript` would commit first."""
    for statement in script.split(";\n"):
        db.execute(statement)


def _backbone(db: sqlite3.Connection) -> BackboneSpec | None:
    with suppress(ValueError, msgspec.DecodeError):  # Whoever needs a damaged setting reports it.
        return msgspec.json.decode(read_setting(db, "backbone") or b"", type=BackboneSpec)
    return None


def _add_origins(db: sqlite3.Connection, fingerprint: str) -> None:
    region = WHOLE
    with suppress(ValueError, msgspec.DecodeError):
        region = msgspec.json.decode(read_setting(db, "region") or b"", type=Region)
    origins = "INSERT INTO origins (id, backbone, region) SELECT id, ?, iif(camera, ?, '') FROM examples"
    db.execute(origins, [fingerprint, region_text(region)])


def _add_steps_and_classes(db: sqlite3.Connection, adopted: tuple[str, ...]) -> None:
    """Classes are numbered in the order that they were first taught, and keep the names that the history shows."""
    history: dict[int, list[tuple[str | None, str | None]]] = {}
    for command, *labels in db.execute("SELECT command, old, new FROM changes GROUP BY 1, 2, 3 ORDER BY min(number)"):
        history.setdefault(command, []).append(tuple(labels))
    first_labels = """
        SELECT iif(number, old, label) FROM examples
        LEFT JOIN (SELECT example, min(number) AS number, old FROM changes JOIN commands ON id = command GROUP BY 1)
        ON id = example GROUP BY 1 ORDER BY min(id)
    """
    classes = Classes().including([*adopted, *_names(db, first_labels)])
    for command, kind, first in db.execute("SELECT id, kind, first FROM commands ORDER BY id").fetchall():
        moves, change = history.get(command, []), Change()
        classes = classes.including(old for old, _ in moves if isinstance(old, str))
        if kind in ("rename", "merge", "remove") and moves and isinstance(old := moves[0][0], str):
            new = moves[0][1] if isinstance(moves[0][1], str) else None
            classes, edits = classes.moved(old, new, merging=kind == "merge")
            change = Change.of_class(old, new, kind, edits)
        classes = classes.including(new for _, new in moves if isinstance(new, str))
        db.execute("INSERT INTO steps VALUES (?, ?, ?, 0, ?, ?)", [command, kind, first, *sealed_json(change)])
    foreign = (
        "SELECT key FROM members, json_each(CAST(facts AS TEXT), '$.counts') WHERE json_valid(CAST(facts AS TEXT))"
    )
    classes = classes.including([*_names(db, "SELECT DISTINCT label FROM examples"), *_names(db, foreign)])
    write_setting(db, "classes", classes)


def _names(db: sqlite3.Connection, query: str) -> list[str]:
    return [name for (name,) in db.execute(query) if isinstance(name, str)]


def _finish_in_place(db: sqlite3.Connection) -> None:
    """What only a writer needs."""
    write_setting(db, "seed", secrets.token_hex(16))
    db.execute("DELETE FROM sqlite_sequence WHERE name = 'steps'")
    db.execute("INSERT INTO sqlite_sequence SELECT 'steps', seq FROM sqlite_sequence WHERE name = 'commands'")
    # A rollback of a format 2 state brings back the exact features of the backbone before.
    with suppress(ValueError, msgspec.DecodeError, KeyError, TypeError):
        former = msgspec.json.decode(read_setting(db, "tuning") or b"")["former"]["backbone"]
        looks = (
            "INSERT INTO looks SELECT id, ?, region, 1, checksum, features FROM former_features JOIN origins USING (id)"
        )
        db.execute(looks, [msgspec.convert(former, BackboneSpec).fingerprint])
    # A forget that was cut short has only taken its examples out of the head.
    forgotten = "SELECT example FROM changes JOIN steps ON steps.id = command WHERE kind = 'forget'"
    ids = [id_ for (id_,) in db.execute(forgotten)]
    if traces := traces_of(db, ids):
        write_setting(db, "erasure", Erasure(traces))
    erase_examples(db, ids)
    _run(db, f"DROP TABLE commands;\nDROP TABLE former_features;\nPRAGMA user_version = {FORMAT}")
