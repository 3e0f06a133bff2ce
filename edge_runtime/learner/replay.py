"""Keeps a head equal to the journal. A start, a new label, an undo and a fleet's news are all the same replay."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from edge_runtime.backbones.embedding import FeatureSpace
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BadInput, StateBusy, StateDamaged
from edge_runtime.head.classifier import NO_SAMPLE, AnyClassifier
from edge_runtime.head.config import HeadConfig
from edge_runtime.head.simultaneous import relative_error
from edge_runtime.head.summary import Summary
from edge_runtime.learner.calibration import CalibrationSample
from edge_runtime.learner.library import PatchLibrary, Shelf
from edge_runtime.learner.network import StateNetwork
from edge_runtime.learner.rosters import Rosters
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.lsq.layout import Array
from edge_runtime.results.status import Verification
from edge_runtime.store import checkpoint
from edge_runtime.store.contribution import Contribution
from edge_runtime.store.journal import Journal
from edge_runtime.store.records import Edition, Move, Position
from edge_runtime.store.selection import Cutoffs

log = logging.getLogger(__name__)

BLOCK = 128

# Removals magnify rounding. Past this drift the head is solved again from the examples.
_MAX_ROUNDING = 1e-8
_TOLERANCE = 1e-6


@dataclass(frozen=True, slots=True)
class _Foreign:
    """What some contributions add up to."""

    contributions: tuple[int, ...]
    counts: Counter[str]
    sampled: Counter[str]
    """The part of `counts` that comes with a sample."""
    former_names: dict[str, set[str]]


class Replica:
    """A head that follows the journal, with its checkpoint.

    Callers take turns, except that any thread may read `model`.
    """

    def __init__(self, path: Path, journal: Journal, network: StateNetwork) -> None:
        """`path` is the checkpoint's."""
        self._path, self._journal, self._network = path, journal, network
        self._classifier: AnyClassifier | None = None
        now = journal.edition(network.spec.fingerprint)
        self._recipe, self._cutoffs = now.recipe, dict[str, int]()
        self._edition: Edition | None = replace(now, position=Position(), window=0, contributions=())
        self._head = network.new_head(now.recipe)
        if (saved := checkpoint.read(path)) and saved[0].edition.has_same_rows(now):
            self._head = self._head.from_arrays(saved[0].classes, saved[1])
            self._edition, self._cutoffs = saved[0].edition, saved[0].cutoffs
            if self._edition.position.number > now.position.number:
                log.warning("The journal is older than the checkpoint: labels given since it was saved are gone.")
        else:
            self._edition = None if now.position.number else self._edition
        del saved
        # A damaged history must not reach the head: it has to lead to the labels that the examples have.
        if self._edition and not journal.bears_out(journal.moves_since(self._edition.position) or []):
            self._edition = None
        self._sample, self._rosters = self._new_sample(), Rosters(journal)
        self._library: PatchLibrary | None = None
        self._foreign = _Foreign((), Counter(), Counter(), {})
        self._sitting_out: dict[str, int] | None = None
        self._unsaved = 0
        with journal.database.reading():
            self.catch_up()
            most = self.model.edition.window or math.inf
            if self.model.own_counts != {name: min(count, most) for name, count in self._counting().items()}:
                self.rebuild()

    @property
    def has_unsaved(self) -> bool:
        """Whether the head has changes that the checkpoint lacks."""
        return self._unsaved > 0

    @property
    def is_due(self) -> bool:
        """Whether a checkpoint should be written now.

        A checkpoint wears the flash: it comes every 256 to 2,048 changes, by its size and the state's.
        """
        classes, width = self.model.readout.weights.shape
        size = 4 * width**2 + 16 * width * classes
        return self._unsaved >= min(max(256, size // 14_000, sum(self.model.own_counts.values()) // 8), 2048)

    def catch_up(self) -> None:
        """Replay the journal's new changes, or solve the head again if that cannot be done, and make a new `model`."""
        journal = self._journal
        with journal.database.reading():
            # While the head is between two editions it has none, so an interrupted replay starts afresh.
            start, self._edition = self._edition, None
            end = journal.edition(self._network.spec.fingerprint)
            moves = self._moves(start, end) if start and start.has_same_rows(end) else None
            if not (start and moves is not None and self._replayed(moves, start, end)):
                self._solve(end)
            self._edition = end
            touched = {name for move in moves or () for name in (move.old, move.new) if name}
            foreign = self._foreign_of(end)
            own = Counter(self._head.counts) - foreign.counts
            sample = NO_SAMPLE
            if self._head.is_calibrated_on_examples:
                sample = self._sample.draw(own + foreign.sampled, self._cutoffs, end.contributions, touched)
            self._classifier = self._head.classifier(sample, self._classifier)
            if self._sitting_out is None:
                self._sitting_out = journal.sitting_out()
            self.model = Snapshot(
                encoder=self._network.encoder,
                classifier=self._classifier,
                region=journal.settings.region(),
                edition=end,
                cutoffs=self._cutoffs,
                own_counts=dict(own),
                sitting_out=self._sitting_out,
                classes=journal.settings.classes(),
                former_names=foreign.former_names,
                shelf=self._shelf(end, touched),
                strictness=journal.settings.strictness(),
            )

    def could_come_from_examples(self, summary: Summary) -> bool:
        """Whether a contribution's sums are possible for this kind of head."""
        return self._head.could_come_from_examples(summary)

    def rebuild(self) -> None:
        """Solve the head again from the whole journal."""
        self._edition = self._library = None
        self.catch_up()

    def audit(self) -> None:
        """Solve the head again if rounding has carried it off."""
        if self._head.rounding_error() > _MAX_ROUNDING:
            log.warning("Rounding errors had built up in the head, so it is solved again from the journal.")
            self.rebuild()

    def save(self) -> None:
        """Write the checkpoint. On an OSError the next try comes when one is due again."""
        self.catch_up()
        self.audit()
        arrays = self._head.to_arrays()
        self.catch_up()  # That has folded N⁻¹ into a copy, and the published model must not keep the old one alive.
        self._unsaved = 0
        saved = checkpoint.Checkpoint(self.model.edition, self._cutoffs, self._head.classes)
        checkpoint.write(self._path, saved, arrays)

    def verify(self) -> Verification:
        """Compare the head with all examples and contributions solved at once."""
        journal = self._journal
        with journal.database.reading():
            journal.check()
            self.catch_up()
            edition = self.model.edition
            held = journal.selection.held(journal.selection.cutoffs(edition.window, journal.counts()))
            if Counter(held.values()) != self.model.own_counts:
                return Verification(False, 1.0, len(held))
            samples = ((each.rows, each.labels) for each in self._contributions(edition.contributions) if each.labels)
            summaries = (each.summary for each in self._contributions(edition.contributions))
            error = relative_error(self._head, chain(self._blocks(held), samples), summaries)
        return Verification(error <= _TOLERANCE, error, sum(self._head.counts.values()))

    def _shelf(self, edition: Edition, touched: set[str]) -> Shelf:
        encoder, journal = self._network.encoder, self._journal
        space = FeatureSpace(encoder.spec.fingerprint, journal.settings.region(), detail=encoder.detail)
        if not self._library or self._library.space != space:
            self._library = PatchLibrary(journal.database.path.parent, encoder, space)
        names = self._head.classes if self._head.is_calibrated_on_examples else []
        return Shelf(self._library, self._rosters.draw(names, space, self._cutoffs, edition.contributions, touched))

    def _solve(self, edition: Edition) -> None:
        journal, stored = self._journal, self._journal.settings.backbone()
        if stored and stored.fingerprint != edition.fingerprint and not journal.is_empty():
            raise StateBusy("The state has moved to another backbone since it was opened. Try again.")
        journal.check_pages("examples")
        self._sitting_out = None
        self._recipe, self._head = edition.recipe, self._network.new_head(edition.recipe)
        self._sample, self._rosters, self._classifier = self._new_sample(), Rosters(journal), None
        self._cutoffs = journal.selection.cutoffs(edition.window, journal.counts())
        self._learn(journal.selection.held(self._cutoffs))
        self._exchange(edition.contributions, 1)
        self._unsaved += 1

    def _moves(self, start: Edition, end: Edition) -> list[Move] | None:
        """The journal's moves as the head must make them, with those into and out of the window."""
        journal = self._journal
        moves = journal.moves_since(start.position)
        if moves is None:
            return None
        out = journal.selection.sitting_out(move.id for move in moves)
        if out or any(move.new is None for move in moves):
            self._sitting_out, moves = None, [move for move in moves if move.id not in out]
        if not (start.window or end.window):
            return moves
        touched = {name for move in moves for name in (move.old, move.new) if name}
        if start.window != end.window:
            touched.update(journal.counts())
        before, after = self._cutoffs, self._cutoffs | journal.selection.cutoffs(end.window, touched)
        after = self._cutoffs = {name: first for name, first in after.items() if first and end.window}
        labels = {move.id: (move.old, move.new) for move in moves}
        for name in touched:
            for id_ in journal.selection.between(name, *sorted((before.get(name, 0), after.get(name, 0)))):
                labels.setdefault(id_, (name, name))
        seen = (Move(id_, _within(id_, old, before), _within(id_, new, after)) for id_, (old, new) in labels.items())
        return [move for move in seen if move.old != move.new]

    def _replayed(self, moves: Sequence[Move], start: Edition, end: Edition) -> bool:
        """False if the head must be solved again instead."""
        leaving: dict[tuple[str, str | None], list[Move]] = defaultdict(list)
        for move in moves:
            if move.old is not None:
                leaving[move.old, move.new].append(move)
        withdrawn = sorted(set(start.contributions) - set(end.contributions))
        if leaving and not start.contributions:
            # A whole class that joins one whose examples all stay only adds up two columns.
            counts, shrinking = self._head.counts, {old for old, _ in leaving}
            for (old, new), group in list(leaving.items()):
                is_whole = new not in shrinking and len(group) == counts.get(old)
                if new is not None and is_whole and self._head.try_merge(old, new):
                    self._unsaved += len(leaving.pop((old, new)))
        removed = [move for group in leaving.values() for move in group]
        if len(removed) > 4 * BLOCK and len(removed) > sum(self._head.counts.values()) // 2:
            return False
        try:
            self._exchange(withdrawn, -1)
            for rows, labels in self._blocks({move.id: str(move.old) for move in removed}):
                self._head.forget(rows, labels)
        except (BadInput, StateDamaged):
            return False
        arriving = [*(move for move in moves if move.old is None), *removed]
        self._learn({move.id: move.new for move in arriving if move.new is not None})
        self._exchange(sorted(set(end.contributions) - set(start.contributions)), 1)
        self._unsaved += sum(move.new is None for move in removed)
        return not (removed or withdrawn) or self._head.rounding_error() <= _MAX_ROUNDING

    def _learn(self, examples: Mapping[int, str]) -> None:
        for rows, labels in self._blocks(examples):
            self._head.learn(rows, labels)
        self._unsaved += len(examples)

    def _exchange(self, contributions: Sequence[int], sign: int) -> None:
        for each in self._contributions(contributions):
            self._head.absorb(each.summary, sign)
            if each.labels:
                (self._head.learn if sign > 0 else self._head.forget)(each.rows, each.labels)
            # A contribution is written in any case, so a checkpoint may follow as many bytes of them.
            self._unsaved += 1 + (len(each.summary.root) + len(each.rows)) // 8

    def _contributions(self, ids: Sequence[int]) -> Iterator[Contribution]:
        return map(self._journal.members.contribution, ids)

    def _foreign_of(self, edition: Edition) -> _Foreign:
        if self._foreign.contributions != edition.contributions:
            members = self._journal.members
            counts = members.counts(), members.counts(sampled_only=True)
            self._foreign = _Foreign(edition.contributions, *counts, members.former_names())
        return self._foreign

    def _counting(self) -> Counter[str]:
        return Counter(self._journal.counts()) - Counter(self._journal.sitting_out())

    def _blocks(self, examples: Mapping[int, str]) -> Iterator[tuple[Array, list[str]]]:
        return blocks(self._journal, self._network.spec, self._recipe, examples)

    def _new_sample(self) -> CalibrationSample:
        return CalibrationSample(self._journal, partial(rows_of, self._journal, self._network.spec, self._recipe))


def rows_of(journal: Journal, spec: BackboneSpec, recipe: HeadConfig, ids: Sequence[int]) -> Array:
    """Stored examples as a head with this recipe sees them."""
    return recipe.apply(journal.contents.features(ids, recipe.inputs(spec.dimensions, spec.stages)), spec.dimensions)


def blocks(
    journal: Journal, spec: BackboneSpec, recipe: HeadConfig, examples: Mapping[int, str]
) -> Iterator[tuple[Array, list[str]]]:
    """The rows and labels of examples, a few at a time."""
    ids = list(examples)
    for start in range(0, len(ids), BLOCK):
        block = ids[start : start + BLOCK]
        yield rows_of(journal, spec, recipe, block), [examples[id_] for id_ in block]


def _within(id_: int, label: str | None, cutoffs: Cutoffs) -> str | None:
    return label if label is not None and id_ >= cutoffs.get(label, 0) else None
