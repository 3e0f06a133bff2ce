"""Leaves each example of a sample out of a head together with its near twins, so that those count as one."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge_runtime.head.held_out import Columns, HeldOut, held_out
from edge_runtime.head.readout import Readout
from edge_runtime.head.twins import Groups, is_mostly_twins, twin_groups
from edge_runtime.lsq.layout import Array

Rows = NDArray[np.floating]

# The squared distance by which a sensor's noise moves the features of a still scene.
_NOISE = 0.01

# Twins are looked for in about so many of the features.
_FEATURES = 256

_BLOCK = 128


def gathered(blocks: Iterable[tuple[Array, list[str]]], count: int, classes: list[str]) -> tuple[Rows, Columns]:
    """So many examples as one table in float32, with the column of each one's class."""
    columns, table, own = (
        {name: column for column, name in enumerate(classes)},
        np.empty((0, 0), np.float32),
        list[int](),
    )
    for rows, labels in blocks:
        table = table if own else np.empty((count, rows.shape[1]), np.float32)
        table[len(own) : len(own) + len(rows)] = rows
        own += [columns[label] for label in labels]
    return table, np.array(own, np.intp)


def scale(rows: Rows) -> None:
    """Bring rows to unit length, in place."""
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-30


def groups_of(rows: Rows, own: Columns) -> Groups:
    """The groups of near twins among rows of unit length, within each class."""
    groups, step = np.arange(len(rows)), max(rows.shape[1] // _FEATURES, 1)
    for column in np.unique(own):
        members = np.flatnonzero(own == column)
        groups[members] = members[twin_groups(rows[members, ::step].astype(np.float32), _NOISE / step)]
    return groups


def cross_validated(
    readout: Readout,
    ridge: float,
    leverage_of: Callable[[Array], Array],
    rows: Rows,
    own: Columns,
    groups: Groups,
    leverage: Array | None = None,
) -> HeldOut | None:
    """One result for each group whose class has another. None if there is no such group.

    A group is taken as so many copies of its mean, which replaces its first row. `leverage` is
    `leverage_of(rows)`, if that is known.
    """
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
    if leverage is None:
        leverage = np.concatenate([leverage_of(rows[block].astype(np.float64)) for block in blocks])
    firsts, ranks, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sampled = np.bincount(own, minlength=len(readout.sizes))
    own, copies, of_members = own[firsts], counts.astype(np.float64), np.bincount(ranks, leverage) / counts
    leverage = of_members.copy()
    if len(twins := np.flatnonzero(counts > 1)):
        means = np.array([rows[ranks == rank].mean(axis=0, dtype=np.float64) for rank in twins])
        rows[firsts[twins]], leverage[twins] = means, leverage_of(means)
    noise = np.maximum(of_members - leverage, 0)  # A fresh frame has it too.
    if is_mostly_twins(groups) and sampled.all() and (sampled < readout.sizes).any():
        # More of their twins lie outside the sample. But then the sample tells what the whole head is made of.
        copies *= (readout.sizes / sampled)[own]
        readout, rows, leverage = _stand_in(readout.classes, ridge, rows[firsts], own, copies)
        firsts = np.arange(len(rows))
    if not len(usable := np.flatnonzero(np.bincount(own)[own] > 1)):
        return None
    parts = [
        held_out(readout, rows[firsts[each]].astype(np.float64), own[each], leverage[each], copies[each])
        for each in np.split(usable, range(_BLOCK, len(usable), _BLOCK))
    ]
    held = HeldOut.joined(parts)
    return replace(held, leverage=held.leverage + noise[usable])


def _stand_in(
    classes: list[str], ridge: float, means: Rows, own: Columns, copies: Array
) -> tuple[Readout, Array, Array]:
    """The head of these copies, with their rows and leverages, in no more dimensions than there are groups."""
    rows = np.asarray(np.linalg.qr(means.T.astype(np.float64), mode="r")).T
    members = (own == np.arange(len(classes))[:, None]) * copies
    centred = rows - copies @ rows / copies.sum()
    gains = np.linalg.solve((centred.T * copies) @ centred + ridge * np.eye(rows.shape[1]), centred.T).T
    readout = Readout(classes, members.sum(axis=1), members @ rows, members @ gains)
    return readout, rows, np.einsum("ij,ij->i", centred, gains)
