"""The part of a learner that sets and explains the close look."""

import math

from edge_runtime.backbones.embedding import Detail
from edge_runtime.errors import BadInput
from edge_runtime.head.close.examples import Point
from edge_runtime.head.close.tradeoff import tradeoff
from edge_runtime.learner.editor import Editor
from edge_runtime.learner.refocus import move_detail
from edge_runtime.limits import LEAST_STRICTNESS, MAX_DETAIL_PIXELS, MAX_MARKS, MOST_STRICTNESS, STRICTNESS
from edge_runtime.results.answers import Strictness
from edge_runtime.store.changes import Change

_CLASSES_EXPLAINED = 6

_PICTURES_MEASURED = 15


class Inspection(Editor):
    """Strictness, detail and marks. Each change is a step of undo. Thread-safe."""

    def strictness(self) -> Strictness:
        """The share of normal pictures that may be called unknown, and how many defects escape at each such share."""
        model, classes = self.model, {}
        counts = model.readout.counts
        for name in sorted(counts, key=lambda name: -counts[name])[:_CLASSES_EXPLAINED]:
            if model.judge and not model.judge.host_of(name) and (found := tradeoff(model.judge, name)):
                classes[name] = found
        return Strictness(model.strictness or STRICTNESS, model.strictness is None, classes)

    def set_strictness(self, percent: float | None) -> None:
        """Let this percentage of normal pictures be called unknown, or with None the default."""
        if percent is not None and not (
            isinstance(percent, int | float) and LEAST_STRICTNESS <= percent <= MOST_STRICTNESS
        ):
            raise BadInput(
                f"Strictness is a percentage from {LEAST_STRICTNESS:g} to {MOST_STRICTNESS:g}, and not {percent!r}."
            )
        if percent and self._state.encoder.spec.adopted:
            raise BadInput("An adopted classifier never says unknown, so it has no strictness.")
        with self._state.changing() as journal:
            if (before := journal.settings.strictness()) != percent:
                old, new = (f"{each:g}%" if each else "the default" for each in (before, percent))
                journal.steps.begin("strictness", Change(f"from {old} to {new}", strictness=before or 0))
                journal.settings.set("strictness", float(percent or 0))

    def set_detail(self, size: Detail | int | None) -> int:
        """Look closely at this width and height, past pictures included, or with None at the backbone's own.

        One number is the longer side, with the proportions of the latest examples. Returns how many examples have
        pictures that are too small for it, and so are left out of the close look.
        """
        state = self._state
        detail = self._checked(self._proportioned(size) if isinstance(size, int) else size)

        def record(before: Detail | None) -> None:
            old, new = (f"{each[0]} × {each[1]}" if each else "off" for each in (before, detail))
            state.journal.steps.begin("detail", Change(f"from {old} to {new}", detail=before or (0, 0)))

        if detail != state.encoder.detail:
            move_detail(state, detail, record)
        with state.locked() as journal:
            return journal.patches.lacking(journal.settings.space())

    def mark(self, id_: int, point: Point | None) -> None:
        """Say which place an example's label is about, in fractions of its picture, or with None take that back.

        On a defect it says where that is. On a good part it says that the place is harmless.
        """
        with self._state.changing() as journal:
            if journal.labels([id_])[id_] is None:
                raise BadInput(f"Example {id_} was taken out. Teach its picture again.")
            self._mark(id_, point, is_step=True)

    def marks(self) -> dict[int, Point]:
        """The marks of the examples that have one, by their ids."""
        with self._state.locked() as journal:
            marks = journal.settings.marks()
            return {id_: marks[id_] for _, id_, _ in journal.selection.lots(marks)}

    def _mark(self, id_: int, point: Point | None, *, is_step: bool) -> None:
        """A mark that comes with a new example is no step: undoing the label takes it out of use."""
        journal = self._state.journal
        if point is not None:
            if len(point) != 2 or not all(isinstance(each, int | float) and 0 <= each <= 1 for each in point):
                raise BadInput(f"A mark is two fractions of the picture from 0 to 1, and not {point!r}.")
            if journal.pictures.is_frame(id_) and not journal.settings.region().within(point):
                raise BadInput("That place is outside the region. Mark one inside it.")
            if len(journal.settings.marks().keys() - {id_}) >= MAX_MARKS:
                raise BadInput(f"A spot holds {MAX_MARKS:,} marks at most. Remove some.")
            point = float(point[0]), float(point[1])
        if (before := journal.settings.set_marks({id_: point}))[id_] != point and is_step:
            journal.steps.begin("mark", Change(f"{'on' if point else 'taken off'} example {id_}", marks=before))

    def _proportioned(self, longer: int) -> Detail:
        with self._state.locked() as journal:
            region, ratios = journal.settings.region(), []
            for each in journal.examples(limit=_PICTURES_MEASURED):
                if size := journal.pictures.read(each.id).size:
                    ratios.append(
                        size[0] / size[1] * (region.width / region.height if journal.pictures.is_frame(each.id) else 1)
                    )
        if not ratios:
            raise BadInput("There is no example yet to take the proportions from. Give a width and a height.")
        ratio, least = sorted(ratios)[len(ratios) // 2], self._state.encoder.spec.preprocessing.size
        if longer < max(least):
            return longer, longer
        return max(round(longer * min(ratio, 1)), least[0]), max(round(longer / max(ratio, 1)), least[1])

    def _checked(self, detail: Detail | None) -> Detail | None:
        if detail is None:
            return None
        encoder = self._state.encoder
        least, side = encoder.spec.preprocessing.size, math.isqrt(MAX_DETAIL_PIXELS)
        if not encoder.grid_shape:
            raise BadInput(f"'{encoder.spec.name}' takes no close look, so it has no detail to set.")
        is_size = len(detail) == 2 and all(isinstance(each, int) for each in detail)
        if not (is_size and detail[0] >= least[0] and detail[1] >= least[1] and math.prod(detail) <= MAX_DETAIL_PIXELS):
            raise BadInput(
                f"The detail is a width and a height of at least {least[0]} × {least[1]}, with no more pixels than "
                f"{side} × {side}. For finer defects than that, give each part of the frame a spot of its own."
            )
        return None if tuple(detail) == least else (detail[0], detail[1])
