"""A trained network's own last layer, moved by sequential steps."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.classifier import AdoptedClassifier, AnyClassifier, Sample
from edge_runtime.head.examples import check_labels, counts_without, finite_rows, named_counts
from edge_runtime.head.prior import Prior, with_constant
from edge_runtime.head.protocol import Blocks
from edge_runtime.head.readout import LogitReadout
from edge_runtime.head.simultaneous import solve_adopted
from edge_runtime.head.summary import Summary
from edge_runtime.lsq import LeastSquares
from edge_runtime.lsq.frozen import FrozenCofactor
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.probe import Probe


class AdoptedHead:
    """An adopted network's last layer, which learns as `Head` does, but on raw features.

    The original classes come first, and stay even with no example.
    """

    is_calibrated_on_examples = False

    def __init__(self, prior: Prior) -> None:
        self.prior, self.counts = prior, dict.fromkeys(prior.classes, 0)
        self._probe = Probe(len(prior.weights), prior.ridge)
        self._fit = LeastSquares(len(prior.weights), len(prior.classes), prior.ridge)  # For the change of weights
        self._readout: LogitReadout | None = None

    @property
    def classes(self) -> list[str]:
        """The class names in column order: the original ones, then the new ones sorted."""
        return list(self.counts)

    @property
    def weights(self) -> Array:
        """The layer as it is now, (features + 1, classes), with the biases last."""
        return self.prior.starting_weights(self.classes) + self._fit.solution

    @property
    def cofactor(self) -> Array:
        """N⁻¹, over the features and a constant 1, with the prior included."""
        return self._primed().cofactor

    @property
    def readout(self) -> LogitReadout:
        """Today's layer, as an object that later learning does not change."""
        if self._readout is None:
            weights = self.weights
            self._readout = LogitReadout(self.counts, weights[:-1].T, weights[-1])
        return self._readout

    def frozen(self) -> FrozenCofactor:
        """N⁻¹, once there is an example."""
        return self._fit.frozen()

    def scores(self, features: ArrayLike) -> Array:
        """The logits, (k, classes), for (k, dimensions) features."""
        return self.readout.scores(features)

    def learn(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Add examples. A new label starts a class."""
        design, labels = self._checked(features, labels)
        counts = Counter(self.counts) + Counter(labels)
        self._set_counts(dict.fromkeys(counts, 0) | self.counts)
        self._absorb(design, labels, 1)
        self._set_counts(counts)

    def forget(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Take out examples, given as they were learned. An added class goes with its last example."""
        design, labels = self._checked(features, labels)
        left = counts_without(self.counts, labels)
        self._absorb(design, labels, -1)
        self._set_counts(+left)

    def summarise(self, counts: dict[str, int], blocks: Blocks) -> Summary:
        """Reduce examples to a summary for another head with the same prior."""
        counts = dict.fromkeys(self.prior.classes, 0) | counts
        checked = (self._checked(*block) for block in blocks)
        rows = ((design[:, :-1], self.prior.corrections(design, labels, list(counts))) for design, labels in checked)
        return Summary.of(counts, len(self.prior.weights) - 1, rows)

    def absorb(self, summary: Summary, sign: int) -> None:
        """Learn (sign 1) or forget (sign −1) the examples of a summary."""
        counts = Counter(self.counts)
        counts.update({name: sign * count for name, count in summary.counts.items()})
        self._set_counts(dict.fromkeys(counts, 0) | self.counts)
        self._step(np.column_stack([summary.features, summary.ones]), summary.targets(self.classes), sign)
        self._set_counts(+counts)

    def try_merge(self, source: str, target: str) -> bool:
        """Decline to merge, and return False: each example's target depends on its class's own logit."""
        return False

    def could_come_from_examples(self, summary: Summary) -> bool:
        """Whether 1ᵀ1 = n. Raw features and logits have no other bounds."""
        return summary.count_error <= 1e-9 * summary.examples

    def classifier(self, sample: Sample, earlier: AnyClassifier | None = None) -> AdoptedClassifier:
        """Today's readout, which needs no sample."""
        return AdoptedClassifier(self.readout, self.frozen(), self.prior)

    def solve_at_once(self, blocks: Blocks, summaries: Iterable[Summary]) -> tuple[Array, Array]:
        """The weights and N⁻¹ for these examples, by NumPy."""
        return solve_adopted(self.prior, self.classes, blocks, summaries)

    def rounding_error(self) -> float:
        """How far N⁻¹ has moved from the inverse of N, along one fixed direction."""
        return self._probe.rounding_error(self._primed())

    def to_arrays(self) -> dict[str, Array]:
        """The arrays that, with `classes` and the prior, make the whole state, for `from_arrays`."""
        counts = np.array(list(self.counts.values()), dtype=np.float64)
        return self._fit.to_arrays() | {"counts": counts, "probed": self._probe.product}

    def from_arrays(self, classes: Sequence[str], arrays: Mapping[str, Array]) -> "AdoptedHead":
        """A head with this one's prior, from what `to_arrays` gave."""
        head = AdoptedHead(self.prior)
        head._fit, head._probe.product = LeastSquares.from_arrays(arrays), arrays["probed"].copy()
        head.counts = named_counts(classes, arrays["counts"])
        return head

    def _checked(self, features: ArrayLike, labels: Sequence[str]) -> tuple[Array, list[str]]:
        rows = finite_rows(features, len(self.prior.weights) - 1)
        return with_constant(rows), check_labels(labels, len(rows))

    def _primed(self) -> LeastSquares:
        """The prior goes in as rows that ask for no change, once something needs N⁻¹."""
        if not self._fit.rows:
            self._fit.add(self.prior.rows, np.zeros((len(self.prior.rows), self._fit.outputs)))
            self._probe.absorb(self.prior.rows, 1)
        return self._fit

    def _absorb(self, design: Array, labels: list[str], sign: int) -> None:
        if labels:
            self._step(design, self.prior.corrections(design, labels, self.classes), sign)

    def _step(self, design: Array, observed: Array, sign: int) -> None:
        fit = self._primed()
        (fit.add if sign > 0 else fit.remove)(design, observed)
        self._probe.absorb(design, sign)

    def _set_counts(self, counts: Mapping[str, int]) -> None:
        names = [*self.prior.classes, *sorted(counts.keys() - set(self.prior.classes))]
        if names != self.classes:
            columns = {name: [column] for column, name in enumerate(self.counts)}
            self._fit.regroup([columns.get(name, []) for name in names])
        self.counts, self._readout = {name: counts.get(name, 0) for name in names}, None
