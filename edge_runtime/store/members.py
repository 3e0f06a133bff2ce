"""What a state keeps of its fleet: its own place in it, and the latest contribution of each other device."""

from collections import Counter

import msgspec

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.summary import Summary
from edge_runtime.store.contribution import Contribution, Facts, Verdicts
from edge_runtime.store.database import Database
from edge_runtime.store.settings import Settings


class Membership(msgspec.Struct, frozen=True):
    device: str | None = None
    """Drawn at the first export."""
    revision: int = 0
    exported: str = ""
    """Names the examples of that revision."""
    verdicts: Verdicts = {}

    def has_dropped(self, device: str) -> bool:
        return self.verdicts.get(device, 0) % 2 == 1


class Members:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def membership(self) -> Membership:
        return self._settings.get("fleet", Membership) or Membership()

    def set_membership(self, membership: Membership) -> None:
        self._settings.set("fleet", membership)

    def all(self) -> list[Facts]:
        with self._database.reading() as db:
            rows = db.execute("SELECT facts FROM members").fetchall()
        try:
            return [msgspec.json.decode(facts, type=Facts) for (facts,) in rows]
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self._database.damaged(f"a member of its fleet cannot be read ({error})") from error

    def counted(self) -> tuple[int, ...]:
        """The contributions that belong in the head."""
        with self._database.reading() as db:
            if not (rows := db.execute("SELECT device, contribution FROM members").fetchall()):
                return ()
            membership = self.membership()
        return tuple(id_ for device, id_ in rows if not membership.has_dropped(device))

    def counts(self) -> Counter[str]:
        """The examples in those contributions."""
        membership, counts = self.membership(), Counter[str]()
        for facts in self.all():
            if not membership.has_dropped(facts.device):
                counts.update(facts.counts)
        return +counts

    def summary(self, id_: int) -> Summary:
        """Raises NotFound for one that was replaced and purged."""
        (data,) = self._database.row("SELECT data FROM contributions WHERE id = ?", id_, lambda _: NotFound())
        try:
            return Contribution.decode(data).summary
        except BadInput as error:
            raise self._database.damaged(f"a contribution to its fleet is not whole ({error.__cause__})") from error

    def put(self, facts: Facts, data: bytes) -> None:
        with self._database.writing() as db:
            id_ = db.execute("INSERT INTO contributions (data) VALUES (?)", [data]).lastrowid
            brief = msgspec.json.encode(msgspec.structs.replace(facts, verdicts={}))
            db.execute("REPLACE INTO members VALUES (?, ?, ?)", [facts.device, id_, brief])

    def clear(self) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM members")
