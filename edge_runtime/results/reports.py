"""What the product says about itself. It needs no other part, and no NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Prediction:
    label: str | None
    """The answer, or None for "unknown"."""
    best: str | None
    """The top class even so, or None while there is no class."""
    confidence: float
    """The probability that `label` is right, and 0 for a picture that is like no class."""
    scores: dict[str, float]
    novelty: float
    """About 0 for a typical picture of its best class. Above 1 it is unknown."""


@dataclass(frozen=True, slots=True)
class ClassReadiness:
    examples: int
    checked: int
    """How many of them were left out in turn."""
    accuracy: float | None
    mistaken_for: str | None


@dataclass(frozen=True, slots=True)
class Readiness:
    """All of it is estimated by leaving examples out, with no test set."""

    accuracy: float | None
    """Balanced over the classes. None until two classes can be told apart."""
    calibrated: bool
    """Whether unknown and confidence come from this device's examples."""
    classes: dict[str, ClassReadiness]
    confusion: dict[str, dict[str, int]]
    """True class → answer → count."""
    curve: list[tuple[int, float]]
    """Examples in all, and the accuracy with that many."""
    needs_more: list[str]
    """The classes that more examples would help, the neediest first."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """An example whose label the others contradict."""

    id: int
    label: str
    suggested: str
    doubt: float
    """The probability, by the other examples alone, that `label` is wrong."""


@dataclass(frozen=True, slots=True)
class ClassInfo:
    name: str
    examples: int
    """Those that are stored, a fleet's included."""
    number: int
    """From 1. It never changes, and is never given to another class."""
    sitting_out: int
    formerly: list[str]
    """The names that lead to it from before renames and merges."""
    wired_to: list[str]
    """Such as "output 1", as of the daemon's latest start."""


@dataclass(frozen=True, slots=True)
class Forgotten:
    examples: int
    unreached: list[str]
    """Each place where a copy may remain, with what to do about it."""


@dataclass(frozen=True, slots=True)
class Refitted:
    swapped: bool
    reason: str
    backbone: str
    recipe: str
    before: float | None
    after: float | None
    """The estimated accuracy of the old model and of the one that now runs."""


@dataclass(frozen=True, slots=True)
class Member:
    device: str
    name: str
    revision: int
    examples: int
    dropped: bool
    other_backbone: bool
    """Its contribution is from another backbone than this device has now, so it does not count."""


@dataclass(frozen=True, slots=True)
class Meeting:
    """Where a fleet meets. It holds no password."""

    fleet: str
    url: str
    user: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


@dataclass(frozen=True, slots=True)
class FleetStatus:
    device: str | None
    """This device's id, once it has exported."""
    revision: int
    has_news: bool
    """Whether its examples have changed since that revision."""
    members: list[Member]
    has_forgotten: bool
    """Whether that revision holds something that is now forgotten."""
    has_left: bool
    meeting: Meeting | None
    """Where a broker retains its contribution."""


@dataclass(frozen=True, slots=True)
class Export:
    device: str
    revision: int
    examples: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Merged:
    device: str
    name: str
    revision: int
    examples: int
    result: str
    """`merged`, `unchanged` for one that is no newer, `own`, or `dropped` for one that is kept but not counted."""
