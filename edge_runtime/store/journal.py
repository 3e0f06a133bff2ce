"""The examples and the history of their labels. Every change is one durable transaction."""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BadInput, NotAPress, NotFound
from edge_runtime.store.database import Database
from edge_runtime.store.folder import JOURNAL
from edge_runtime.store.records import Example, Kind, Move, Position, Sight, Taught, Undone
from edge_runtime.vision.region import WHOLE, Region

_Setting = TypeVar("_Setting")

_RECEIPTS = 256

_LATEST_FORGET = "(SELECT coalesce(max(id), 0) FROM commands WHERE kind = 'forget')"


class Journal:
    def __init__(self, folder: Path, *, writable: bool) -> None:
        self.database = Database(folder / JOURNAL, writable=writable)

    def setting(self, name: str, kind: type[_Setting]) -> _Setting | None:
        with self.database.reading() as db:
            row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        try:
            return msgspec.json.decode(row[0], type=kind) if row else None
        except msgspec.DecodeError as error:
            raise self.database.damaged(f"its {name} cannot be read ({error})") from error

    def set(self, name: str, value: object) -> None:
        with self.database.writing() as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", [name, msgspec.json.encode(value)])

    def region(self) -> Region:
        return self.setting("region", Region) or WHOLE

    def camera_ids(self) -> list[int]:
        with self.database.reading() as db:
            return [id_ for (id_,) in db.execute("SELECT id FROM examples WHERE camera")]

    def reframe(self, region: Region, sights: Mapping[int, Sight]) -> None:
        """Change the region together with the features of the camera's examples."""
        with self.database.writing() as db:
            self.set("region", region)
            for id_, sight in sights.items():
                db.execute("UPDATE examples SET digest = ? WHERE id = ?", [sight.digest, id_])
                db.execute("UPDATE contents SET checksum = ?, features = ? WHERE id = ?", [*_sealed(sight), id_])
            if sights:
                # A gap in the numbers tells every earlier head that no replay leads here.
                db.execute("INSERT INTO changes (number, example) VALUES (?, 0)", [self.position().number + 2])

    def is_empty(self) -> bool:
        return not self.database.value("SELECT EXISTS (SELECT 1 FROM examples)")

    def counts(self) -> dict[str, int]:
        with self.database.reading() as db:
            return dict(db.execute("SELECT label, count(*) FROM examples WHERE label NOT NULL GROUP BY label"))

    def examples(self, label: str | None = None, before: int = 2**63 - 1, limit: int = -1) -> list[Example]:
        """The newest `limit` with ids below `before`, oldest first."""
        query = "SELECT id, label, source, taught FROM examples WHERE id < ? AND label = coalesce(?, label)"
        with self.database.reading() as db:
            rows = db.execute(f"{query} ORDER BY id DESC LIMIT ?", [before, label, limit]).fetchall()
        return [Example(*row) for row in reversed(rows)]

    def ids_after(self, id_: int, limit: int) -> list[int]:
        """Those that only an undo could bring back are included."""
        with self.database.reading() as db:
            return [
                row[0] for row in db.execute("SELECT id FROM examples WHERE id > ? ORDER BY id LIMIT ?", [id_, limit])
            ]

    def labels(self, ids: Iterable[int]) -> dict[int, str | None]:
        """The label of each example, or None for one that only an undo could bring back."""
        return {id_: self._row("SELECT label FROM examples WHERE id = ?", id_)[0] for id_ in ids}

    def picture(self, id_: int) -> bytes:
        return bytes(self._row("SELECT picture FROM contents WHERE id = ?", id_)[0])

    def recall(self, digest: bytes) -> Sight | None:
        """What is stored of a picture, if it is an example."""
        with self.database.reading():
            id_ = self.database.value("SELECT id FROM examples WHERE digest = ? AND NOT camera", digest)
            return Sight(digest, self.features([id_])[0], self.picture(id_)) if id_ else None

    def features(self, ids: Sequence[int]) -> NDArray[np.float32]:
        blobs = []
        with self.database.reading() as db:
            for id_ in ids:
                row = db.execute("SELECT checksum, features FROM contents WHERE id = ?", [id_]).fetchone()
                if not row or not is_intact(*row):
                    raise self.database.damaged(f"the features of example {id_} fail their checksum")
                blobs.append(row[1])
        return np.frombuffer(b"".join(blobs), "<f4").reshape(len(ids), -1)

    def teach(
        self, lessons: Iterable[tuple[Sight, str]], kind: Kind, command: int | None = None
    ) -> tuple[list[Taught], int | None]:
        """Add or move pictures, as part of `command` if that can still be undone. Also returns the command."""
        taught, moves = [], []
        with self.database.writing() as db:
            for sight, label in lessons:
                known = "SELECT id, label FROM examples WHERE digest = ? AND label NOT NULL"
                id_, previous = db.execute(known, [sight.digest]).fetchone() or (_insert(db, sight, label), None)
                taught.append(Taught(id_, label, previous))
                if previous != label:
                    moves.append(Move(id_, previous, label))
                    if previous is not None:
                        db.execute("UPDATE examples SET label = ? WHERE id = ?", [label, id_])
            if moves:
                if not self._may_extend(command, kind, moves):
                    command = self._begin(db, kind)
                _log(db, command, moves)
        return taught, command

    def move(self, moves: Sequence[Move], kind: Kind) -> None:
        if moves:
            with self.database.writing() as db:
                _apply(db, self._begin(db, kind), moves)

    def undo(self, *, presses_only: bool = False) -> Undone:
        with self.database.writing() as db:
            for command, kind, first in _latest_commands(db):
                if kind == "forget":
                    raise BadInput("Undo cannot go further: the latest command is a forget, which erased for good.")
                made = "SELECT example, old, new FROM changes WHERE number >= ? AND command = ? ORDER BY number"
                moves = [Move(move.id, move.new, move.old) for move in _net(db.execute(made, [first, command]))]
                db.execute("DELETE FROM commands WHERE id = ?", [command])
                # Teaching a folder again may move a picture that is in it twice away and back. That is no step.
                if moves and presses_only and kind != "press":
                    raise NotAPress(f"The latest command is a {kind}, not a press. Use `edge-runtime undo` for it.")
                if moves:
                    _apply(db, None, moves)
                    return Undone(kind, len(moves))
            raise BadInput("There is nothing to undo.")

    def has_receipt(self, press: str) -> bool:
        return bool(self.database.value("SELECT EXISTS (SELECT 1 FROM receipts WHERE press = ?)", press))

    def add_receipt(self, press: str) -> None:
        with self.database.writing() as db:
            db.execute("INSERT INTO receipts (press) VALUES (?)", [press])
            db.execute("DELETE FROM receipts WHERE number <= last_insert_rowid() - ?", [_RECEIPTS])

    def position(self) -> Position:
        with self.database.reading() as db:
            row = db.execute("SELECT number, stamp FROM changes ORDER BY number DESC LIMIT 1").fetchone()
        return Position(*row) if row else Position()

    def moves_since(self, position: Position) -> list[Move] | None:
        """What leads from there to now, or None if this journal does not hold that way."""
        with self.database.reading() as db:
            query = "SELECT number, stamp, example, old, new FROM changes WHERE number >= ? ORDER BY number"
            rows = db.execute(query, [position.number]).fetchall()
        if position.number and (not rows or Position(*rows.pop(0)[:2]) != position):
            return None
        if rows and rows[-1][0] - position.number != len(rows):
            return None
        return _net(row[2:] for row in rows)

    def owes_erasure(self) -> bool:
        """Whether a forget was cut short before its examples left the disk."""
        query = f"SELECT 1 FROM changes JOIN examples ON id = example WHERE command = {_LATEST_FORGET}"
        return bool(self.database.value(f"SELECT {_LATEST_FORGET}") and self.database.value(query))

    def purge(self) -> None:
        """Erase what no undo can bring back, and history that only an older checkpoint would need."""
        with self.database.writing() as db:
            db.execute(f"DELETE FROM commands WHERE id < {_LATEST_FORGET}")
            undoable = "command IN (SELECT id FROM commands WHERE kind != 'forget')"
            needed = f"SELECT example FROM changes WHERE {undoable}"
            lost = f"SELECT id FROM examples WHERE label IS NULL AND id NOT IN ({needed})"
            db.execute(f"DELETE FROM contents WHERE id IN ({lost})")
            db.execute(f"DELETE FROM examples WHERE id IN ({lost})")
            db.execute(f"DELETE FROM changes WHERE number < ? AND ({undoable}) IS NOT TRUE", [self.position().number])
        self.database.empty_log()

    def check(self) -> None:
        """Read every page."""
        with self.database.reading() as db:
            (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise self.database.damaged(" ".join(verdict.split()))

    def _row(self, query: str, id_: int) -> sqlite3.Row:
        with self.database.reading() as db:
            row: sqlite3.Row | None = db.execute(query, [id_]).fetchone() if 0 < id_ < 2**63 else None
        if row is None:
            raise NotFound(f"There is no example {id_}. `edge-runtime examples` lists them.")
        return row

    def _begin(self, db: sqlite3.Connection, kind: Kind) -> int | None:
        first = self.position().number + 1
        return db.execute("INSERT INTO commands (kind, first) VALUES (?, ?)", [kind, first]).lastrowid

    def _may_extend(self, command: int | None, kind: Kind, moves: Sequence[Move]) -> bool:
        """Presses may come in the midst of a long teach. Undo stays exact if they share no example."""
        first = self.database.value("SELECT first FROM commands WHERE id = ? AND kind = ?", command, kind)
        touched = "SELECT 1 FROM changes WHERE number >= ? AND command > ? AND example = ?"
        return bool(first) and not any(
            self.database.value(touched, first, command, move.id) for move in moves if move.old is not None
        )


def is_intact(checksum: int, features: object) -> bool:
    return isinstance(features, bytes) and zlib.crc32(features) == checksum


def _latest_commands(db: sqlite3.Connection) -> Iterator[tuple[int, Kind, int]]:
    """The latest one, again and again, as the caller deletes each."""
    return iter(lambda: db.execute("SELECT id, kind, first FROM commands ORDER BY id DESC LIMIT 1").fetchone(), None)


def _insert(db: sqlite3.Connection, sight: Sight, label: str) -> int:
    row = [label, sight.digest, sight.source, sight.region is not None, time.time()]
    id_ = db.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
    assert id_ is not None
    db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", [id_, *_sealed(sight), sight.picture])
    return id_


def _sealed(sight: Sight) -> tuple[int, bytes]:
    features = sight.features.astype("<f4").tobytes()
    return zlib.crc32(features), features


def _apply(db: sqlite3.Connection, command: int | None, moves: Sequence[Move]) -> None:
    db.executemany("UPDATE examples SET label = ? WHERE id = ?", [(move.new, move.id) for move in moves])
    _log(db, command, moves)


def _log(db: sqlite3.Connection, command: int | None, moves: Sequence[Move]) -> None:
    rows = [(command, move.id, move.old, move.new) for move in moves]
    db.executemany("INSERT INTO changes (command, example, old, new) VALUES (?, ?, ?, ?)", rows)


def _net(changes: Iterable[tuple[int, str | None, str | None]]) -> list[Move]:
    """Each example's way from its first label to its last."""
    moves: dict[int, Move] = {}
    for id_, old, new in changes:
        moves[id_] = Move(id_, moves[id_].old if id_ in moves else old, new)
    return [move for move in moves.values() if move.old != move.new]
