"""What commands say about spots and jobs."""

from dataclasses import dataclass

from edge_runtime.region import Region

DEFAULT_SPOT = "default"
"""The spot whose state is the state folder itself. It is also the name of the camera that `source` gives."""


@dataclass(frozen=True, slots=True)
class SpotInfo:
    """One spot at a glance."""

    name: str
    camera: str | None
    mode: str | None
    jobs: list[str]
    """It runs only while one of these is chosen, or always if there are none."""
    active: bool
    configured: bool
    """Whether it comes from the configuration, and so cannot be removed."""
    region: Region
    examples: int
    problem: str | None = None
    label: str | None = None
    """What a running daemon sees there now."""
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Jobs:
    """The job that is chosen, if any, and all that the spots name."""

    job: str | None
    jobs: list[str]
