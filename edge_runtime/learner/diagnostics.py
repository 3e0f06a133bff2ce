"""Checks the stored examples against each other: is the head ready, and which labels look wrong?"""

import threading
import time
from collections.abc import Iterator, Mapping

import numpy as np

from edge_runtime.head.cross_validation import Rows, gathered
from edge_runtime.head.held_out import Columns, HeldOut
from edge_runtime.head.readiness import learning_curve, readiness
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import State
from edge_runtime.results.answers import Readiness, Suspect
from edge_runtime.store import notes
from edge_runtime.store.records import Edition

CHECKED, IN_THE_CURVE = 4096, 640

# While labels keep coming, a survey that takes longer than this gets a tenth of the time at most.
_SLOW = 0.2


class Diagnostics:
    """Estimates readiness and finds suspect labels, without holding up any label. Thread-safe."""

    def __init__(self, state: State) -> None:
        self._state, self._busy = state, threading.Lock()
        note = notes.read(state.folder)
        self._readiness = (note.edition, note.status.readiness) if note and note.status.readiness else None
        self._suspects: tuple[Edition, list[Suspect]] | None = None
        self._rest_until = 0.0

    def readiness(self, *, patient: bool = False) -> Readiness:
        """Estimate how good each class is.

        Unless `patient`, the figures may be some seconds old in a large state. The classes are always today's.
        """
        state = self._state
        with self._busy:
            with state.locked() as journal:
                edition = state.model.edition if state.is_loaded else journal.edition(state.encoder.spec.fingerprint)
            start = time.monotonic()
            if self._readiness and state.is_loaded:
                patient |= self._readiness[1].classes.keys() != state.model.readout.counts.keys()
            if not self._readiness or (self._readiness[0] != repr(edition) and (patient or start >= self._rest_until)):
                self._readiness = state.without_lock(self._assess)
                taken = time.monotonic() - start
                self._rest_until = start + 10 * taken * (taken > _SLOW)
            return self._readiness[1]

    def suspects(self, limit: int) -> list[Suspect]:
        """Up to `limit` examples whose labels the others contradict, and that no person has confirmed.

        The list is cached until the model changes.
        """
        with self._busy:
            if not self._suspects or self._suspects[0] != self._state.model.edition:
                self._suspects = self._state.without_lock(self._suspect)
            found = self._suspects[1]
        with self._state.locked() as journal:
            kept, classes = journal.settings.kept(), journal.settings.classes()
        return [each for each in found if each.id not in kept or kept[each.id] not in classes.kin([each.label])][:limit]

    def _assess(self) -> tuple[str, Readiness]:
        state = self._state
        with state.locked() as journal:
            model = state.model
            counts = model.readout.counts
            checkable = {name: count for name, count in model.own_counts.items() if counts[name] > 1}
            sample = journal.selection.sample(checkable, max(CHECKED, 2 * len(counts)), model.cutoffs)
            several = {name: count for name, count in model.own_counts.items() if count > 1}
            few = journal.selection.sample(several, IN_THE_CURVE, model.cutoffs)
        classifier, recipe, curve = model.classifier, model.edition.recipe, []
        if model.readout.scales_features and 1 < len(several) <= IN_THE_CURVE // 4:
            curve = list(learning_curve(*self._rows(model, few), recipe.ridge))
        held = classifier.cross_validated(*self._rows(model, sample)) if sample else None
        return repr(model.edition), readiness(counts, checkable, classifier.is_calibrated, held, curve)

    def _suspect(self) -> tuple[Edition, list[Suspect]]:
        with self._state.locked() as journal:
            model = self._state.model
            held = journal.selection.held(model.cutoffs)
        counts, names, found = model.readout.counts, model.readout.classes, []
        examples = {id_: name for id_, name in held.items() if counts[name] > 1}
        ids = iter(examples)
        for block in self._held_out(model, examples):
            for loss, best, own, id_ in zip(
                block.losses(model.classifier.sharpness), block.best, block.own, ids, strict=False
            ):
                if best != own:
                    found.append((-loss, Suspect(id_, names[own], names[best], float(-np.expm1(-loss)))))
        return model.edition, [suspect for _, suspect in sorted(found, key=lambda pair: pair[0])]

    def _rows(self, model: Snapshot, examples: Mapping[int, str]) -> tuple[Rows, Columns]:
        blocks = self._state.blocks(model, examples, model.edition.recipe)
        return gathered(blocks, len(examples), model.readout.classes)

    def _held_out(self, model: Snapshot, examples: Mapping[int, str]) -> Iterator[HeldOut]:
        columns = {name: column for column, name in enumerate(model.readout.classes)}
        for rows, labels in self._state.blocks(model, examples, model.edition.recipe):
            yield model.classifier.held_out(rows, np.array([columns[label] for label in labels]))
