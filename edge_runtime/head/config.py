"""What a refit chooses: the ridge, and how a backbone's output becomes the head's features."""

import hashlib
from functools import cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.head.centred import RIDGE
from edge_runtime.head.examples import unit_rows
from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import as_numbers


class HeadConfig(msgspec.Struct, frozen=True):
    """A head's recipe: its ridge, and which features it is given."""

    ridge: float = RIDGE
    stages: bool = False
    """Whether the backbone's earlier stages count too."""
    lift: int = 0
    """The units of a fixed random ReLU layer, which stands beside its own input."""

    def __str__(self) -> str:
        extras = ["earlier stages"] * self.stages + [f"a lift of {self.lift:,} units"] * bool(self.lift)
        return ", ".join([f"λ = {self.ridge:g}", *extras])

    def inputs(self, dimensions: int, stages: int) -> int:
        """How many of a backbone's outputs it reads. The stages follow the main features."""
        return dimensions + stages * self.stages

    def apply(self, outputs: ArrayLike, dimensions: int) -> Array:
        """Turn a backbone's outputs, (k, inputs or more), into the head's features, (k, inputs + lift).

        Each part has unit length, as the stages have already.
        """
        given = np.atleast_2d(as_numbers(outputs, "The features"))
        rows = given[:, :dimensions]
        if self.stages:
            rows = np.hstack([unit_rows(rows, dimensions), given[:, dimensions:]])
        if self.lift:
            lifted = np.maximum(self.projected(rows), 0)
            rows = np.hstack([unit_rows(rows, rows.shape[1]), unit_rows(lifted, self.lift)])
        return rows

    def projected(self, rows: Array) -> Array:
        """The lift before its ReLU: random signs, then Fourier coefficients. A dense layer would take 30 MB."""
        length = 1 << max(rows.shape[1] - 1, self.lift).bit_length()
        return np.ascontiguousarray(np.fft.rfft(rows * _signs(rows.shape[1]), length)).view(float)[:, 2 : 2 + self.lift]


STANDARD = HeadConfig()


@cache
def _signs(count: int) -> Array:
    # From a hash, since NumPy's generators may change between releases.
    return np.asarray(np.frombuffer(hashlib.shake_128(b"lift").digest(count), np.uint8) % 2 * 2.0 - 1)
