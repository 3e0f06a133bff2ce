"""The examples and the history of their labels. Every change is one durable transaction."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from edge_runtime.errors import BadInput, NotAPress, StorageError
from edge_runtime.head.recipe import STANDARD
from edge_runtime.store.contents import Contents
from edge_runtime.store.database import Database
from edge_runtime.store.folder import JOURNAL
from edge_runtime.store.members import Members
from edge_runtime.store.records import Edition, Example, Kind, Move, Position, Sight, Taught, Undone, no_example
from edge_runtime.store.selection import Selection
from edge_runtime.store.settings import Settings
from edge_runtime.vision.region import Region

_RECEIPTS = 256

_LATEST_FORGET = "(SELECT coalesce(max(id), 0) FROM commands WHERE kind = 'forget')"


class Journal:
    def __init__(self, folder: Path, *, writable: bool) -> None:
        self.database = Database(folder / JOURNAL, writable=writable)
        self.settings, self.contents = Settings(self.database), Contents(self.database)
        self.selection, self.members = Selection(self.database), Members(self.database, self.settings)

    def close(self) -> None:
        self.database.close()

    def edition(self, fingerprint: str) -> Edition:
        """What a head must hold now. In a fleet every device has the standard recipe, so that all can be added."""
        with self.database.reading():
            tuning, contributions = self.settings.tuning(), self.members.counted()
            recipe = STANDARD if contributions else tuning.recipe
            return Edition(fingerprint, recipe, tuning.swaps, self.position(), self.settings.window(), contributions)

    def require_room(self, size: int) -> None:
        """For this many more bytes. Nothing is ever dropped to make room."""
        if (budget := self.settings.budget()) and self.database.size() + size > budget:
            raise StorageError(
                f"The storage budget of {budget / 1e6:,.0f} MB is used up, so this was not learned. "
                "Raise it with `edge-runtime budget`, or forget some examples."
            )

    def camera_ids(self) -> list[int]:
        with self.database.reading() as db:
            return [id_ for (id_,) in db.execute("SELECT id FROM examples WHERE camera")]

    def reframe(self, region: Region, sights: Mapping[int, Sight]) -> None:
        """Change the region together with the features of the camera's examples."""
        with self.database.writing() as db:
            self.settings.set("region", region)
            for id_, sight in sights.items():
                db.execute("UPDATE examples SET digest = ? WHERE id = ?", [sight.digest, id_])
                db.execute("DELETE FROM former_features WHERE id = ?", [id_])
            self.contents.replace((id_, sight.features) for id_, sight in sights.items())
            if sights:
                # A gap in the numbers tells every earlier head that no replay leads here.
                db.execute("INSERT INTO changes (number, example) VALUES (?, 0)", [self.position().number + 2])

    def is_empty(self) -> bool:
        return not self.database.value("SELECT EXISTS (SELECT 1 FROM examples)")

    def counts(self) -> dict[str, int]:
        with self.database.reading() as db:
            counts = dict(db.execute("SELECT label, count(*) FROM examples WHERE label NOT NULL GROUP BY label"))
        if not all(isinstance(label, str) for label in counts):
            raise self.database.damaged("one of its labels is not text")
        return counts

    def examples(self, label: str | None = None, before: int = 2**63 - 1, limit: int = -1) -> list[Example]:
        """The newest `limit` with ids below `before`, oldest first."""
        chosen = "+label IS NOT ?" if label is None else "label = ?"
        query = f"SELECT id, label, source, taught FROM examples WHERE id < ? AND {chosen}"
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
        return {id_: self.database.row("SELECT label FROM examples WHERE id = ?", id_, no_example)[0] for id_ in ids}

    def recall(self, digest: bytes) -> Sight | None:
        """What is stored of a picture, if it is an example."""
        with self.database.reading():
            id_ = self.database.value("SELECT id FROM examples WHERE digest = ? AND NOT camera", digest)
            return Sight(digest, self.contents.all_features(id_), self.contents.picture(id_)) if id_ else None

    def teach(
        self, lessons: Iterable[tuple[Sight, str]], kind: Kind, command: int | None = None
    ) -> tuple[list[Taught], int | None]:
        """Add or move pictures, as part of `command` if that can still be undone. Also returns the command."""
        taught, moves = [], []
        with self.database.writing() as db:
            for sight, label in lessons:
                known = "SELECT id, label FROM examples WHERE digest = ? AND +label NOT NULL"
                id_, previous = db.execute(known, [sight.digest]).fetchone() or (self._insert(db, sight, label), None)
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
                forwards = _net(db.execute(made, [first, command]))
                if not self.bears_out(forwards):
                    raise self.database.damaged("its history for undo does not fit its examples")
                moves = [Move(move.id, move.new, move.old) for move in forwards]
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

    def bears_out(self, moves: Iterable[Move]) -> bool:
        """Whether each example has the label that its move gives it."""
        query = "SELECT (SELECT label FROM examples WHERE id = ?) IS ?"
        return all(self.database.value(query, move.id, move.new) for move in moves)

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
            db.execute(f"DELETE FROM former_features WHERE id IN ({lost})")
            db.execute("DELETE FROM contributions WHERE id NOT IN (SELECT contribution FROM members)")
            db.execute(f"DELETE FROM examples WHERE id IN ({lost})")
            db.execute(f"DELETE FROM changes WHERE number < ? AND ({undoable}) IS NOT TRUE", [self.position().number])

    def check(self, table: str | None = None) -> None:
        """Read every page, or those of one table. Its indexes hold each label again, so a changed one shows."""
        with self.database.reading() as db:
            (verdict,) = db.execute(f"PRAGMA integrity_check({table or 1})").fetchone()
        if verdict != "ok":
            raise self.database.damaged(" ".join(verdict.split()))

    def _insert(self, db: sqlite3.Connection, sight: Sight, label: str) -> int:
        self.require_room(len(sight.picture) + sight.features.nbytes)
        row = [label, sight.digest, sight.source, sight.region is not None, time.time()]
        id_ = db.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        assert id_ is not None
        self.contents.insert(id_, sight)
        return id_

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


def _latest_commands(db: sqlite3.Connection) -> Iterator[tuple[int, Kind, int]]:
    """The latest one, again and again, as the caller deletes each."""
    return iter(lambda: db.execute("SELECT id, kind, first FROM commands ORDER BY id DESC LIMIT 1").fetchone(), None)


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
