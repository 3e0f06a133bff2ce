"""N⁻¹ as it was at one moment. It needs no Numba, which a process that only predicts does without."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_runtime.lsq.layout import TILE, Array, bands, round_up

Corrections = tuple[Array, Array]
"""Gains gⱼ, one a row, and their signs sⱼ. Each takes sⱼ gⱼ gⱼᵀ from N⁻¹."""


@dataclass(frozen=True, slots=True)
class Moment:
    """So many corrections into the life of one fit."""

    fit: object
    steps: int


@dataclass(frozen=True, eq=False)
class FrozenCofactor:
    """N⁻¹ = T − Σⱼ sⱼ gⱼ gⱼᵀ. Its fit copies the triangle T before changing it, as long as this lives."""

    unknowns: int
    triangle: Array
    pending: Corrections
    folded: Corrections
    """The latest that went into T."""
    moment: Moment

    def quadratic(self, rows: Array) -> Array:
        """xᵀ N⁻¹ x for each row x, in one read of T."""
        columns = self._padded(rows.T)
        lower = np.empty_like(columns)
        for top, width, band in self._bands:
            np.dot(band, columns[:width], out=lower[top:width])
        # What lies below the diagonal tiles counts twice, and the tiles once.
        tiled = (self._tiles @ columns.reshape(len(self._tiles), TILE, -1)).reshape(columns.shape)
        gains, signs = self.pending
        return np.asarray(np.einsum("ij,ij->j", columns, 2 * lower - tiled) - np.square(rows @ gains.T) @ signs)

    def times(self, vector: Array) -> Array:
        """N⁻¹ · vector"""
        column = self._padded(vector)
        product = np.zeros_like(column)
        for top, width, band in self._bands:
            product[top:width] += band @ column[:width]
            product[:top] += column[top:width] @ band[:, :top]
        gains, signs = self.pending
        return np.asarray(product[: self.unknowns] - (signs * (gains @ vector)) @ gains)

    def since(self, moment: Moment) -> Corrections | None:
        """What leads from then to now, or None if that is too long ago."""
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
