"""Ridge regression on centred features, kept exact as examples and classes come and go."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.head.classifier import AnyClassifier, Classifier, Sample
from edge_runtime.head.examples import check_labels, counts_without, named_counts, unit_rows
from edge_runtime.head.protocol import Blocks
from edge_runtime.head.readout import Readout
from edge_runtime.head.simultaneous import Moments, solve_centred
from edge_runtime.head.summary import Summary
from edge_runtime.lsq import LeastSquares
from edge_runtime.lsq.frozen import FrozenCofactor
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.probe import Probe

RIDGE = 0.3

# Rows that are centred at a time, which bounds the working memory.
_BLOCK = 1024


class Head:
    """Learns classes from feature vectors, which it scales to unit length.

    Its state depends only on which examples it holds, never on their order. `classes` is sorted.

    >>> head = Head(2)
    >>> head.learn([[1, 0], [0, 1]], ["ok", "scratch"])
    >>> head.classes[head.scores([[0.1, 0.9]]).argmax()]
    'scratch'
    """

    is_calibrated_on_examples = True

    def __init__(self, dimensions: int, ridge: float = RIDGE) -> None:
        self.dimensions, self.ridge = dimensions, ridge
        self._readout: Readout | None = None
        self._clear()

    @property
    def classes(self) -> list[str]:
        """The class names, sorted, which is the order of the columns."""
        return list(self._columns)

    @property
    def counts(self) -> dict[str, int]:
        """The number of examples in each class."""
        return named_counts(self.classes, self._counts)

    @property
    def weights(self) -> Array:
        """The ridge weights, (dimensions, classes)."""
        return self._fit.solution

    @property
    def cofactor(self) -> Array:
        """N⁻¹, where N = Σ (x − m)(x − m)ᵀ + λI."""
        return self._fit.cofactor

    @property
    def readout(self) -> Readout:
        """Today's classifier. It never changes, so other threads may keep and use it."""
        if self._readout is None:
            self._readout = Readout(self.classes, self._counts, self._sums, self.weights.T)
        return self._readout

    def frozen(self) -> FrozenCofactor:
        """A view of today's N⁻¹ that later learning does not change."""
        return self._fit.frozen()

    def scores(self, features: ArrayLike) -> Array:
        """The scores, (k, classes), for (k, dimensions) features. The highest wins."""
        return self.readout.scores(features)

    def learn(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Add examples. A new label starts a class."""
        rows, labels = self._checked(features, labels)
        self._open_classes(labels)
        for start in range(0, len(rows), _BLOCK):
            self._absorb(rows[start : start + _BLOCK], labels[start : start + _BLOCK], 1)

    def forget(self, features: ArrayLike, labels: Sequence[str]) -> None:
        """Take out examples, given as they were learned. A class goes with its last example."""
        rows, labels = self._checked(features, labels)
        left = counts_without(self.counts, labels)
        if not left.total():
            self._clear()
        elif labels:
            self._absorb(rows, labels, -1)
            self._close_classes()

    def summarise(self, counts: dict[str, int], blocks: Blocks) -> Summary:
        """Reduce examples to a summary for another head like this one.

        It reads nothing of what this one has learned.
        """
        columns = {name: column for column, name in enumerate(counts)}
        checked = (self._checked(*block) for block in blocks)
        return Summary.of(counts, self.dimensions, ((rows, _targets(labels, columns)) for rows, labels in checked))

    def absorb(self, summary: Summary, sign: int) -> None:
        """Learn (sign 1) or forget (sign −1) the examples of a summary."""
        count, held = summary.examples, self._counts.sum()
        if not count:
            return
        if held + sign * count <= 0:
            self._clear()
            return
        self._open_classes(summary.counts)
        design, observed = summary.features.copy(), summary.targets(self.classes)
        theirs = np.array([summary.counts.get(name, 0) for name in self._columns]), observed.T @ design
        counts, sums = self._counts + sign * theirs[0], self._sums + sign * theirs[1]
        # Their scatter, and in the first row √(n·n′ / (n + n′)) · (m′ − m) for the distance between the means.
        rest_counts, rest_sums = (self._counts, self._sums) if sign > 0 else (counts, sums)
        rest = rest_counts.sum()
        weight = np.sqrt(rest * count / (rest + count))
        design[0] = weight * (theirs[1].sum(axis=0) / count - rest_sums.sum(axis=0) / max(rest, 1))
        observed[0] = weight * (theirs[0] / count - rest_counts / max(rest, 1))
        self._step(design, observed, sign, counts, sums)
        self._close_classes()

    def merge(self, source: str, target: str) -> None:
        """Move every example of `source` to `target`. If `target` is new, that is a rename."""
        groups = self._groups()
        if source not in groups:
            raise BadInput(f"There is no class '{source}'.")
        moved = groups.pop(source)
        self._regroup(groups | {target: groups.get(target, []) + moved})

    def try_merge(self, source: str, target: str) -> bool:
        """As `merge`, which only adds up two columns."""
        self.merge(source, target)
        return True

    def could_come_from_examples(self, summary: Summary) -> bool:
        """Whether 1ᵀ1 = n, YᵀY = diag(counts) and ‖x‖ ≤ 1, as for any true examples."""
        targets, counts = summary.targets(list(summary.counts)), np.array(list(summary.counts.values()))
        errors = [summary.count_error, *(summary.ones @ targets - counts), *(np.square(targets).sum(axis=0) - counts)]
        errors.append(max(np.square(summary.features).sum() - summary.examples, 0))
        return bool(counts.all() and np.abs(errors).max() <= 1e-9 * summary.examples)

    def classifier(self, sample: Sample, earlier: AnyClassifier | None = None) -> Classifier:
        """Today's readout, calibrated on a sample of the examples."""
        return Classifier(self.readout, self.frozen(), self.ridge, sample, earlier)

    def solve_at_once(self, blocks: Blocks, summaries: Iterable[Summary]) -> tuple[Array, Array]:
        """The weights and N⁻¹ for these examples, by NumPy."""
        return solve_centred(Moments(self.dimensions, self.classes, blocks, summaries), self.ridge)

    def rounding_error(self) -> float:
        """How far N⁻¹ has moved from the inverse of N, along one fixed direction."""
        return self._probe.rounding_error(self._fit)

    def to_arrays(self) -> dict[str, Array]:
        """The arrays that, with `classes`, make the whole state, for `from_arrays`. Learning may change them."""
        return self._fit.to_arrays() | {"counts": self._counts, "sums": self._sums, "probed": self._probe.product}

    @classmethod
    def from_arrays(cls, classes: Sequence[str], arrays: Mapping[str, Array]) -> "Head":
        """Restore a head from its classes and what `to_arrays` gave."""
        fit = LeastSquares.from_arrays(arrays)
        head = cls(fit.unknowns, fit.ridge)
        head._fit, head._columns = fit, {name: column for column, name in enumerate(classes)}
        head._counts, head._sums, head._probe.product = (arrays[name].copy() for name in ("counts", "sums", "probed"))
        return head

    def _clear(self) -> None:
        self._fit = LeastSquares(self.dimensions, 0, self.ridge)
        self._columns: dict[str, int] = {}
        self._counts = np.zeros(0)
        self._sums = np.zeros((0, self.dimensions))
        self._probe = Probe(self.dimensions, self.ridge)
        self._readout = None

    def _checked(self, features: ArrayLike, labels: Sequence[str]) -> tuple[Array, list[str]]:
        rows = unit_rows(features, self.dimensions)
        return rows, check_labels(labels, len(rows))

    def _absorb(self, rows: Array, labels: list[str], sign: int) -> None:
        targets = _targets(labels, self._columns)
        counts = self._counts + sign * targets.sum(axis=0)
        sums = self._sums + np.dot(sign * targets.T, rows)
        # A removal takes out the very rows that would add these examples to the rest.
        rest_counts, rest_sums = (self._counts, self._sums) if sign > 0 else (counts, sums)
        rest = rest_counts.sum()
        design, observed = _centred(rows, rest_sums.sum(axis=0), rest), _centred(targets, rest_counts, rest)
        self._step(design, observed, sign, counts, sums)

    def _step(self, design: Array, observed: Array, sign: int, counts: Array, sums: Array) -> None:
        (self._fit.add if sign > 0 else self._fit.remove)(design, observed)
        self._probe.absorb(design, sign)
        self._counts, self._sums, self._readout = counts, sums, None

    def _open_classes(self, names: Iterable[str]) -> None:
        if new := set(names) - self._columns.keys():
            self._regroup(self._groups() | {name: [] for name in new})

    def _close_classes(self) -> None:
        if not self._counts.all():
            self._regroup({name: [column] for name, column in self._columns.items() if self._counts[column]})

    def _groups(self) -> dict[str, list[int]]:
        return {name: [column] for name, column in self._columns.items()}

    def _regroup(self, groups: dict[str, list[int]]) -> None:
        """Make each named class the union of a group of today's columns."""
        self._columns = {name: column for column, name in enumerate(sorted(groups))}
        members = [groups[name] for name in self._columns]
        self._fit.regroup(members)
        self._counts = np.array([self._counts[group].sum() for group in members])
        self._sums = np.array([self._sums[group].sum(axis=0) for group in members])
        self._readout = None


def _targets(labels: list[str], columns: Mapping[str, int]) -> Array:
    targets = np.zeros((len(labels), len(columns)))
    targets[range(len(labels)), [columns[label] for label in labels]] = 1
    return targets


def _centred(rows: Array, total: Array, count: float) -> Array:
    """√(n/(n+1)) · (x − m) for each row x, where n and m are the count and mean of all before it.

    Their outer products add up to exactly the growth of Σ (x − m)(x − m)ᵀ, moving mean included.
    """
    before = count + np.arange(len(rows))[:, None]
    totals = np.empty_like(rows)
    totals[0] = total
    if len(rows) > 1:
        totals[1:] = total + np.cumsum(rows[:-1], axis=0)
    return np.asarray(np.sqrt(before / (before + 1)) * (rows - totals / np.maximum(before, 1)))
