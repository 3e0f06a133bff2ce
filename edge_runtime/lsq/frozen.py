"""A snapshot of N⁻¹. It needs no Numba, which a process that only predicts does without."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_runtime.lsq.layout import TILE, Array, bands, round_up

Corrections = tuple[Array, Array]
"""Gains gⱼ, one a row, and their signs sⱼ. Each takes sⱼ gⱼ gⱼᵀ from N⁻¹."""


@dataclass(frozen=True, slots=True)
class Moment:
    """A point in the history of one fit: the fit's identity and its number of corrections so far."""

    fit: object
    steps: int


@dataclass(frozen=True, eq=False)
class FrozenCofactor:
    """A snapshot of N⁻¹ = T − Σⱼ sⱼ gⱼ gⱼᵀ. While the snapshot lives, the fit copies the triangle T before a change."""

    unknowns: int
    triangle: Array
    pending: Corrections
    folded: Corrections
    """The latest that went into T."""
    moment: Moment

    def quadratic(self, rows: Array) -> Array:
        """Compute xᵀ N⁻¹ x for each row x, in one read of T."""
        columns = self._padded(rows.T)
        lower = np.empty_like(columns)
        for top, width, band in self._bands:
            np.dot(band, columns[:width], out=lower[top:width])
        # What lies below the diagonal tiles counts twice, and the tiles once.
        tiled = (self._tiles @ columns.reshape(len(self._tiles), TILE, -1)).reshape(columns.shape)
        gains, signs = self.pending
        return np.asarray(np.einsum("ij,ij->j", columns, 2 * lower - tiled) - np.square(rows @ gains.T) @ signs)

    def times(self, vector: Array) -> Array:
        """Compute N⁻¹ · vector."""
        column = self._padded(vector)
        product = np.zeros_like(column)
        for top, width, band in self._bands:
            product[top:width] += band @ column[:width]
            product[:top] += column[top:width] @ band[:, :top]
        gains, signs = self.pending
        return np.asarray(product[: self.unknowns] - (signs * (gains @ vector)) @ gains)

    def since(self, moment: Moment) -> Corrections | None:
        """Return the corrections made since `moment`. None if `moment` is too old, later or another fit's."""
        gains, signs = (np.concatenate(pair) for pair in zip(self.folded, self.pending, strict=True))
        first = len(signs) - (self.moment.steps - moment.steps)
        return (gains[first:], signs[first:]) if moment.fit is self.moment.fit and 0 <= first <= len(signs) else None

    def _padded(self, columns: Array) -> Array:
        padded = np.zeros((round_up(self.unknowns, TILE), *columns.shape[1:]))
        padded[: self.unknowns] = columns
        return padded

    @cached_property
    def _bands(self) -> list[tuple[int, int, Array]]:
        return list(bands(self.triangle, self.unknowns))

    @cached_property
    def _tiles(self) -> Array:
        return np.array([band[:, top:] for top, _, band in self._bands])
