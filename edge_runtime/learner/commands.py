"""All that can be asked of a state from another process, through a running daemon."""

# The daemon's socket reads these annotations, and takes a `Picture` as bytes and a `Choice` as prepared.
from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from edge_runtime.backbones.backbone import default_threads
from edge_runtime.backbones.choice import Choice
from edge_runtime.backbones.embedding import Embedding, Look
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BadInput, NotFound
from edge_runtime.head.close.judge import Judgement
from edge_runtime.inputs.heat_maps import with_heat
from edge_runtime.inputs.pictures import Picture, decode, encode_jpeg
from edge_runtime.learner import restoring
from edge_runtime.learner.bulk import Bulk, Lesson
from edge_runtime.learner.diagnostics import Diagnostics
from edge_runtime.learner.fleet import Fleet
from edge_runtime.learner.inspection import Inspection
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.learner.refocus import SecondLook, add_missing_patches
from edge_runtime.learner.state import State
from edge_runtime.learner.undoing import Undoer
from edge_runtime.limits import STRICTNESS
from edge_runtime.results.answers import Mapped, Prediction, Readiness, Suspect
from edge_runtime.results.examples import Kind, Step, Taught
from edge_runtime.results.status import Refitted, Status, Verification
from edge_runtime.store.records import class_name

_MAP_SIZE = 896, 896

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class Commands(Inspection, Bulk):
    """The part of a learner that the command line uses. The daemon serves every public method here and in its bases."""

    def __init__(self, state: State, spot: str) -> None:
        super().__init__(state)
        self.spot, self._diagnostics = spot, Diagnostics(state)
        self.fleet, self.refitter = Fleet(state, self._eraser), Refitter(state)
        self._undoer = Undoer(state, self.refitter)

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        """Classify pictures on all cores. One that fails gives the reason in its place."""
        return [each if isinstance(each, str) else each.prediction for each in self._judge(pictures)]

    def map_batch(self, pictures: Sequence[Picture]) -> list[Mapped | str]:
        """As `predict_batch`, and draw each picture with its heat map."""

        def draw(pair: tuple[Picture, Judgement | str]) -> Mapped | str:
            picture, judged = pair
            if isinstance(judged, str):
                return judged
            image = decode(picture, _MAP_SIZE)
            return Mapped(judged.prediction, encode_jpeg(with_heat(image, judged.heat, judged.prediction.where), 90))

        return self._in_parallel(draw, list(zip(pictures, self._judge(pictures), strict=True)))

    def teach_batch(self, lessons: Sequence[Lesson], step: int | None) -> tuple[list[Taught | str], int | None]:
        """Learn pictures in one commit. Passing on the returned `step` makes several batches one step of undo."""
        embedded = self._in_parallel(self._embed, lessons)
        with self._state.changing():
            taught, step = self._store([each for each in embedded if not isinstance(each, str)], "teach", step)
        return [each if isinstance(each, str) else taught.pop(0) for each in embedded], step

    def steps(self, limit: int = 20) -> list[Step]:
        """The latest changes, newest first, with those that are undone and can be redone."""
        with self._state.locked() as journal:
            return journal.steps.latest(limit)

    def undo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Take back the latest change, whole. If that is not `step`, or not a press with `presses_only`, none."""
        return self._undoer.undo(step, presses_only=presses_only, receipt=receipt)

    def redo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Make the change again that the latest undo took back. The conditions are as in `undo`."""
        return self._undoer.redo(step, presses_only=presses_only, receipt=receipt)

    def undo_only(self, step: int) -> Step:
        """Take back one step and leave the later ones in force. It is refused if they changed the same things."""
        return self._undoer.out_of_turn(step, is_redo=False)

    def redo_only(self, step: int) -> Step:
        """Make one undone step again and leave the others undone. It is refused if it builds on one of them."""
        return self._undoer.out_of_turn(step, is_redo=True)

    def status(self, *, with_readiness: bool = False) -> Status:
        """What is stored and how it is set. The estimate of readiness takes longer, so it is left out unless asked."""
        readiness = self.readiness() if with_readiness else None
        with self._state.locked() as journal, journal.database.reading():
            encoder, settings, counts = self._state.encoder, journal.settings, self._all_counts()
            classes, edition = settings.classes().including(counts), journal.edition(encoder.spec.fingerprint)
            return Status(
                state=str(self.folder),
                spot=self.spot,
                examples=sum(counts.values()),
                classes=counts,
                numbers={name: classes.by_name[name].number for name in counts},
                sitting_out=journal.sitting_out(),
                backbone=encoder.spec.name,
                fingerprint=encoder.spec.fingerprint,
                dimensions=encoder.spec.dimensions,
                preprocessing=str(encoder.spec.preprocessing),
                provider=encoder.provider,
                region=settings.region(),
                detail=settings.detail(),
                strictness=settings.strictness() or STRICTNESS,
                recipe=str(edition.recipe),
                refitting=self.refitter.is_running,
                window=settings.window() or None,
                stored_bytes=journal.size(),
                budget=settings.budget() or None,
                fleet_devices=len(edition.contributions),
                fleet_examples=journal.members.counts().total(),
                readiness=readiness,
                daemon=None,
            )

    def backbone_spec(self) -> BackboneSpec:
        """The exact description of the state's backbone."""
        return self._state.encoder.spec

    def readiness(self, *, patient: bool = False) -> Readiness:
        """How good each class is, estimated from its own examples. Unless `patient`, it may be some seconds old."""
        return self._diagnostics.readiness(patient=patient)

    def suspects(self, limit: int = 50) -> list[Suspect]:
        """Examples whose labels the others contradict, the most doubtful first."""
        return self._diagnostics.suspects(limit)

    def refit(self, backbone: Choice | None = None) -> Refitted:
        """Look for a better head, or move every example to another backbone. Other threads go on meanwhile."""
        return self.refitter.refit(backbone)

    def roll_back(self) -> Refitted:
        """Go back to the model before the latest refit. Every label stays."""
        return self.refitter.roll_back()

    def install_unpacked(self) -> tuple[int, str | None]:
        """The second half of a restore. Returns the examples now, and where the state before is kept."""
        restored = restoring.install(self._state)
        self._eraser.finish(patience=0)
        add_missing_patches(self._state)
        return restored

    def verify(self) -> Verification:
        """Check all that is stored, and compare the head and the close look with a simultaneous solution."""
        with self._state.locked() as journal:
            verification, files, shelf = self._state.replica.verify(), journal.pictures.files(), self.model.shelf
            error = max((shelf.library.relative_error(*each) for each in shelf.rosters.items()), default=0)
        for each in files:
            with suppress(NotFound):
                self.picture(each.id)
        return Verification(
            verification.ok and not error, max(verification.relative_error, error), verification.examples
        )

    def rebuild(self) -> None:
        """Solve the head again from the journal, with a second look at any example whose features a repair lost."""
        state = self._state
        with state.changing() as journal:
            SecondLook(state, state.encoder, journal.settings.region()).finish()
            journal.refocus(journal.settings.space())
        with state.changing():
            state.replica.rebuild()

    def _judge(self, pictures: Sequence[Picture]) -> list[Judgement | str]:
        model = self.model
        # All are decoded first, so that the network then finds its weights in the cache.
        shrunk = self._in_parallel(model.encoder.pixels, pictures)
        seen = self._in_parallel(lambda each: each if isinstance(each, str) else model.encoder.look_at(each), shrunk)
        judged = iter(model.judge_all([each for each in seen if not isinstance(each, str)]))
        return [each if isinstance(each, str) else next(judged) for each in seen]

    def _in_parallel(self, work: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out | str]:
        def attempt(item: _In) -> _Out | str:
            try:
                return work(item)
            except BadInput as error:
                return str(error)

        _ = self._state.encoder.backbone  # If it cannot load, that fails once and not for each picture.
        size = max(-(-len(items) // default_threads()), 1)
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        return [
            each for done in self._state.workers.map(lambda share: list(map(attempt, share)), shares) for each in done
        ]

    def _embed(self, lesson: Lesson) -> tuple[Embedding, str]:
        def recall(digest: bytes) -> Look | None:
            with self._state.locked() as journal:
                return journal.recall(digest) if encoder is self._state.encoder else None

        picture, label, source = lesson
        label, encoder = class_name(label), self._state.encoder
        return encoder.embed_file(picture, source, recall), label

    def _store(
        self, lessons: Sequence[tuple[Embedding, str]], kind: Kind, step: int | None
    ) -> tuple[list[Taught], int | None]:
        model = self.model
        self._require_room({label for _, label in lessons}, len(lessons))
        looks = {each: model.look_of(each) for each, _ in lessons}
        return self._state.journal.teach(lessons, kind, step, looks)
