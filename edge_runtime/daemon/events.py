"""What the daemon tells the world: each event is a line of `run`, in JSON or as its `str`."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from edge_runtime.learner.state import News
from edge_runtime.results.answers import Box, Prediction
from edge_runtime.results.examples import StepTaken, Taught
from edge_runtime.results.fleet import Merged
from edge_runtime.results.status import Refitted

PartOutcome = Literal["decided", "unknown", "late", "unavailable"]


class Event(Struct, frozen=True, kw_only=True, tag=str.lower, tag_field="event"):
    """Something that has happened."""

    spot: str | None = None
    """None for what concerns the whole daemon."""
    time: str = ""
    """In ISO 8601, with the offset."""

    @property
    def is_routine(self) -> bool:
        """Whether it may come many times a second while all is well."""
        return isinstance(self, Decided) or (isinstance(self, Part) and self.outcome == "decided")


class Ready(Event, frozen=True):
    """A press would now be learned."""

    def __str__(self) -> str:
        return "Ready."


class Serving(Event, frozen=True):
    """The page and the API are being served at `url`."""

    url: str

    def __str__(self) -> str:
        return f"The page is at {self.url}. `edge-runtime link` signs a browser in."


class Decided(Event, frozen=True, tag="prediction"):
    """A spot has a new decision. The fields are those of `Prediction`, with `where` in fractions of the whole frame."""

    label: str | None
    best: str | None
    confidence: float
    scores: dict[str, float]
    novelty: float
    oddness: float
    where: list[Box]
    crop: Box | None = None
    """The part of the frame that was judged, if that was a crop of one object."""

    @classmethod
    def of(cls, prediction: Prediction, crop: Box | None = None) -> "Decided":
        """The event for a prediction."""
        return cls(
            prediction.label,
            prediction.best,
            prediction.confidence,
            prediction.scores,
            prediction.novelty,
            prediction.oddness,
            prediction.where,
            crop,
        )

    def __str__(self) -> str:
        return "Sees something unknown." if self.label is None else f"Sees {self.label} ({self.confidence:.0%})."


class Learned(Event, frozen=True):
    """An example was stored, or moved from the class `previous`."""

    id: int
    label: str
    previous: str | None

    def __str__(self) -> str:
        return f"Learned example {self.id} as {self.label}" + (
            f" instead of {self.previous}." if self.previous else "."
        )


class Changed(Event, frozen=True):
    """A step that is no label: an edit of classes, a forget, a setting or a restore."""

    step: int
    kind: str
    examples: int
    classes: dict[str, int]
    description: str

    def __str__(self) -> str:
        return f"Made {self.description}."


class Undone(Changed, frozen=True):
    """A step was taken back."""

    def __str__(self) -> str:
        return f"Took back {self.description}."


class Redone(Changed, frozen=True):
    """A step was made again."""

    def __str__(self) -> str:
        return f"Brought back {self.description}."


class Refused(Event, frozen=True):
    """A press or a command was not carried out."""

    button: int | None
    """None for a command over MQTT."""
    reason: str

    def __str__(self) -> str:
        return f"Refused {f'button {self.button}' if self.button else 'a command'}: {self.reason}"


class Part(Event, frozen=True):
    """A part on the belt has its outcome, and the outputs that it goes to."""

    number: int
    label: str | None
    outcome: PartOutcome
    outputs: list[int]
    spots: dict[str, str | None]
    """The label from each spot that judged it."""

    def __str__(self) -> str:
        where = "".join(f", output {number}" for number in self.outputs)
        return f"Part {self.number}: {self.label or self.outcome}{where}."


class Visit(Event, frozen=True):
    """A visit has ended, with one label for all its frames."""

    label: str | None
    confidence: float
    seconds: float
    frames: int
    visitors: int = 1
    """The most that were in view at once during it, itself included."""
    box: Box | None = None
    """Left, top, width and height of the visitor in its most typical frame, as fractions. None for a whole region."""

    def __str__(self) -> str:
        company = f", one of {self.visitors} at once" if self.visitors > 1 else ""
        return f"A visit of {self.seconds:.0f} s: {self.label or 'unknown'}{company}."


class Drifted(Event, frozen=True, tag="drift"):
    """The signs of drift have changed: unfamiliar pictures, more corrections, both or neither."""

    input: bool
    corrections: bool
    reason: str

    def __str__(self) -> str:
        return f"Drift: {self.reason}."


class Refit(Event, frozen=True):
    """A refit has ended. `swapped` says whether the model changed."""

    swapped: bool
    reason: str
    recipe: str

    def __str__(self) -> str:
        return f"Refit: {self.reason} It has {self.recipe}."


class FleetMerged(Event, frozen=True, tag="merged"):
    """Another device's contribution has entered the model."""

    device: str
    name: str
    examples: int

    def __str__(self) -> str:
        return f"Merged the {self.examples:,} examples of '{self.name}'."


class JobChosen(Event, frozen=True, tag="job"):
    """Another job is in force."""

    job: str | None

    def __str__(self) -> str:
        return f"The job is {self.job}." if self.job else "No job is chosen."


class Unavailable(Event, frozen=True):
    """A spot has stopped giving decisions."""

    reason: str

    def __str__(self) -> str:
        return f"Unavailable: {self.reason}"


class Available(Event, frozen=True):
    """A spot gives decisions again."""

    def __str__(self) -> str:
        return "Available again."


Emit = Callable[[Event], None]


def now() -> str:
    """The time, as an event carries it."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def about(news: News) -> Event:
    """The event for something that a state has committed."""
    match news:
        case Taught():
            return Learned(news.id, news.label, news.previous)
        case StepTaken(action, step):
            kind = {"made": Changed, "undone": Undone, "redone": Redone}[action]
            return kind(step.step, step.kind, step.examples, step.classes, step.description)
        case Refitted():
            return Refit(news.swapped, news.reason, news.recipe)
        case Merged():
            return FleetMerged(news.device, news.name, news.examples)
