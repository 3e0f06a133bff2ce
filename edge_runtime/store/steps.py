"""The history that undo and redo walk along: a step for each change that a person has made."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

import msgspec

from edge_runtime.errors import BadInput, WrongStep
from edge_runtime.results.examples import Kind, Step, StepTaken, Taught
from edge_runtime.results.words import count
from edge_runtime.store.changes import NO_CHANGE, Change
from edge_runtime.store.database import Database
from edge_runtime.store.footprints import Footprint
from edge_runtime.store.records import Move
from edge_runtime.store.seals import is_intact, sealed_json

# Each holds contributions of up to 11 MB that are no longer in use.
_MERGES_KEPT = 8

_CLASSES_NAMED = 5

_NOUNS = {"remove": "removal", "keep": "confirmation", "class addition": "new class"}

_WHY_FINAL = {
    "forget": "it erased for good",
    "fleet leave": "it erased the others' contributions, which `fleet join` or `fleet merge` brings again",
    "fleet merge": "the contribution before it is gone. `fleet drop` takes a device out",
    "restore": "the state before it was damaged, or its copy is gone",
}


_made: ContextVar[list[int] | None] = ContextVar("made", default=None)


@contextmanager
def steps_made() -> Iterator[list[int]]:
    """Collect the ids of the steps that the block begins or extends, and none that other threads or tasks do."""
    made: list[int] = []
    token = _made.set(made)
    try:
        yield made
    finally:
        _made.reset(token)


@dataclass(frozen=True, slots=True)
class Entry:
    """A step, with what it takes to undo or redo it."""

    step: Step
    moves: list[Move]
    """As the step first made them."""
    change: Change
    is_out_of_turn: bool = False

    @property
    def footprint(self) -> Footprint:
        """What the step changes, and what it relies on."""
        return Footprint.of(self.step.kind, self.moves, self.change)


class Steps:
    """The journal's history of steps, for undo and redo."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._news: list[Taught | tuple[Literal["made", "undone", "redone"], int]] = []

    def note(self, *news: Taught | tuple[Literal["made", "undone", "redone"], int]) -> None:
        """Remember what the open transaction does, unless it fails: labels that it gives, and steps by their ids."""
        self._news += news
        self._database.on_rollback(self._news.clear)

    def take_news(self) -> list[Taught | StepTaken]:
        """What has been committed since the last call."""
        noted, news = self._news.copy(), list[Taught | StepTaken]()
        self._news.clear()
        for each in noted:
            if isinstance(each, Taught):
                news.append(each)
                continue
            with self._database.reading() as db:
                news += [StepTaken(each[0], entry.step) for entry in self._entries(db, f"WHERE id = {each[1]:d}")]
        return news

    def begin(self, kind: Kind, change: Change = NO_CHANGE, *, id_: int | None = None) -> int:
        """Start a step, and return its id. What was undone can no longer be redone."""
        with self._database.writing() as db:
            self.drop_undone()
            first = self._database.value("SELECT max(number) FROM changes") + 1
            row = [id_, kind, first, *sealed_json(change)]
            new = int(db.execute("INSERT INTO steps VALUES (?, ?, ?, 0, ?, ?)", row).lastrowid or 0)
            if kind not in ("teach", "press", "relabel") and not id_:  # Those tell each label by itself.
                self.note(("made", new))
        return _collected(new)

    def drop_undone(self) -> None:
        """Delete the steps that are undone, which ends the chance to redo them."""
        with self._database.writing() as db:
            db.execute("DELETE FROM steps WHERE undone")

    def extend(self, id_: int | None, kind: Kind, moves: Sequence[Move]) -> int:
        """The step `id_` if these moves can join it, or else a new one.

        Presses may come in the midst of a long teach. Undo stays exact if they share no example.
        """
        value = self._database.value
        first = value("SELECT first FROM steps WHERE id = ? AND kind = ? AND NOT undone", id_, kind)
        touched = "SELECT 1 FROM changes WHERE number >= ? AND command > ? AND example = ?"
        if (
            not (id_ and first)
            or value("SELECT 1 FROM steps WHERE id > ? AND kind NOT IN ('teach', 'press')", id_)
            or any(value(touched, first, id_, move.id) for move in moves if move.old is not None)
        ):
            return self.begin(kind)
        self.drop_undone()
        return _collected(id_)

    def latest(self, limit: int) -> list[Step]:
        """The latest steps, newest first. Those that a redo would bring back are among them."""
        with self._database.reading() as db:
            return [each.step for each in islice(self._entries(db, "ORDER BY id DESC"), limit)]

    def to_undo(self, expected: int | None = None, *, presses_only: bool = False) -> Entry:
        """The step that an undo would take back.

        Behind a final step, one must be named: the person may think that it is the final one that goes.

        A removed class needs no naming, since bringing it back harms nothing.
        """
        with self._database.reading() as db:
            final, entry = None, None
            for entry in self._entries(db, "WHERE NOT undone ORDER BY id DESC"):
                if not entry.step.final:
                    break
                final, entry = final or entry.step, None
        step = entry.step if entry else None
        if final and not (step and (expected == step.step or (step.kind == "remove" and not expected))):
            earlier = f" To take back {step.description}, run `edge-runtime undo --step {step.step}`." if step else ""
            cause = f"The latest command is {final.description}, which cannot be undone: {_WHY_FINAL[final.kind]}."
            raise WrongStep(cause + earlier) if step else BadInput(cause)
        if not (entry and step):
            raise BadInput("There is nothing to undo.")
        if presses_only and step.kind != "press":
            raise WrongStep(f"The latest command is {step.description}, not a press. Use `edge-runtime undo` for it.")
        if expected not in (None, step.step):
            raise WrongStep(
                f"Step {expected} is not the latest, so nothing was undone. That is step {step.step}, "
                f"{step.description}. `edge-runtime steps` lists them."
            )
        return entry

    def to_redo(self, expected: int | None = None, *, presses_only: bool = False) -> Entry:
        """The step that a redo would make again. Raises BadInput if there is none, or it is not the one meant."""
        with self._database.reading() as db:
            entry = next(self._entries(db, "WHERE undone ORDER BY id"), None)
        if not entry:
            raise BadInput("There is nothing to redo. Any new change ends the chance to.")
        if entry.step.final:
            raise BadInput(f"The next step is {entry.step.description}, and what it needs is gone. Do it afresh.")
        if presses_only and entry.step.kind != "press":
            raise WrongStep(f"The next step is {entry.step.description}, not a press. Use `edge-runtime redo` for it.")
        if expected not in (None, entry.step.step):
            raise WrongStep(
                f"Step {expected} is not the next, so nothing was redone. That is step {entry.step.step}, "
                f"{entry.step.description}. `edge-runtime steps` lists them."
            )
        return entry

    def out_of_turn(self, id_: int, *, is_redo: bool) -> Entry:
        """The step with this id, if it can be undone or redone with the others left as they are.

        That is exact if it shares nothing with the steps that it passes: the later ones that are in force, or for
        a redo the earlier ones that are undone.
        """
        verb = "redone" if is_redo else "undone"
        with self._database.reading() as db:
            if not (entry := next(self._entries(db, f"WHERE id = {id_:d}"), None)):
                cause = "Any new change ends the chance to redo" if is_redo else "It was undone, or its examples erased"
                raise WrongStep(f"That step is gone, so nothing was {verb}. {cause}.")
            step, footprint = entry.step, entry.footprint
            if step.undone != is_redo:
                raise WrongStep(f"That step, {step.description}, is {verb} already.")
            if step.final:
                raise WrongStep(f"That step, {step.description}, cannot be {verb}: {_WHY_FINAL[step.kind]}.")
            passed = f"WHERE id < {id_:d} AND undone" if is_redo else f"WHERE id > {id_:d} AND NOT undone"
            for other in self._entries(db, f"{passed} ORDER BY id DESC"):
                if footprint.meets(other.footprint):
                    cause = f"It builds on {other.step.description}. Redo that first"
                    if not is_redo:
                        cause = f"Since then {other.step.description} has changed the same thing. Undo that first"
                    raise WrongStep(f"That step, {step.description}, was not {verb}. {cause}.")
        return replace(entry, is_out_of_turn=True)

    def require_next(self, entry: Entry) -> None:
        """Raise BadInput unless this step can still be undone or redone, as after work without the lock."""
        if entry.is_out_of_turn:
            self.out_of_turn(entry.step.step, is_redo=entry.step.undone)
        else:
            (self.to_redo if entry.step.undone else self.to_undo)(entry.step.step)

    def flip(self, step: Step, displaced: Change) -> None:
        """Mark a step as undone, or as done again. `displaced` is the side that has just gone out of force."""
        with self._database.writing() as db:
            later = f"WHERE id > {step.step:d} AND NOT undone"
            if all(each.step.final for each in self._entries(db, later)):  # Otherwise it is out of turn.
                db.execute(f"DELETE FROM steps {later}")
            made = self._change(step.step)
            change = msgspec.structs.replace(displaced, words=made.words, names=made.names)
            row = [not step.undone, *sealed_json(change), step.step]
            db.execute("UPDATE steps SET undone = ?, checksum = ?, change = ? WHERE id = ?", row)
            self.note(("redone" if step.undone else "undone", step.step))

    def changes(self, *kinds: Kind) -> list[Change]:
        """The changes of the steps of these kinds, newest first."""
        query = f"SELECT id FROM steps WHERE kind IN ({', '.join('?' * len(kinds))}) ORDER BY id DESC"
        with self._database.reading() as db:
            return [self._change(id_) for (id_,) in db.execute(query, kinds).fetchall()]

    def contributions(self, except_of: Mapping[str, object]) -> set[int]:
        """The ids of the contributions that are kept for an undo or a redo."""
        left = "SELECT coalesce(max(id), 0) FROM steps WHERE kind = 'fleet leave'"
        merges = f"SELECT id FROM steps WHERE kind = 'fleet merge' AND id > ({left}) ORDER BY id DESC LIMIT ?"
        with self._database.reading() as db:
            changes = [self._change(id_) for (id_,) in db.execute(merges, [_MERGES_KEPT]).fetchall()]
        return {id_ for each in changes for device, id_ in each.contributions.items() if device not in except_of}

    def drop_kinds(self, *kinds: Kind) -> None:
        """Delete every step of these kinds from the history."""
        with self._database.writing() as db:
            db.executemany("DELETE FROM steps WHERE kind = ?", zip(kinds))

    def check(self, names: Iterable[str]) -> None:
        """Check each step against its checksum, and the history's labels against the names that classes have had."""
        with self._database.reading() as db:
            for id_, kind in db.execute("SELECT id, kind FROM steps").fetchall():
                self._change(id_)
                if kind not in get_args(Kind):
                    raise self._database.damaged(f"its step {id_} cannot be read")
            labels = db.execute("SELECT DISTINCT old, new FROM changes WHERE command IN (SELECT id FROM steps)")
            if {label for pair in labels for label in pair} - {None, *names}:
                raise self._database.damaged("its history for undo names a class that there never was")

    def _entries(self, db: sqlite3.Connection, clause: str) -> Iterator[Entry]:
        """Without the empty ones: all their examples are forgotten, or were moved away and back."""
        made = "SELECT example, old, new FROM changes WHERE number >= ? AND command = ? ORDER BY number"
        for id_, kind, first, undone in db.execute(f"SELECT id, kind, first, undone FROM steps {clause}"):
            moves, change = net_moves(db.execute(made, [first, id_])), self._change(id_)
            if moves or change.words or kind == "forget":
                classes = dict(Counter(move.new for move in moves if move.new is not None).most_common())
                previous = dict(Counter(move.old for move in moves if move.old is not None).most_common())
                words = _description(kind, change.words, len(moves), classes, previous)
                step = Step(id_, kind, len(moves), classes, previous, words, bool(undone), self._is_final(kind, change))
                yield Entry(step, moves, change)

    def _is_final(self, kind: Kind, change: Change) -> bool:
        if kind == "restore":
            return not change.backup or _mark_of(self._database.path.with_name(change.backup)) != change.number
        stored = "SELECT 1 FROM contributions WHERE id = ?"
        is_gone = any(id_ and not self._database.value(stored, id_) for id_ in change.contributions.values())
        return kind in ("forget", "fleet leave") or is_gone

    def _change(self, id_: int) -> Change:
        with self._database.reading() as db:
            row = db.execute("SELECT checksum, change FROM steps WHERE id = ?", [id_]).fetchone()
        if not (row and is_intact(*row)):
            raise self._database.damaged(f"its step {id_} fails its checksum")
        return msgspec.json.decode(row[1], type=Change)


def net_moves(changes: Iterable[tuple[int, str | None, str | None]]) -> list[Move]:
    """Each example's way from its first label to its last."""
    moves: dict[int, Move] = {}
    for id_, old, new in changes:
        moves[id_] = Move(id_, moves[id_].old if id_ in moves else old, new)
    return [move for move in moves.values() if move.old != move.new]


def _collected(id_: int) -> int:
    if (made := _made.get()) is not None:
        made.append(id_)
    return id_


def _mark_of(backup: Path) -> int | None:
    """SQLite's application id, in the file's header."""
    with suppress(OSError), backup.open("rb") as file:
        return int.from_bytes(file.read(72)[68:], "big")
    return None


def _description(kind: Kind, words: str, examples: int, classes: dict[str, int], previous: dict[str, int]) -> str:
    """Such as "a teach of 3 examples as 'ok' (2) and 'rust' (1)"."""
    noun = (
        f"change of {kind}"
        if kind in ("region", "window", "budget", "strictness", "detail")
        else _NOUNS.get(kind, kind)
    )
    if kind in ("teach", "press", "relabel"):
        origin = f", moved from {_listed(previous, examples)}" if previous else ""
        return f"a {noun} of {count(examples, 'example')} as {_listed(classes, examples)}{origin}"
    with_examples = f" with {count(examples, 'example')}" if kind in ("rename", "merge", "remove") else ""
    return f"a {noun} {words}".strip() + with_examples


def _listed(counts: dict[str, int], total: int) -> str:
    names = [f"'{name}'" + f" ({number:,})" * (number != total) for name, number in counts.items()]
    if len(names) > _CLASSES_NAMED + 1:
        names[_CLASSES_NAMED:] = [f"{len(names) - _CLASSES_NAMED:,} more classes"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
