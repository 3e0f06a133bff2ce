"""The choices that belong to a state, each under a checksum."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar

import msgspec

from edge_runtime.backbones.embedding import Detail, FeatureSpace
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.head.close.examples import Point
from edge_runtime.head.config import STANDARD, HeadConfig
from edge_runtime.region import WHOLE, Region
from edge_runtime.store.changes import Former
from edge_runtime.store.classes import Classes
from edge_runtime.store.database import Database
from edge_runtime.store.seals import read_setting, write_setting
from edge_runtime.store.traces import Erasure

_Setting = TypeVar("_Setting")

_decode_cached = lru_cache(maxsize=8)(msgspec.json.decode)


class Tuning(msgspec.Struct, frozen=True):
    """What refits have made of a state."""

    recipe: HeadConfig = STANDARD
    swaps: int = 0
    former: Former | None = None
    first_backbone: BackboneSpec | None = None
    """Set once the examples have moved to another. Pictures are still known by the pixels that it saw."""
    tried_at: tuple[int, int] = (0, 0)
    """The number of the latest change, and the count of examples, at the latest refit."""


class _Size(NamedTuple):
    width: int
    height: int


class _Marks(msgspec.Struct, frozen=True):
    points: dict[int, Point]


class _Kept(msgspec.Struct, frozen=True):
    classes: dict[int, int]


class StoredSettings:
    """Reads and writes the settings in the journal."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.overrides: Mapping[str, object] = {}
        """What a refit would set, for trying it out."""

    def get(self, name: str, kind: type[_Setting]) -> _Setting | None:
        """A setting or its override, or None if it was never set. Raises StateDamaged if it fails its checksum."""
        if isinstance(override := self.overrides.get(name), kind):
            return override
        with self._database.reading() as db:
            try:
                text = read_setting(db, name)
            except ValueError as error:
                raise self._database.damaged(error) from None
        if text is None:
            return None
        # These are read after every label, and work out much that is worth keeping.
        decode: Callable[..., _Setting] = (
            _decode_cached if name in ("classes", "backbone", "marks") else msgspec.json.decode
        )
        return decode(text, type=kind)

    def set(self, name: str, value: object) -> None:
        """Store a setting under a checksum."""
        with self._database.writing() as db:
            write_setting(db, name, value)

    def drop(self, name: str) -> None:
        """Delete a setting and its checksum."""
        with self._database.writing() as db:
            db.execute("DELETE FROM settings WHERE name = ?", [name])
            db.execute("DELETE FROM seals WHERE name = ?", [name])

    def check(self) -> None:
        """Raise StateDamaged if any setting fails its checksum."""
        with self._database.reading() as db:
            for (name,) in db.execute("SELECT name FROM settings UNION SELECT name FROM seals").fetchall():
                self.get(name, msgspec.Raw)

    def backbone(self) -> BackboneSpec | None:
        """The state's backbone, or None if none is stored yet."""
        return self.get("backbone", BackboneSpec)

    def region(self) -> Region:
        """The part of a camera's frame that counts, which is all of it unless set."""
        return self.get("region", Region) or WHOLE

    def space(self) -> FeatureSpace:
        """Today's backbone and region, which the examples' features must be for."""
        backbone = self.backbone()
        return FeatureSpace(backbone.fingerprint if backbone else "", self.region(), detail=self.detail())

    def detail(self) -> Detail | None:
        """The size at which the close look sees pictures, or None for the backbone's own."""
        width, height = self.get("detail", _Size) or (0, 0)
        return (width, height) if width else None

    def strictness(self) -> float | None:
        """The percentage of normal pictures that may be called unknown, if one was chosen."""
        return self.get("strictness", float) or None

    def marks(self) -> Mapping[int, Point]:
        """The place that each marked example's label is about, in fractions of its whole picture."""
        return (self.get("marks", _Marks) or _Marks({})).points

    def set_marks(self, changed: Mapping[int, Point | None]) -> dict[int, Point | None]:
        """Set marks, or with None remove them. Returns those that these examples had before."""
        before = self.marks()
        if (after := {id_: point for id_, point in {**before, **changed}.items() if point}) != before:
            self.set("marks", _Marks(after))
        return {id_: before.get(id_) for id_ in changed}

    def kept(self) -> Mapping[int, int]:
        """The examples whose labels a person has confirmed, each with the number of that class."""
        return (self.get("kept", _Kept) or _Kept({})).classes

    def set_kept(self, changed: Mapping[int, int]) -> dict[int, int]:
        """Confirm examples' classes, or with 0 withdraw that. Returns what these examples had before."""
        before = self.kept()
        if (after := {id_: number for id_, number in {**before, **changed}.items() if number}) != before:
            self.set("kept", _Kept(after))
        return {id_: before.get(id_, 0) for id_ in changed}

    def classes(self) -> Classes:
        """Every class that the state has had, with what is wired to them."""
        return self.get("classes", Classes) or Classes()

    def set_classes(self, classes: Classes) -> None:
        """Store the classes, unless they are the same as the stored ones."""
        if classes is not (stored := self.classes()) and classes != stored:
            self.set("classes", classes)

    def tuning(self) -> Tuning:
        """What refits have made of the state, or the standard recipe if none has run."""
        return self.get("tuning", Tuning) or Tuning()

    def window(self) -> int:
        """How many of each class's newest examples are in the head, or 0 for all."""
        return self.get("window", int) or 0

    def budget(self) -> int:
        """How many bytes the journal and its pictures may take, or 0 for any number."""
        return self.get("budget", int) or 0

    def erasure(self) -> Erasure | None:
        """What is still to be erased outside the journal's tables."""
        return self.get("erasure", Erasure)

    def owe(self, erasure: Erasure) -> None:
        """Add to what is still to be erased outside the journal's tables."""
        self.set("erasure", erasure.joined(self.erasure()))
