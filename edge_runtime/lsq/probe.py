"""A cheap audit of N⁻¹."""

import numpy as np

from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import LeastSquares


class Probe:
    """A check on the rounding error in N⁻¹. Keeps N v for one fixed v with no structure, at next to no cost a row."""

    def __init__(self, unknowns: int, ridge: float) -> None:
        self._direction = np.sin(np.arange(1.0, unknowns + 1) ** 2)
        self.product = ridge * self._direction

    def absorb(self, design: Array, sign: int) -> None:
        """Update N v for rows that were added (sign 1) or removed (sign −1)."""
        self.product += np.dot(sign * (design @ self._direction), design)

    def rounding_error(self, fit: LeastSquares) -> float:
        """Measure how far rounding has carried N⁻¹ from the inverse of N: ‖N⁻¹ N v − v‖ / ‖v‖."""
        error = fit.frozen().times(self.product) - self._direction
        return float(np.linalg.norm(error) / np.linalg.norm(self._direction))
