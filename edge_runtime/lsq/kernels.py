"""The sequential step, compiled. `layout` says how the arrays are arranged.

    N⁻¹ = T − Σⱼ sⱼ gⱼ gⱼᵀ

T is the packed triangle. A step only reads it, and leaves its correction gⱼ pending, with the sign sⱼ
of an addition or a removal. Once TILE corrections wait, one pass folds them all into T. So a single
row costs little more than one read of the triangle, and a block runs at the CPU's arithmetic limit.
"""

import math

import numpy as np
from numba import types

from edge_runtime.lsq.compiler import inner, kernel
from edge_runtime.lsq.layout import STRIP, TILE, Array
from edge_runtime.lsq.simd import WIDTH, fma, load, prefetch, spread, store, total, zeros

# From this many rows on, a block product is the faster one, although it pads them to whole vectors.
_BLOCK_FROM = WIDTH // 2 + 1

# Columns at a time, so that their part of both vectors stays in the first cache.
_PANEL = 1024

# A removal must leave this share of the information in its direction. Less is rounding noise.
_MARGIN = 1e-12

_F64, _INT = types.float64, types.intp
_VECTOR, _MATRIX, _STACK = _F64[::1], _F64[:, ::1], _F64[:, :, ::1]
_GIVEN = types.Array(_F64, 2, "C", readonly=True)


@inner
def _accumulate(
    out: Array,
    out_at: tuple[int, int],
    left: Array,
    left_at: tuple[int, int, int],
    right: Array,
    right_at: tuple[int, int],
    depth: int,
) -> None:
    """out (STRIP × WIDTH) += left (STRIP × depth) · right (depth × WIDTH), summed in registers.

    Each `_at` holds an offset and the distance between rows; `left_at` also that between columns.
    """
    at, pitch = out_at
    i, row, column = left_at
    j, step = right_at
    sum0, sum1 = load(out, at), load(out, at + pitch)
    sum2, sum3 = load(out, at + 2 * pitch), load(out, at + 3 * pitch)
    for _ in range(depth):
        lanes = load(right, j)
        sum0 = fma(spread(left, i), lanes, sum0)
        sum1 = fma(spread(left, i + row), lanes, sum1)
        sum2 = fma(spread(left, i + 2 * row), lanes, sum2)
        sum3 = fma(spread(left, i + 3 * row), lanes, sum3)
        i += column
        j += step
    store(out, at, sum0)
    store(out, at + pitch, sum1)
    store(out, at + 2 * pitch, sum2)
    store(out, at + 3 * pitch, sum3)


@inner
def _dot(left: Array, right: Array) -> float:
    product = 0.0
    for i in range(left.size):
        product += left[i] * right[i]
    return product


@inner
def _add_band_times(triangle: Array, top: int, vector: Array, out: Array) -> None:
    """out += (one band of T and its mirror image) · vector, in one read."""
    width = top + TILE
    panels = -(-width // _PANEL)
    span = -(-width // (panels * TILE)) * TILE
    for left in range(0, width, span):
        at, right = top * width // 2, min(left + span, width)
        # One row at a time, with the next on its way: more streams than that are slower.
        for row in range(top, width):
            x, sums = spread(vector, row), zeros()
            for j in range(left, right, WIDTH):
                prefetch(triangle, at + width + j)
                lanes = load(triangle, at + j)
                sums = fma(lanes, load(vector, j), sums)
                if j < top:
                    store(out, j, fma(lanes, x, load(out, j)))
            out[row] += total(sums)
            at += width


@inner
def _times_vectors(triangle: Array, vectors: Array, out: Array, backwards: bool) -> None:
    """out[i] = T · vectors[i], for a few vectors."""
    size = vectors.shape[1] // TILE * TILE
    out[:] = 0.0
    for top in range(0, size, TILE):
        for i in range(len(vectors)):
            _add_band_times(triangle, size - TILE - top if backwards else top, vectors[i], out[i])


@inner
def _times_block(triangle: Array, block: Array, out: Array, size: int, count: int) -> None:
    """out = T · block, for the first `count` of their TILE columns."""
    out[:] = 0.0
    for top in range(0, size, TILE):
        width = top + TILE
        for left in range(0, width, TILE):
            at = top * width // 2 + left
            for lane in range(0, count, WIDTH):
                upper, lower = left * TILE + lane, top * TILE + lane
                for row in range(0, TILE, STRIP):
                    tile = (at + row * width, width, 1)
                    _accumulate(out, (lower + row * TILE, TILE), triangle, tile, block, (upper, TILE), TILE)
                for row in range(0, TILE if left < top else 0, STRIP):
                    mirror = (at + row, 1, width)
                    _accumulate(out, (upper + row * TILE, TILE), triangle, mirror, block, (lower, TILE), TILE)


@kernel(_VECTOR, _MATRIX, _VECTOR, _INT)
def fold(triangle: Array, gains: Array, signs: Array, pending: int) -> None:
    """Fold the pending corrections into the triangle: T ← T − Σⱼ sⱼ gⱼ gⱼᵀ."""
    pitch = gains.shape[1]
    signed = np.empty((pending, TILE))
    for top in range(0, pitch // TILE * TILE, TILE):
        width = top + TILE
        for j in range(pending):
            for row in range(TILE):
                signed[j, row] = -signs[j] * gains[j, top + row]
        for left in range(0, width, WIDTH):
            for row in range(0, TILE, STRIP):
                strip = (top * width // 2 + row * width + left, width)
                _accumulate(triangle, strip, signed, (row, 1, TILE), gains, (left, pitch), pending)


@inner
def _subtract_pending(gains: Array, signs: Array, pending: int, vector: Array, out: Array, shares: Array) -> None:
    """Turn out = T · vector into N⁻¹ · vector, and leave sⱼ gⱼᵀ vector in `shares`."""
    for j in range(pending):
        gain = gains[j]
        share = shares[j] = signs[j] * _dot(vector, gain)
        for i in range(out.size):
            out[i] -= share * gain[i]


@kernel(_VECTOR, _MATRIX, _VECTOR, _INT, _MATRIX, _VECTOR, _STACK, _GIVEN, _GIVEN, _INT)
def step(
    triangle: Array,
    gains: Array,
    signs: Array,
    pending: int,
    solution: Array,
    squares: Array,
    scratch: Array,
    design: Array,
    observed: Array,
    sign: int,
) -> bool:
    """Add (sign 1) or remove (sign −1) up to TILE rows of unit weight, as new pending corrections.

    Returns False, with nothing in use changed, if S is not definite or a number is not finite.
    """
    count, unknowns = design.shape
    outputs = observed.shape[1]
    pitch = gains.shape[1]
    size = pitch // TILE * TILE
    rows, columns, products = scratch[0], scratch[1].reshape(-1), scratch[2].reshape(-1)
    for i in range(count):
        row, given = rows[i], design[i]
        for u in range(unknowns):
            row[u] = given[u]

    # T Aᵀ, and A X with one column for each row of A
    fitted = np.zeros((solution.shape[0], TILE))
    if count < _BLOCK_FROM:
        # Going back and forth, a pass starts on the part that the last one left in the cache.
        _times_vectors(triangle, rows[:count], gains[pending : pending + count], pending % 2 == 0)
        for i in range(count):
            for output in range(outputs):
                fitted[output, i] = _dot(rows[i, :size], solution[output])
    else:
        for u in range(size):
            for i in range(TILE):
                columns[u * TILE + i] = rows[i, u]
        _times_block(triangle, columns, products, size, count)
        for u in range(size):
            for i in range(count):
                gains[pending + i, u] = products[u * TILE + i]
        for output in range(0, outputs, STRIP):
            for lane in range(0, count, WIDTH):
                out_at, left_at = (output * TILE + lane, TILE), (output * pitch, pitch, 1)
                _accumulate(fitted, out_at, solution, left_at, columns, (lane, TILE), size)

    # Factor S = ±I + A N⁻¹ Aᵀ as ±C Cᵀ, row by row. Then g = C⁻¹ A N⁻¹, and `fitted` becomes C⁻¹ (L − A X).
    shares = np.empty(pending + count)
    for i in range(count):
        row, gain = rows[i, :size], gains[pending + i, :size]
        _subtract_pending(gains, signs, pending + i, row, gain, shares)
        pivot = 1.0 + sign * _dot(row, gain)
        if not _MARGIN < pivot < math.inf:
            return False
        scale = 1.0 / math.sqrt(pivot)
        for u in range(size):
            gain[u] *= scale
        signs[pending + i] = sign
        for output in range(outputs):
            misclosure = observed[i, output] - fitted[output, i]
            misclosure -= _dot(fitted[output, :i], shares[pending:])
            if not math.isfinite(misclosure * misclosure):
                return False
            fitted[output, i] = scale * misclosure

    # VᵀPV ← VᵀPV + Wᵀ S⁻¹ W,  X ← X − N⁻¹ Aᵀ S⁻¹ W
    for output in range(outputs):
        for i in range(count):
            squares[output] += sign * fitted[output, i] ** 2
            fitted[output, i] *= sign
    for output in range(0, outputs, STRIP):
        for u in range(0, size, WIDTH):
            out_at, left_at = (output * pitch + u, pitch), (output * TILE, TILE, 1)
            _accumulate(solution, out_at, fitted, left_at, gains, (pending * pitch + u, pitch), count)
    return True
