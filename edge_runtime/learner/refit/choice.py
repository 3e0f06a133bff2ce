"""Chooses the recipe that does best on held-out examples, and prefers the simpler where it is close."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize_scalar

from edge_runtime.head.config import STANDARD, HeadConfig
from edge_runtime.head.cross_validation import Rows, gathered, groups_of, scale
from edge_runtime.head.held_out import Columns
from edge_runtime.head.simultaneous import Moments
from edge_runtime.head.trial import Trial
from edge_runtime.learner.refit.job import has_enough
from edge_runtime.lsq.layout import Array

Source = Callable[[HeadConfig, Mapping[int, str]], Iterator[tuple[Array, list[str]]]]

RIDGES = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0

_LIFT, _LEAST_FOR_A_LIFT = 2048, 500

# Every frame reads N⁻¹ once. At this size that is 67 MB.
_WIDEST = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """How one recipe did on held-out examples."""

    recipe: HeadConfig
    accuracy: float
    losses: Array
    weights: Array

    @property
    def loss(self) -> float:
        """The mean log loss, balanced over the classes."""
        return float(self.weights @ self.losses)

    def beats(self, other: "Result") -> bool:
        """Whether it is no less accurate than another, and better by two standard errors in log loss.

        The log loss is steadier than counting mistakes.
        """
        gains, gain = other.losses - self.losses, other.loss - self.loss
        error = math.sqrt(np.square(self.weights * (gains - gain)).sum())
        return gain > max(2 * error, 0.005) and self.accuracy >= other.accuracy


class Contest:
    """Compares recipes for a head on the same examples."""

    def __init__(
        self,
        source: Source,
        examples: Mapping[int, str],
        sample: Mapping[int, str],
        tell: Callable[[str], object] = lambda _: None,
    ) -> None:
        """Each head is solved from `examples`, and tried on `sample`. `tell` hears of the progress."""
        self._tell, self._tried = tell, 0
        self._source, self._examples, self._sample = source, examples, sample
        self._classes = sorted(set(examples.values()))
        self._moments: tuple[HeadConfig, Moments] | None = None
        rows, own = self._rows(STANDARD)
        self._groups = groups_of(rows, own)
        self._different = np.bincount(own[np.unique(self._groups)])

    @property
    def is_possible(self) -> bool:
        """Whether two classes have examples that are no near twins of each other."""
        return bool(np.count_nonzero(self._different > 1) > 1)

    @property
    def has_enough(self) -> bool:
        """Whether there are enough examples to choose a recipe by."""
        return has_enough(len(self._examples) * int(self._different.sum()) // len(self._sample), len(self._classes))

    def best(self, dimensions: int, stages: int) -> Result:
        """Search the ridges, stages and lift for the best recipe. With too few examples it is the standard one."""
        best = self.result(STANDARD)
        if not self.has_enough:
            return best
        shapes = [STANDARD, *[HeadConfig(stages=True)] * bool(stages)]
        if len(self._examples) >= _LEAST_FOR_A_LIFT and dimensions + stages + _LIFT <= _WIDEST:
            shapes.append(HeadConfig(stages=bool(stages), lift=_LIFT))
        ridge = STANDARD.ridge
        for shape in shapes:
            rival = self._climb(best if shape == STANDARD else self.result(replace(shape, ridge=ridge)))
            best, ridge = rival if rival.beats(best) else best, rival.recipe.ridge
        return best

    def result(self, recipe: HeadConfig) -> Result:
        """Solve a head with this recipe, and score it on the sample by leaving each example out."""
        self._tried += 1
        self._tell(f"Trying model {self._tried}")
        shape = replace(recipe, ridge=STANDARD.ridge)
        if not self._moments or self._moments[0] != shape:
            self._moments = None  # There may not be room for two.
            width = next(self._source(shape, dict([next(iter(self._examples.items()))])))[0].shape[1]
            self._moments = shape, Moments(width, self._classes, self._source(shape, self._examples))
        trial = Trial(self._moments[1], recipe.ridge)
        held = trial.cross_validated(*self._rows(shape), self._groups)
        assert held, "the contest is not possible"
        rough, weights = trial.readout.sharpness, held.weights
        factor = minimize_scalar(lambda x: weights @ held.losses(rough * x), bounds=(0.2, 5), options={"xatol": 0.01}).x
        return Result(recipe, held.accuracy, held.losses(rough * factor), weights)

    def _rows(self, shape: HeadConfig) -> tuple[Rows, Columns]:
        rows, own = gathered(self._source(shape, self._sample), len(self._sample), self._classes)
        scale(rows)
        return rows, own

    def _climb(self, start: Result) -> Result:
        """Step λ down for as long as that helps, or else up."""
        best, place = start, RIDGES.index(start.recipe.ridge)
        for ridges in (RIDGES[:place][::-1], RIDGES[place + 1 :]):
            for ridge in ridges:
                if (rival := self.result(replace(start.recipe, ridge=ridge))).loss >= best.loss:
                    break
                best = rival
            if best is not start:
                break
        return best
