"""Each head's weights and N⁻¹, solved from all examples at once by NumPy, with none of the steps' code."""

from collections.abc import Iterable

import numpy as np

from edge_runtime.head.examples import unit_rows
from edge_runtime.head.prior import Prior, with_constant
from edge_runtime.head.protocol import AnyHead, Blocks
from edge_runtime.head.summary import Summary
from edge_runtime.lsq.layout import Array


class Moments:
    """The counts, sums and scatter of examples, for the centred head."""

    def __init__(self, dimensions: int, classes: list[str], blocks: Blocks, summaries: Iterable[Summary] = ()) -> None:
        columns = {name: column for column, name in enumerate(classes)}
        self.classes, self.counts, self.sums = classes, np.zeros(len(classes)), np.zeros((len(classes), dimensions))
        self.scatter = np.zeros((dimensions, dimensions))
        for features, labels in blocks:
            rows, members = unit_rows(features, dimensions), np.array([columns[label] for label in labels])
            self.scatter += rows.T @ rows
            for column in set(members):
                self.sums[column] += rows[members == column].sum(axis=0)
            np.add.at(self.counts, members, 1)
        for summary in summaries:
            self.scatter += summary.features.T @ summary.features
            self.sums += summary.targets(classes).T @ summary.features
            self.counts += [summary.counts.get(name, 0) for name in classes]
        self.mean = self.sums.sum(axis=0) / max(self.counts.sum(), 1)
        self.scatter -= np.outer(self.counts.sum() * self.mean, self.mean)

    def normal(self, ridge: float) -> Array:
        """The normal matrix, N = Σ x xᵀ − n m mᵀ + λI."""
        normal = self.scatter.copy()
        normal.flat[:: len(normal) + 1] += ridge
        return normal

    @property
    def right(self) -> Array:
        """The right-hand side of the normal equations, N X = Σ_c x − n_c m."""
        return np.asarray(self.sums - np.outer(self.counts, self.mean)).T


def relative_error(head: AnyHead, blocks: Blocks, summaries: Iterable[Summary] = ()) -> float:
    """How far the head is from the solution for these features and labels, and the examples in `summaries`."""
    pairs = zip((head.weights, head.cofactor), head.solve_at_once(blocks, summaries), strict=True)
    return max(float(np.linalg.norm(live - each)) / max(float(np.linalg.norm(each)), 1) for live, each in pairs)


def solve_centred(moments: Moments, ridge: float) -> tuple[Array, Array]:
    """The centred head's weights and N⁻¹."""
    cofactor = np.asarray(np.linalg.inv(moments.normal(ridge)), np.float64)
    return cofactor @ moments.right, cofactor


def solve_adopted(
    prior: Prior, classes: list[str], blocks: Blocks, summaries: Iterable[Summary]
) -> tuple[Array, Array]:
    """An adopted head's weights and N⁻¹."""
    start = prior.starting_weights(classes)
    normal, right = prior.rows.T @ prior.rows + prior.ridge * np.eye(len(start)), np.zeros_like(start)
    for features, labels in blocks:
        design = with_constant(np.asarray(features, np.float64))
        normal += design.T @ design
        right += design.T @ prior.corrections(design, labels, classes)
    for summary in summaries:
        design = np.column_stack([summary.features, summary.ones])
        normal += design.T @ design
        right += design.T @ summary.targets(classes)
    cofactor = np.asarray(np.linalg.inv(normal), np.float64)
    return start + cofactor @ right, cofactor
