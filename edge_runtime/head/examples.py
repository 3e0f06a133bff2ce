"""Checks the features and labels that a head is given."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import as_rows


def finite_rows(features: ArrayLike, dimensions: int) -> Array:
    """The features as a (k, dimensions) array. Raises BadInput for NaN, infinity or a huge value."""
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
    """The labels as a list. Raises BadInput unless they are `count` strings."""
    if isinstance(labels, str) or not all(isinstance(label, str) for label in labels):
        raise BadInput("The labels must be a list of class names, each a string.")
    if count != len(labels):
        raise BadInput(f"There are {count} feature vectors, but {len(labels)} labels.")
    return [str(label) for label in labels]


def counts_without(counts: Mapping[str, int], labels: Sequence[str]) -> Counter[str]:
    """The counts that remain once these labels are taken out. Raises BadInput if one would fall below zero."""
    left = Counter(counts)
    left.subtract(labels)
    if short := [name for name, count in left.items() if count < 0]:
        raise BadInput(f"More examples of '{short[0]}' would be forgotten than were learned.")
    return left


def named_counts(classes: Sequence[str], counts: Array) -> dict[str, int]:
    """Pair each class's name with its count, as an integer."""
    return dict(zip(classes, map(int, counts.tolist()), strict=True))
