"""The frames most worth a label, in bounded memory. Nothing here is learned until a person labels it."""

import math
import threading
from collections import deque
from collections.abc import Set
from dataclasses import dataclass, replace

import numpy as np

from edge_runtime.backbones.embedding import FeatureSpace
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.stills import is_among
from edge_runtime.head import Prediction
from edge_runtime.head.examples import unit_rows
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.lsq.layout import Array

GROUPS, LOOK_ALIKES = 40, 6

# So many groups that were labelled, and as many that were skipped, can come back with an undo.
_RETURNING = 10

# Cosines. Frames this alike are shown together, and of two that are the same only one is kept.
_ALIKE, _SAME = 0.95, 0.995

# A frame with less doubt than this would teach next to nothing, once its class has so many examples.
_LEAST_DOUBT, _ENOUGH = 0.1, 20


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """Look-alike frames that take one place in the review queue."""

    subjects: list[Subject]
    rows: Array
    prediction: Prediction
    """Of the first subject."""
    worth: float
    judged_by: object
    """The edition of the model that gave that prediction."""
    sightings: int = 1


def worth(prediction: Prediction, counts: dict[str, int]) -> float:
    """How much a label for this frame would help, or 0 if it is not worth asking for.

    Doubt counts for more where the likely class has few examples, since that is where a label helps most.
    """
    doubt = 1 - prediction.confidence + max(prediction.novelty, 0) / 2
    examples = counts.get(prediction.best or "", 0)
    return 0.0 if doubt < _LEAST_DOUBT and examples >= _ENOUGH else (doubt + 1e-6) / math.sqrt(1 + examples)


class ReviewQueue:
    """A bounded queue of the frames most worth a label, grouped by likeness. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: list[Group] = []
        self._dismissed: list[Array] = []
        self._labelled, self._skipped = deque[Group](maxlen=_RETURNING), deque[Group](maxlen=_RETURNING)
        self._undone: Set[int] = frozenset()
        self._seeing: FeatureSpace | None = None

    def offer(self, subject: Subject, prediction: Prediction, model: Snapshot) -> None:
        """Queue a frame if it is worth a label, with its look-alikes if any.

        A full queue drops its least worthy group.
        """
        value, width = worth(prediction, model.readout.counts), model.encoder.spec.dimensions
        self._refresh(model, 1)  # One at a time, so that no frame waits for them all.
        with self._lock:
            if not value or subject.example or not model.space.gave(subject.embedding):
                return
            rows = unit_rows(subject.features[:width], width)
            if any(float(row @ rows[0]) >= _ALIKE for row in self._dismissed):
                return
            for place, group in enumerate(self._groups):
                if subject in group.subjects:  # A visit, as it goes on.
                    return
                if (cosines := group.rows @ rows[0])[0] >= _ALIKE and group.prediction.best == prediction.best:
                    group = replace(group, sightings=group.sightings + 1)
                    if cosines.max() < _SAME and len(group.subjects) < LOOK_ALIKES:
                        group = replace(group, subjects=[*group.subjects, subject], rows=np.vstack([group.rows, rows]))
                    self._groups[place] = group
                    return
            self._add(Group([subject], rows, prediction, value, model.edition))

    def groups(self, model: Snapshot) -> list[Group]:
        """The groups as this model sees them, the worthiest first."""
        self._refresh(model, GROUPS)
        with self._lock:
            return sorted(self._groups, key=lambda group: -group.worth)

    def subjects(self) -> list[Subject]:
        """Every frame that is in the queue, or may come back to it."""
        groups = [*self._groups.copy(), *self._labelled.copy(), *self._skipped.copy()]
        return [each for group in groups for each in group.subjects]

    def find(self, id_: str) -> Subject | None:
        """The queued frame with this id, or None."""
        return next((each for each in self.subjects() if each.id == id_), None)

    def forget(self, examples: Set[int]) -> None:
        """Drop the groups with a frame that one of these was taught from."""
        with self._lock:
            for groups in (self._groups, self._labelled, self._skipped):
                for group in [group for group in groups if any(is_among(each, examples) for each in group.subjects)]:
                    groups.remove(group)

    def follow_undo(self, undone: Set[int]) -> None:
        """Bring back the groups whose labels were taken back. `undone` is all of its examples that have no label."""
        with self._lock:
            self._undone = undone
            for group in [group for group in self._labelled if not self._is_labelled(group)]:
                self._labelled.remove(group)
                self._add(group)

    def dismiss(self, id_: str) -> None:
        """Drop the group with this frame, and pass over its like for a while."""
        with self._lock:
            for group in [group for group in self._groups if any(each.id == id_ for each in group.subjects)]:
                self._groups.remove(group)
                self._skipped.append(group)
                self._dismissed = [*self._dismissed[1 - GROUPS :], group.rows[0]]

    def recall(self, id_: str) -> None:
        """Take back `dismiss`."""
        with self._lock:
            for group in [group for group in self._skipped if any(each.id == id_ for each in group.subjects)]:
                self._skipped.remove(group)
                self._dismissed = [row for row in self._dismissed if not np.array_equal(row, group.rows[0])]
                self._add(group)

    def _add(self, group: Group) -> None:
        self._groups.append(group)
        if len(self._groups) > GROUPS:
            self._groups.remove(min(self._groups, key=lambda group: group.worth))

    def _is_labelled(self, group: Group) -> bool:
        return any(each.example and each.example not in self._undone for each in group.subjects)

    def _refresh(self, model: Snapshot, most: int) -> None:
        """Judge so many groups by this model. That may take long, so it is done without the lock."""
        with self._lock:
            self._tidy(model)
            firsts = [group.subjects[0] for group in self._groups if group.judged_by is not model.edition][:most]
        answers = {first: model.predict_all([first.look], first.embedding.region)[0] for first in firsts}
        with self._lock:
            for place, group in enumerate(self._groups):
                if answer := answers.get(group.subjects[0]):
                    value = worth(answer, model.readout.counts)
                    self._groups[place] = replace(group, prediction=answer, worth=value, judged_by=model.edition)
            self._groups = [group for group in self._groups if group.worth]

    def _tidy(self, model: Snapshot) -> None:
        if self._seeing != model.space:
            self._seeing, self._groups, self._dismissed = model.space, [], []
            self._labelled.clear()
            self._skipped.clear()
        for group in [group for group in self._groups if self._is_labelled(group)]:
            self._groups.remove(group)
            self._labelled.append(group)
