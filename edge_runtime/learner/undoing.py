"""Undo and redo, for every kind of step."""

from dataclasses import replace

from edge_runtime.learner import restoring
from edge_runtime.learner.fleet import swap_members
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.learner.refocus import move_detail, move_region
from edge_runtime.learner.state import State
from edge_runtime.results.examples import Step
from edge_runtime.store.changes import Change
from edge_runtime.store.spots import SpotList
from edge_runtime.store.steps import Entry


class Undoer:
    """Walks back and forth along the steps. Both ways swap in what the step holds. Thread-safe."""

    def __init__(self, state: State, refitter: Refitter) -> None:
        self._state, self._refitter = state, refitter

    def undo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Take back the latest step, and return it.

        It must be `step` if that is given, and a press with `presses_only`.
        """
        with self._state.locked() as journal:
            entry = journal.steps.to_undo(step, presses_only=presses_only)
            is_done = self._swap_at_once(entry, receipt)
        return self._finish(entry, is_done)

    def redo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Make the latest undone step again, and return it. The conditions are as in `undo`."""
        with self._state.locked() as journal:
            entry = journal.steps.to_redo(step, presses_only=presses_only)
            is_done = self._swap_at_once(entry, receipt)
        return self._finish(entry, is_done)

    def out_of_turn(self, step: int, *, is_redo: bool) -> Step:
        """Undo or redo one step and leave the others as they are, unless they concern the same things."""
        with self._state.locked() as journal:
            entry = journal.steps.out_of_turn(step, is_redo=is_redo)
            is_done = self._swap_at_once(entry, None)
        return self._finish(entry, is_done)

    def _swap_at_once(self, entry: Entry, receipt: str | None) -> bool:
        """False for a step that takes long, and must not hold up the presses."""
        kind, change = entry.step.kind, entry.change
        if change.region or change.detail or change.tuned or change.backup:
            return False
        with self._state.changing(receipt) as journal:
            if kind in ("window", "budget"):
                journal.steps.flip(entry.step, Change(number=journal.settings.get(kind, int) or 0))
                journal.settings.set(kind, change.number)
            elif kind == "strictness":
                journal.steps.flip(entry.step, Change(strictness=journal.settings.strictness() or 0))
                journal.settings.set(kind, change.strictness)
            elif change.marks:
                journal.steps.flip(entry.step, Change(marks=journal.settings.set_marks(change.marks)))
            elif change.kept:
                journal.steps.flip(entry.step, Change(kept=journal.settings.set_kept(change.kept)))
            elif change.contributions or change.dropped:
                journal.steps.flip(entry.step, swap_members(self._state, change))
            elif change.spots:
                journal.steps.flip(entry.step, Change(spots=SpotList(self._state.folder).set_removed(change.spots)))
            else:
                journal.reverse(entry)
        return True

    def _finish(self, entry: Entry, is_done: bool) -> Step:
        def record(displaced: Change) -> None:
            self._state.journal.steps.require_next(entry)
            self._state.journal.steps.flip(entry.step, displaced)

        if region := entry.change.region:
            move_region(self._state, region, lambda before: record(Change(region=before)))
        elif detail := entry.change.detail:
            move_detail(
                self._state, detail if any(detail) else None, lambda before: record(Change(detail=before or (0, 0)))
            )
        elif tuned := entry.change.tuned:
            self._refitter.go_to(tuned, lambda before, _: record(Change(tuned=before)))
        elif not is_done:
            restoring.reverse(self._state, entry)
        return replace(entry.step, undone=not entry.step.undone)
