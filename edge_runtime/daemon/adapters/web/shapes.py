"""The bodies of the API's requests and answers."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from edge_runtime.head import Prediction
from edge_runtime.region import Region
from edge_runtime.results.examples import Taught
from edge_runtime.results.status import Drift
from edge_runtime.store.classes import Reference
from edge_runtime.store.records import class_name

MAX_ID = 2**53

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Ids = Annotated[list[Id], Field(max_length=50_000)]


@dataclass(frozen=True)
class Problem:
    error: str


@dataclass(frozen=True)
class Answer(Prediction):
    frame: str
    """Names the picture, for a label or for its nearest examples."""


@dataclass(frozen=True)
class Stored(Taught):
    command: int | None
    """Send this with the next label, and one undo takes back both."""


@dataclass(frozen=True)
class Recent(Answer):
    age: float
    taught: str | None


@dataclass(frozen=True)
class Doubt(Prediction):
    frames: list[str]
    seen: int
    """How often such a frame has come."""


@dataclass(frozen=True)
class Live:
    revision: int
    camera: bool
    idle: bool
    """Whether the spot belongs to a job that is not chosen."""
    problem: str | None
    mode: str
    decision: Answer | None
    picture: str | None
    """The decision's frame, as a JPEG in base64."""
    shares: dict[str, float]
    classes: dict[str, int]
    region: Region
    drift: Drift


@dataclass(frozen=True)
class Count:
    examples: int


@dataclass(frozen=True)
class Reframed(Count):
    sitting_out: dict[str, int]


@dataclass(frozen=True)
class SignIn:
    key: str


@dataclass(frozen=True)
class Label:
    label: str
    new: bool = field(default=False, kw_only=True)
    """Start a class with a name that another has had. Otherwise such a name leads to that class."""

    @property
    def meaning(self) -> str | Reference:
        return self.label if self.new else Reference(class_name(self.label))


@dataclass(frozen=True)
class Labelling(Label):
    command: Id | None = None


@dataclass(frozen=True)
class GroupLabelling(Label):
    frames: Annotated[list[str], Field(min_length=1, max_length=100)]


@dataclass(frozen=True)
class Chosen:
    ids: Ids


@dataclass(frozen=True)
class Relabelling(Chosen):
    label: str


@dataclass(frozen=True)
class Named:
    name: str


@dataclass(frozen=True)
class NewSpot(Named):
    camera: str | None = None
    mode: str = "state"
    job: str | None = None
    region: Region | None = None


@dataclass(frozen=True)
class JobChoice:
    job: str | None


@dataclass(frozen=True)
class Renaming(Named):
    to: str
