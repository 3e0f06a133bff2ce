"""Keeps a camera's thread from waiting long for a close look that a label has changed."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from edge_runtime.head.close.check import ClassCheck
from edge_runtime.learner.library import Shelf
from edge_runtime.learner.snapshot import Snapshot

_builder = ThreadPoolExecutor(1, "checks")


class HurriedShelf(Shelf):
    """A shelf that has checks built on another thread. Past its deadline, it gives a class's check from before."""

    def __init__(self, shelf: Shelf, deadline: float, wake: Callable[[], None]) -> None:
        super().__init__(shelf.library, shelf.rosters)
        self._deadline, self._wake = deadline, wake
        self.awaited: dict[str, Future[ClassCheck | None]] = {}
        """The checks that an earlier one has stood in for."""

    def check(self, name: str, rivals: Sequence[str]) -> ClassCheck | None:
        """A class's check, or its earlier one. With no earlier one, this waits."""
        rosters = self.rosters[name], {each: self.rosters[each] for each in rivals}
        is_current, latest = self.library.latest(name, *rosters)
        if is_current or not latest:
            return super().check(name, rivals)
        if name not in self.awaited:
            building = _builder.submit(self.library.check, name, *rosters)
            if wait([building], max(self._deadline - time.monotonic(), 0)).done:
                return building.result()
            self.awaited[name], wake = building, self._wake
            building.add_done_callback(lambda _: wake())
        return latest


class Hurry:
    """Gives one camera's thread the snapshots to decide with.

    Each has the latest head. Only a check that takes longer than `patience` seconds to build lags behind.
    """

    def __init__(self, patience: float, wake: Callable[[], None]) -> None:
        self._patience, self._wake = patience, wake
        self._given: tuple[Snapshot, Snapshot, HurriedShelf] | None = None

    def snapshot(self, latest: Snapshot) -> Snapshot:
        """The same snapshot as last time, unless `latest` is another or the awaited checks are ready."""
        deadline = time.monotonic() + self._patience
        if self._given:
            source, hurried, shelf = self._given
            builds = shelf.awaited.values()
            if source is latest and not (builds and all(each.done() for each in builds)):
                return hurried
            self._given = None
            for each in builds:
                if not each.cancel() and each.done():
                    each.result()  # If a build has failed, no earlier check may go on standing in for it.
        shelf = HurriedShelf(latest.shelf, deadline, self._wake)
        self._given = latest, replace(latest, shelf=shelf), shelf
        return self._given[1]
