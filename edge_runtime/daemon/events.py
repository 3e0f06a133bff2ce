"""What the daemon tells the world: each event is a line of `run`, in JSON or as its `str`."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from edge_runtime.head import Prediction


class Event(Struct, frozen=True, tag=str.lower, tag_field="event"):
    @property
    def is_routine(self) -> bool:
        """Whether it may come many times a second while all is well."""
        return isinstance(self, Decided) or (isinstance(self, Part) and self.outcome == "decided")


class Ready(Event, frozen=True):
    """A press would now be learned."""

    def __str__(self) -> str:
        return "Ready."


class Serving(Event, frozen=True):
    url: str

    def __str__(self) -> str:
        return f"The page is at {self.url}. `edge-runtime link` signs a browser in."


class Decided(Event, frozen=True, tag="prediction"):
    label: str | None
    best: str | None
    confidence: float
    scores: dict[str, float]
    novelty: float

    @classmethod
    def of(cls, prediction: Prediction) -> "Decided":
        return cls(prediction.label, prediction.best, prediction.confidence, prediction.scores, prediction.novelty)

    def __str__(self) -> str:
        return "Sees something unknown." if self.label is None else f"Sees {self.label} ({self.confidence:.0%})."


class Learned(Event, frozen=True):
    id: int
    label: str
    previous: str | None

    def __str__(self) -> str:
        return f"Learned example {self.id} as {self.label}" + (
            f" instead of {self.previous}." if self.previous else "."
        )


class Undone(Event, frozen=True):
    step: int
    kind: str
    examples: int
    classes: dict[str, int]
    description: str

    def __str__(self) -> str:
        return f"Took back {self.description}."


class Redone(Undone, frozen=True):
    def __str__(self) -> str:
        return f"Brought back {self.description}."


class Refused(Event, frozen=True):
    button: int | None
    """None for a command over MQTT."""
    reason: str

    def __str__(self) -> str:
        return f"Refused {f'button {self.button}' if self.button else 'a command'}: {self.reason}"


class Part(Event, frozen=True):
    number: int
    label: str | None
    outcome: Literal["decided", "unknown", "late", "unavailable"]
    outputs: list[int]

    def __str__(self) -> str:
        where = "".join(f", output {number}" for number in self.outputs)
        return f"Part {self.number}: {self.label or self.outcome}{where}."


class Visit(Event, frozen=True):
    label: str | None
    confidence: float
    seconds: float
    frames: int

    def __str__(self) -> str:
        return f"A visit of {self.seconds:.0f} s: {self.label or 'unknown'}."


class Drifted(Event, frozen=True, tag="drift"):
    input: bool
    corrections: bool
    reason: str

    def __str__(self) -> str:
        return f"Drift: {self.reason}."


class Refit(Event, frozen=True):
    swapped: bool
    reason: str
    recipe: str

    def __str__(self) -> str:
        return f"Refit: {self.reason} It has {self.recipe}."


class Shared(Event, frozen=True, tag="merged"):
    device: str
    name: str
    examples: int

    def __str__(self) -> str:
        return f"Merged the {self.examples:,} examples of '{self.name}'."


class Unavailable(Event, frozen=True):
    reason: str

    def __str__(self) -> str:
        return f"Unavailable: {self.reason}"


class Available(Event, frozen=True):
    def __str__(self) -> str:
        return "Available again."


Emit = Callable[[Event], None]
