"""Iterates a nonlinear model to its least-squares solution, with SciPy's trust-region solver."""

import warnings
from dataclasses import dataclass

import numpy as np

from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linearisation import Model

# Costs this close are equal, given the noise of numerical derivatives.
SAME_COST = 1e-9

# SciPy stops when the cost stops falling, before the last digits have settled: at 7 on NIST's MGH09.
_POLISHING_STEPS = 5


@dataclass(frozen=True, slots=True)
class Refinement:
    """The point at which an iteration ended, and whether it converged there."""

    x: Array
    cost: float
    """VᵀPV, plus the ridge's term."""
    iterations: int
    """Trust-region steps tried, including the rejected ones."""
    converged: bool


@dataclass(frozen=True, slots=True)
class _Problem:
    """The model's whitened equations, followed by one equation of the prior for each unknown."""

    model: Model
    rows: Array
    sigma: Array
    centre: Array
    ridge: float

    def misclosures(self, x: Array) -> Array:
        observed = self.model.misclosures(x, self.rows, self.sigma)
        return np.concatenate([observed.ravel(), np.sqrt(self.ridge) * (x - self.centre)])

    def design(self, x: Array) -> Array:
        observed = self.model.linearise(x, self.rows, self.sigma).design
        return np.vstack([observed.reshape(-1, len(x)), np.sqrt(self.ridge) * np.eye(len(x))])

    def cost(self, x: Array) -> float:
        return float(np.square(self.misclosures(x)).sum())


def descend(model: Model, x: Array, rows: Array, sigma: Array, prior: tuple[Array, float], limit: int) -> Refinement:
    """Minimise the cost from `x` in at most `limit` steps. `prior` is a point, and the ridge that pulls towards it."""
    from scipy.optimize import least_squares  # Imported late, since the daemon never needs it.

    if model.cost(x, rows, sigma) == np.inf:
        return Refinement(x=x, cost=np.inf, iterations=0, converged=False)
    centre, ridge = prior
    problem = _Problem(model=model, rows=rows, sigma=sigma, centre=centre, ridge=ridge)
    with np.errstate(all="ignore"), warnings.catch_warnings():
        # `gtol` is absolute, so it depends on the units. It is set to stop at a gradient of zero alone.
        warnings.filterwarnings("ignore", "Setting `gtol` below")
        found = least_squares(
            problem.misclosures,
            x,
            problem.design,
            method="trf",
            x_scale="jac",
            ftol=1e-15,
            xtol=1e-15,
            gtol=1e-300,
            max_nfev=1 + max(limit, 0),
        )
        x = _polished(problem, found.x) if found.success else found.x
        return Refinement(x=x, cost=problem.cost(x), iterations=found.nfev - 1, converged=found.success)


def _polished(problem: _Problem, x: Array) -> Array:
    """Take Gauss-Newton steps from a minimum, as long as the cost does not rise."""
    highest_cost = problem.cost(x) * (1 + SAME_COST)
    for _ in range(_POLISHING_STEPS):
        design = problem.design(x)
        lengths = np.linalg.norm(design, axis=0)
        scales = np.where(lengths > 0, lengths, 1)
        trial = x - np.linalg.lstsq(design / scales, problem.misclosures(x), rcond=None)[0] / scales
        if not problem.cost(trial) <= highest_cost:
            break
        x = trial
    return x
