"""How N⁻¹ and the vectors that meet it lie in memory.

The lower triangle of N⁻¹ is packed row after row. Each row runs on to the end of the square tile on
the diagonal, and the unknowns are padded with zeros to whole tiles, so that no loop has a remainder.
The TILE rows from `top` on form a band: a rectangle `top + TILE` wide, at `top · (top + TILE) / 2`.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TILE = 32
"""The side of a tile, and the number of corrections that are folded into the triangle at a time."""

STRIP = 4
"""Rows that a kernel works on together."""

_CACHE_LINE = 8


def round_up(count: int, step: int) -> int:
    """Round `count` up to a multiple of `step`."""
    return -(-count // step) * step


def aligned_zeros(*shape: int) -> Array:
    """Allocate zeros that start on a cache line, since a vector load across two lines costs double."""
    count = math.prod(shape)
    block = np.zeros(count + _CACHE_LINE)
    start = -(block.ctypes.data // 8) % _CACHE_LINE
    return block[start : start + count].reshape(shape)


def vectors(count: int, unknowns: int) -> Array:
    """Allocate `count` padded vectors of zeros, one a row."""
    # The spare line keeps rows from landing on the same cache sets when `unknowns` is a power of two.
    return aligned_zeros(round_up(count, STRIP), round_up(unknowns, TILE) + _CACHE_LINE)


def scaled_identity(unknowns: int, scale: float) -> Array:
    """Build a packed triangle with `scale` on its diagonal."""
    size = round_up(unknowns, TILE)
    triangle = aligned_zeros(size * (size + TILE) // 2)
    triangle[diagonal_index(unknowns)] = scale
    return triangle


def diagonal_index(unknowns: int) -> NDArray[np.intp]:
    """Compute the offset of each diagonal element in a packed triangle."""
    row = np.arange(unknowns)
    top = row // TILE * TILE
    return np.asarray((top + TILE) * (row - top // 2) + row)


def bands(triangle: Array, unknowns: int) -> Iterator[tuple[int, int, Array]]:
    """Yield each band of a packed triangle as its top row, its width and a view."""
    for top in range(0, unknowns, TILE):
        width = top + TILE
        yield top, width, triangle[top * width // 2 :][: TILE * width].reshape(TILE, width)


def unpack(triangle: Array, unknowns: int) -> Array:
    """Expand a packed triangle to the whole symmetric matrix."""
    size = round_up(unknowns, TILE)
    square = np.empty((size, size))
    for top, width, band in bands(triangle, unknowns):
        square[:width, top:width] = band.T
        square[top:width, :width] = band
    return square[:unknowns, :unknowns]
