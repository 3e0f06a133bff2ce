"""Finds and erases what was forgotten, in a journal of any format: the state's own, or a copy of it."""

import json
import sqlite3
from collections.abc import Mapping, Sequence

from msgspec import Struct

from edge_runtime.store.contribution import Contribution

_LISTED = "(SELECT value FROM json_each(?))"


class Trace(Struct, frozen=True):
    """What a forgotten example is known by."""

    id: int
    taught: float
    digest: bytes | None
    """Of a file. Two frames may be the same in their region and still be two pictures."""
    picture: bytes | None
    """Its checksum."""


class Erasure(Struct, frozen=True):
    """What is gone from the journal, and may still lie elsewhere in the state folder."""

    examples: list[Trace] = []
    contributions: dict[str, int] = {}
    """For a device of the fleet, the latest revision that holds something which it has forgotten."""

    def joined(self, other: "Erasure | None") -> "Erasure":
        """This erasure together with an earlier one, if there is any."""
        return Erasure(other.examples + self.examples, other.contributions | self.contributions) if other else self


def traces_of(db: sqlite3.Connection, ids: Sequence[int]) -> list[Trace]:
    """What these examples can be recognised by, in any copy of the journal."""
    columns = "id, taught, iif(camera, NULL, digest), picture"
    query = f"SELECT {columns} FROM examples LEFT JOIN origins USING (id) WHERE id IN {_LISTED}"
    return [Trace(*row) for row in db.execute(query, [json.dumps(ids)])]


def matching(db: sqlite3.Connection, traces: Sequence[Trace]) -> list[int]:
    """The examples that are these, or the same pictures taught at another time."""
    found, has_checksums = set[tuple[int]](), "origins" in _tables(db)
    for each in traces:
        same = "SELECT id FROM examples WHERE (id = ? AND taught = ?) OR digest = ?"
        found.update(db.execute(same, [each.id, each.taught, each.digest]))
        if has_checksums:
            found.update(db.execute("SELECT id FROM origins WHERE picture = ? AND region != ''", [each.picture]))
    return sorted(id_ for (id_,) in found)


def erase_examples(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Delete examples from every table.

    Their moves stay for a head to follow, but leave their steps. The files of their pictures are the caller's.
    """
    listed = [json.dumps(ids)]
    for table in _tables(db) & {
        "examples",
        "contents",
        "origins",
        "looks",
        "patches",
        "sitting_out",
        "former_features",
    }:
        db.execute(f"DELETE FROM {table} WHERE id IN {_LISTED}", listed)
    db.execute(f"UPDATE changes SET command = NULL WHERE command NOT NULL AND example IN {_LISTED}", listed)


def holds(db: sqlite3.Connection, erasure: Erasure) -> bool:
    """Whether a copy of the journal has anything of it."""
    return bool(matching(db, erasure.examples) or _stale_contributions(db, erasure.contributions))


def erase(db: sqlite3.Connection, erasure: Erasure) -> None:
    """Carry out an erasure in a copy of the journal. A device whose contribution goes can send a newer one."""
    erase_examples(db, matching(db, erasure.examples))
    for id_ in _stale_contributions(db, erasure.contributions):
        db.execute("DELETE FROM members WHERE contribution = ?", [id_])
        db.execute("DELETE FROM contributions WHERE id = ?", [id_])
        if "shared_patches" in _tables(db):
            db.execute("DELETE FROM shared_patches WHERE contribution = ?", [id_])


def _stale_contributions(db: sqlite3.Connection, revisions: Mapping[str, int]) -> list[int]:
    if not revisions or "contributions" not in _tables(db):
        return []
    found = []
    for id_, data in db.execute("SELECT id, data FROM contributions"):
        facts = Contribution.decode(data).facts
        if facts.revision <= revisions.get(facts.device, -1):
            found.append(id_)
    return found


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
