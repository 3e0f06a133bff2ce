"""The form that updates a square root of N. It needs no prior, and does not square the condition number.

    [A L] = Q [[R, Z], [0, ρ]],   so   N = RᵀR,   R X = Z,   VᵀPV = ρ²

Rows wait until there are enough to pay for a QR decomposition, or until a result is asked for.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge_runtime.lsq.layout import Array

# With columns scaled to unit length, a direction weaker than this is rounding noise. NIST's Filip has 1e-10.
_WEAKEST = 1e-12

# A removal that leaves less than this share of a direction's information leaves none.
_NOTHING_LEFT = 1e-11
_OVERDRAWN = 1e-6

_LARGEST = 1e150


@dataclass(frozen=True, slots=True)
class _Inverse:
    matrix: Array
    """R⁻¹, or the pseudo-inverse."""
    solution: Array
    rank: int
    undetermined: list[int]


class RootForm:
    """The state of a fit with no ridge, kept as the triangular factor [R Z]. Rows have unit weight."""

    def __init__(self, unknowns: int, outputs: int) -> None:
        self._unknowns = unknowns
        self._root = np.zeros((unknowns, unknowns + outputs))  # [R Z]
        self._squares = np.zeros(outputs)
        self._lengths = np.zeros(unknowns)  # The most that each column has had, which sets its noise.
        self._waiting: list[Array] = []
        self._waiting_rows = 0
        self._cached: _Inverse | None = None

    @property
    def rank(self) -> int:
        """The numerical rank of N."""
        return self._inverse().rank

    @property
    def undetermined(self) -> list[int]:
        """The indices of the unknowns that the rows so far do not fix."""
        return list(self._inverse().undetermined)

    @property
    def solution(self) -> Array:
        """A copy of the estimate X, (unknowns, outputs). While N is singular, X is the shortest solution."""
        return self._inverse().solution.copy()

    @property
    def squares(self) -> Array:
        """The sum of squared residuals VᵀPV for each output."""
        if self.rank == self._unknowns:
            return self._squares
        root, right = np.hsplit(self._root, [self._unknowns])
        return np.asarray(self._squares + np.square(root @ self.solution - right).sum(axis=0))

    @property
    def cofactor(self) -> Array:
        """The cofactor matrix N⁻¹, or the pseudo-inverse while N is singular."""
        return np.asarray(self._inverse().matrix @ self._inverse().matrix.T)

    @property
    def diagonal(self) -> Array:
        """The diagonal of `cofactor`."""
        return np.asarray(np.square(self._inverse().matrix).sum(axis=1))

    def propagated(self, design: Array) -> Array:
        """Compute A N⁻¹ Aᵀ for a stack of matrices A."""
        half = design @ self._inverse().matrix
        return np.asarray(half @ half.swapaxes(-1, -2))

    def absorb(self, design: Array, observed: Array, sign: int) -> bool:
        """Add (sign 1) or remove (sign −1) rows. Returns False, with nothing changed, if any row is refused."""
        rows = np.hstack([design, observed])
        if not np.abs(rows).max(initial=0) < _LARGEST:
            return False
        if sign < 0:
            return not len(rows) or self._remove(design, observed)
        self._waiting.append(rows)
        self._waiting_rows, self._cached = self._waiting_rows + len(rows), None
        if self._waiting_rows > max(64, self._unknowns):
            self._settle()
        return True

    def regroup(self, mixing: Array) -> None:
        """Make each new output the sum of the old ones marked in its row of `mixing`. VᵀPV becomes NaN."""
        root, right = np.hsplit(self._settle(), [self._unknowns])
        self._root, self._cached = np.hstack([root, right @ mixing.T]), None
        self._squares = np.full(len(mixing), np.nan)

    def to_arrays(self) -> dict[str, Array]:
        """Return the state as named arrays, for `restore`. The arrays are not copies."""
        return {"root": self._settle(), "squares": self._squares, "lengths": self._lengths}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Copy the arrays of `to_arrays` into a new form of the same size."""
        self._root[:], self._squares[:], self._lengths[:] = arrays["root"], arrays["squares"], arrays["lengths"]

    def _settle(self) -> Array:
        if self._waiting:
            size = self._unknowns
            triangle = np.asarray(np.linalg.qr(np.vstack([self._root, *self._waiting]), mode="r"))
            self._root, self._waiting, self._waiting_rows = triangle[:size], [], 0
            self._squares = self._squares + np.square(triangle[size:, size:]).sum(axis=0)
            self._lengths = np.maximum(self._lengths, np.linalg.norm(self._root[:, :size], axis=0))
        return self._root

    def _inverse(self) -> _Inverse:
        if self._cached is None:
            root, right = np.hsplit(self._settle(), [self._unknowns])
            scales = np.where(self._lengths > 0, self._lengths, 1)
            left, strengths, directions = np.linalg.svd(root / scales)
            rank = int(np.count_nonzero(strengths > _WEAKEST))
            if rank == self._unknowns:
                self._cached = _Inverse(
                    np.asarray(np.linalg.inv(root), float), np.asarray(np.linalg.solve(root, right), float), rank, []
                )
            else:
                inverse = (directions[:rank] / scales).T / strengths[:rank] @ left[:, :rank].T
                free = directions[rank:] * (np.abs(directions[rank:]) > 1e-7)
                # Of all the solutions, the shortest.
                basis = np.linalg.qr((free / scales).T)[0]
                inverse -= basis @ (basis.T @ inverse)
                self._cached = _Inverse(inverse, inverse @ right, rank, np.flatnonzero(free.any(axis=0)).tolist())
        return self._cached

    def _remove(self, design: Array, observed: Array) -> bool:
        # With Pᵀ R = A,  N − AᵀA = Rᵀ (I − P Pᵀ) R.  So R ← (I − P Pᵀ)^½ R, which the SVD of P gives.
        shares = design @ self._inverse().matrix
        root, right = np.hsplit(self._root, [self._unknowns])
        mixing, taken, directions = np.linalg.svd(shares, full_matrices=False)
        left = 1 - taken**2
        if left.min() < -_OVERDRAWN or (np.abs(shares @ root - design) > _OVERDRAWN * self._lengths).any():
            return False
        kept = np.sqrt(np.where(left > _NOTHING_LEFT, left, 0))
        residuals = observed - shares @ right
        pull = np.divide(taken, kept, out=np.zeros_like(kept), where=kept > 0)[:, None] * (mixing.T @ residuals)
        remaining = self._root - directions.T @ ((1 - kept)[:, None] * (directions @ self._root))
        remaining[:, self._unknowns :] -= directions.T @ pull
        self._squares = self._squares - np.square(residuals).sum(axis=0) - np.square(pull).sum(axis=0)
        self._root, self._waiting, self._cached = np.zeros_like(remaining), [remaining], None
        return True
