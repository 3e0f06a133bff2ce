"""Any number of examples as one triangle, which a head takes in or out exactly as it would the examples."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edge_runtime.lsq.layout import Array

# Rows wait until there are this many, since each factorisation has to go over the triangle too.
_BLOCK = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """Any number of examples as one triangular matrix R.

    Rᵀ R = [1 X Y]ᵀ [1 X Y] holds the count, the sums and the scatter of features X and targets Y.

    R's first row is √n times their means, and the others have the scatter around those means. Whatever its
    numbers, it can only add information, so no summary can make N indefinite.
    """

    counts: dict[str, int]
    """One class for each column of Y."""
    root: Array
    """R, upper triangular, with no more rows than examples."""

    @classmethod
    def of(cls, counts: dict[str, int], dimensions: int, blocks: Iterable[tuple[Array, Array]]) -> "Summary":
        """Reduce blocks of features and targets to one triangle, by QR decomposition."""
        waiting = [np.zeros((0, 1 + dimensions + len(counts)))]
        for rows, targets in blocks:
            waiting.append(np.column_stack([np.ones(len(rows)), rows, targets]))
            if sum(map(len, waiting[1:])) >= _BLOCK:
                waiting = [_triangle(waiting)]
        return cls(counts, _triangle(waiting))

    @property
    def examples(self) -> int:
        """How many examples it stands for."""
        return sum(self.counts.values())

    @property
    def ones(self) -> Array:
        """The column of R that belongs to the constant 1."""
        return self.root[:, 0]

    @property
    def features(self) -> Array:
        """X's part of R."""
        return self.root[:, 1 : self.root.shape[1] - len(self.counts)]

    @property
    def count_error(self) -> float:
        """How far 1ᵀ1 is from the number of examples."""
        return abs(float(np.square(self.ones).sum()) - self.examples)

    def targets(self, classes: list[str]) -> Array:
        """Y's part of R, spread over a head's classes."""
        columns = {name: column for column, name in enumerate(classes)}
        spread = np.zeros((len(self.root), len(classes)))
        spread[:, [columns[name] for name in self.counts]] = self.root[:, self.root.shape[1] - len(self.counts) :]
        return spread


def _triangle(blocks: list[Array]) -> Array:
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))
