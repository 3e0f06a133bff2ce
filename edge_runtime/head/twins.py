"""Finds the near twins among one class's examples, such as the frames of one long press."""

import numpy as np
from numpy.typing import NDArray

Groups = NDArray[np.intp]
"""For each row, the first row of its group."""

# Of the squared distance that the class's more distant pairs have.
_RELATIVE = 0.05

_BLOCK = 256


def twin_groups(rows: NDArray[np.floating], always: float) -> Groups:
    """Group rows that lie far closer together than the class's others, or within a squared distance of `always`."""
    squares = np.einsum("ij,ij->i", rows, rows)
    groups, free, limit = np.arange(len(rows)), np.ones(len(rows), bool), None
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        distances = squares[block, None] + squares - 2 * rows[block] @ rows.T
        limit = limit or max(always, _RELATIVE * float(np.quantile(distances[:64, :64], 0.9)))
        close = distances <= limit
        for place in np.flatnonzero(close.sum(axis=1) > 1):
            if free[start + place]:
                groups[members := close[place] & free] = start + place
                free[members] = False
    return groups


def is_mostly_twins(groups: Groups) -> bool:
    """Whether most rows have a twin. By Good and Turing, a sample like that has met most groups that there are."""
    return bool(2 * np.count_nonzero(np.bincount(groups) == 1) < len(groups))
