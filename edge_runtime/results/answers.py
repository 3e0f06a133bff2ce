"""What the model says about pictures and about its own examples."""

from dataclasses import dataclass, field

Box = tuple[float, float, float, float]
"""Left, top, width and height, in fractions of a picture."""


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
    """The head's, for the whole picture. The close look can make another class `best` than the highest here."""
    novelty: float
    """About 0 for a typical picture of its best class. Above 1 it is unknown."""
    oddness: float = field(default=0.0, kw_only=True)
    """The novelty, but a known defect's is for the class that it is a defect of. It ranks parts from good to bad."""
    where: list[Box] = field(default_factory=list, kw_only=True)
    """The places that stand out, the oddest first. For a camera's frame they are in fractions of the whole frame."""


@dataclass(frozen=True, slots=True)
class Mapped:
    """An answer, with the picture under its heat map and boxes."""

    prediction: Prediction
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Tradeoff:
    """What each strictness would do to one class and its labelled defects, estimated by leaving examples out."""

    examples: int
    """The different pictures that its threshold comes from. Near twins count as one."""
    least_percent: float
    """The smallest share of rejects that so many can show. A threshold for less is extrapolated."""
    defects: dict[str, int]
    """The classes that are this one but for one place, each with how many of its examples were tried."""
    points: list[tuple[float, float]]
    """Rejects and escapes, both in percent. Empty with no labelled defect."""
    enough_defects: bool
    """Whether there are enough defects for the escapes to mean much."""


@dataclass(frozen=True, slots=True)
class Strictness:
    """The share of normal pictures that may be called unknown, and what it costs."""

    percent: float
    is_default: bool
    classes: dict[str, Tradeoff]
    """The largest classes that have a close look, and are no defects of another."""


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
