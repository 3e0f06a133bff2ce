"""A readout with a sample of its examples: it knows how sure it is, and what it does not know."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_runtime.head.calibration import ROUGH, Calibration
from edge_runtime.head.cross_validation import Rows, cross_validated, groups_of, scale
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.held_out import Columns, HeldOut, held_out
from edge_runtime.head.prior import Prior, with_constant
from edge_runtime.head.readout import NO_ANSWER, LogitReadout, Readout, answer, log_odds, logistic
from edge_runtime.limits import STRICTNESS
from edge_runtime.lsq.frozen import FrozenCofactor, Moment
from edge_runtime.lsq.layout import Array
from edge_runtime.results.answers import Prediction


@dataclass(frozen=True, slots=True, eq=False)
class SampledExample:
    """A stored example."""

    label: str
    row: NDArray[np.float32]
    """As the head sees it, at unit length."""


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """The few examples that a classifier has in memory, by their ids."""

    examples: Mapping[int, SampledExample]
    drawn: Sequence[int]
    """Those that were drawn fairly, and so calibrate. The others are the latest."""


NO_SAMPLE = Sample({}, ())


@dataclass(frozen=True, slots=True, eq=False)
class _Forms:
    """xᵀ N⁻¹ x for each example of a sample, which the next classifier need only correct."""

    moment: Moment
    values: dict[int, float]


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    """One picture before the head."""

    row: Array
    """Of unit length."""
    scores: Array
    leverage: float


class Classifier:
    """A readout with calibrated confidence and a threshold for unknown.

    Its answers never change, so any thread may use it. It calibrates itself at the first one.
    """

    def __init__(
        self, readout: Readout, cofactor: FrozenCofactor, ridge: float, sample: Sample, earlier: object = None
    ) -> None:
        """`earlier` is the classifier before this one, whose work it reuses."""
        self.readout, self.sharpness, self._cofactor = readout, readout.sharpness, cofactor
        self.sample, self._examples, self._ridge = sample, sample.examples, ridge
        self._forms: _Forms | None = earlier._forms if isinstance(earlier, Classifier) else None
        self._calibration: Calibration | None = None
        self._calibrating = threading.Lock()

    @property
    def calibration(self) -> Calibration:
        """The calibration, which is computed at its first use."""
        with self._calibrating:
            self._calibration = self._calibration or self._calibrated()
            return self._calibration

    @property
    def is_calibrated(self) -> bool:
        """Whether there are enough different examples to set the confidence and the threshold for unknown."""
        return self.calibration.line is not ROUGH.line

    def predict_all(self, features: ArrayLike, share: float = STRICTNESS / 100) -> list[Prediction]:
        """Classify each row of features. This share of known pictures will be unknown."""
        return [self.predict(each, share) for each in self.score_all(features)]

    def score_all(self, features: ArrayLike) -> list[Scored]:
        """The costly part of an answer, for each row of features."""
        readout = self.readout
        rows = unit_rows(features, readout.weights.shape[1])
        return [Scored(*each) for each in zip(rows, readout.linear(rows), self._leverage(rows), strict=True)]

    def predict(self, scored: Scored, share: float) -> Prediction:
        """The head's own answer."""
        if not self.readout.classes:
            return NO_ANSWER
        best = int(scored.scores.argmax())
        confidence, novelty = self.confidence(scored, best), self.novelty(scored, best, share)
        return answer(self.readout.classes, scored.scores, self.sharpness, confidence, novelty)

    def confidence(self, scored: Scored, column: int) -> float:
        """The probability that the best class is right, or 0 for any other."""
        if column != scored.scores.argmax():
            return 0.0
        return (
            float(self.calibration.confidence(log_odds(scored.scores, self.sharpness)))
            if len(scored.scores) > 1
            else 1.0
        )

    def novelty(self, scored: Scored, column: int, share: float) -> float:
        """A picture's novelty for one class. It is above 1 for this share of that class's pictures."""
        readout, row = self.readout, scored.row
        reach = np.array([(row - readout.mean) @ readout.weights[column]])
        (novelty,) = self.calibration.novelty(np.array([column]), np.array([scored.leverage]), reach, share).tolist()
        if math.isnan(novelty):
            novelty = readout.rough_novelty(row, column)
        return 1.0 if novelty > 1 and self._is_anchored(row, column) else float(novelty)

    def held_out(self, features: Array, own: Columns) -> HeldOut:
        """The leave-one-out scores of examples that the head holds, in classes with more than one."""
        rows = unit_rows(features, self.readout.mean.size)
        return held_out(self.readout, rows, own, self._leverage(rows))

    def cross_validated(self, features: Rows, own: Columns) -> HeldOut | None:
        """As `held_out`, where near twins are left out together and count as one. It overwrites `features`."""
        scale(features)
        return cross_validated(self.readout, self._ridge, self._leverage, features, own, groups_of(features, own))

    def _leverage(self, rows: Array) -> Array:
        return self._cofactor.quadratic(rows - self.readout.mean)

    def _is_anchored(self, row: Array, best: int) -> bool:
        """Whether a picture is plainly of its class, however odd beside that class's usual examples.

        It is, if it lies under half as far from the class's mean as any other class does: frames of a still
        scene are all alike. And it is, if it lies under half as far from an example as that one does from the
        mean: one press must be enough for the first frame at night.
        """
        means, name = self.readout.means, self.readout.classes[best]
        others = np.delete(means, best, axis=0)
        if len(others) and 4 * _squares(row - means[best]) < _squares(others - means[best]).min():
            return True
        examples = [each.row for each in self._examples.values() if each.label == name]
        points = np.array(examples).reshape(-1, row.size)
        return bool((4 * _squares(points - row.astype("f4")) <= _squares(points - means[best].astype("f4"))).any())

    def _calibrated(self) -> Calibration:
        readout = self.readout
        columns = {name: column for column, name in enumerate(readout.classes) if readout.sizes[column] > 1}
        sample = {id_: self._examples[id_] for id_ in self.sample.drawn if self._examples[id_].label in columns}
        rows = np.array([each.row for each in sample.values()], np.float64).reshape(-1, readout.mean.size)
        own = np.array([columns[each.label] for each in sample.values()], np.intp)
        if not sample:
            return ROUGH
        # (x − m)ᵀ N⁻¹ (x − m), where only the first term is costly, and that one outlives a change of m.
        gain = self._cofactor.times(readout.mean)
        leverage = self._quadratic(list(sample), rows) - 2 * rows @ gain + readout.mean @ gain
        held = cross_validated(readout, self._ridge, self._leverage, rows.copy(), own, groups_of(rows, own), leverage)
        if held and (found := Calibration.of(held, readout.sharpness)) is not ROUGH:
            return found
        # Still scenes. Their noise says what is unknown, but nothing about how sure an answer is.
        return Calibration(ROUGH.line, Calibration.of(held_out(readout, rows, own, leverage), readout.sharpness).bars)

    def _quadratic(self, ids: list[int], rows: Array) -> Array:
        cofactor, values = self._cofactor, np.full(len(ids), np.nan)
        if self._forms and (corrections := cofactor.since(self._forms.moment)):
            gains, signs = corrections
            values = np.array([self._forms.values.get(id_, np.nan) for id_ in ids]) - np.square(rows @ gains.T) @ signs
        if (new := np.isnan(values)).any():
            values[new] = cofactor.quadratic(rows[new])
        self._forms = _Forms(cofactor.moment, dict(zip(ids, values.tolist(), strict=True)))
        return values


class AdoptedClassifier:
    """The classifier of an adopted head.

    Its confidence is the network's own, and nothing is unknown to it: the examples are only corrections.
    """

    sharpness = 1.0

    is_calibrated = False

    def __init__(self, readout: LogitReadout, cofactor: FrozenCofactor, prior: Prior) -> None:
        self.readout, self._prior, self._cofactor = readout, prior, cofactor

    def predict_all(self, features: ArrayLike) -> list[Prediction]:
        """Classify each row of features, with the softmax as its confidence."""
        table = self.readout.scores(features)
        pairs = zip(table, logistic(log_odds(table, self.sharpness)), strict=True)
        return [answer(self.readout.classes, scores, self.sharpness, confidence, 0.0) for scores, confidence in pairs]

    def held_out(self, features: Array, own: Columns) -> HeldOut:
        """The leave-one-out scores of examples that the head holds."""
        classes, design = self.readout.classes, with_constant(features)
        corrections = self._prior.corrections(design, [classes[column] for column in own], classes)
        targets, leverage = (
            design @ self._prior.starting_weights(classes) + corrections,
            self._cofactor.quadratic(design),
        )
        # (ŷ − h·y) / (1 − h)
        scores = (self.readout.scores(features) - leverage[:, None] * targets) / (1 - leverage[:, None])
        return HeldOut(own, scores, leverage, scores.max(axis=1))

    def cross_validated(self, features: Rows, own: Columns) -> HeldOut | None:
        """As `held_out`. Its own examples are only corrections, so twins among them are not looked for."""
        return self.held_out(features.astype(np.float64), own)


AnyClassifier = Classifier | AdoptedClassifier


def _squares(vectors: NDArray[np.floating]) -> Array:
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))
