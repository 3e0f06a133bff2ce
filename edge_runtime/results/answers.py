"""What the model says about pictures and about its own examples."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Prediction:
    """What the model says about one picture."""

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
    """One class's estimated accuracy, and the class that it is most often mistaken for."""

    examples: int
    checked: int
    """How many of them were left out in turn."""
    accuracy: float | None
    mistaken_for: str | None


@dataclass(frozen=True, slots=True)
class Readiness:
    """How good the model is, estimated by leaving examples out, with no test set."""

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
class Neighbour:
    """A stored example that is like a given picture."""

    id: int
    label: str
    similarity: float
    """The cosine of the two feature vectors."""
