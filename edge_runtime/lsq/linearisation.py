"""Turns rows of a model F(X, L) = 0 into linear rows of unit weight."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.errors import BadInput
from edge_runtime.lsq.layout import Array

Function = Callable[[Array, Array], ArrayLike]
"""Of the unknowns x and of (k, m) rows of observations."""

# The cube root of the machine's precision, which suits central differences.
_STEP = 6e-6

_PROJECTIONS = 30


@dataclass(frozen=True, slots=True)
class Linearised:
    """The linear equations of k rows, q a row, whitened by M^(−½) where M = B P⁻¹ Bᵀ."""

    design: Array
    """A, (k, q, unknowns)"""
    misclosures: Array
    """W, (k, q)"""
    residuals: Array
    """V, (k, m): the smallest corrections with which the rows fit this x."""

    def observed(self, offset: Array) -> Array:
        """Compute the right side for X − X⁰, given the `offset` of this x from X⁰."""
        return np.asarray(self.design @ offset - self.misclosures)


@dataclass(frozen=True, slots=True)
class Model:
    """A function F(X, L) with its Jacobians. A Jacobian that is None is replaced by central differences."""

    function: Function
    by_unknowns: Function | None
    by_observations: Function | None
    scales: Array
    """A typical size of each unknown, for the steps of numerical derivatives."""

    def takes(self, x: Array, rows: Array) -> bool:
        """Test whether the function can work on rows of this width."""
        try:
            with np.errstate(all="ignore"):
                self._evaluate(x, rows)
        except (IndexError, ValueError, TypeError):
            return False
        return True

    def misclosures(self, x: Array, rows: Array, sigma: Array) -> Array:
        """Compute the whitened W, (k, q). It is not finite where the model fails."""
        with np.errstate(all="ignore"):
            return self._project(x, rows, sigma)[0]

    def cost(self, x: Array, rows: Array, sigma: Array) -> float:
        """Compute VᵀPV at `x`, or infinity where the model fails."""
        with np.errstate(all="ignore"):
            cost = float(np.square(self.misclosures(x, rows, sigma)).sum())
        return cost if np.isfinite(cost) else np.inf

    def linearise(self, x: Array, rows: Array, sigma: Array) -> Linearised:
        """Linearise the rows at `x` and the adjusted observations L + V, as the rigorous Gauss-Helmert model does."""
        with np.errstate(all="ignore"):
            misclosures, residuals, root = self._project(x, rows, sigma)
            adjusted, shape = rows + residuals, (*misclosures.shape, len(x))
            if self.by_unknowns:
                design = _shaped(self.by_unknowns(x, adjusted), shape, "The Jacobian by the unknowns")
            else:
                steps = _STEP * np.maximum(np.abs(x), self.scales)
                design = _differences(lambda moved: self._evaluate(moved, adjusted), x, steps)
            design = _solve(root, design)
        finite = np.isfinite(design).all(axis=(1, 2)) & np.isfinite(misclosures).all(axis=1)
        if not finite.all():
            raise BadInput(
                f"Row {finite.argmin()} cannot be linearised at x = {x}. The model must be finite there, and each "
                "of its equations needs an observation of its own with a sigma above 0."
            )
        return Linearised(design, misclosures, residuals)

    def _evaluate(self, x: Array, rows: Array) -> Array:
        values = np.asarray(self.function(x.copy(), rows.copy()), dtype=np.float64)
        if not values.size or values.ndim > 2 or (values.shape[:1] != (len(rows),) and len(rows) > 1):
            raise BadInput(
                f"For {len(rows)} rows the model must give (rows,) or (rows, equations), not {values.shape}."
            )
        return values.reshape(len(rows), -1)

    def _project(self, x: Array, rows: Array, sigma: Array) -> tuple[Array, Array, Array]:
        """The whitened W, V and the Cholesky factor of M, iterated until F(x, L + V) = 0."""
        residuals, noisy = np.zeros_like(rows), sigma.any(axis=0)
        steps = np.where(noisy, np.maximum(np.minimum(_STEP * np.abs(rows), sigma), 1e-3 * sigma), 0)
        for _ in range(_PROJECTIONS):
            adjusted = rows + residuals
            values = self._evaluate(x, adjusted)
            if self.by_observations:
                shape = (*values.shape, rows.shape[1])
                slopes = _shaped(self.by_observations(x, adjusted), shape, "The Jacobian by the observations")
            else:
                slopes = _differences(lambda moved: self._evaluate(x, moved), adjusted, steps)
            # W = F(x, L + V) − B V,  V = −P⁻¹ Bᵀ M⁻¹ W
            scaled = slopes * sigma[:, None]
            root = _cholesky(scaled @ scaled.swapaxes(1, 2))
            misclosures = _solve(root, values[..., None] - slopes @ residuals[..., None])
            before, residuals = residuals, -sigma * (_solve(root, scaled).swapaxes(1, 2) @ misclosures)[..., 0]
            if not (np.abs(residuals - before) > 1e-8 * (sigma + np.abs(residuals))).any():
                break
        return misclosures[..., 0], residuals, root


def _differences(function: Callable[[Array], Array], point: Array, steps: Array) -> Array:
    """Central differences along the last axis of `point`. A step of 0 gives a slope of 0."""
    slopes: dict[int, Array] = {}
    for index in np.flatnonzero(np.atleast_2d(steps).any(axis=0)).tolist():
        above, below = point.copy(), point.copy()
        above[..., index] += steps[..., index]
        below[..., index] -= steps[..., index]
        width = (above - below)[..., index, None]
        slopes[index] = (function(above) - function(below)) / np.where(width > 0, width, np.inf)
    blank = np.zeros_like(next(iter(slopes.values())) if slopes else function(point))
    return np.stack([slopes.get(index, blank) for index in range(point.shape[-1])], axis=-1)


def _shaped(values: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape and (shape[1] > 1 or array.shape != shape[::2]):
        raise BadInput(f"{name} must have the shape {shape}, not {array.shape}.")
    return array.reshape(shape)


def _cholesky(matrices: Array) -> Array:
    """Factor a stack of matrices. The result is NaN where there is no Cholesky factor."""
    try:
        return np.asarray(np.sqrt(matrices) if matrices.shape[1] == 1 else np.linalg.cholesky(matrices), np.float64)
    except np.linalg.LinAlgError:
        return np.full_like(matrices, np.nan)


def _solve(root: Array, right: Array) -> Array:
    if root.shape[1] == 1 or not np.isfinite(root).all():
        return np.asarray(right / root[:, :, :1])
    return np.asarray(np.linalg.solve(root, right), np.float64)
