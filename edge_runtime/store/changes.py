"""What a step changes beside labels. It holds the side that is not in force, so undo and redo both just swap it in."""

from msgspec import Struct

from edge_runtime.backbones.embedding import Detail
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.head.close.examples import Point
from edge_runtime.head.config import HeadConfig
from edge_runtime.region import Region
from edge_runtime.results.examples import Kind
from edge_runtime.store.classes import Identity


class Former(Struct, frozen=True):
    """What a rollback goes back to."""

    recipe: HeadConfig
    backbone: BackboneSpec | None = None


class Tuned(Struct, frozen=True):
    """A model's settings, as a refit or a rollback finds or leaves them."""

    recipe: HeadConfig
    backbone: BackboneSpec
    former: Former | None


class Change(Struct, frozen=True, omit_defaults=True):
    """What a step changes beside labels. Each kind of step uses the fields that it needs."""

    words: str = ""
    """For people, such as "from 200 to off"."""
    identities: tuple[Identity, ...] = ()
    names: tuple[str, ...] = ()
    """Of the classes that it is about, as they were called then. Like `words`, they stay through undo and redo."""
    region: Region | None = None
    number: int | None = None
    """The window or the budget, where 0 is off, or the mark of `backup`."""
    strictness: float | None = None
    """Where 0 is the default."""
    detail: Detail | None = None
    """Where (0, 0) is the backbone's own size."""
    marks: dict[int, Point | None] = {}
    kept: dict[int, int] = {}
    """For each example, the number of the class that a person has confirmed, or 0 for none."""
    tuned: Tuned | None = None
    contributions: dict[str, int] = {}
    """For each device of the fleet, its contribution's id, or 0 for none."""
    dropped: dict[str, bool] = {}
    spots: dict[str, bool] = {}
    """Whether each is removed."""
    backup: str | None = None
    """The file in the state folder that holds the other state."""

    @classmethod
    def of_class(cls, name: str, new: str | None, kind: Kind, identities: tuple[Identity, ...]) -> "Change":
        """The change for renaming, merging or removing a class, with the words that describe it."""
        target = f" {'into' if kind == 'merge' else 'to'} '{new}'" if new else ""
        return cls(f"of '{name}'{target}", identities, (name, new) if new else (name,))


NO_CHANGE = Change()
