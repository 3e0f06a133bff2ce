"""A class's patch model, solved from all its patches at once by NumPy, with none of the steps' code."""

from collections.abc import Iterable

import numpy as np

from edge_runtime.head.close.examples import PatchExample
from edge_runtime.head.close.model import LEAST_RIDGE, RIDGE, SHRINKAGE, PatchModel, PatchSums
from edge_runtime.lsq.layout import Array

# The model's factor is in float32. So much of its error is rounding, and does not count.
_ROUNDING = 1e-3


def close_error(sums: PatchSums | None, pieces: Iterable[PatchExample | PatchSums]) -> float:
    """How far the sums are from those of these pieces, and their model from the solution. It is 0 when all is well."""
    totals: Array = np.zeros(())
    count, products = 0, totals.copy()
    for piece in pieces:
        if isinstance(piece, PatchExample):
            rows = piece.grid.reshape(-1, piece.grid.shape[-1]).astype(np.float64)
            piece = PatchSums(1, piece.grid.astype(np.float64), rows.T @ rows)
        count, totals, products = count + piece.count, totals + piece.totals, products + piece.products
    if not sums or not count:
        return float(bool(sums or count))
    if not (count == sums.count and np.array_equal(totals, sums.totals) and np.array_equal(products, sums.products)):
        return 1.0
    totals = totals.reshape(-1, len(products))
    means = (totals + SHRINKAGE * totals.mean(axis=0) / count) / (count + SHRINKAGE)
    normal = (products - totals.T @ means - means.T @ totals + count * means.T @ means) / (count * len(totals))
    identity = np.eye(len(normal))
    normal += (RIDGE * normal.diagonal().mean() + LEAST_RIDGE) * identity
    model = PatchModel(sums)
    errors = model.whitener @ normal @ model.whitener.T - identity, model.means - means
    return max(max(float(np.abs(each).max()) for each in errors) - _ROUNDING, 0)
