"""Tries a head that is solved at once, to see how it would do before anything is built on it."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from edge_runtime.head.cross_validation import Rows, cross_validated
from edge_runtime.head.held_out import Columns, HeldOut
from edge_runtime.head.readout import Readout
from edge_runtime.head.simultaneous import Moments
from edge_runtime.head.twins import Groups
from edge_runtime.lsq.layout import Array


class Trial:
    """A head that is solved at once by Cholesky decomposition, only to be scored."""

    def __init__(self, moments: Moments, ridge: float) -> None:
        self._root = cholesky(moments.normal(ridge).T, lower=True, overwrite_a=True, check_finite=False)
        weights = cho_solve((self._root, True), moments.right, check_finite=False)
        self._ridge = ridge
        self.readout = Readout(moments.classes, moments.counts, moments.sums, weights.T)

    def cross_validated(self, rows: Rows, own: Columns, groups: Groups) -> HeldOut | None:
        """The left-out scores of examples that it was solved from. `rows` have unit length."""
        return cross_validated(self.readout, self._ridge, self._leverage, rows, own, groups)

    def _leverage(self, rows: Array) -> Array:
        whitened = solve_triangular(self._root, (rows - self.readout.mean).T, lower=True, check_finite=False)
        return np.asarray(np.einsum("ij,ij->j", whitened, whitened))
