"""What a state keeps of its fleet: its own place in it, and the latest contribution of each other device."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec.structs import replace

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.limits import MAX_DEVICES
from edge_runtime.results.fleet import Meeting
from edge_runtime.store.contribution import Contribution, Facts, Verdicts
from edge_runtime.store.database import Database
from edge_runtime.store.settings import StoredSettings

# Ten years of revisions, which count milliseconds.
_LEAP = 10 * 365 * 86_400_000


class Membership(msgspec.Struct, frozen=True):
    """This device's own place in its fleet: its id, its revision and its verdicts on the others."""

    device: str | None = None
    """Given at the first export."""
    revision: int = 0
    exported: str = ""
    """Names the examples of that revision."""
    verdicts: Verdicts = {}
    heard: int = 0
    """The latest revision that the fleet is known to hold under this id."""
    erased: int = 0
    """The latest revision that may hold an example which is now forgotten."""
    restored: bool = False
    """The state came from a backup, so the fleet may know a later revision of it."""
    disowned: tuple[str, ...] = ()
    """Ids that it had as the copy of another device."""
    has_left: bool = False
    meeting: Meeting | None = None
    """Where its contribution is retained."""

    def has_dropped(self, device: str) -> bool:
        """Whether a device is dropped, which an odd number of verdicts means."""
        return self.verdicts.get(device, 0) % 2 == 1

    def judging(self, device: str, dropped: bool) -> "Membership":
        """A copy in which a device is dropped or admitted. A new verdict makes an export due."""
        if self.has_dropped(device) == dropped:
            return self
        return replace(self, verdicts=self.verdicts | {device: self.verdicts.get(device, 0) + 1}, exported="")

    def hearing(self, verdicts: Verdicts) -> "Membership":
        """A copy that has taken over those of another device's verdicts that are later than its own."""
        later = {device: number for device, number in verdicts.items() if number > self.verdicts.get(device, 0)}
        return replace(self, verdicts=self.verdicts | later)

    def restoring(self, saved: "Membership", now: int) -> "Membership":
        """This device's place in its fleet once it holds a backup's examples. `now` is in milliseconds.

        It takes over the backup's id if there is one, as the replacement of a broken device must.
        """
        is_same = self.device and saved.device in (None, self.device, *self.disowned)
        own = self if is_same else replace(saved, disowned=self.disowned or saved.disowned)
        if not is_same:  # How far that device has come since is unknown, and the clock may be wrong.
            own = replace(own, revision=max(own.revision, now) + _LEAP)
        revision = max(own.revision, saved.revision * (saved.device == own.device))
        return replace(
            own.hearing(self.verdicts).hearing(saved.verdicts), revision=revision, exported="", restored=True
        )


class Members:
    """The journal's records of a fleet: this device's membership, and the others' contributions."""

    def __init__(self, database: Database, settings: StoredSettings) -> None:
        self._database, self._settings = database, settings

    def membership(self) -> Membership:
        """This device's place in its fleet, which is empty if it never had one."""
        return self._settings.get("fleet", Membership) or Membership()

    def set_membership(self, membership: Membership) -> None:
        """Store this device's place in its fleet."""
        self._settings.set("fleet", membership)

    def note_erasure(self) -> None:
        """Note that the exports so far may hold a forgotten example, so that a new one is due."""
        if (own := self.membership()).device:
            self.set_membership(replace(own, erased=own.revision, exported=""))

    def all(self) -> dict[int, Facts]:
        """The facts of every member, by the id of its contribution."""
        with self._database.reading() as db:
            rows = db.execute("SELECT contribution, facts FROM members").fetchall()
        try:
            return {id_: _facts(facts) for id_, facts in rows}
        except (msgspec.DecodeError, UnicodeError, TypeError) as error:
            raise self._database.damaged(f"a member of its fleet cannot be read ({error})") from error

    def counting(self) -> dict[int, Facts]:
        """The members that belong in the head: of today's backbone, and from another device that is not dropped."""
        with self._database.reading():
            if not (members := self.all()):
                return {}
            own, backbone = self.membership(), self._settings.space().backbone
        return {
            id_: facts
            for id_, facts in members.items()
            if facts.fingerprint == backbone and facts.device != own.device and not own.has_dropped(facts.device)
        }

    def counted(self) -> tuple[int, ...]:
        """The ids of the contributions that belong in the head."""
        return tuple(self.counting())

    def counts(self, *, sampled_only: bool = False) -> Counter[str]:
        """The examples in those contributions, or only in the ones that bring a sample."""
        counts = Counter[str]()
        for facts in self.counting().values():
            if facts.has_sample or not sampled_only:
                counts.update(facts.counts)
        return +counts

    def former_names(self) -> dict[str, set[str]]:
        """What the other devices called each class before they renamed or merged it."""
        names = defaultdict(set)
        for facts in self.counting().values():
            for name, former in facts.formerly.items():
                names[name].update(former)
        return dict(names)

    def contribution(self, id_: int) -> Contribution:
        """Read a stored contribution. Raises NotFound for one that was replaced and purged."""
        (data,) = self._database.row("SELECT data FROM contributions WHERE id = ?", id_, lambda _: NotFound())
        try:
            return Contribution.decode(data if isinstance(data, bytes) else b"")
        except BadInput as error:
            raise self._database.damaged(f"a contribution to its fleet is not whole ({error.__cause__})") from error

    def drawn(self, name: str, count: int, contributions: Collection[int]) -> list[tuple[bytes, int, int]]:
        """A class's sampled examples with the lowest lots: each lot, its contribution, and its place in there."""
        with self._database.reading() as db:
            rows = db.execute("SELECT lot, contribution, place FROM sampled WHERE label = ? ORDER BY lot", [name])
            return list(islice((row for row in rows if row[1] in contributions), count))

    def put(self, contribution: Contribution) -> int:
        """Store a contribution as its device's latest. Returns the id of the one that it replaces, or 0.

        Its pieces get rows of their own, since each class's are read alone.
        """
        data, detail = dataclasses.replace(contribution, pieces=[]).encode(), contribution.facts.detail
        with self._database.writing() as db:
            id_ = db.execute("INSERT INTO contributions (data) VALUES (?)", [data]).lastrowid or 0
            rows = ((label, lot, id_, place) for place, (label, lot) in enumerate(contribution.facts.sample))
            db.executemany("INSERT INTO sampled VALUES (?, ?, ?, ?)", rows)
            pieces = ((id_, detail, each.label, each.lot, each.is_marked, each.data) for each in contribution.pieces)
            db.executemany("INSERT INTO shared_patches VALUES (NULL, ?, ?, ?, ?, ?, ?)", pieces)
            return self._assign(contribution.facts.device, id_, contribution.facts)

    def put_back(self, device: str, id_: int) -> int:
        """As `put`, for one that is still stored, or with 0 for none."""
        return self._assign(device, id_, self.contribution(id_).facts if id_ else None)

    def clear(self) -> None:
        """Remove every member. Their contributions stay stored until `purge`."""
        with self._database.writing() as db:
            db.execute("DELETE FROM members")

    def purge(self, keeping: Iterable[int]) -> None:
        """Delete the contributions that are neither a member's latest nor in `keeping`."""
        with self._database.writing() as db:
            needed = "SELECT contribution FROM members UNION SELECT value FROM json_each(?)"
            if db.execute(f"DELETE FROM contributions WHERE id NOT IN ({needed})", [json.dumps([*keeping])]).rowcount:
                for table in ("sampled", "shared_patches"):
                    db.execute(f"DELETE FROM {table} WHERE contribution NOT IN (SELECT id FROM contributions)")

    def check(self) -> None:
        """Raise StateDamaged unless the members' facts and the list of samples agree with the stored contributions."""
        with self._database.reading() as db:
            for id_, facts in self.all().items():
                try:
                    whole = self.contribution(id_).facts
                except NotFound:
                    whole = None
                if not whole or whole.brief() != facts:
                    raise self._database.damaged(f"what it knows of '{facts.name}' does not fit that contribution")
            lots = {(id_, place): (label, lot) for label, lot, id_, place in db.execute("SELECT * FROM sampled")}
            for (id_,) in db.execute("SELECT id FROM contributions").fetchall():
                sample = self.contribution(id_).facts.sample
                if any(lots.get((id_, place)) != each for place, each in enumerate(sample)):
                    raise self._database.damaged("its list of a contribution's sample is not whole")

    def _assign(self, device: str, id_: int, facts: Facts | None) -> int:
        with self._database.writing() as db:
            before = self._database.value("SELECT contribution FROM members WHERE device = ?", device)
            if facts:
                db.execute("REPLACE INTO members VALUES (?, ?, ?)", [device, id_, msgspec.json.encode(facts.brief())])
            else:
                db.execute("DELETE FROM members WHERE device = ?", [device])
        return before


@lru_cache(maxsize=2 * MAX_DEVICES)
def _facts(text: bytes) -> Facts:
    """Every label asks which contributions count."""
    return msgspec.json.decode(text, type=Facts)
