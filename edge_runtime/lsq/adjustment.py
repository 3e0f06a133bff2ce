"""The general sequential adjustment: a nonlinear model, with errors in every observation."""

import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_runtime.errors import BadInput
from edge_runtime.lsq import archive
from edge_runtime.lsq.blunders import SIGNIFICANCE, are_blunders
from edge_runtime.lsq.descent import SAME_COST, Refinement, descend
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import LeastSquares, as_numbers
from edge_runtime.lsq.linearisation import Function, Model

log = logging.getLogger(__name__)

# So many of the latest rows judge whether an estimate is a better place to linearise than the last one.
_JUDGES = 32


@dataclass(frozen=True, slots=True)
class _Row:
    observations: Array
    sigma: Array
    design: Array
    observed: Array
    """With `design`, the linear rows that it went in as, and must come out as."""


class Adjustment:
    """Estimates X in F(X, L) = 0 from rows of observations L.

    `model(x, rows)` gives F for (k, m) rows, as (k,) or (k, equations). The Jacobians take the same arguments
    and give (k, equations, unknowns) and (k, equations, m). Without them, derivatives are numerical.

    >>> circle = Adjustment(lambda x, rows: np.hypot(*rows.T) - x[0], x0=[1.0])
    >>> circle.add([[3, 4], [0, 5.1], [-4.9, 0]], sigma=0.1)
    >>> circle.solution.round(3).tolist(), circle.sigma.round(3).tolist()
    ([5.0], [0.058])
    """

    def __init__(
        self,
        model: Function,
        x0: ArrayLike,
        *,
        by_unknowns: Function | None = None,
        by_observations: Function | None = None,
        ridge: float = 0.0,
    ) -> None:
        self._origin = as_numbers(x0, "x0").copy()
        if self._origin.ndim != 1 or not np.isfinite(self._origin).all():
            raise BadInput("x0 must be a flat list of finite numbers, one for each unknown.")
        self._model = Model(model, by_unknowns, by_observations, np.where(self._origin, np.abs(self._origin), 1))
        self._fit = LeastSquares(len(self._origin), ridge=ridge)  # For X − X⁰
        self._point = self._anchor = self._origin  # Where the last rows, and the last refinement, were linearised.
        self._rows: dict[int, _Row] = {}
        self._keys: dict[bytes, list[int]] = defaultdict(list)
        self._numbers = itertools.count()

    def add(self, rows: ArrayLike, sigma: ArrayLike = 1.0) -> None:
        """Add rows in one sequential step. `sigma` broadcasts over the (k, m) rows, and 0 marks an exact value."""
        rows, sigma = self._checked(rows, sigma)
        if len(rows):
            point = self._best_point(rows, sigma)
            self._absorb(self._fit, self._linearised(point, rows, sigma))
            self._point = point

    def remove(self, rows: ArrayLike, sigma: ArrayLike | None = None) -> None:
        """Take out rows that were added. `sigma` is needed only to choose among equal rows."""
        rows, spreads = self._checked(rows, 1.0 if sigma is None else sigma)
        numbers: dict[int, bytes] = {}
        for index, (row, spread) in enumerate(zip(rows, spreads, strict=True)):
            candidates = (number for number in reversed(self._keys.get(row.tobytes(), [])) if number not in numbers)
            number = next((n for n in candidates if sigma is None or (self._rows[n].sigma == spread).all()), None)
            if number is None:
                raise BadInput(f"Row {index} was never added, or has been removed already. Nothing was changed.")
            numbers[number] = row.tobytes()
        if numbers:
            try:
                self._fit.remove(*_linear_rows([self._rows[number] for number in numbers]))
                is_sound = self._fit.rows > 2 * len(numbers)
            except BadInput:
                is_sound = False
            for number, key in numbers.items():
                del self._rows[number]
                self._keys[key].remove(number)
            if not is_sound:  # Taking out most of the information costs digits, and the rest is at hand.
                self._restart(list(self._rows.values()))

    def blunders(
        self, rows: ArrayLike, sigma: ArrayLike | None = None, significance: float = SIGNIFICANCE
    ) -> NDArray[np.bool_]:
        """Flag each row that lies too far from the fit to be chance. Nothing is absorbed.

        `significance` is the share of good rows that are flagged. With no `sigma`, the scatter is estimated.
        """
        rows, spreads = self._checked(rows, 1.0 if sigma is None else sigma)
        if not len(rows) or self.undetermined:
            return np.zeros(len(rows), bool)
        linear = self._model.linearise(self.solution, rows, spreads)
        observed = linear.observed(self.solution - self._origin)
        return are_blunders(self._fit, linear.design, observed, stated=sigma is not None, significance=significance)

    def refine(self, iterations: int = 1000) -> Refinement:
        """Iterate over all rows, linearising them anew at each step, to the simultaneous solution."""
        if not self._rows:
            raise BadInput("There are no rows to refine. Add some first.")
        rows, sigma = _observations(self._rows.values())
        # Steps from few rows can stray into another valley, so the last sure point gets a try as well.
        prior = self._origin, self._fit.ridge
        sure, own = (descend(self._model, x, rows, sigma, prior, iterations) for x in (self._anchor, self.solution))
        best = own if own.cost < sure.cost * (1 - 1e3 * SAME_COST) else sure
        self._restart(self._linearised(best.x, rows, sigma))
        self._point = self._anchor = best.x
        if not best.converged:
            log.warning("The adjustment has not converged after %d iterations. Try another x0.", best.iterations)
        return best

    @property
    def solution(self) -> Array:
        """The current estimate X, (unknowns,)."""
        return self._origin + self._fit.solution[:, 0]

    @property
    def sigma(self) -> Array:
        """Standard errors, √(variance factor × diag N⁻¹), and NaN without redundancy."""
        return self._fit.sigma[:, 0]

    @property
    def sigma_prior(self) -> Array:
        """Standard errors if the stated sigmas are true, √(diag N⁻¹). NaN where undetermined."""
        return self._fit.sigma_prior[:, 0]

    @property
    def cofactor(self) -> Array:
        """The cofactor matrix N⁻¹, (unknowns, unknowns), or the pseudo-inverse while N is singular."""
        return self._fit.cofactor

    @property
    def variance_factor(self) -> float:
        """The variance of unit weight, VᵀPV / redundancy. NaN without redundancy."""
        return float(self._fit.variance_factor[0])

    @property
    def redundancy(self) -> int:
        """The degrees of freedom: the number of equations less the rank of N, and at least 0."""
        return self._fit.redundancy

    @property
    def undetermined(self) -> list[int]:
        """The indices of the unknowns that the rows so far do not fix."""
        return self._fit.undetermined

    @property
    def residuals(self) -> Array:
        """The corrections V, (k, m), with F(solution, L + V) = 0. Rows are in the order in which they were added."""
        if not self._rows:
            return np.zeros((0, 0))
        return self._model.linearise(self.solution, *_observations(self._rows.values())).residuals

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows and estimates to one file. The model is code, and is not saved."""
        held = {name: np.array([getattr(row, name) for row in self._rows.values()]) for name in _Row.__slots__}
        points = np.array([self._origin, self._point, self._anchor])
        archive.save(path, held | {"points": points, "ridge": np.array(self._fit.ridge)})

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        model: Function,
        *,
        by_unknowns: Function | None = None,
        by_observations: Function | None = None,
    ) -> "Adjustment":
        """Read an adjustment that `save` wrote. The model and its Jacobians must be given again."""

        def restore(arrays: Mapping[str, Array]) -> Adjustment:
            origin, point, anchor = arrays["points"]
            jacobians = {"by_unknowns": by_unknowns, "by_observations": by_observations}
            loaded = cls(model, origin, **jacobians, ridge=float(arrays["ridge"]))
            loaded._restart([_Row(*each) for each in zip(*(arrays[name] for name in _Row.__slots__), strict=True)])
            loaded._point, loaded._anchor = point, anchor
            return loaded

        return archive.load(path, restore)

    def _checked(self, rows: ArrayLike, sigma: ArrayLike) -> tuple[Array, Array]:
        rows, sigma = as_numbers(rows, "The rows") + 0.0, as_numbers(sigma, "sigma")  # A copy, and with no −0.
        width = next((len(row.observations) for row in self._rows.values()), None)
        if rows.ndim == 1 and rows.size > 1 and width is None and self._model.takes(self._origin, rows[:, None]):
            raise BadInput("A flat list may be one row or many rows of one value. Give it the shape (k, m).")
        rows = rows.reshape(-1, 1) if not rows.size or (rows.ndim == 1 and width == 1) else np.atleast_2d(rows)
        width = width or rows.shape[-1]
        if len(rows) and (rows.ndim != 2 or rows.shape[1] != width):
            raise BadInput(f"The rows must have the shape (k, {width}), not {rows.shape}.")
        try:
            sigma = np.broadcast_to(sigma, rows.shape).copy() if len(rows) else rows
        except ValueError:
            raise BadInput(f"A sigma of the shape {sigma.shape} does not fit rows of {rows.shape}.") from None
        if not (usable := (np.isfinite(rows) & np.isfinite(sigma) & (sigma >= 0)).all(axis=1)).all():
            raise BadInput(f"Row {usable.argmin()} holds NaN, infinity or a negative sigma. Leave it out.")
        return rows, sigma

    def _best_point(self, rows: Array, sigma: Array) -> Array:
        """The current estimate, unless it is still so wild that the last point fits better."""
        if self.undetermined or not self._rows:
            return self._point
        old_rows, old_sigma = _observations(itertools.islice(reversed(self._rows.values()), _JUDGES))
        judges = np.vstack([old_rows, rows]), np.vstack([old_sigma, sigma])
        return min(self._point, self.solution, key=lambda x: self._model.cost(x, *judges))

    def _linearised(self, x: Array, rows: Array, sigma: Array) -> list[_Row]:
        linear = self._model.linearise(x, rows, sigma)
        return [_Row(*each) for each in zip(rows, sigma, linear.design, linear.observed(x - self._origin), strict=True)]

    def _absorb(self, fit: LeastSquares, rows: list[_Row]) -> None:
        if rows:
            fit.add(*_linear_rows(rows))
        if fit is not self._fit:
            self._fit, self._rows, self._keys = fit, {}, defaultdict(list)
        for row, number in zip(rows, self._numbers, strict=False):
            self._rows[number] = row
            self._keys[row.observations.tobytes()].append(number)

    def _restart(self, rows: list[_Row]) -> None:
        self._absorb(LeastSquares(len(self._origin), ridge=self._fit.ridge), rows)


def _observations(rows: Iterable[_Row]) -> tuple[Array, Array]:
    observations, sigma = zip(*((row.observations, row.sigma) for row in rows), strict=True)
    return np.array(observations), np.array(sigma)


def _linear_rows(rows: list[_Row]) -> tuple[Array, Array]:
    return np.concatenate([row.design for row in rows]), np.concatenate([row.observed for row in rows])
