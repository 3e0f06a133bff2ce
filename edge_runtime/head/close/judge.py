"""Joins the head's answer about a whole picture with the close look at its patches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

from numpy.typing import ArrayLike

from edge_runtime.head.classifier import Classifier, Scored
from edge_runtime.head.close.anchors import Anchors
from edge_runtime.head.close.boxes import boxes
from edge_runtime.head.close.check import ClassCheck, Inspected
from edge_runtime.head.close.kin import Kinship
from edge_runtime.head.close.model import Floats, Grid
from edge_runtime.head.readout import NO_ANSWER, is_tied
from edge_runtime.limits import STRICTNESS
from edge_runtime.results.answers import Prediction

# The parts of the allowed rejects that go to each check, for a varied class and for a uniform one. They add up to
# more than 1, since both checks often reject the same picture.
_WHOLE_PART, _CLOSE_PART = (0.9, 0.15), (0.3, 0.92)

# Below 1, the check that suits a class less counts this many times less. So the other one ranks its pictures.
_DAMPING = 6

# The cosine from which a place is named after a labelled defect.
_LIKE = 0.35

# Two classes may each look like a defect of the other. One is, if it stands out this many times as much.
_CLEARER = 1.3

# The head calls a clean-looking picture a defect only at odds above this / the share of allowed rejects.
_ODDS = 0.05

# So many checks are used again without asking the library.
_AT_HAND = 4


class Library(Protocol):
    """Where a judge gets the patches of the examples from."""

    def check(self, name: str, rivals: Sequence[str]) -> ClassCheck | None:
        """A class's check, or None if none of its examples has patches."""

    def grid(self, id_: int) -> Grid | None:
        """The patches of an example of the head's sample, if it has any."""


@dataclass(frozen=True, slots=True, eq=False)
class Judgement:
    """An answer, with the heat map behind it."""

    prediction: Prediction
    heat: Floats | None = None
    """Rows × columns over the picture. A place above 1 stands out."""


@dataclass(frozen=True, slots=True, eq=False)
class _Reading:
    """A picture, taken as one class."""

    name: str
    confidence: float
    novelty: float
    finding: Inspected | None
    as_host: float | None = None
    """If the class is a defect of another, the picture's novelty for that one. The finding is by that one too."""


class Judge:
    """The whole way from features and patches to an answer. Its answers never change, so any thread may use it."""

    def __init__(self, classifier: Classifier, library: Library, strictness: float | None) -> None:
        """`strictness` is in percent. Once it is set, not even differences as small as noise are passed over."""
        self._classifier, self._allow_noise = classifier, strictness is None
        self._checks = lru_cache(_AT_HAND)(library.check)
        self.share = (strictness or STRICTNESS) / 100
        self.kinship, self._anchors = Kinship(classifier.readout), Anchors(classifier.sample, library.grid)
        self._columns = {name: column for column, name in enumerate(classifier.readout.classes)}
        self._rivals, self._hosts = dict[str, tuple[str, ...]](), dict[str, str | None]()

    def check(self, name: str) -> ClassCheck | None:
        """A class's check, with what its defects have taught it."""
        if name not in self._rivals:
            self._rivals[name] = tuple(self.kinship.rivals(name))
        return self._checks(name, self._rivals[name])

    def host_of(self, name: str) -> str | None:
        """The class that this one is a defect of, if any."""
        if name not in self._hosts:
            self._hosts[name] = next((host for host in self.kinship.hosts(name) if self._is_defect(name, host)), None)
        return self._hosts[name]

    def close_share(self, name: str) -> float:
        """The share of a class's own pictures that its close look may reject."""
        return self.share * self._mixed(_CLOSE_PART, name)

    def judge_all(self, features: ArrayLike, grids: Sequence[Grid | None]) -> list[Judgement]:
        """Judge pictures by their features, as the head takes them, and their patches where they have any."""
        if not self._columns:
            return [Judgement(NO_ANSWER)] * len(grids)
        scored = self._classifier.score_all(features)
        by_class = sorted(range(len(scored)), key=lambda place: scored[place].scores.argmax())  # Each check loads once.
        judged = {place: self._judge(scored[place], grids[place]) for place in by_class}
        return [judged[place] for place in range(len(scored))]

    def _judge(self, scored: Scored, grid: Grid | None) -> Judgement:
        readout = self._classifier.readout
        best = readout.classes[scored.scores.argmax()]
        reading = self._as(best, scored, None) if grid is None else self._read(scored, grid, best)
        is_sure = reading.novelty <= 1 and not (reading.name == best and is_tied(scored.scores, readout.sharpness))
        label, check = reading.name if is_sure else None, None if grid is None else self.check(reading.name)
        if twin := self._anchors.overruling(scored.row, grid, label, readout.means[self._columns[reading.name]], check):
            label, confidence = twin
            was_normal = reading.as_host is None and label != reading.name
            as_host = reading.novelty if was_normal else reading.as_host if self.host_of(label) else None
            reading = _Reading(label, confidence, min(reading.novelty, 1.0), reading.finding, as_host)
        finding, scores = reading.finding, dict(zip(readout.classes, scored.scores.tolist(), strict=True))
        stands_out = finding and finding.novelty > 1 and (label is None or reading.as_host is not None)
        prediction = Prediction(
            label=label,
            best=reading.name,
            confidence=reading.confidence if reading.novelty <= 1 else 0.0,
            scores=scores,
            novelty=reading.novelty,
            oddness=reading.novelty if reading.as_host is None else reading.as_host,
            where=boxes(finding.heat) if finding and stands_out else [],
        )
        return Judgement(prediction, finding.heat if finding else None)

    def _read(self, scored: Scored, grid: Grid, best: str) -> _Reading:
        """Where one class is another with a defect, the close look chooses between them."""
        host = self.host_of(best) or best
        normal, check = self._as(host, scored, grid), self.check(host)
        if not (check and check.defects and (finding := normal.finding)) or (host == best and finding.novelty <= 1):
            return normal
        missed = check.defects.missed(check.tail, self.close_share(host))
        if finding.novelty > 1:
            likeness = {name: cosine for name, cosine in finding.likeness.items() if self._is_defect(name, host)}
            name, cosine = max(likeness.items(), key=lambda pair: pair[1], default=(host, 0.0))
            if cosine >= _LIKE and (flawed := self._as(name, scored, grid)).novelty <= 1:
                doubt = sum(math.exp(10 * (other - cosine)) for other in likeness.values())
                caught = 1 - missed[name]
                return _flaw(flawed, normal, max(flawed.confidence, caught / (caught + self.share) / doubt))
        if host == best:
            return normal
        flawed = self._as(best, scored, grid)
        odds = missed.get(best, 1) * flawed.confidence / max(1 - flawed.confidence, 1e-9)
        sizes = self._classifier.readout.counts
        odds *= min(sizes[best] / sizes[host], 1)  # The head takes them to be equally common.
        if finding.novelty > 1 or odds > _ODDS / self.share:
            return _flaw(flawed, normal, flawed.confidence)
        return replace(normal, confidence=max(1 / (1 + odds), 0.5))

    def _as(self, name: str, scored: Scored, grid: Grid | None) -> _Reading:
        classifier, column = self._classifier, self._columns[name]
        confidence = classifier.confidence(scored, column)
        if grid is None or not (check := self.check(name)):
            return _Reading(name, confidence, classifier.novelty(scored, column, self.share), None)
        whole = classifier.novelty(scored, column, self.share * self._mixed(_WHOLE_PART, name))
        finding = check.inspect(grid, self.close_share(name), allow_noise=self._allow_noise)
        whole = _damped(whole, self._mixed((1, _DAMPING), name))
        novelty = max(whole, _damped(finding.novelty, self._mixed((_DAMPING, 1), name)))
        return _Reading(name, confidence, novelty, finding)

    def _is_defect(self, name: str, host: str) -> bool:
        clarity = self._clarity(name, host) if name in self._columns else 0  # A check may be older than the head.
        return clarity > 0 and clarity > _CLEARER * self._clarity(host, name)

    def _clarity(self, defect: str, host: str) -> float:
        check = self.check(host)
        return check.defects.clarity.get(defect, 0.0) if check and check.defects else 0.0

    def _mixed(self, ends: tuple[float, float], name: str) -> float:
        return float(ends[0] + (ends[1] - ends[0]) * self.kinship.uniformity[self._columns[name]])


def _damped(novelty: float, damping: float) -> float:
    return min(novelty, 1 - damping * (1 - novelty))


def _flaw(flawed: _Reading, normal: _Reading, confidence: float) -> _Reading:
    """A known defect is no unknown. But it ranks above every normal picture, and by how far it stands out."""
    rank = 1 - 0.01 / normal.novelty if normal.novelty > 1 else normal.novelty
    return _Reading(flawed.name, confidence, max(flawed.novelty, rank), normal.finding, normal.novelty)
