"""What a learner needs of a head, whether that is the centred one or an adopted network's last layer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from numpy.typing import ArrayLike

from edge_runtime.head.classifier import AnyClassifier, Sample
from edge_runtime.head.summary import Summary
from edge_runtime.lsq.layout import Array

Blocks = Iterable[tuple[ArrayLike, Sequence[str]]]
"""Features with their labels, a few at a time."""


class AnyHead(Protocol):
    """A last layer that learns and forgets examples exactly."""

    @property
    def is_calibrated_on_examples(self) -> bool:
        """Whether unknown and confidence come from a sample of its examples."""

    @property
    def classes(self) -> list[str]:
        """The names of its columns."""

    @property
    def counts(self) -> dict[str, int]:
        """The examples in each class."""

    @property
    def weights(self) -> Array:
        """The solution, with a column for each class."""

    @property
    def cofactor(self) -> Array:
        """N⁻¹."""

    def learn(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Add examples."""

    def forget(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Take out examples, given as they were learned."""

    def try_merge(self, source: str, target: str) -> bool:
        """Move a whole class without its features, if this kind of head can."""

    def summarise(self, counts: dict[str, int], blocks: Blocks) -> Summary:
        """Reduce examples to sums, for another head like this one."""

    def absorb(self, summary: Summary, sign: int) -> None:
        """Learn (sign 1) or forget (sign −1) the examples of a summary."""

    def could_come_from_examples(self, summary: Summary) -> bool:
        """Whether a summary has the products that any true examples give."""

    def classifier(self, sample: Sample, earlier: AnyClassifier | None) -> AnyClassifier:
        """Today's answers, as an immutable object. `earlier` is the one before, whose work it may reuse."""

    def solve_at_once(self, blocks: Blocks, summaries: Iterable[Summary]) -> tuple[Array, Array]:
        """The weights and N⁻¹ for these examples, by NumPy and with none of the steps' code."""

    def rounding_error(self) -> float:
        """How far N⁻¹ has moved from the inverse of N, along one fixed direction."""

    def to_arrays(self) -> dict[str, Array]:
        """The arrays that, with `classes`, make the whole state."""

    def from_arrays(self, classes: Sequence[str], arrays: Mapping[str, Array]) -> "AnyHead":
        """A head of this kind, from what `to_arrays` gave."""
