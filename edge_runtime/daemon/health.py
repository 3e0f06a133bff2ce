"""What `status` and `link` tell, on the command line and over HTTP alike."""

from dataclasses import dataclass

from edge_runtime.head import Prediction
from edge_runtime.learner import Status
from edge_runtime.vision.region import Region


@dataclass(frozen=True, slots=True)
class Storage:
    used: int
    free: int
    problem: str | None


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


@dataclass(frozen=True, slots=True)
class Summary:
    state: str
    examples: int
    classes: dict[str, int]
    backbone: str
    fingerprint: str
    dimensions: int
    preprocessing: str
    provider: str
    region: Region
    daemon: Health | None

    @classmethod
    def of(cls, status: Status, health: Health | None) -> "Summary":
        spec = status.backbone
        backbone = spec.name, spec.fingerprint, spec.dimensions, str(spec.preprocessing), status.provider
        return cls(status.state, sum(status.classes.values()), status.classes, *backbone, status.region, health)


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    minutes: int
    local_only: bool
