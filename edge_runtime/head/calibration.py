"""Learns from held-out examples how sure a score is, and where "unknown" begins."""

import math
from dataclasses import dataclass

import numpy as np

from edge_runtime.head.held_out import HeldOut
from edge_runtime.head.readout import log_odds, logistic
from edge_runtime.lsq.layout import Array

# About one known picture in 35 lies this many standard deviations out, if they are normal.
_DEVIATIONS = 1.9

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
class Calibration:
    line: Array
    """The offset and the slope that turn rough log-odds into true ones."""
    mix: Array
    """Turns the two signals into one strangeness."""
    typical: Array
    """The strangeness of each class's own pictures, or NaN where nothing tells."""
    margins: Array
    """How far above that a picture is unknown."""

    @classmethod
    def rough(cls, classes: int) -> "Calibration":
        return cls(_UNCHANGED, np.zeros(2), np.full(classes, np.nan), np.ones(classes))

    @classmethod
    def of(cls, held: HeldOut, sharpness: float) -> "Calibration":
        classes = held.scores.shape[1]
        sizes = np.bincount(held.own, minlength=classes)
        freedom, shared = len(held.own) - int(np.count_nonzero(sizes)), np.maximum(sizes, 1)
        if freedom < _LEAST_FREEDOM:
            return cls.rough(classes)
        signals = _signals(held.leverage, held.reach)
        means = np.array([np.bincount(held.own, signal, classes) for signal in signals.T]).T / shared[:, None]
        deviations = signals - means[held.own]
        spreads = np.sqrt(np.square(deviations).sum(axis=0) / freedom + _LEAST_SPREADS**2)
        # The direction says more the more classes there are to point at, and with one class it says nothing.
        mix = np.array([1, math.log(classes) / 2]) / spreads
        # Only the strange side counts: look-alikes among the examples draw the other side far out.
        middle = float(np.median(deviations @ mix))
        variance = 2 * np.square(np.maximum(deviations @ mix - middle, 0)).sum() / freedom
        variance += np.square(_LEAST_SPREADS * mix).sum()
        # A class's own mean counts as far as it differs from the others by more than chance.
        strangeness, overall = means @ mix, float(held.weights @ signals @ mix)
        between = max(float(np.mean((np.square(strangeness - overall) - variance / shared)[sizes > 0])), 0)
        trust = between / (between + variance / shared)
        typical = np.where(sizes > 0, middle + overall + trust * (strangeness - overall), np.nan)
        if np.count_nonzero(sizes) >= _MANY_CLASSES:  # The rest will be like them.
            typical, trust = np.where(sizes > 0, typical, middle + overall), np.where(sizes > 0, trust, 1)
        margins = _student(freedom) * np.sqrt(variance * (1 + trust / shared + (1 - trust) / len(held.own)))
        return cls(_fitted_line(held, sharpness), mix, typical, margins)

    @property
    def is_fitted(self) -> bool:
        return bool(self.mix.any())

    def confidence(self, rough_log_odds: Array) -> Array:
        return logistic(self.line[0] + self.line[1] * rough_log_odds)

    def novelty(self, best: int, leverage: Array, reach: Array) -> float:
        """0 for a typical picture of its class, and above 1 for an unknown one."""
        return float((_signals(leverage, reach)[0] @ self.mix - self.typical[best]) / self.margins[best])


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


def _student(freedom: int) -> float:
    """Student's t for the tail that a normal distribution has beyond `_DEVIATIONS`, by Wallace's formula."""
    normal = _DEVIATIONS * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(normal**2 / freedom))
