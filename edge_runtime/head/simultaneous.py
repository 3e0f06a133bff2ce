"""Each head's weights and N⁻¹, solved from all examples at once by NumPy, with none of the steps' code."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.centred import Head
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.prior import with_constant
from edge_runtime.head.summary import Summary
from edge_runtime.lsq.layout import Array

Blocks = Iterable[tuple[ArrayLike, Sequence[str]]]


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
        """N = Σ x xᵀ − n m mᵀ + λI"""
        normal = self.scatter.copy()
        normal.flat[:: len(normal) + 1] += ridge
        return normal

    @property
    def right(self) -> Array:
        """N X = Σ_c x − n_c m"""
        return np.asarray(self.sums - np.outer(self.counts, self.mean)).T


def relative_error(head: Head | AdoptedHead, blocks: Blocks, summaries: Iterable[Summary] = ()) -> float:
    """How far the head is from the solution for these features and labels, and the examples in `summaries`."""
    solved = _centred(head, blocks, summaries) if isinstance(head, Head) else _adopted(head, blocks, summaries)
    pairs = zip((head.weights, head.cofactor), solved, strict=True)
    return max(float(np.linalg.norm(live - each)) / max(float(np.linalg.norm(each)), 1) for live, each in pairs)


def _centred(head: Head, blocks: Blocks, summaries: Iterable[Summary]) -> tuple[Array, Array]:
    moments = Moments(head.dimensions, head.classes, blocks, summaries)
    cofactor = np.asarray(np.linalg.inv(moments.normal(head.ridge)), np.float64)
    return cofactor @ moments.right, cofactor


def _adopted(head: AdoptedHead, blocks: Blocks, summaries: Iterable[Summary]) -> tuple[Array, Array]:
    prior, start = head.prior, head.prior.starting_weights(head.classes)
    normal, right = prior.rows.T @ prior.rows + prior.ridge * np.eye(len(start)), np.zeros_like(start)
    for features, labels in blocks:
        design = with_constant(np.asarray(features, np.float64))
        normal += design.T @ design
        right += design.T @ prior.corrections(design, labels, head.classes)
    for summary in summaries:
        design = np.column_stack([summary.features, summary.ones])
        normal += design.T @ design
        right += design.T @ summary.targets(head.classes)
    cofactor = np.asarray(np.linalg.inv(normal), np.float64)
    return start + cofactor @ right, cofactor
