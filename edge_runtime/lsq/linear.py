"""Linear least squares that takes rows in and out, and always equals the simultaneous solution."""

import math
import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.lsq import archive
from edge_runtime.lsq.cofactor import CofactorForm
from edge_runtime.lsq.frozen import FrozenCofactor
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.root import RootForm

MAX_UNKNOWNS = 16_384


class LeastSquares:
    """Solves (Aᵀ P A + ridge · I) X = Aᵀ P L as rows of A and L come and go.

    With `ridge=0` there is no prior at all. While unknowns are `undetermined`, X is the shortest solution.

    >>> fit = LeastSquares(unknowns=2, ridge=0)
    >>> fit.add([1, 0], [1])
    >>> fit.undetermined
    [1]
    >>> fit.add([[1, 1], [1, 2]], [3, 5])
    >>> fit.solution.round(12).ravel().tolist()
    [1.0, 2.0]
    """

    def __init__(self, unknowns: int, outputs: int = 1, ridge: float = 0.3) -> None:
        if not 1 <= unknowns <= MAX_UNKNOWNS or outputs < 0:
            raise BadInput(f"Give 1 to {MAX_UNKNOWNS} unknowns and 0 or more outputs, not {unknowns} and {outputs}.")
        if not 0 <= ridge < math.inf:
            raise BadInput(f"The ridge must be zero or a positive number, not {ridge}.")
        self.unknowns, self.outputs, self.ridge = unknowns, outputs, ridge
        self.rows = 0
        self._form = CofactorForm(unknowns, outputs, ridge) if ridge else RootForm(unknowns, outputs)

    def add(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take in rows: `design` is (k, unknowns), `observed` (k, outputs) and `weights` (k,)."""
        self._absorb(design, observed, weights, 1)

    def remove(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Take out rows, given exactly as they were added."""
        self._absorb(design, observed, weights, -1)

    @property
    def solution(self) -> Array:
        """The current estimate X, (unknowns, outputs)."""
        return self._form.solution

    @property
    def cofactor(self) -> Array:
        """The cofactor matrix N⁻¹, (unknowns, unknowns), or the pseudo-inverse while N is singular."""
        return self._form.cofactor

    @property
    def undetermined(self) -> list[int]:
        """The unknowns that the rows so far do not fix."""
        return self._form.undetermined

    @property
    def redundancy(self) -> int:
        """The degrees of freedom: the number of rows less the rank of N, and at least 0."""
        return max(self.rows - self._form.rank, 0)

    @property
    def variance_factor(self) -> Array:
        """The variance of unit weight, VᵀPV / redundancy, for each output. NaN without redundancy."""
        return np.maximum(self._form.squares, 0) / (self.redundancy or np.nan)

    @property
    def sigma_prior(self) -> Array:
        """Standard errors if the weights are true inverse variances, shaped as X. NaN where undetermined."""
        errors = np.sqrt(self._form.diagonal)
        errors[self.undetermined] = np.nan
        return np.outer(errors, np.ones(self.outputs))

    @property
    def sigma(self) -> Array:
        """Standard errors, √(variance factor × diag N⁻¹), shaped as X."""
        return self.sigma_prior * np.sqrt(self.variance_factor)

    def frozen(self) -> FrozenCofactor:
        """Take a snapshot of N⁻¹ that later steps leave unchanged, at next to no cost. The fit must have a ridge."""
        if not isinstance(self._form, CofactorForm):
            raise BadInput("Only a fit with a ridge keeps N⁻¹ itself. Use `cofactor` instead.")
        return self._form.frozen()

    def propagated(self, design: Array) -> Array:
        """Compute A N⁻¹ Aᵀ, the cofactor of A X, for one matrix A or a stack of them."""
        return self._form.propagated(design)

    def regroup(self, groups: Sequence[Sequence[int]]) -> None:
        """Make each output the sum of a group of today's outputs, as if L had always been so.

        An empty group is a new output whose observations so far were all zero. From then on there is no
        variance factor, since products between outputs are not kept.
        """
        mixing = np.zeros((len(groups), self.outputs))
        for output, group in enumerate(groups):
            mixing[output, list(group)] = 1
        self._form.regroup(mixing)
        self.outputs = len(groups)

    def to_arrays(self) -> dict[str, Array]:
        """Return the whole state as named arrays, for `from_arrays`. The next step may change these arrays."""
        sizes = np.array([self.unknowns, self.outputs, self.rows, self.ridge], dtype=np.float64)
        return self._form.to_arrays() | {"sizes": sizes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "LeastSquares":
        """Build a fit from a copy of the arrays that `to_arrays` gave."""
        unknowns, outputs, rows, ridge = arrays["sizes"]
        fit = cls(int(unknowns), int(outputs), float(ridge))
        fit.rows = int(rows)
        fit._form.restore(arrays)
        return fit

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to one file, atomically."""
        archive.save(path, self.to_arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "LeastSquares":
        """Read a fit that `save` wrote. A missing or damaged file raises BadInput."""
        return archive.load(path, cls.from_arrays)

    def _absorb(self, design: ArrayLike, observed: ArrayLike, weights: ArrayLike | None, sign: int) -> None:
        design = as_rows(design, self.unknowns, "The design matrix")
        observed = as_rows(observed, self.outputs, "The observations")
        if len(design) != len(observed):
            raise BadInput(f"The design matrix has {len(design)} rows, but the observations have {len(observed)}.")
        if weights is not None:
            design, observed = _weighted(design, observed, weights)
        if self.rows + sign * len(design) < 0:
            raise BadInput(f"{len(design)} rows cannot be removed, since only {self.rows} are held.")
        if not self._form.absorb(design, observed, sign):
            raise BadInput(_why_refused(design, observed, sign))
        self.rows += sign * len(design)


def as_rows(values: ArrayLike, width: int, name: str) -> Array:
    """Convert `values` to a (k, width) array. A flat array is a single row, or a column when `width` is 1."""
    array = as_numbers(values, name)
    if array.ndim == 2 and array.shape[1] == width:
        return array
    if array.ndim == 1 and width and (width == 1 or array.size in (0, width)):
        return array.reshape(-1, width)
    raise BadInput(f"{name} must have the shape (rows, {width}), not {array.shape}.")


def as_numbers(values: ArrayLike, name: str) -> Array:
    """Convert `values` to a contiguous array of doubles, or raise a BadInput that starts with `name`."""
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name} must be an array of numbers: {error}") from error


def _weighted(design: Array, observed: Array, weights: ArrayLike) -> tuple[Array, Array]:
    """√P A and √P L, which have unit weight. A row with no weight is no observation."""
    weights = as_numbers(weights, "The weights")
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
    return "These rows are too large for double precision. Scale them down, or use ridge=0."
