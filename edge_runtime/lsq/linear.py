"""Linear least squares that takes rows in and out, and always equals the simultaneous solution."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.lsq import layout
from edge_runtime.lsq.layout import TILE, Array

MAX_UNKNOWNS = 16_384


class LeastSquares:
    """Solves (Aᵀ P A + ridge · I) X = Aᵀ P L as rows of A and L come and go.

    >>> fit = LeastSquares(unknowns=2, ridge=1e-6)
    >>> fit.add([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> fit.solution.round(3).ravel().tolist()
    [1.0, 2.0]
    """

    def __init__(self, unknowns: int, outputs: int = 1, ridge: float = 0.3) -> None:
        if not 1 <= unknowns <= MAX_UNKNOWNS or outputs < 0:
            raise BadInput(f"Give 1 to {MAX_UNKNOWNS} unknowns and 0 or more outputs, not {unknowns} and {outputs}.")
        if not 0 < ridge < math.inf:
            raise BadInput(f"The ridge must be a positive number, not {ridge}.")
        self.unknowns, self.outputs, self.ridge = unknowns, outputs, ridge
        self.rows = 0
        self._triangle = layout.scaled_identity(unknowns, 1 / ridge)
        self._gains = layout.vectors(2 * TILE, unknowns)
        self._signs = np.zeros(2 * TILE)
        self._pending = 0
        self._solution = layout.vectors(outputs, unknowns)
        self._squares = np.zeros(outputs)  # VᵀPV + ridge · XᵀX
        self._scratch = layout.aligned_zeros(3, TILE, self._gains.shape[1])

    def add(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take in rows: `design` is (k, unknowns), `observed` (k, outputs) and `weights` (k,)."""
        self._absorb(design, observed, weights, 1)

    def remove(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take out rows, given exactly as they were added."""
        self._absorb(design, observed, weights, -1)

    @property
    def solution(self) -> Array:
        """X, (unknowns, outputs)."""
        return self._solution[: self.outputs, : self.unknowns].copy().T

    @property
    def cofactor(self) -> Array:
        """N⁻¹, (unknowns, unknowns)."""
        return layout.unpack(self._folded(), self.unknowns)

    @property
    def variance_factor(self) -> Array:
        """VᵀPV / (rows − unknowns) for each output, and NaN without redundancy."""
        if self.rows <= self.unknowns:
            return np.full(self.outputs, np.nan)
        squares = self._squares - self.ridge * np.square(self.solution).sum(axis=0)
        return np.asarray(np.maximum(squares, 0) / (self.rows - self.unknowns))

    @property
    def sigma_prior(self) -> Array:
        """Standard errors if the weights are true inverse variances, shaped as X."""
        diagonal = self._folded()[layout.diagonal_index(self.unknowns)]
        return np.outer(np.sqrt(diagonal), np.ones(self.outputs))

    @property
    def sigma(self) -> Array:
        """Standard errors, √(variance factor × diag N⁻¹), shaped as X."""
        return self.sigma_prior * np.sqrt(self.variance_factor)

    def cofactor_times(self, vector: Array) -> Array:
        """N⁻¹ · vector, without unpacking N⁻¹."""
        pair = layout.vectors(2, self.unknowns)
        pair[0, : self.unknowns] = vector
        _kernels().multiply(self._triangle, self._gains, self._signs, self._pending, pair)
        return pair[1, : self.unknowns]

    def regroup(self, groups: Sequence[Sequence[int]]) -> None:
        """Make each output the sum of a group of today's outputs, as if L had always been so.

        An empty group is a new output whose observations so far were all zero. A true sum has no
        variance factor, since products between outputs are not kept.
        """
        solution = layout.vectors(len(groups), self.unknowns)
        squares = np.full(len(groups), np.nan)
        for output, group in enumerate(groups):
            solution[output] = self._solution[list(group)].sum(axis=0)
            if len(group) < 2:
                squares[output] = self._squares[list(group)].sum()
        self.outputs, self._solution, self._squares = len(groups), solution, squares

    def to_arrays(self) -> dict[str, Array]:
        """The whole state, for `from_arrays`. The next step may change these arrays."""
        return {
            "triangle": self._folded(),
            "solution": self.solution,
            "squares": self._squares,
            "ridge_and_rows": np.array([self.ridge, self.rows], dtype=np.float64),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "LeastSquares":
        unknowns, outputs = arrays["solution"].shape
        ridge, rows = arrays["ridge_and_rows"]
        fit = cls(unknowns, outputs, float(ridge))
        fit.rows = int(rows)
        fit._triangle[:] = arrays["triangle"]
        fit._solution[:outputs, :unknowns] = arrays["solution"].T
        fit._squares[:] = arrays["squares"]
        return fit

    def _absorb(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None, sign: int) -> None:
        design = as_rows(design, self.unknowns, "The design matrix")
        observed = as_rows(observed, self.outputs, "The observations")
        if len(design) != len(observed):
            raise BadInput(f"The design matrix has {len(design)} rows, but the observations have {len(observed)}.")
        if weights is not None:
            design, observed = _weighted(design, observed, weights)
        if self.rows + sign * len(design) < 0:
            raise BadInput(f"{len(design)} rows cannot be removed, since only {self.rows} are held.")
        steps = self._step if len(design) <= TILE else self._steps
        if not steps(design, observed, sign):
            raise BadInput(_why_refused(design, observed, sign))

    def _step(self, design: Array, observed: Array, sign: int) -> bool:
        cofactor = self._triangle, self._gains, self._signs, self._pending
        if not _kernels().step(*cofactor, self._solution, self._squares, self._scratch, design, observed, sign):
            return False
        self.rows += sign * len(design)
        self._pending += len(design)
        if self._pending >= TILE:
            self._folded()
        return True

    def _steps(self, design: Array, observed: Array, sign: int) -> bool:
        """All of several steps, or none of them."""
        # Adding rows of moderate size cannot fail, which spares the copy of N⁻¹ to go back to.
        lengths = np.einsum("ij,ij->i", design, design)
        safe = sign > 0 and lengths.max() < 1e9 * self.ridge and np.abs(observed).max(initial=0) < 1e100
        arrays = self._triangle, self._gains[: self._pending], self._signs, self._solution, self._squares
        saved = [] if safe else [(array, array.copy()) for array in arrays]
        counts = self._pending, self.rows
        if all(self._step(design[i : i + TILE], observed[i : i + TILE], sign) for i in range(0, len(design), TILE)):
            return True
        self._pending, self.rows = counts
        for array, copy in saved:
            array[:] = copy
        return False

    def _folded(self) -> Array:
        if self._pending:
            _kernels().fold(self._triangle, self._gains, self._signs, self._pending)
            self._pending = 0
        return self._triangle


def as_rows(values: ArrayLike, width: int, name: str) -> Array:
    """`values` as a (k, width) array. A flat one is a single row, or a column when `width` is 1."""
    array = _numbers(values, name)
    if array.ndim == 2 and array.shape[1] == width:
        return array
    if array.ndim == 1 and width and (width == 1 or array.size in (0, width)):
        return array.reshape(-1, width)
    raise BadInput(f"{name} must have the shape (rows, {width}), not {array.shape}.")


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name} must be an array of numbers: {error}") from error


def _weighted(design: Array, observed: Array, weights: ArrayLike) -> tuple[Array, Array]:
    """√P A and √P L, which have unit weight. A row with no weight is no observation."""
    weights = _numbers(weights, "The weights")
    if weights.shape not in ((1,), (len(design),)):
        raise BadInput(f"Give one weight, or one for each of the {len(design)} rows, not {weights.shape}.")
    lightest = weights.min(initial=1)
    if not lightest >= 0:
        raise BadInput(f"A weight must be zero or positive, not {lightest}.")
    roots = np.sqrt(weights)[:, None]
    if lightest > 0:
        return design * roots, observed * roots
    kept = np.broadcast_to(weights > 0, len(design))
    return (design * roots)[kept], (observed * roots)[kept]


def _why_refused(design: Array, observed: Array, sign: int) -> str:
    finite = np.isfinite(np.hstack([design, observed])).all(axis=1)
    if not finite.all():
        return f"Row {finite.argmin()} holds NaN or infinity. Leave it out; nothing was changed."
    if sign < 0:
        return "Removing these rows would make N indefinite. Remove only rows that were added, with their weights."
    return "These rows are too large beside the ridge for double precision. Scale them down, or raise the ridge."


@cache
def _kernels() -> Any:
    # Numba takes 90 MB and a third of a second, which a process that only predicts need not pay.
    from edge_runtime.lsq import kernels

    return kernels
