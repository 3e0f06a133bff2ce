"""Keeps track of which examples each class's close look is made of."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from edge_runtime.backbones.embedding import FeatureSpace
from edge_runtime.head.close.examples import Point
from edge_runtime.learner.library import Roster
from edge_runtime.store.journal import Journal
from edge_runtime.store.selection import Cutoffs

MOST = 1000
"""A larger class's close look is made of so many examples, drawn by lot. That bounds the time to build it."""

_MOST_MARKED = 64


class Rosters:
    """Each class's roster. A label costs one query, for its own class."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._drawn: dict[str, Roster] = {}
        self._given: object = None

    def draw(
        self,
        names: Sequence[str],
        space: FeatureSpace,
        cutoffs: Cutoffs,
        contributions: Collection[int],
        touched: Collection[str],
    ) -> Mapping[str, Roster]:
        """Today's rosters. `touched` are the classes that have changed."""
        marks = self._journal.settings.marks()
        if self._given != (given := (space, contributions, marks)):
            self._given, self._drawn = given, {}
        kept = {name: self._drawn[name] for name in names if name in self._drawn and name not in touched}
        marked = marks_by_class(self._journal, marks, cutoffs) if len(kept) < len(names) else {}
        self._drawn = {
            name: kept.get(name) or roster(self._journal, name, space, cutoffs, contributions, marked.get(name, []))
            for name in names
        }
        return self._drawn


def marks_by_class(
    journal: Journal, marks: Mapping[int, Point], cutoffs: Cutoffs
) -> dict[str, list[tuple[bytes, int, Point]]]:
    """The lot, the id and the mark of each marked example that counts."""
    found = defaultdict(list)
    for lot, id_, name in journal.selection.lots(marks):
        if id_ >= cutoffs.get(name, 0):
            found[name].append((lot, id_, marks[id_]))
    return found


def roster(
    journal: Journal,
    name: str,
    space: FeatureSpace,
    cutoffs: Cutoffs,
    contributions: Collection[int],
    marked: Sequence[tuple[bytes, int, Point | None]],
) -> Roster:
    """One class's roster. A marked example is on it whatever its lot."""
    lots = journal.selection.drawn(name, MOST, cutoffs)
    shared = journal.patches.shared(name, space, contributions) if contributions else []
    if shared:
        lots = sorted([*lots, *((lot, id_) for lot, _, id_ in shared if lot)])
        marked = [*marked, *((lot, id_, None) for lot, is_marked, id_ in shared if is_marked)]
    marks = {id_: mark for _, id_, mark in sorted(marked, key=lambda each: each[:2])[:_MOST_MARKED]}
    ids = dict.fromkeys([*(id_ for _, id_ in lots), *marks])
    return Roster(tuple(ids), tuple(id_ for lot, _, id_ in shared if not lot), tuple(marks.items()))
