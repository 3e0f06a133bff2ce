"""Turns a backbone's feature maps into one grid of patch features, in whole numbers."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.backbones.embedding import Patches

Floats = NDArray[np.float32]
_Pixels = NDArray[np.uint8]

# A smaller map cannot say where anything is, and a thinner one is pixels rather than features.
_LEAST_SIDE, _LEAST_DEPTH = 4, 16

# In pixels. Finer cells cost four times as much for each halving, and find no more.
_FINEST_CELL, _COARSEST_CELL = 14, 16

# The share that a cell takes from each neighbour. Tokens have mixed with theirs already.
_SMOOTHING = 0.2

_CHANNELS = 255

# A channel's root mean square. int8 then clips beyond 4.5 standard deviations, and rounds far below a sensor's noise.
_LEVEL = 28

MONOCHROME = 127
"""The last channel of a picture with no colour at all. Networks see little difference, where people see much."""

FAINTEST_COLOUR, COLOUR_STEP = 2, 4
"""A pixel has colour if red or blue is so many levels from green. Only every so many rows and columns are read."""


@dataclass(frozen=True, slots=True)
class MapLayout:
    """How an output of a network holds a grid of features."""

    rows: int
    columns: int
    depth: int
    channels_first: bool
    leading: int | None
    """For a sequence, the tokens in front of the grid's, such as a class token."""

    @classmethod
    def of(cls, shape: tuple[int, ...], size: tuple[int, int], *, channels_first: bool) -> "MapLayout | None":
        """The layout of an output with this shape for an input of this size, or None if it is no feature map."""
        if len(shape) == 4:
            depth, rows, columns = shape[1:] if channels_first else (shape[3], shape[1], shape[2])
            layout = cls(rows, columns, depth, channels_first, None)
        elif len(shape) == 3:
            rows = max(math.isqrt(shape[1] * size[1] // size[0]), 1)
            layout = cls(rows, shape[1] // rows, shape[2], False, shape[1] % rows)
        else:
            return None
        return layout if min(layout.rows, layout.columns) >= _LEAST_SIDE and layout.depth >= _LEAST_DEPTH else None

    def cells(self, output: NDArray[np.generic]) -> Floats:
        """The output as cells × depth, row by row."""
        if self.channels_first:
            return np.asarray(output, np.float32).reshape(self.depth, -1).T
        return np.asarray(output, np.float32).reshape(-1, self.depth)[self.leading :]


@dataclass(frozen=True, slots=True, eq=False)
class Stage:
    """One feature map's linear way into the grid."""

    layout: MapLayout
    mixing: Floats
    """Depth × channels."""
    down: Floats
    """The grid's rows × the map's."""
    across: Floats


class PatchMaker:
    """A fixed recipe: each cell of each map is scaled to unit length, and the maps are mixed on one smoothed grid."""

    def __init__(self, layouts: Sequence[MapLayout], size: tuple[int, int]) -> None:
        self.size, is_sequence = size, layouts[0].leading is not None
        self.rows = _cells(max(each.rows for each in layouts), size[1])
        self.columns = _cells(max(each.columns for each in layouts), size[0])
        depths = np.cumsum([each.depth for each in layouts])
        mixing = _rotation(depths[-1], _CHANNELS)
        mixing *= _LEVEL * math.sqrt(depths[-1] / len(layouts))
        self.channels, smoothing = mixing.shape[1], 0.0 if is_sequence else _SMOOTHING
        self.stages = [
            Stage(
                layout=each,
                mixing=rows,
                down=_resampling(each.rows, self.rows, smoothing),
                across=_resampling(each.columns, self.columns, smoothing),
            )
            for each, rows in zip(layouts, np.split(mixing, depths[:-1]), strict=True)
        ]

    def grid(self, maps: Sequence[NDArray[np.generic]]) -> Floats:
        """Rows × columns × channels, from one run's feature maps."""
        total = np.zeros((self.rows, self.columns, self.channels), np.float32)
        for stage, output in zip(self.stages, maps, strict=True):
            cells = stage.layout.cells(output)
            mixed = cells @ stage.mixing
            mixed /= np.sqrt(np.einsum("ij,ij->i", cells, cells) + 1e-12)[:, None]
            wide = stage.across @ mixed.reshape(stage.layout.rows, stage.layout.columns, -1)
            total += (stage.down @ wide.reshape(stage.layout.rows, -1)).reshape(total.shape)
        return total

    def shape_at(self, size: tuple[int, int]) -> tuple[int, int]:
        """The rows and columns of the grid over a picture of this size."""
        return round(self.rows * size[1] / self.size[1]), round(self.columns * size[0] / self.size[0])

    def tiled(self, pixels: _Pixels, grid_of: Callable[[_Pixels], Floats]) -> Floats:
        """The grid over a picture that is larger than the network's input, from as few tiles as cover it."""
        (height, width), (tile_width, tile_height) = pixels.shape[:2], self.size
        rows, columns = self.shape_at((width, height))
        # Where tiles overlap, each counts most far from its edges.
        weight = np.outer(_taper(self.rows), _taper(self.columns))[..., None]
        total = np.zeros((rows, columns, self.channels), np.float32)
        weights = np.zeros((rows, columns, 1), np.float32)
        for row, top in _tiles(rows, self.rows, height - tile_height):
            for column, left in _tiles(columns, self.columns, width - tile_width):
                place = np.s_[row : row + self.rows, column : column + self.columns]
                total[place] += weight * grid_of(pixels[top : top + tile_height, left : left + tile_width])
                weights[place] += weight
        return total / weights


def rounded(grid: Floats, pixels: _Pixels) -> Patches:
    """A grid as it is stored. Sums of whole numbers are exact, in any order and on any processor."""
    patches = np.empty((*grid.shape[:2], grid.shape[2] + 1), np.int8)
    patches[..., :-1] = np.rint(grid).clip(-127, 127)
    coarse = pixels[::COLOUR_STEP, ::COLOUR_STEP].astype(np.int16)
    patches[..., -1] = MONOCHROME * (np.abs(coarse[..., ::2] - coarse[..., 1:2]).max() < FAINTEST_COLOUR)
    return patches


def _cells(of_the_map: int, pixels: int) -> int:
    return max(min(of_the_map, pixels // _FINEST_CELL), pixels // _COARSEST_CELL, _LEAST_SIDE)


def _rotation(depth: int, most: int) -> Floats:
    """Orthonormal columns that spread every input over all channels: random signs, then a cosine transform."""
    # From a hash, since NumPy's generators may change between releases.
    signs = np.frombuffer(hashlib.shake_128(b"patches").digest(depth), np.uint8) % 2 * 2.0 - 1
    angles = np.pi / depth * np.outer(np.arange(depth) + 0.5, np.arange(min(depth, most)) + 0.5)
    return np.asarray(signs[:, None] * np.cos(angles) * math.sqrt(2 / depth), np.float32)


def _resampling(source: int, target: int, smoothing: float) -> Floats:
    """Linear interpolation along one axis, followed by smoothing."""
    centres = ((np.arange(target) + 0.5) * source / target - 0.5).clip(0, source - 1)
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(source)) / max(source / target, 1), 0)
    padded = np.pad(weights / weights.sum(axis=1, keepdims=True), [(1, 1), (0, 0)], mode="edge")
    return np.asarray(smoothing * (padded[:-2] + padded[2:]) + (1 - 2 * smoothing) * padded[1:-1], np.float32)


def _taper(cells: int) -> Floats:
    return np.asarray(np.square(np.minimum(np.arange(cells), np.arange(cells)[::-1]) + 1), np.float32)


def _tiles(cells: int, of_a_tile: int, spare_pixels: int) -> list[tuple[int, int]]:
    """Each tile's first cell and first pixel, along one axis."""
    spare = cells - of_a_tile
    firsts = np.linspace(0, spare, math.ceil(cells / of_a_tile)).round()
    return [(int(first), round(first * spare_pixels / max(spare, 1))) for first in firsts]
