"""The bodies of the API's requests and answers."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Path
from pydantic import Field

from edge_runtime.backbones.embedding import Detail
from edge_runtime.head import Prediction
from edge_runtime.head.close.examples import Point
from edge_runtime.region import Region
from edge_runtime.results.examples import Taught
from edge_runtime.results.spots import SpotInfo
from edge_runtime.results.status import Drift, RefitProgress, Refitted
from edge_runtime.store.classes import Reference
from edge_runtime.store.records import class_name

MAX_ID = 2**53

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
Side = Annotated[int, Field(ge=1, le=100_000)]
Ids = Annotated[list[Id], Field(max_length=50_000)]


@dataclass(frozen=True)
class Problem:
    """Why a request was refused."""

    error: str


@dataclass(frozen=True)
class Answer(Prediction):
    """A prediction, with the id of its frame."""

    frame: str
    """Names the picture, for a label or for its nearest examples."""


@dataclass(frozen=True)
class Explained(Answer):
    """A frame as today's model judges it, with what a mark on it needs."""

    normal: str | None
    """The class that the heat map compares it with. A mark with this label calls a place harmless."""
    region: Region | None
    """Where a mark may lie, or null for anywhere."""


@dataclass(frozen=True)
class Stored(Taught):
    """An example that has been stored, with the step of undo that it belongs to."""

    command: int | None
    """Send this with the next label, and one undo takes back both."""


@dataclass(frozen=True)
class Recent(Answer):
    """A recent decision, with its age in seconds and the label that it was taught as, if any."""

    age: float
    taught: str | None


@dataclass(frozen=True)
class Doubt(Prediction):
    """A group of look-alike frames that are worth a label, with the prediction for the first."""

    frames: list[str]
    seen: int
    """How often such a frame has come."""


@dataclass(frozen=True)
class Live:
    """What a spot sees now: its decision, picture, classes and condition."""

    revision: int
    camera: bool
    idle: bool
    """Whether the spot belongs to a job that is not chosen."""
    problem: str | None
    mode: str
    decision: Answer | None
    picture: str | None
    """The decision's frame, as a JPEG in base64."""
    is_crop: bool
    """Whether that picture is of one object, and not the whole frame."""
    age: float | None
    """The seconds since the part was judged or the visit ended, or null while the decision is about the present."""
    is_past: bool
    """Whether it is too late for a button to label that part or visit."""
    visitors: int
    shares: dict[str, float]
    classes: dict[str, int]
    region: Region
    drift: Drift


@dataclass(frozen=True)
class Count:
    """How many examples a change concerned."""

    examples: int


@dataclass(frozen=True)
class Reframed(Count):
    """The result of a new region: the past frames that count, and each class's examples that sit out."""

    sitting_out: dict[str, int]


@dataclass(frozen=True)
class SignIn:
    """A request to sign in, with the token or a single-use code."""

    key: str


@dataclass(frozen=True)
class Label:
    """The class to teach."""

    label: str
    new: bool = field(default=False, kw_only=True)
    """Start a class with a name that another has had. Otherwise such a name leads to that class."""

    @property
    def meaning(self) -> str | Reference:
        """The label as a plain name if `new`, and otherwise as a reference that follows renames and merges."""
        return self.label if self.new else Reference(class_name(self.label))


@dataclass(frozen=True)
class Labelling(Label):
    """A label for one frame. `command` joins it to an earlier step of undo."""

    command: Id | None = None
    mark: Point | None = None
    """The place that the label is about, in fractions of the picture."""


@dataclass(frozen=True)
class Marking:
    """A place, in fractions of a picture from its top left."""

    mark: Point


@dataclass(frozen=True)
class Percentage:
    """The share of normal pictures that may be called unknown."""

    percent: float


@dataclass(frozen=True)
class DetailChoice:
    """A width and a height, or the longer side alone, or null for the backbone's own size."""

    size: tuple[Side, Side] | Side | None


@dataclass(frozen=True)
class CloseLook:
    """The size at which the close look sees pictures."""

    size: Detail | None
    """Null for the backbone's own."""
    own_size: Detail | None
    """The backbone's own, or null if it takes no close look."""


@dataclass(frozen=True)
class Refocused(CloseLook):
    """The result of a new detail."""

    too_small: int
    """How many examples are left out of the close look, since their stored pictures are too small."""


@dataclass(frozen=True)
class GroupLabelling(Label):
    """One label for several frames."""

    frames: Annotated[list[str], Field(min_length=1, max_length=100)]


@dataclass(frozen=True)
class Chosen:
    """The ids of the examples to act on."""

    ids: Ids


@dataclass(frozen=True)
class Relabelling(Chosen):
    """Examples, and the class to move them to."""

    label: str


@dataclass(frozen=True)
class Named:
    """The name of a spot or a class."""

    name: str


@dataclass(frozen=True)
class NewSpot(Named):
    """A spot to add: its name, camera, mode, job and region."""

    camera: str | None = None
    mode: str = "state"
    job: str | None = None
    region: Region | None = None


@dataclass(frozen=True)
class JobChoice:
    """The job to run, or null for none."""

    job: str | None


@dataclass(frozen=True)
class Renaming(Named):
    """A class, and the name to rename it to or merge it into."""

    to: str


@dataclass(frozen=True)
class Erasing(Chosen):
    """Examples to erase."""

    only_in: str | None = None
    """Nothing is erased unless all of them are in this class."""


@dataclass(frozen=True)
class Heartbeat:
    """What has changed at a spot."""

    edits: int
    """It changes with every commit, by whichever interface."""
    newest: str | None
    """It changes with every new entry among the recent decisions."""
    refitting: RefitProgress | None
    refitted: Refitted | None
    """The result of the latest refit since the start."""


@dataclass(frozen=True)
class ClassRow:
    """A class that can be taught, with its counts."""

    name: str
    examples: int
    """With a fleet's."""
    stored: int
    """On this device."""
    counting: int
    """In the head, which leaves out those that are outside the window or sit out."""
    is_editable: bool
    """Whether it can be renamed, merged and removed here."""


@dataclass(frozen=True)
class OnShow:
    """The frames and examples that a viewer is showing."""

    frames: Annotated[list[str], Field(max_length=1000)] = field(default_factory=list)
    examples: Annotated[list[Id], Field(max_length=50_000)] = field(default_factory=list)


@dataclass(frozen=True)
class Standing:
    """The label of each frame and example, or null for none. A frame that is gone is left out."""

    frames: dict[str, str | None]
    examples: dict[int, str | None]


@dataclass(frozen=True)
class Watched(SpotInfo):
    """A spot at a glance, with the age of its answer as in `Live`."""

    age: float | None = None
