"""The journal's tables, as the steps that lead from each format to the next."""

import sqlite3
import zlib

FORMAT = 2

_FIRST = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- An example with no label is out of the head, and kept only while an undo may bring it back.
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, digest BLOB NOT NULL,
    source TEXT NOT NULL, camera INTEGER NOT NULL, taught REAL NOT NULL
);
CREATE INDEX examples_by_digest ON examples (digest);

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
"""

_SECOND_TABLES = """
-- A checksum for each setting.
CREATE {kind} TABLE seals (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO seals SELECT name, crc32(value) FROM settings;

-- From the backbone before this one, for a rollback.
CREATE {kind} TABLE former_features (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, features BLOB NOT NULL);

-- The other devices of a fleet. A replaced contribution stays until no checkpoint holds it.
CREATE {kind} TABLE members (device TEXT PRIMARY KEY, contribution INTEGER NOT NULL, facts BLOB NOT NULL) WITHOUT ROWID;
CREATE {kind} TABLE contributions (id INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL);
"""

_SECOND_INDEXES = """
DROP INDEX IF EXISTS hidden_examples;
CREATE INDEX examples_by_label ON examples (label);
-- Digests are as good as random, and the same in whatever order pictures came. So this draws a fair sample.
CREATE INDEX examples_by_lot ON examples (label, digest);
"""


def create(connection: sqlite3.Connection) -> None:
    connection.executescript(_FIRST)
    upgrade(connection)


def upgrade(connection: sqlite3.Connection) -> None:
    """From format 1, in one commit."""
    connection.create_function("crc32", 1, zlib.crc32)
    steps = f"{_SECOND_TABLES.format(kind='')} {_SECOND_INDEXES} PRAGMA user_version = {FORMAT};"
    try:
        connection.executescript(f"BEGIN IMMEDIATE; {steps} COMMIT;")
    finally:
        connection.rollback()


def read_as_upgraded(connection: sqlite3.Connection) -> None:
    """For a reader of format 1, which may not write."""
    connection.create_function("crc32", 1, zlib.crc32)
    connection.executescript(f"PRAGMA temp_store = MEMORY; {_SECOND_TABLES.format(kind='TEMP')}")
