"""Each head's weights and N⁻¹, solved from all examples at once by NumPy, with none of the steps' code."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.centred import Head
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.prior import with_constant
from edge_runtime.lsq.layout import Array

Blocks = Iterable[tuple[ArrayLike, Sequence[str]]]


def relative_error(head: Head | AdoptedHead, blocks: Blocks) -> float:
    """How far the head is from the solution for these features and labels."""
    solved = _centred(head, blocks) if isinstance(head, Head) else _adopted(head, blocks)
    pairs = zip((head.weights, head.cofactor), solved, strict=True)
    return max(float(np.linalg.norm(live - each)) / max(float(np.linalg.norm(each)), 1) for live, each in pairs)


def _centred(head: Head, blocks: Blocks) -> tuple[Array, Array]:
    size, columns = head.dimensions, {name: column for column, name in enumerate(head.classes)}
    scatter, sums, counts = np.zeros((size, size)), np.zeros((len(columns), size)), np.zeros(len(columns))
    for features, labels in blocks:
        rows, members = unit_rows(features, size), [columns[label] for label in labels]
        scatter += rows.T @ rows
        np.add.at(sums, members, rows)
        np.add.at(counts, members, 1)
    # N = Σ x xᵀ − n m mᵀ + λI,  X = N⁻¹ (Σ_c x − n_c m)
    mean = sums.sum(axis=0) / max(counts.sum(), 1)
    cofactor = np.linalg.inv(scatter - counts.sum() * np.outer(mean, mean) + head.ridge * np.eye(size))
    return cofactor @ (sums - np.outer(counts, mean)).T, np.asarray(cofactor, np.float64)


def _adopted(head: AdoptedHead, blocks: Blocks) -> tuple[Array, Array]:
    prior, start = head.prior, head.prior.starting_weights(head.classes)
    normal, right = prior.rows.T @ prior.rows + prior.ridge * np.eye(len(start)), np.zeros_like(start)
    for features, labels in blocks:
        design = with_constant(np.asarray(features, np.float64))
        normal += design.T @ design
        right += design.T @ prior.corrections(design, labels, head.classes)
    cofactor = np.asarray(np.linalg.inv(normal), np.float64)
    return start + cofactor @ right, cofactor
