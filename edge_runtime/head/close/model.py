"""What one class's patches are usually like: a mean for each position, and one normal matrix for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.lsq.layout import Array

Grid = NDArray[np.int8]
"""One picture's patches: rows × columns × channels."""

Floats = NDArray[np.float32]

# The products of this many rows of int8 add up to less than 2²⁴, so float32 holds them exactly.
_EXACT_ROWS = 1024

# Each position's mean is shrunk toward the overall mean, as if by so many pictures.
SHRINKAGE = 2

# Of the mean variance. The second term is a few times the variance of rounding.
RIDGE, LEAST_RIDGE = 0.01, 0.25

_PEAK_SHARE = 0.01


@dataclass(frozen=True, slots=True, eq=False)
class PatchSums:
    """All that a model needs of any number of pictures. They are whole numbers, so they add and subtract exactly."""

    count: int
    totals: Array
    """Σ x_p, for each position p: rows × columns × channels."""
    products: Array
    """Σ x xᵀ, over all positions."""

    @classmethod
    def of(cls, grids: Sequence[Grid]) -> "PatchSums":
        """The sums of one picture or more."""
        stack = np.array(grids, np.float32)
        rows = stack.reshape(-1, stack.shape[-1])
        products = np.zeros((rows.shape[1],) * 2)
        for start in range(0, len(rows), _EXACT_ROWS):
            block = rows[start : start + _EXACT_ROWS]
            products += block.T @ block
        return cls(len(grids), stack.sum(axis=0).astype(np.float64), products)

    def __add__(self, other: "PatchSums") -> "PatchSums":
        return PatchSums(self.count + other.count, self.totals + other.totals, self.products + other.products)

    def __sub__(self, other: "PatchSums") -> "PatchSums":
        return PatchSums(self.count - other.count, self.totals - other.totals, self.products - other.products)

    @property
    def mean(self) -> Floats:
        """Each position's mean: positions × channels."""
        return (self.totals.reshape(-1, len(self.products)) / self.count).astype(np.float32)

    @property
    def is_possible(self) -> bool:
        """Whether they have the size and the symmetric, positive scatter that the sums of any pictures have."""
        totals = self.totals.reshape(-1, len(self.products))
        if not (
            (np.abs(totals) <= 128 * self.count).all()
            and (np.abs(self.products) <= 2**14 * self.count * len(totals)).all()
        ):
            return False
        scatter = self.products - totals.T @ totals / self.count
        return bool(np.array_equal(self.products, self.products.T) and np.linalg.eigvalsh(scatter)[0] > -1)

    @property
    def energy(self) -> float:
        """A patch's mean squared length, which is the unit of plain distances."""
        return max(float(self.products.trace()) * len(self.products) / (self.count * self.totals.size), 1.0)


class PatchModel:
    """The solution for one set of sums. Factorising N afresh is cheaper than a step with a picture's 196 rows."""

    def __init__(self, sums: PatchSums, stressed: Floats | None = None) -> None:
        """`stressed` are weighted residuals whose like should not count as odd. They enter N as further rows."""
        count, channels = sums.count, len(sums.products)
        totals = sums.totals.reshape(-1, channels)
        overall = totals.mean(axis=0) / count
        centred = totals - count * overall
        # m_p = (Σ x_p + 2 g) / (n + 2)
        self.means = (overall + centred / (count + SHRINKAGE)).astype(np.float32)
        # N = Σ (x_p − m_p)(x_p − m_p)ᵀ / rows + λI
        normal = centred.T @ centred
        normal *= -(count + 2 * SHRINKAGE) / (count + SHRINKAGE) ** 2
        normal += sums.products
        normal /= count * len(totals)
        normal -= np.outer(overall, overall)
        normal.flat[:: channels + 1] += RIDGE * normal.trace() / channels + LEAST_RIDGE
        if stressed is not None:
            normal += stressed.T.astype(np.float64) @ stressed
        self.whitener: Floats = _inverse_root(normal).astype(np.float32)
        """L⁻¹, where L Lᵀ = N."""

    def residuals(self, grids: Sequence[Grid]) -> Floats:
        """x_p − m_p: pictures × positions × channels."""
        residuals = np.array(grids, np.float32).reshape(-1, *self.means.shape)
        residuals -= self.means
        return residuals

    def whitened(self, residuals: Floats) -> Floats:
        """L⁻¹ r for each residual. Its squared length is the squared Mahalanobis distance rᵀ N⁻¹ r."""
        return np.asarray((residuals.reshape(-1, len(self.whitener)) @ self.whitener.T).reshape(residuals.shape))

    def distances(self, grids: Sequence[Grid]) -> Floats:
        """The squared Mahalanobis distance of each patch: pictures × positions."""
        return squares(self.whitened(self.residuals(grids)))


def _inverse_root(normal: Array) -> Array:
    """L⁻¹, by halves. NumPy has no triangular inverse, and SciPy's would add 29 MB to the process."""
    if (half := len(normal) // 2) <= 16:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(normal)), np.float64)
    inverse = np.zeros_like(normal)
    inverse[:half, :half] = first = _inverse_root(normal[:half, :half])
    below = normal[half:, :half] @ first.T
    inverse[half:, half:] = second = _inverse_root(normal[half:, half:] - below @ below.T)
    inverse[half:, :half] = -second @ below @ first
    return inverse


def squares(vectors: Floats) -> Floats:
    """The squared lengths along the last axis."""
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))


def peak(maps: Floats) -> Floats:
    """The mean of the highest 1% of each map, which lies along the last axis."""
    count = min(max(round(_PEAK_SHARE * maps.shape[-1]), 1), 4)
    return np.asarray(np.partition(maps, -count)[..., -count:].sum(axis=-1) / count)
