"""Iterates a nonlinear model to its least-squares solution, by Levenberg and Marquardt's method."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linearisation import Model

# Costs this close are equal, given the noise of numerical derivatives.
SAME_COST = 1e-9


@dataclass(frozen=True, slots=True)
class Refinement:
    x: Array
    cost: float
    """VᵀPV"""
    iterations: int
    converged: bool


def descend(model: Model, x: Array, rows: Array, sigma: Array, prior: tuple[Array, float], limit: int) -> Refinement:
    """`prior` is a point, and the ridge that pulls towards it."""
    centre, ridge = prior

    def cost_at(point: Array) -> float:
        return model.cost(point, rows, sigma) + ridge * float(np.square(point - centre).sum())

    cost, damping, scales, flat = cost_at(x), 1e-3, np.zeros(len(x)), 0
    if cost == np.inf:
        return Refinement(x, cost, 0, False)
    for iteration in range(1, limit + 1):
        linear = model.linearise(x, rows, sigma)
        design = np.vstack([linear.design.reshape(-1, len(x)), np.sqrt(ridge) * np.eye(len(x))])
        misclosures = np.concatenate([linear.misclosures.ravel(), np.sqrt(ridge) * (x - centre)])
        scales = np.maximum(scales, np.linalg.norm(design, axis=0))
        safe_scales = np.where(scales > 0, scales, 1)
        left, strengths, directions = np.linalg.svd(design / safe_scales, full_matrices=False)
        pull = strengths * (left.T @ misclosures)
        while True:
            trial = x - (pull / (strengths**2 + damping)) @ directions / safe_scales
            if (trial_cost := cost_at(trial)) <= cost * (1 + SAME_COST):
                break
            if (damping := 4 * damping) > 1e12:  # Not even the smallest step downhill helps.
                return Refinement(x, cost, iteration, True)
        # The cost stops falling long before the last digits have settled.
        settled = (np.abs(trial - x) <= 1e-10 * np.abs(x)).all()
        flat = flat + 1 if trial_cost >= cost * (1 - SAME_COST) else 0
        x, cost, damping = trial, trial_cost, max(damping / (100 if flat else 5), 1e-24)
        if flat >= (3 if settled else 30):
            return Refinement(x, cost, iteration, True)
    return Refinement(x, cost, limit, False)
