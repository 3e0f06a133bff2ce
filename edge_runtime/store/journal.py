"""The examples and the history of their labels. Every change is one durable transaction."""

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from edge_runtime.backbones.embedding import Embedding, FeatureSpace, Look
from edge_runtime.errors import StorageError
from edge_runtime.head.close.examples import PatchExample
from edge_runtime.head.config import STANDARD
from edge_runtime.results.examples import Example, Kind, Taught
from edge_runtime.results.words import count
from edge_runtime.store import schema, traces
from edge_runtime.store.changes import Change
from edge_runtime.store.contents import Contents
from edge_runtime.store.database import Database
from edge_runtime.store.folder import JOURNAL
from edge_runtime.store.members import Members
from edge_runtime.store.patches import PatchStore, encode_grid
from edge_runtime.store.patches import decode as decode_patches
from edge_runtime.store.pictures import Pictures
from edge_runtime.store.records import Edition, Move, Position, no_example
from edge_runtime.store.selection import Selection
from edge_runtime.store.settings import StoredSettings
from edge_runtime.store.steps import Entry, Steps, net_moves

_RECEIPTS = 256


class Journal:
    """A state's durable record of examples, labels, steps and settings. Callers take turns."""

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self.database = database = Database(folder / JOURNAL, writable=writable)
        self.settings, self.pictures, self.steps = StoredSettings(database), Pictures(database), Steps(database)
        self.contents = Contents(database, self.settings, self.pictures)
        self.patches = PatchStore(database)
        self.selection, self.members = Selection(database), Members(database, self.settings)

    def close(self) -> None:
        """Close the database."""
        self.database.close()

    def edition(self, fingerprint: str) -> Edition:
        """What a head must hold now. In a fleet every device has the standard recipe, so that all can be added."""
        with self.database.reading():
            tuning, contributions = self.settings.tuning(), self.members.counted()
            recipe = STANDARD if contributions else tuning.recipe
            return Edition(fingerprint, recipe, tuning.swaps, self.position(), self.settings.window(), contributions)

    def size(self) -> int:
        """The bytes that count against the budget."""
        return self.database.size() + self.pictures.size()

    def has_room(self, size: int) -> bool:
        """Whether the budget allows this many more bytes."""
        return not (budget := self.settings.budget()) or self.size() + size <= budget

    def require_room(self, size: int) -> None:
        """Raise StorageError unless the budget allows this many more bytes. No example is ever dropped to make room."""
        if not self.has_room(size):
            raise StorageError(
                f"The storage budget of {self.settings.budget() / 1e6:,.0f} MB is used up, so this was not learned. "
                "Raise it with `edge-runtime budget`, or forget some examples."
            )

    def refocus(self, before: FeatureSpace) -> None:
        """Work out which examples count, and drop the features that are no longer needed.

        Call it after a new region, detail or backbone is set, and the examples have been looked at with it.
        """
        with self.database.writing() as db:
            now = self.settings.space()
            self.drop_looks(keeping=[before, now])
            self.contents.settle()
            if before.region != now.region and self.database.value("SELECT 1 FROM examples WHERE camera"):
                # A gap in the numbers tells every earlier head that no replay leads here.
                db.execute("INSERT INTO changes (number, example) VALUES (?, 0)", [self.position().number + 2])

    def drop_looks(self, keeping: Sequence[FeatureSpace]) -> None:
        """Delete the features and patches that can be made again, except those for these spaces."""
        with self.database.writing():
            self.contents.drop_looks(keeping)
            self.patches.drop(keeping)

    def frames(self) -> int:
        """How many of the examples that count came from the camera."""
        return self.database.value("SELECT count(label) FROM examples WHERE camera AND id NOT IN sitting_out")

    def is_empty(self) -> bool:
        """Whether there is no example, and none that an undo could bring back."""
        undoable = "SELECT 1 FROM changes JOIN steps ON steps.id = command WHERE NOT undone"
        query = f"SELECT EXISTS (SELECT 1 FROM examples WHERE label NOT NULL) OR EXISTS ({undoable})"
        return not self.database.value(query)

    def counts(self) -> dict[str, int]:
        """The examples of each class, whether or not they count."""
        return self._counts("examples")

    def sitting_out(self) -> dict[str, int]:
        """How many examples of each class do not count under today's region and backbone."""
        return self._counts("sitting_out CROSS JOIN examples USING (id)")

    def examples(self, label: str | None = None, before: int = 2**63 - 1, limit: int = -1) -> list[Example]:
        """The newest `limit` examples with ids below `before`, oldest first."""
        chosen = "+label IS NOT ?" if label is None else "label = ?"
        query = f"SELECT id, label, source, taught, id IN sitting_out FROM examples WHERE id < ? AND {chosen}"
        with self.database.reading() as db:
            rows = db.execute(f"{query} ORDER BY id DESC LIMIT ?", [before, label, limit]).fetchall()
        return [Example(id_, name, source, taught, bool(out)) for id_, name, source, taught, out in reversed(rows)]

    def labels(self, ids: Iterable[int]) -> dict[int, str | None]:
        """The label of each example, or None for one that only an undo or a redo could bring back."""
        return {id_: self.database.row("SELECT label FROM examples WHERE id = ?", id_, no_example)[0] for id_ in ids}

    def find(self, embedding: Embedding) -> tuple[int, str] | None:
        """The id and the label of the example that a picture is already, if it is one."""
        with self.database.reading() as db:
            return _known(db, embedding, self.settings.space())

    def recall(self, digest: bytes) -> Look | None:
        """The features and patches of a file, if it is an example."""
        known = "SELECT id FROM examples WHERE digest = ? AND NOT camera AND +label NOT NULL AND id NOT IN sitting_out"
        with self.database.reading():
            if not (id_ := self.database.value(known, digest)):
                return None
            data = self.patches.read(id_, self.settings.space())
            with suppress(ValueError):
                example = decode_patches(data) if data != b"" else None
                return Look(
                    self.contents.all_features(id_), example.grid if isinstance(example, PatchExample) else None
                )
        return None

    def teach(
        self,
        lessons: Iterable[tuple[Embedding, str]],
        kind: Kind,
        step: int | None = None,
        looks: Mapping[Embedding, Look | None] | None = None,
    ) -> tuple[list[Taught], int | None]:
        """Add or move pictures, as part of `step` if that can still be undone. Also returns the step.

        `looks` has today's look at the embeddings from before a change of region, detail or backbone, where it can.
        """
        taught, moves = [], []
        with self.database.writing() as db:
            space = self.settings.space()
            for embedding, label in lessons:
                id_, previous = _known(db, embedding, space) or (self._insert(db, embedding, label), None)
                if previous is None:
                    self._add_look(db, id_, space, embedding, (looks or {}).get(embedding))
                taught.append(Taught(id_, label, previous))
                if previous != label:
                    moves.append(Move(id_, previous, label))
                    if previous is not None:
                        db.execute("UPDATE examples SET label = ? WHERE id = ?", [label, id_])
            if moves:
                step = self.steps.extend(step, kind, moves)
                self._log(db, step, moves)
                self.steps.note(*(each for each in taught if each.previous != each.label))
                self.pictures.sync()
        return taught, step

    def relabel(self, moves: Sequence[Move]) -> None:
        """Change examples' labels, as one step."""
        if moves:
            with self.database.writing() as db:
                self._apply(db, self.steps.begin("relabel"), moves)
                self.steps.note(*(Taught(move.id, str(move.new), move.old) for move in moves))

    def move_class(self, name: str, new: str | None, kind: Kind) -> int:
        """Rename a class, merge it into `new`, or remove it. Returns how many examples it has."""
        with self.database.writing() as db:
            classes, edits = self.settings.classes().moved(name, new, merging=kind == "merge")
            self.settings.set_classes(classes.including(self.members.counts()))
            moves = [Move(each.id, name, new) for each in self.examples(name)]
            self._apply(db, self.steps.begin(kind, Change.of_class(name, new, kind, edits)), moves)
        return len(moves)

    def reverse(self, entry: Entry) -> None:
        """Undo a step that moves labels or edits classes, or redo one that is undone."""
        moves = entry.moves if entry.step.undone else [Move(move.id, move.new, move.old) for move in entry.moves]
        with self.database.writing() as db:
            classes, edits = self.settings.classes(), entry.change.identities
            if edits:
                classes, edits = classes.edited(edits)
                self.settings.set_classes(classes.including(self.members.counts()))
            is_known = all(move.new is None or move.new in classes.bearers for move in moves)
            if not (is_known and self.bears_out(Move(move.id, move.new, move.old) for move in moves)):
                raise self.database.damaged("its history for undo does not fit its examples")
            self._apply(db, None, moves)
            self.steps.flip(entry.step, Change(identities=edits))

    def forget(self, ids: Sequence[int]) -> None:
        """Erase examples, and any copy of their pictures that only an undo or a redo could bring back."""
        with self.database.writing() as db:
            labels, found = self.labels(ids), traces.traces_of(db, ids)
            copies = [id_ for id_, label in self.labels(traces.matching(db, found)).items() if label is None]
            self.steps.begin("forget", Change(words=f"of {count(len(labels), 'example')}"))
            self._log(db, None, [Move(id_, label, None) for id_, label in labels.items() if label is not None])
            self._erase(db, [*labels, *copies])
            self.settings.owe(traces.Erasure(found))
            self.members.note_erasure()

    def has_receipt(self, press: str) -> bool:
        """Whether this press is among the latest that were committed."""
        return bool(self.database.value("SELECT EXISTS (SELECT 1 FROM receipts WHERE press = ?)", press))

    def add_receipt(self, press: str) -> None:
        """Record a press, so that a repeat of it is known. Only the latest are kept."""
        with self.database.writing() as db:
            db.execute("INSERT INTO receipts (press) VALUES (?)", [press])
            db.execute("DELETE FROM receipts WHERE number <= last_insert_rowid() - ?", [_RECEIPTS])

    def position(self) -> Position:
        """The place of the latest change in the history."""
        with self.database.reading() as db:
            row = db.execute("SELECT number, stamp FROM changes ORDER BY number DESC LIMIT 1").fetchone()
        return Position(*row) if row else Position()

    def require_tallied(self, number: int) -> None:
        """Raise StateDamaged if the journal ends before `number`, which is the tally from before it was opened."""
        if (lost := number - self.position().number) > 0:
            raise self.database.damaged(f"its latest {lost} changes are gone, with its write-ahead log")

    def moves_since(self, position: Position) -> list[Move] | None:
        """What leads from there to now, or None if this journal does not hold that way."""
        with self.database.reading() as db:
            query = "SELECT number, stamp, example, old, new FROM changes WHERE number >= ? ORDER BY number"
            rows = db.execute(query, [position.number]).fetchall()
        if position.number and (not rows or Position(*rows.pop(0)[:2]) != position):
            return None
        if rows and rows[-1][0] - position.number != len(rows):
            return None
        return net_moves(row[2:] for row in rows)

    def bears_out(self, moves: Iterable[Move]) -> bool:
        """Whether each example has the label that its move gives it."""
        query = "SELECT (SELECT label FROM examples WHERE id = ?) IS ?"
        return all(self.database.value(query, move.id, move.new) for move in moves)

    def purge(self) -> None:
        """Erase what no undo or redo can bring back, and history that only an older checkpoint would need."""
        with self.database.writing() as db:
            self.purge_examples()
            erasure = self.settings.erasure()
            self.members.purge(keeping=self.steps.contributions(except_of=erasure.contributions if erasure else {}))
            needless = "number < ? AND (command IN (SELECT id FROM steps)) IS NOT TRUE"
            db.execute(f"DELETE FROM changes WHERE {needless}", [self.position().number])

    def purge_examples(self) -> None:
        """Erase the examples that have no label, and that no undo or redo can bring back."""
        with self.database.writing() as db:
            needed = "SELECT example FROM changes WHERE command IN (SELECT id FROM steps)"
            lost = db.execute(f"SELECT id FROM examples WHERE label IS NULL AND id NOT IN ({needed})").fetchall()
            if lost:
                self._erase(db, [id_ for (id_,) in lost])

    def check_pages(self, table: str | None = None) -> None:
        """Read every page, or those of one table. Its indexes hold each label again, so a changed one shows."""
        with self.database.reading() as db:
            (verdict,) = db.execute(f"PRAGMA integrity_check({table or 1})").fetchone()
        if verdict != "ok":
            raise self.database.damaged(" ".join(verdict.split()))

    def check(self) -> None:
        """Check all that the journal's file holds, against its checksums and against itself."""
        with self.database.reading() as db:
            self.check_pages()
            if not schema.is_whole(db):
                raise self.database.damaged("the layout of its tables has changed")
            self.settings.check()
            self.contents.check()
            self.patches.check()
            self.members.check()
            self.steps.check(self.settings.classes().bearers)
            self.counts()
            if not all(isinstance(each.source, str) and isinstance(each.taught, float) for each in self.examples()):
                raise self.database.damaged("the source or time of an example cannot be read")
            inline = "SELECT id FROM origins WHERE picture NOT NULL AND NOT size"
            for (id_,) in db.execute(inline).fetchall():
                self.pictures.read(id_)

    def _counts(self, source: str) -> dict[str, int]:
        with self.database.reading() as db:
            counts = dict(db.execute(f"SELECT label, count(*) FROM {source} WHERE label NOT NULL GROUP BY label"))
        if not all(isinstance(label, str) for label in counts):
            raise self.database.damaged("one of its labels is not text")
        return counts

    def _insert(self, db: sqlite3.Connection, embedding: Embedding, label: str) -> int:
        size = len(embedding.original.picture().jpeg) + embedding.features.nbytes
        size += 0 if embedding.patches is None else embedding.patches.nbytes
        if not self.has_room(size):  # This step ends the chance to redo, so what was kept for that can go now.
            self.steps.drop_undone()
            self.purge_examples()
            self.require_room(size)
        row = [label, embedding.digest, embedding.source, embedding.region is not None, time.time()]
        id_ = db.execute("INSERT INTO examples VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        assert id_ is not None
        self.contents.insert(id_, embedding)
        return id_

    def _add_look(
        self, db: sqlite3.Connection, id_: int, space: FeatureSpace, embedding: Embedding, look: Look | None
    ) -> None:
        """What a new example needs for today's space, beside its own features."""
        is_exact = space.gave(embedding) and embedding.detail == space.detail
        patches = embedding.patches if is_exact else look.patches if look else None
        self.patches.add(space, [(id_, encode_grid(patches))], is_exact=is_exact)
        if not space.gave(embedding):
            if look:
                self.contents.add_looks(space, [(id_, look.features)])
            else:
                db.execute("INSERT INTO sitting_out VALUES (?)", [id_])

    def _erase(self, db: sqlite3.Connection, ids: Sequence[int]) -> None:
        traces.erase_examples(db, ids)
        self.settings.set_marks(dict.fromkeys(ids))
        self.settings.set_kept(dict.fromkeys(ids, 0))
        self.pictures.note_removal()

    def _apply(self, db: sqlite3.Connection, step: int | None, moves: Sequence[Move]) -> None:
        db.executemany("UPDATE examples SET label = ? WHERE id = ?", [(move.new, move.id) for move in moves])
        self._log(db, step, moves)

    def _log(self, db: sqlite3.Connection, step: int | None, moves: Sequence[Move]) -> None:
        rows = [(step, move.id, move.old, move.new) for move in moves]
        db.executemany("INSERT INTO changes (command, example, old, new) VALUES (?, ?, ?, ?)", rows)
        self.settings.set_classes(self.settings.classes().including(move.new for move in moves if move.new))


def _known(db: sqlite3.Connection, embedding: Embedding, space: FeatureSpace) -> tuple[int, str] | None:
    """The example that a picture is already: by the pixels that the network sees, or as the very same frame."""
    examples = "SELECT id, label FROM examples JOIN origins USING (id) WHERE +label NOT NULL"
    found: tuple[int, str] | None = None
    if embedding.region is not None:
        checksum = embedding.original.stored_as or embedding.original.picture().checksum
        found = db.execute(f"{examples} AND picture = ? AND region != ''", [checksum]).fetchone()
    if not found and embedding.region in (None, space.region):
        same = f"{examples} AND digest = :digest AND region IN ('', :region)"
        found = db.execute(same, {"digest": embedding.digest, **space.parameters}).fetchone()
    return found
