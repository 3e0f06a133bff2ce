"""Checks the stored examples against each other: is the head ready, and which labels look wrong?"""

import threading
import time
from collections.abc import Iterator, Mapping

import numpy as np

from edge_runtime.head.classifier import Judge
from edge_runtime.head.held_out import HeldOut
from edge_runtime.head.readiness import learning_curve, readiness
from edge_runtime.learner.snapshot import Model
from edge_runtime.learner.state import Keeper
from edge_runtime.results.reports import Readiness, Suspect
from edge_runtime.store import notes
from edge_runtime.store.records import Edition

CHECKED, IN_THE_CURVE = 4096, 640

# While labels keep coming, a survey that takes longer than this gets a tenth of the time at most.
_SLOW = 0.2


class Survey:
    """Any thread may call it. It holds up no label."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._busy = keeper, threading.Lock()
        note = notes.read(keeper.folder)
        self._readiness = (note.edition, note.summary.readiness) if note else None
        self._suspects: tuple[Edition, list[Suspect]] | None = None
        self._rest_until = 0.0

    def readiness(self, *, patient: bool = False) -> Readiness:
        """Unless `patient`, it may be some seconds old in a large state."""
        keeper = self._keeper
        with self._busy:
            with keeper.turn:
                edition = (
                    keeper.model.edition
                    if keeper.is_loaded
                    else keeper.journal.edition(keeper.binding.spec.fingerprint)
                )
            start = time.monotonic()
            if not self._readiness or (self._readiness[0] != repr(edition) and (patient or start >= self._rest_until)):
                self._readiness = keeper.at_leisure(self._assess)
                taken = time.monotonic() - start
                self._rest_until = start + 10 * taken * (taken > _SLOW)
            return self._readiness[1]

    def suspects(self, limit: int) -> list[Suspect]:
        with self._busy:
            if not self._suspects or self._suspects[0] != self._keeper.model.edition:
                self._suspects = self._keeper.at_leisure(self._suspect)
            return self._suspects[1][:limit]

    def _assess(self) -> tuple[str, Readiness]:
        keeper = self._keeper
        with keeper.turn:
            model = keeper.model
            counts = model.readout.counts
            checkable = {name: count for name, count in model.own_counts.items() if counts[name] > 1}
            sample = keeper.journal.selection.sample(checkable, max(CHECKED, 2 * len(counts)), model.cutoffs)
            several = {name: count for name, count in model.own_counts.items() if count > 1}
            few = keeper.journal.selection.sample(several, IN_THE_CURVE, model.cutoffs)
        judge, recipe, curve = model.judge, model.edition.recipe, []
        if isinstance(judge, Judge) and 1 < len(several) <= IN_THE_CURVE // 4:
            rows = np.concatenate([rows.astype(np.float32) for rows, _ in keeper.blocks(model, few, recipe)])
            curve = list(learning_curve(rows, list(few.values()), recipe.ridge))
        held = HeldOut.joined(list(self._held_out(model, sample))) if sample else None
        calibrated = isinstance(judge, Judge) and judge.calibration.bars is not None
        return repr(model.edition), readiness(counts, calibrated, held, curve)

    def _suspect(self) -> tuple[Edition, list[Suspect]]:
        with self._keeper.turn:
            model = self._keeper.model
            held = self._keeper.journal.selection.held(model.cutoffs)
        counts, names, found = model.readout.counts, model.readout.classes, []
        examples = {id_: name for id_, name in held.items() if counts[name] > 1}
        ids = iter(examples)
        for block in self._held_out(model, examples):
            for loss, best, own, id_ in zip(
                block.losses(model.judge.sharpness), block.best, block.own, ids, strict=False
            ):
                if best != own:
                    found.append((-loss, Suspect(id_, names[own], names[best], float(-np.expm1(-loss)))))
        return model.edition, [suspect for _, suspect in sorted(found, key=lambda pair: pair[0])]

    def _held_out(self, model: Model, examples: Mapping[int, str]) -> Iterator[HeldOut]:
        columns = {name: column for column, name in enumerate(model.readout.classes)}
        for rows, labels in self._keeper.blocks(model, examples, model.edition.recipe):
            yield model.judge.held_out(rows, np.array([columns[label] for label in labels]))
