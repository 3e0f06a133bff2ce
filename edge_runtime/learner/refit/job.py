"""What passes between the learner and the refit's process."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.backbones.choice import Prepared
from edge_runtime.backbones.embedding import Features
from edge_runtime.backbones.encoder import Hardware
from edge_runtime.head.config import HeadConfig

SPOOL, PATCHES, ACTIVITY = "features", "{}.patches", "activity"

TOO_FEW = "There are too few examples or classes to choose by."


@dataclass(frozen=True, slots=True)
class Job:
    """What the refit's process is asked to do."""

    folder: str
    hardware: Hardware
    backbone: Prepared | None
    """Another one to move to."""
    recipe: HeadConfig | None
    """Set for a rollback, which chooses nothing."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the refit's process has found, with the estimated accuracy before and after."""

    recipe: HeadConfig | None
    """None if the head stays. Otherwise the new one's checkpoint lies ready."""
    reason: str
    before: float | None
    after: float | None
    spooled: list[int]
    """The examples whose new features lie ready, in order."""


def has_enough(examples: int, classes: int) -> bool:
    """Whether there are enough examples to choose a recipe. With fewer, a choice would follow their accidents."""
    return classes > 1 and examples >= max(60, 8 * classes)


def spooled(path: Path, ids: list[int]) -> dict[int, Features]:
    """Map the features that a refit has written, by example. They stay on the disk until they are used."""
    return (
        dict(zip(ids, np.asarray(np.memmap(path, np.float32, "r")).reshape(len(ids), -1), strict=True)) if ids else {}
    )
