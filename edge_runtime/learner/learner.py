"""Teach and predict: joins a backbone, the journal and the head."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from edge_runtime.backbones import catalogue, runtime
from edge_runtime.backbones.backbone import Backbone, View, default_threads
from edge_runtime.backbones.spec import BackboneSpec
from edge_runtime.errors import BadInput, EdgeRuntimeError, NotFound
from edge_runtime.head import Head, Prediction
from edge_runtime.inputs.originals import FILE_SIDE, Original, file_jpeg
from edge_runtime.inputs.pictures import Picture, read_file, small_jpeg
from edge_runtime.learner import backup, restoring
from edge_runtime.learner.bulk import Bulk, Lesson, source_of
from edge_runtime.learner.diagnostics import Diagnostics
from edge_runtime.learner.editor import Editor
from edge_runtime.learner.fleet import Fleet
from edge_runtime.learner.neighbours import Neighbour, Neighbours
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.learner.refocus import SecondLook
from edge_runtime.learner.replay import Verification
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import State
from edge_runtime.learner.state_encoder import Choice, Hardware
from edge_runtime.learner.undoing import Undoer
from edge_runtime.region import Region
from edge_runtime.results.reports import Readiness, Refitted, Suspect
from edge_runtime.results.status import Health, Summary
from edge_runtime.store import folder as state_folder
from edge_runtime.store import notes
from edge_runtime.store.changes import Kind
from edge_runtime.store.classes import Reference
from edge_runtime.store.records import Embedding, Taught, class_name
from edge_runtime.store.steps import Step

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True, slots=True)
class Status:
    state: str
    classes: dict[str, int]
    """The stored examples, a fleet's included."""
    sitting_out: dict[str, int]
    backbone: BackboneSpec
    provider: str
    region: Region
    window: int | None
    stored_bytes: int
    budget: int | None


class Learner(Editor, Bulk):
    """One state folder. A call that changes it returns only once the change is on flash.

    Any thread may call it. Changes take turns, and predictions never wait for them.
    """

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._neighbours, self._diagnostics = Neighbours(state), Diagnostics(state)
        self.fleet, self.refitter = Fleet(state, self._eraser), Refitter(state)
        self._undoer = Undoer(state, self.refitter, self.fleet)
        self._eraser.finish(patience=0)  # After a forget that was cut short.

    @classmethod
    def open(
        cls,
        state: str | os.PathLike[str] | None = None,
        backbone: Choice | None = None,
        *,
        models: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        provider: str = "auto",
        read_only: bool = False,
    ) -> "Learner":
        """Open or create a state.

        `backbone` matters on first use only. `threads` share one run of it. There is one writer at a
        time, and any number with `read_only`, which predict with what was taught when they began to.
        """
        runtime.providers(provider)
        hardware = Hardware(str(catalogue.models_folder(models).absolute()), threads, provider)
        return cls(State(state_folder.locate(state), backbone, hardware, read_only))

    def close(self) -> None:
        state = self._state
        self.refitter.stop()
        try:
            self._eraser.close()
            if state.is_loaded and not state.read_only:
                with suppress(EdgeRuntimeError):  # Closed already, or damaged, which the next use reports.
                    state.save(even_if_early=True)
                    model = self.model
                    self._diagnostics.readiness(patient=True)
                    summary = replace(self.summary(), refitting=False)
                    state.last_words.callback(self._leave_note, model, summary)
        finally:
            state.close()

    def __enter__(self) -> "Learner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def backbone(self) -> Backbone:
        return self._state.encoder.backbone

    def subscribe(self, changed: Callable[[], None]) -> None:
        """`changed` is called after each change is published, and must not wait for anything."""
        self._state.subscribers.append(changed)

    def subscribe_to_forget(self, forgotten: Callable[[frozenset[int]], None]) -> None:
        """`forgotten` gets the ids of each forget, to drop what it holds of them."""
        self._state.forget_subscribers.append(forgotten)

    def warm_up(self) -> None:
        """Load now what the first prediction and the first label would otherwise wait for."""
        Head(1).learn([[1.0]], ["warm"])
        self.predict(self.backbone.blank().image)

    def predict(self, picture: Picture) -> Prediction:
        model = self.model
        return model.predict(model.backbone.features(model.backbone.view(picture)))

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        model = self.model
        # All are decoded first, so that the network then finds its weights in the cache.
        shrunk = self._in_parallel(lambda picture: model.backbone.view(picture).pixels, pictures)
        seen = self._in_parallel(
            lambda each: each if isinstance(each, str) else model.backbone.features_of(each), shrunk
        )
        answers = iter(model.predict_all([each for each in seen if not isinstance(each, str)]))
        return [each if isinstance(each, str) else next(answers) for each in seen]

    def teach(self, picture: Picture, label: str) -> Taught:
        """A picture that is already there keeps its id, and moves if the label differs."""
        embedding, label = self._look((picture, label, source_of(picture)))
        return self.teach_embeddings([embedding], label, "teach")[0][0]

    def teach_batch(self, lessons: Sequence[Lesson], step: int | None) -> tuple[list[Taught | str], int | None]:
        looked = self._in_parallel(self._look, lessons)
        with self._state.changing():
            taught, step = self._store([each for each in looked if not isinstance(each, str)], "teach", step)
        return [each if isinstance(each, str) else taught.pop(0) for each in looked], step

    def teach_embeddings(
        self,
        embeddings: Sequence[Embedding],
        label: str | Reference,
        kind: Kind = "press",
        step: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
    ) -> tuple[list[Taught], int | None]:
        """Label what was already looked at: all of it, or none. A `Reference` follows renames and merges.

        `step` is as in `teach_batch`, and `receipt` joins the commit. `acknowledge` gets the first as soon as it is
        on flash, and must not wait for anything.
        """
        taught: list[Taught] = []
        for embedding in embeddings:
            embedding.original.picture()  # If it has yet to be encoded, that holds up nobody else.
        with self._state.changing(receipt, acknowledge and (lambda: acknowledge(taught[0]))):
            name = class_name(self.model.follow(label) if isinstance(label, Reference) else label)
            taught, step = self._store([(embedding, name) for embedding in embeddings], kind, step)
        return taught, step

    def look(self, picture: Picture, source: str = "") -> Embedding:
        """A whole picture, ready for `teach_embeddings`."""
        encoder, picture = self._state.encoder, _contents(picture)
        view = encoder.backbone.view(picture)
        original = _original(picture, view, small_jpeg(view.image))
        return Embedding(encoder.digest(picture, view), encoder.backbone.features(view), original, view.seen_by, source)

    def steps(self, limit: int = 20) -> list[Step]:
        """The latest changes, newest first, with those that are undone and can be redone."""
        with self._turn:
            return self._journal.steps.latest(limit)

    def undo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Take back the latest change, whole. If that is not `step`, or not a press with `presses_only`, none."""
        return self._undoer.undo(step, presses_only=presses_only, receipt=receipt)

    def redo(self, step: int | None = None, *, presses_only: bool = False, receipt: str | None = None) -> Step:
        """Make the change again that the latest undo took back. The conditions are as in `undo`."""
        return self._undoer.redo(step, presses_only=presses_only, receipt=receipt)

    def nearest(self, embedding: Embedding, count: int) -> list[Neighbour]:
        return self._neighbours.nearest(embedding, count)

    def status(self) -> Status:
        with self._turn, self._journal.database.reading():
            encoder, journal, settings = self._state.encoder, self._journal, self._journal.settings
            provider = (
                encoder.backbone.provider if encoder.is_loaded else runtime.providers(encoder.hardware.provider)[0]
            )
            return Status(
                state=str(self.folder),
                classes=self._all_counts(),
                sitting_out=journal.sitting_out(),
                backbone=encoder.spec,
                provider=provider,
                region=settings.region(),
                window=settings.window() or None,
                stored_bytes=journal.size(),
                budget=settings.budget() or None,
            )

    def summary(self, health: Health | None = None) -> Summary:
        """All that `status` shows."""
        readiness = self.readiness()
        with self._turn:
            now, foreign = self.status(), self._journal.members.counts().total()
            spec, edition = now.backbone, self._journal.edition(now.backbone.fingerprint)
            classes = self._journal.settings.classes().including(now.classes)
        return Summary(
            state=now.state,
            examples=sum(now.classes.values()),
            classes=now.classes,
            numbers={name: classes.by_name[name].number for name in now.classes},
            sitting_out=now.sitting_out,
            backbone=spec.name,
            fingerprint=spec.fingerprint,
            dimensions=spec.dimensions,
            preprocessing=str(spec.preprocessing),
            provider=now.provider,
            region=now.region,
            recipe=str(edition.recipe),
            refitting=self.refitter.is_running,
            window=now.window,
            stored_bytes=now.stored_bytes,
            budget=now.budget,
            fleet_devices=len(edition.contributions),
            fleet_examples=foreign,
            readiness=readiness,
            daemon=health,
        )

    def readiness(self) -> Readiness:
        """How good each class is, estimated from its own examples."""
        return self._diagnostics.readiness()

    def suspects(self, limit: int = 50) -> list[Suspect]:
        """Examples whose labels the others contradict, the most doubtful first."""
        return self._diagnostics.suspects(limit)

    def refit(self, backbone: Choice | None = None) -> Refitted:
        """Look for a better head, or move every example to another backbone. Other threads go on meanwhile."""
        return self.refitter.refit(backbone)

    def roll_back(self) -> Refitted:
        """Go back to the model before the latest refit. Every label stays."""
        return self.refitter.roll_back()

    def backup(self, file: str | os.PathLike[str]) -> int:
        return backup.back_up(self.folder, Path(file))

    def restore(self, file: str | os.PathLike[str] | None = None) -> tuple[int, str | None]:
        """Returns the examples now, and a backup of those before. With no file, one was unpacked already."""
        with restoring.unpacked(Path(file), self.folder) if file else nullcontext():
            restored = restoring.install(self._state)
        self._eraser.finish(patience=0)
        return restored

    def verify(self) -> Verification:
        """Check all that is stored, and compare the live head with a simultaneous solution of the journal."""
        with self._turn:
            verification, files = self._state.replica.verify(), self._journal.pictures.files()
        for each in files:
            with suppress(NotFound):
                self.picture(each.id)
        return verification

    def rebuild(self) -> None:
        """Solve the head again from the journal, with a second look at any example whose features a repair lost."""
        state = self._state
        with state.changing():
            SecondLook(state, state.encoder, self._journal.settings.region()).finish()
            self._journal.refocus(self._journal.settings.space())
        with state.changing():
            state.replica.rebuild()

    def _leave_note(self, model: Snapshot, summary: Summary) -> None:
        if self.model is model:  # Or another thread has slipped in a change.
            notes.write(self.folder, repr(model.edition), summary)

    def _in_parallel(self, work: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out | str]:
        def attempt(item: _In) -> _Out | str:
            try:
                return work(item)
            except BadInput as error:
                return str(error)

        _ = self.backbone  # If it cannot load, that fails once and not for each picture.
        size = max(-(-len(items) // default_threads()), 1)
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        return [
            each for done in self._state.workers.map(lambda share: list(map(attempt, share)), shares) for each in done
        ]

    def _look(self, lesson: Lesson) -> tuple[Embedding, str]:
        picture, label, source = lesson
        label, encoder, picture = class_name(label), self._state.encoder, _contents(picture)
        view = encoder.backbone.view(picture)
        digest, original = encoder.digest(picture, view), _original(picture, view, b"")
        with self._turn:
            features = self._journal.recall(digest) if encoder is self._state.encoder else None
        if features is None:
            features = encoder.backbone.features(view)
            original.picture()
        return Embedding(digest, features, original, view.seen_by, source), label

    def _store(
        self, lessons: Sequence[tuple[Embedding, str]], kind: Kind, step: int | None
    ) -> tuple[list[Taught], int | None]:
        model = self.model
        self._require_room({label for _, label in lessons}, len(lessons))
        return self._journal.teach(
            lessons, kind, step, {embedding: model.features_of(embedding) for embedding, _ in lessons}
        )


def _contents(picture: Picture) -> Picture:
    if isinstance(picture, str | os.PathLike):
        return read_file(picture)
    return bytes(picture) if isinstance(picture, bytearray | memoryview) else picture


def _original(picture: Picture, view: View, preview: bytes) -> Original:
    return Original(preview, partial(file_jpeg, picture, view.image, max(FILE_SIDE, *view.pixels.shape[:2])))
