"""Picks examples out of the journal: those that count, a fair sample of them, and the latest."""

import json
import zlib
from collections.abc import Iterable, Mapping

from edge_runtime.store.database import Database

Cutoffs = Mapping[str, int]
"""The least id of each class that is in the head. A class that is not named is in it whole."""

_COUNTS = "id NOT IN sitting_out"


class Selection:
    """The queries that pick examples for a head, for its calibration and for searches."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def cutoffs(self, window: int, classes: Iterable[str]) -> dict[str, int]:
        """For each class, the least id within the window, or 0 if it has fewer examples. Empty with no window."""
        query = f"SELECT id FROM examples WHERE label = ? AND {_COUNTS} ORDER BY id DESC LIMIT 1 OFFSET ?"
        return {name: self._database.value(query, name, window - 1) for name in classes} if window else {}

    def held(self, cutoffs: Cutoffs) -> dict[int, str]:
        """Every example in the head, oldest first."""
        with self._database.reading() as db:
            rows = db.execute(f"SELECT id, label FROM examples NOT INDEXED WHERE label NOT NULL AND {_COUNTS}")
            names: dict[str, str] = {}  # One string a class, not one a row.
            return {id_: names.setdefault(name, name) for id_, name in rows if id_ >= cutoffs.get(name, 0)}

    def between(self, name: str, first: int, end: int) -> list[int]:
        """The ids of a class's examples that count, from `first` up to but not including `end`."""
        return self._ids(
            f"SELECT id FROM examples WHERE label = ? AND id >= ? AND id < ? AND {_COUNTS}", name, first, end
        )

    def after(self, id_: int, limit: int) -> list[int]:
        """The next `limit` ids after this one that do not sit out.

        Those that only an undo could bring back are included.
        """
        return self._ids(f"SELECT id FROM examples WHERE id > ? AND {_COUNTS} ORDER BY id LIMIT ?", id_, limit)

    def sitting_out(self, ids: Iterable[int]) -> set[int]:
        """Which of these examples sit out."""
        query = "SELECT value FROM json_each(?) WHERE value IN sitting_out"
        return set(self._ids(query, json.dumps(list(ids))))

    def drawn(self, name: str, count: int, cutoffs: Cutoffs) -> list[tuple[bytes, int]]:
        """The lots and ids of the same examples of a class, in whatever order they were taught."""
        index = "examples_by_label" if cutoffs.get(name) else "examples_by_lot"
        hint = f"INDEXED BY {index}" if self._database.is_current else ""
        query = f"SELECT digest, id FROM examples {hint} WHERE label = ? AND id >= ? AND {_COUNTS}"
        with self._database.reading() as db:
            return db.execute(f"{query} ORDER BY digest LIMIT ?", [name, cutoffs.get(name, 0), count]).fetchall()

    def lots(self, ids: Iterable[int]) -> list[tuple[bytes, int, str]]:
        """The lot, the id and the label of each of these examples that counts."""
        chosen = f"id IN (SELECT value FROM json_each(?)) AND +label NOT NULL AND {_COUNTS}"
        with self._database.reading() as db:
            return db.execute(
                f"SELECT digest, id, label FROM examples WHERE {chosen}", [json.dumps(list(ids))]
            ).fetchall()

    def sample(self, counts: Mapping[str, int], total: int, cutoffs: Cutoffs) -> dict[int, str]:
        """Draw about `total` examples by lot, as evenly over the classes as they allow. Returns their labels by id."""
        shares = quotas(counts, total).items()
        return {id_: name for name, quota in shares for _, id_ in self.drawn(name, quota, cutoffs)}

    def latest(self, count: int, cutoffs: Cutoffs) -> dict[int, str]:
        """The labels of the newest `count` examples by id, leaving out any that are outside the window."""
        query = (
            f"SELECT id, label FROM examples NOT INDEXED WHERE label NOT NULL AND {_COUNTS} ORDER BY id DESC LIMIT ?"
        )
        with self._database.reading() as db:
            return {id_: name for id_, name in db.execute(query, [count]) if id_ >= cutoffs.get(name, 0)}

    def _ids(self, query: str, *parameters: object) -> list[int]:
        with self._database.reading() as db:
            return [id_ for (id_,) in db.execute(query, parameters)]


def quotas(counts: Mapping[str, int], total: int) -> dict[str, int]:
    """How many to draw from each class: as evenly as their sizes allow, and from two up.

    >>> quotas({"ok": 200, "dent": 50, "rust": 3}, 60)
    {'dent': 28, 'ok': 28, 'rust': 3}
    """
    names = sorted(name for name, count in counts.items() if count)
    if len(names) > total // 2:
        names = sorted(names, key=lambda name: zlib.crc32(name.encode()))[: total // 2]
    most = total
    for taken, size in enumerate(sorted(counts[name] for name in names)):
        if size > (share := total // (len(names) - taken)):
            most = share
            break
        total -= size
    return {name: min(counts[name], most) for name in names}
