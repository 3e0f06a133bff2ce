"""The choices that belong to a state, each under a checksum."""

import zlib
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from edge_runtime.head.recipe import STANDARD, Recipe
from edge_runtime.store.database import Database
from edge_runtime.vision.region import WHOLE, Region
from edge_runtime.vision.spec import BackboneSpec

_Setting = TypeVar("_Setting")

_SEALED = "SELECT (SELECT checksum FROM seals WHERE name = ?1), (SELECT value FROM settings WHERE name = ?1)"


class Former(msgspec.Struct, frozen=True):
    """What a rollback goes back to."""

    recipe: Recipe
    backbone: BackboneSpec | None = None


class Tuning(msgspec.Struct, frozen=True):
    """What refits have made of a state."""

    recipe: Recipe = STANDARD
    swaps: int = 0
    former: Former | None = None
    first_backbone: BackboneSpec | None = None
    """Set once the examples have moved to another. Pictures are still known by the pixels that it saw."""
    tried_at: tuple[int, int] = (0, 0)
    """The number of the latest change, and the count of examples, at the latest refit."""


class Settings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.overrides: Mapping[str, object] = {}
        """What a refit would set, for trying it out."""

    def get(self, name: str, kind: type[_Setting]) -> _Setting | None:
        if isinstance(override := self.overrides.get(name), kind):
            return override
        with self._database.reading() as db:
            checksum, value = db.execute(_SEALED, [name]).fetchone()
        if checksum is None and value is None:
            return None
        if not is_intact(checksum, value):
            raise self._database.damaged(f"its setting '{name}' fails its checksum")
        return msgspec.json.decode(value, type=kind)

    def set(self, name: str, value: object) -> None:
        text = msgspec.json.encode(value)
        with self._database.writing() as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", [name, text])
            db.execute("REPLACE INTO seals VALUES (?, ?)", [name, zlib.crc32(text)])

    def backbone(self) -> BackboneSpec | None:
        return self.get("backbone", BackboneSpec)

    def region(self) -> Region:
        return self.get("region", Region) or WHOLE

    def tuning(self) -> Tuning:
        return self.get("tuning", Tuning) or Tuning()

    def window(self) -> int:
        """How many of each class's newest examples are in the head, or 0 for all."""
        return self.get("window", int) or 0

    def budget(self) -> int:
        """How many bytes the journal may take, or 0 for any number."""
        return self.get("budget", int) or 0


def is_intact(checksum: int, blob: object) -> bool:
    return isinstance(blob, bytes) and zlib.crc32(blob) == checksum
