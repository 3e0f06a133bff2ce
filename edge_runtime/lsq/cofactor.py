"""The form that updates N⁻¹ itself. It is the fast one, and needs a prior to start from."""

from collections.abc import Mapping
from functools import cache
from typing import Any
from weakref import WeakSet

import numpy as np

from edge_runtime.lsq import layout
from edge_runtime.lsq.frozen import FrozenCofactor, Moment
from edge_runtime.lsq.layout import TILE, Array


class CofactorForm:
    """The state of a fit with a ridge, kept as X and a packed N⁻¹. Rows have unit weight."""

    def __init__(self, unknowns: int, outputs: int, ridge: float) -> None:
        self._unknowns, self._ridge = unknowns, ridge
        self._triangle = layout.scaled_identity(unknowns, 1 / ridge)
        self._gains = layout.vectors(2 * TILE, unknowns)
        self._signs = np.zeros(2 * TILE)
        self._pending = self._steps = 0
        self._last_folded = self._gains[:0, :unknowns], self._signs[:0]
        self._readers: WeakSet[FrozenCofactor] = WeakSet()  # Those that share the triangle and the gains.
        self._identity = object()
        self._solution = layout.vectors(outputs, unknowns)
        self._squares = np.zeros(outputs)  # VᵀPV + ridge · XᵀX
        self._scratch = layout.aligned_zeros(3, TILE, self._gains.shape[1])

    @property
    def rank(self) -> int:
        """The rank of N, which the ridge keeps full."""
        return self._unknowns

    @property
    def undetermined(self) -> list[int]:
        """The unknowns that are not fixed: none, since the ridge fixes them all."""
        return []

    @property
    def solution(self) -> Array:
        """A copy of the estimate X, (unknowns, outputs)."""
        return self._solution[: len(self._squares), : self._unknowns].copy().T

    @property
    def squares(self) -> Array:
        """The sum of squared residuals VᵀPV for each output, without the ridge's term."""
        return np.asarray(self._squares - self._ridge * np.square(self.solution).sum(axis=0))

    @property
    def cofactor(self) -> Array:
        """The cofactor matrix N⁻¹, unpacked to (unknowns, unknowns)."""
        return layout.unpack(self._folded(), self._unknowns)

    @property
    def diagonal(self) -> Array:
        """The diagonal of N⁻¹."""
        return self._folded()[layout.diagonal_index(self._unknowns)]

    def frozen(self) -> FrozenCofactor:
        """Take a copy-on-write snapshot of N⁻¹."""
        moment = Moment(self._identity, self._steps)
        frozen = FrozenCofactor(self._unknowns, self._triangle, self._corrections(), self._last_folded, moment)
        self._readers.add(frozen)
        return frozen

    def propagated(self, design: Array) -> Array:
        """Compute A N⁻¹ Aᵀ for a stack of matrices A."""
        return np.asarray(design @ self.cofactor @ design.swapaxes(-1, -2))

    def absorb(self, design: Array, observed: Array, sign: int) -> bool:
        """Add (sign 1) or remove (sign −1) rows. Returns False, with nothing changed, if any row is refused."""
        if len(design) <= TILE:
            return self._step(design, observed, sign)
        # Adding rows of moderate size cannot fail, which spares the copy of N⁻¹ to go back to.
        lengths = np.einsum("ij,ij->i", design, design)
        safe = sign > 0 and lengths.max() < 1e9 * self._ridge and np.abs(observed).max(initial=0) < 1e100
        before = None if safe else (self.frozen(), vars(self).copy(), self._solution.copy(), self._squares.copy())
        if all(self._step(design[i : i + TILE], observed[i : i + TILE], sign) for i in range(0, len(design), TILE)):
            return True
        if before:
            _, attributes, self._solution[:], self._squares[:] = before
            vars(self).update(attributes)
        return False

    def regroup(self, mixing: Array) -> None:
        """Make each new output the sum of the old ones marked in its row of `mixing`. VᵀPV becomes NaN."""
        solution = layout.vectors(len(mixing), self._unknowns)
        for output, shares in enumerate(mixing):
            solution[output] = self._solution[shares.nonzero()].sum(axis=0)
        self._solution, self._squares = solution, np.full(len(mixing), np.nan)

    def to_arrays(self) -> dict[str, Array]:
        """Return the state as named arrays, for `restore`. The next step may change these arrays."""
        return {"triangle": self._folded(), "solution": self.solution, "squares": self._squares}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Copy the arrays of `to_arrays` into a new form of the same size."""
        self._triangle[:], self._squares[:] = arrays["triangle"], arrays["squares"]
        self._solution[: len(self._squares), : self._unknowns] = arrays["solution"].T

    def _step(self, design: Array, observed: Array, sign: int) -> bool:
        cofactor = self._triangle, self._gains, self._signs, self._pending
        if not _kernels().step(*cofactor, self._solution, self._squares, self._scratch, design, observed, sign):
            return False
        self._pending += len(design)
        self._steps += len(design)
        if self._pending >= TILE:
            self._folded()
        return True

    def _corrections(self) -> tuple[Array, Array]:
        return self._gains[: self._pending, : self._unknowns], self._signs[: self._pending]

    def _folded(self) -> Array:
        if self._pending:
            gains, signs = self._gains, self._signs
            self._last_folded = gains[:0, : self._unknowns], signs[:0]
            if self._readers:
                shared, self._triangle = self._triangle, layout.aligned_zeros(self._triangle.size)
                self._triangle[:] = shared
                self._last_folded, self._readers = self._corrections(), WeakSet()
                self._gains, self._signs = layout.vectors(2 * TILE, self._unknowns), np.zeros_like(signs)
            _kernels().fold(self._triangle, gains, signs, self._pending)
            self._pending = 0
        return self._triangle


@cache
def _kernels() -> Any:
    # Numba takes 90 MB and a third of a second, which a process that only predicts need not pay.
    from edge_runtime.lsq import kernels

    return kernels
