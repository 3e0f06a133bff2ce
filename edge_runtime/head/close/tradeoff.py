"""Rejects against escapes: what each strictness would do to a class and its labelled defects."""

from edge_runtime.head.close.judge import Judge
from edge_runtime.results.answers import Tradeoff

_PERCENTS = 0.1, 0.2, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50

# With fewer, a share of escapes is uncertain by more than 30 points.
_LEAST_DEFECTS = 10


def tradeoff(judge: Judge, name: str) -> Tradeoff | None:
    """One class's trade-off, from left-out examples. None if it has no close look."""
    if not (check := judge.check(name)):
        return None
    defects, part, percent = check.defects, judge.close_share(name) / judge.share, 100 * judge.share
    percents = sorted({*_PERCENTS, round(percent, 6)})
    points = (
        [(each, 100 * defects.escapes(check.tail, part * each / 100).mean()) for each in percents] if defects else []
    )
    return Tradeoff(
        examples=check.different,
        least_percent=100 / (check.different + 1),
        defects=defects.classes if defects else {},
        points=[(float(rejects), float(escapes)) for rejects, escapes in points],
        enough_defects=bool(defects and len(defects.scores) >= _LEAST_DEFECTS),
    )
