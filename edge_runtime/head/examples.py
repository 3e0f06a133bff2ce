"""Checks the features and labels that a head is given."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import as_rows


def finite_rows(features: ArrayLike, dimensions: int) -> Array:
    rows = as_rows(features, dimensions, "The features")
    if not (finite := (np.abs(rows) < 1e100).all(axis=1)).all():
        raise BadInput(f"Feature vector {finite.argmin()} holds NaN or infinity. Leave it out.")
    return rows


def unit_rows(features: ArrayLike, dimensions: int) -> Array:
    """(k, dimensions) features, each scaled to unit length. Zeros stay zeros."""
    rows = finite_rows(features, dimensions)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.asarray(rows / np.where(lengths > 0, lengths, 1)[:, None])


def check_labels(labels: Sequence[str], count: int) -> list[str]:
    if isinstance(labels, str) or not all(isinstance(label, str) for label in labels):
        raise BadInput("The labels must be a list of class names, each a string.")
    if count != len(labels):
        raise BadInput(f"There are {count} feature vectors, but {len(labels)} labels.")
    return [str(label) for label in labels]


def counts_without(counts: Mapping[str, int], labels: Sequence[str]) -> Counter[str]:
    left = Counter(counts)
    left.subtract(labels)
    if short := [name for name, count in left.items() if count < 0]:
        raise BadInput(f"More examples of '{short[0]}' would be forgotten than were learned.")
    return left


def named_counts(classes: Sequence[str], counts: Array) -> dict[str, int]:
    return dict(zip(classes, map(int, counts.tolist()), strict=True))
