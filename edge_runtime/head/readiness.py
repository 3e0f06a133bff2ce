"""Tells from held-out examples how good a head is, and where more labels would help."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from edge_runtime.head.centred import Head
from edge_runtime.head.cross_validation import Rows, groups_of, scale
from edge_runtime.head.held_out import Columns, HeldOut, held_out
from edge_runtime.results.answers import ClassReadiness, Readiness

# A class is ready when its accuracy is above this with 90% certainty. That takes seven examples at the least.
_GOOD_ENOUGH, _DEVIATIONS = 0.8, 1.28

# A class that cannot be checked against another needs this many.
_FEW = 20


def readiness(
    counts: Mapping[str, int],
    sampled: Collection[str],
    calibrated: bool,
    held: HeldOut | None,
    curve: Sequence[tuple[int, float]],
) -> Readiness:
    """Estimate how good each class is. `counts` has the head's classes in the order of its columns."""
    names = list(counts)
    confusion: dict[str, Counter[str]] = {name: Counter() for name in names}
    if held and len(names) > 1:
        for truth, best in zip(held.own, held.best, strict=True):
            confusion[names[truth]][names[best]] += 1
    classes = {}
    for name, row in confusion.items():
        checked, mistakes = row.total(), [best for best, _ in row.most_common() if best != name]
        accuracy = row[name] / checked if checked else None
        classes[name] = ClassReadiness(counts[name], checked, accuracy, mistakes[0] if mistakes else None)
    beyond = {name for name in names if name not in sampled and counts[name] >= _FEW}  # Taught elsewhere in a fleet.
    floors = {name: _at_least(each) for name, each in classes.items() if each.checked or name not in beyond}
    weak = sorted((name for name in floors if floors[name] < _GOOD_ENOUGH), key=lambda n: (floors[n], counts[n]))
    overall = held.accuracy if held and len(names) > 1 else None
    if len(names) == 1:
        weak = names if not beyond and (len(held.own) if held else 0) < _FEW else []
    points = [*curve, (sum(counts.values()), overall)] if overall is not None else []
    rows = {name: dict(row) for name, row in confusion.items() if row}
    return Readiness(overall, calibrated, classes, rows, points, weak)


def learning_curve(features: Rows, own: Columns, ridge: float) -> Iterator[tuple[int, float]]:
    """The examples and the estimated accuracy with 2, 4, 8 … a class, for as long as that is not all of them.

    Near twins count as one. It scales `features` in place.
    """
    scale(features)
    different = np.unique(groups_of(features, own))
    features, labels = features[different], own[different].astype(str).tolist()
    # Rows with the same cosines, and no more dimensions than there are of them.
    rows = np.asarray(np.linalg.cholesky(features @ features.T + 1e-4 * np.eye(len(features))), np.float64)
    counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    ranks = np.array([next(counters[label]) for label in labels])
    head, names, most = Head(rows.shape[1], ridge), np.array(labels), 2
    while most < ranks.max():
        new, held = (ranks <= most) & (ranks > (most // 2 if most > 2 else 0)), ranks <= most
        head.learn(rows[new], names[new].tolist())
        held &= np.isin(names, [name for name, count in head.counts.items() if count > 1])
        own, readout = np.searchsorted(head.classes, names[held]), head.readout
        leverage = head.frozen().quadratic(rows[held] - readout.mean)
        yield len(own), held_out(readout, rows[held], own, leverage).accuracy
        most *= 2


def _at_least(found: ClassReadiness) -> float:
    """Wilson's lower bound. A class with few examples and none checked has none."""
    if found.accuracy is None:
        return 0.0
    share, spread = found.accuracy, _DEVIATIONS**2 / found.checked
    return (share + spread / 2 - math.sqrt(spread * (share * (1 - share) + spread / 4))) / (1 + spread)
