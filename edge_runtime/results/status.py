"""What commands say about a state as a whole, and about the daemon."""

from dataclasses import dataclass

from edge_runtime.region import Region
from edge_runtime.results.answers import Prediction, Readiness


@dataclass(frozen=True, slots=True)
class Storage:
    """The bytes that a state uses, those free on its disk, and any problem with storing more."""

    used: int
    free: int
    problem: str | None


@dataclass(frozen=True, slots=True)
class Drift:
    """Whether a spot's pictures or corrections have moved away from what was usual."""

    input: bool
    """Many of the latest looks are unlike what was taught."""
    corrections: bool
    """People correct it more often than they used to."""
    unknown_rate: float
    correction_rate: float

    def __str__(self) -> str:
        signs = ["the pictures have changed"] * self.input + ["it is corrected more often"] * self.corrections
        return " and ".join(signs) or "none"


@dataclass(frozen=True, slots=True)
class Health:
    """How a running daemon is doing at one spot."""

    mode: str
    decision: Prediction | None
    devices: dict[str, str | None]
    """The source, each panel and the broker, with its problem or None."""
    storage: Storage
    timings: dict[str, float | None]
    """Recent medians in seconds: from a frame to its features, and from a label to the flash."""
    uptime: float
    drift: Drift


@dataclass(frozen=True, slots=True)
class Status:
    """All that `status` shows of one spot."""

    state: str
    spot: str
    examples: int
    classes: dict[str, int]
    """The stored examples, a fleet's included."""
    numbers: dict[str, int]
    sitting_out: dict[str, int]
    """The examples of each class whose pictures have too little detail for this region and backbone."""
    backbone: str
    fingerprint: str
    dimensions: int
    preprocessing: str
    provider: str
    region: Region
    detail: tuple[int, int] | None
    """The width and height at which the close look sees pictures, if not the backbone's own."""
    strictness: float
    recipe: str
    refitting: bool
    window: int | None
    stored_bytes: int
    budget: int | None
    fleet_devices: int
    fleet_examples: int
    readiness: Readiness | None
    daemon: Health | None


@dataclass(frozen=True, slots=True)
class SignInLink:
    """A link that signs a browser in once, within `minutes`. With `local_only` it works on this machine alone."""

    url: str
    minutes: int
    local_only: bool


@dataclass(frozen=True, slots=True)
class Refitted:
    """The result of a refit or a rollback: whether the model changed, why, and what runs now."""

    swapped: bool
    reason: str
    backbone: str
    recipe: str
    before: float | None
    after: float | None
    """The estimated accuracy of the old model and of the one that now runs."""


@dataclass(frozen=True, slots=True)
class RefitProgress:
    """What a running refit is doing, and for how long it has run."""

    activity: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Verification:
    """How closely the head equals a simultaneous solution of its examples."""

    ok: bool
    relative_error: float
    examples: int
