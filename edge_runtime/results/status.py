"""What `status` and `link` tell, on the command line and over HTTP alike. It needs no NumPy."""

from dataclasses import dataclass

from edge_runtime.region import Region
from edge_runtime.results.reports import Prediction, Readiness


@dataclass(frozen=True, slots=True)
class Storage:
    used: int
    free: int
    problem: str | None


@dataclass(frozen=True, slots=True)
class Drift:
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
class Summary:
    state: str
    examples: int
    classes: dict[str, int]
    numbers: dict[str, int]
    sitting_out: dict[str, int]
    """The examples of each class whose pictures have too little detail for this region and backbone."""
    backbone: str
    fingerprint: str
    dimensions: int
    preprocessing: str
    provider: str
    region: Region
    recipe: str
    refitting: bool
    window: int | None
    stored_bytes: int
    budget: int | None
    fleet_devices: int
    fleet_examples: int
    readiness: Readiness
    daemon: Health | None


@dataclass(frozen=True, slots=True)
class SignInLink:
    url: str
    minutes: int
    local_only: bool
