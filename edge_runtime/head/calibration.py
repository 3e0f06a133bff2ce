"""Learns from held-out examples how sure a score is, and where "unknown" begins."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from edge_runtime.head.held_out import Columns, HeldOut
from edge_runtime.head.readout import log_odds, logistic
from edge_runtime.lsq.layout import Array

# Among many classes, junk may point at one of them by chance. So this many standard deviations further out, distance
# alone is enough.
_FURTHER = 0.6

_LEAST_DEVIATIONS = 0.05

# Fewer spare examples than this say too little about a spread.
_LEAST_FREEDOM = 3

_MANY_CLASSES = 100

# Frames of a still scene agree more closely than the next ones will.
_LEAST_SPREADS = np.array([0.03, 0.01])

# The line that changes nothing, and 1 / the variance with which its offset and slope are expected to differ.
_UNCHANGED, _PRIOR = np.array([0.0, 1.0]), np.array([10.0, 10.0])

# Keeps the logarithm finite for identical pictures.
_LEAST_LEVERAGE = 1e-6


@dataclass(frozen=True, slots=True, eq=False)
class Bar:
    """Where each class's pictures end, along one mix of the two signals."""

    mix: Array
    typical: Array
    """For each class, or NaN where nothing tells."""
    spreads: Array
    freedom: int

    @classmethod
    def of(cls, held: HeldOut, signals: Array, mix: Array) -> "Bar":
        """Estimate each class's typical value and spread from held-out examples."""
        values, (sizes, freedom) = signals @ mix, _sizes(held)
        shared, overall = np.maximum(sizes, 1), float(held.weights @ values)
        means = np.bincount(held.own, values, len(sizes)) / shared
        # Only the strange side counts: look-alikes among the examples draw the other side far out.
        middle = float(np.median(residuals := values - means[held.own]))
        variance = 2 * np.square(np.maximum(residuals - middle, 0)).sum() / freedom
        variance += np.square(_LEAST_SPREADS * mix).sum()
        # A class's own mean counts as far as it differs from the others by more than chance.
        between = max(float(np.mean((np.square(means - overall) - variance / shared)[sizes > 0])), 0)
        trust = between / (between + variance / shared)
        # Of many classes, those outside the sample will be like the rest.
        unseen = overall if np.count_nonzero(sizes) >= _MANY_CLASSES else np.nan
        typical = middle + np.where(sizes > 0, overall + trust * (means - overall), unseen)
        doubt = np.where(sizes > 0, trust / shared + (1 - trust) / len(values), 1)
        return cls(mix, typical, np.sqrt(variance * (1 + doubt)), freedom)

    def novelty(self, signals: Array, best: Columns, deviations: float) -> Array:
        """How far each picture lies beyond the typical value of its best class, in margins of so many deviations."""
        margins = _student(deviations, self.freedom) * self.spreads[best]
        return np.asarray((signals @ self.mix - self.typical[best]) / margins)


@dataclass(frozen=True, slots=True, eq=False)
class Calibration:
    """What held-out examples say about a head: how to correct its confidence, and where unknown begins."""

    line: Array
    """The offset and the slope that turn rough log-odds into true ones."""
    bars: tuple[Bar, Bar] | None
    """For both signals, and for the distance alone. None with too few examples."""

    @classmethod
    def of(cls, held: HeldOut, sharpness: float) -> "Calibration":
        """Fit the calibration to held-out examples, or return `ROUGH` if there are too few."""
        sizes, freedom = _sizes(held)
        if freedom < _LEAST_FREEDOM:
            return ROUGH
        signals = _signals(held.leverage, held.reach)
        means = np.array([np.bincount(held.own, signal, len(sizes)) for signal in signals.T]) / np.maximum(sizes, 1)
        spreads = np.sqrt(np.square(signals - means.T[held.own]).sum(axis=0) / freedom + _LEAST_SPREADS**2)
        # The direction says more the more classes there are to point at, and with one class it says nothing.
        both = Bar.of(held, signals, np.array([1, math.log(len(sizes)) / 2]) / spreads)
        distance = Bar.of(held, signals, np.array([1.0, 0.0]))
        return cls(_fitted_line(held, sharpness), (both, distance))

    def confidence(self, rough_log_odds: Array) -> Array:
        """The probability that the best class is right, from its rough log-odds."""
        return logistic(self.line[0] + self.line[1] * rough_log_odds)

    def novelty(self, best: Columns, leverage: Array, reach: Array, share: float) -> Array:
        """Each picture's novelty: 0 if typical of its class, above 1 for this share, and NaN where nothing tells."""
        if not self.bars:
            return np.full(len(best), np.nan)
        signals = _signals(leverage, reach)
        deviations = max(NormalDist().inv_cdf(1 - share), _LEAST_DEVIATIONS)
        both = self.bars[0].novelty(signals, best, deviations)
        distance = self.bars[1].novelty(signals, best, deviations + _FURTHER)
        return np.where(distance > 1, np.maximum(both, distance), both)


ROUGH = Calibration(_UNCHANGED, None)


def _sizes(held: HeldOut) -> tuple[Columns, int]:
    """Of each class's sample, and how many examples are left over once each class has its mean."""
    sizes = np.bincount(held.own, minlength=held.scores.shape[1])
    return sizes, len(held.own) - int(np.count_nonzero(sizes))


def _fitted_line(held: HeldOut, sharpness: float) -> Array:
    """Logistic regression of "the best class is right" on its rough log-odds, drawn towards leaving them alone."""
    design = np.column_stack([np.ones(len(held.own)), log_odds(held.scores, sharpness)])
    right, line = held.best == held.own, _UNCHANGED
    for _ in range(20):  # Newton's method, in short steps
        confidence = logistic(design @ line)
        gradient = (right - confidence) @ design - _PRIOR * (line - _UNCHANGED)
        information = (design.T * (confidence * (1 - confidence))) @ design + np.diag(_PRIOR)
        step = np.linalg.solve(information, gradient)
        line = line + step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return line


def _signals(leverage: Array, reach: Array) -> Array:
    """How far a picture lies from all examples, and how little it points at its best class, both whitened."""
    leverage = np.maximum(leverage, 0) + _LEAST_LEVERAGE
    return np.column_stack([np.log(leverage), -reach / np.sqrt(leverage)])


def _student(deviations: float, freedom: int) -> float:
    """Student's t for the tail that a normal distribution has beyond so many deviations, by Wallace's formula."""
    normal = deviations * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(normal**2 / freedom))
