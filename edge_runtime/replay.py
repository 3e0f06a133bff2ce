"""Keeps a head equal to the journal. A start, a new label and an undo are all the same replay."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import BadInput, StateDamaged
from edge_runtime.head import Head, Readout
from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.prior import Prior
from edge_runtime.head.readout import LogitReadout
from edge_runtime.head.simultaneous import relative_error
from edge_runtime.store import checkpoint
from edge_runtime.store.folder import CHECKPOINT
from edge_runtime.store.journal import Journal
from edge_runtime.store.records import Move, Position
from edge_runtime.vision.region import Region
from edge_runtime.vision.spec import BackboneSpec

log = logging.getLogger(__name__)

_BLOCK = 512

# Removals magnify rounding. Past this drift the head is solved again from the examples.
_MAX_DRIFT = 1e-8
_TOLERANCE = 1e-6


@dataclass(frozen=True, slots=True)
class Verification:
    ok: bool
    relative_error: float
    examples: int


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """The classifier of one moment, and the region of a camera's frames that it knows."""

    readout: Readout | LogitReadout
    region: Region


class Replica:
    """Callers take turns, except that any thread may read `model`."""

    def __init__(self, folder: Path, journal: Journal, spec: BackboneSpec, prior: Prior | None) -> None:
        self._path, self._journal, self._spec = folder / CHECKPOINT, journal, spec
        self._prior = prior
        self._head = self._new_head()
        self._position: Position | None = Position()
        if (saved := checkpoint.read(self._path)) and saved.fingerprint == spec.fingerprint:
            restore = partial(AdoptedHead.from_arrays, prior) if prior else Head.from_arrays
            self._head, self._position = restore(saved.classes, saved.arrays), saved.position
            if saved.position.number > journal.position().number:
                log.warning("The journal is older than the checkpoint: labels given since it was saved are gone.")
        self._unsaved = 0
        self.catch_up()

    @property
    def has_unsaved(self) -> bool:
        return self._unsaved > 0

    @property
    def is_due(self) -> bool:
        """A checkpoint wears the flash: it comes every 256 changes, or less often in a large state."""
        examples = sum(self._head.counts.values())
        return self._unsaved >= max(256, self._spec.dimensions**2 // 8000, min(examples // 8, 2048))

    def catch_up(self) -> None:
        with self._journal.database.reading():
            # While the head is between two positions it has none, so an interrupted replay starts afresh.
            start, self._position = self._position, None
            moves = self._journal.moves_since(start) if start else None
            end = self._journal.position()
            if start and moves is not None and self._replayed(moves):
                self._unsaved += end.number - start.number
            else:
                self._head = self._new_head()
                self._learn([Move(each.id, None, each.label) for each in self._journal.examples()])
                self._unsaved += end.number
            self._position = end
            self.model = Model(self._head.readout, self._journal.region())

    def rebuild(self) -> None:
        self._position = None
        self.catch_up()

    def save(self) -> None:
        """Write the checkpoint. On an OSError the next try comes when one is due again."""
        self.catch_up()
        assert self._position is not None
        self._unsaved = 0
        arrays = self._head.to_arrays()
        checkpoint.write(
            self._path, checkpoint.Checkpoint(self._spec.fingerprint, self._position, self._head.classes, arrays)
        )

    def verify(self) -> Verification:
        """Compare with all examples solved at once."""
        with self._journal.database.reading():
            self._journal.check()
            self.catch_up()
            examples, counts = self._journal.examples(), self._journal.counts()
            if counts != +Counter(self._head.counts):
                return Verification(False, 1.0, len(examples))
            blocks = self._blocks([Move(each.id, None, each.label) for each in examples])
            error = relative_error(self._head, ((rows, [str(move.new) for move in block]) for block, rows in blocks))
        return Verification(error <= _TOLERANCE, error, len(examples))

    def _new_head(self) -> Head | AdoptedHead:
        return AdoptedHead(self._prior) if self._prior else Head(self._spec.dimensions)

    def _replayed(self, moves: Sequence[Move]) -> bool:
        """False if the head must be solved again instead."""
        leaving: dict[tuple[str, str | None], list[Move]] = defaultdict(list)
        for move in moves:
            if move.old is not None:
                leaving[move.old, move.new].append(move)
        arriving = [move for move in moves if move.old is None]
        if not leaving:
            self._learn(arriving)
            return True
        # A whole class that joins one whose examples all stay only adds up two columns.
        counts, shrinking = self._head.counts, {old for old, _ in leaving}
        for (old, new), group in list(leaving.items()):
            if (
                isinstance(self._head, Head)
                and new is not None
                and new not in shrinking
                and len(group) == counts.get(old)
            ):
                self._head.merge(old, new)
                del leaving[old, new]
        removed = [move for group in leaving.values() for move in group]
        if len(removed) > max(_BLOCK, sum(counts.values()) // 2):
            return False
        try:
            for block, features in self._blocks(removed):
                self._head.forget(features, [str(move.old) for move in block])
        except (BadInput, StateDamaged):
            return False
        self._learn(arriving + [move for move in removed if move.new is not None])
        return self._head.drift() <= _MAX_DRIFT

    def _learn(self, moves: Sequence[Move]) -> None:
        for block, features in self._blocks(moves):
            self._head.learn(features, [str(move.new) for move in block])

    def _blocks(self, moves: Sequence[Move]) -> Iterator[tuple[Sequence[Move], NDArray[np.float32]]]:
        for start in range(0, len(moves), _BLOCK):
            block = moves[start : start + _BLOCK]
            yield block, self._journal.features([move.id for move in block])
