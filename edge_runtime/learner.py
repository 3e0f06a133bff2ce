"""Teach and predict: joins a backbone, the journal and the head."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from edge_runtime import backup
from edge_runtime.binding import Choice, Hardware
from edge_runtime.bulk import Bulk, Lesson, source_of
from edge_runtime.editor import Editor
from edge_runtime.errors import BadInput, EdgeRuntimeError
from edge_runtime.fleet import Sharing
from edge_runtime.head import Head, Prediction
from edge_runtime.health import Health, Summary
from edge_runtime.keeper import Keeper
from edge_runtime.model import Model
from edge_runtime.neighbours import Neighbour, Neighbours
from edge_runtime.refit.refitter import Refitter
from edge_runtime.replay import Verification
from edge_runtime.reports import Readiness, Refitted, Suspect
from edge_runtime.store import folder as state_folder
from edge_runtime.store import notes
from edge_runtime.store.records import Kind, Sight, Taught, class_name
from edge_runtime.survey import Survey
from edge_runtime.vision import catalogue, runtime
from edge_runtime.vision.backbone import Backbone, default_threads
from edge_runtime.vision.pictures import Picture
from edge_runtime.vision.region import Region
from edge_runtime.vision.spec import BackboneSpec

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True, slots=True)
class Status:
    state: str
    classes: dict[str, int]
    """The stored examples, a fleet's included."""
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

    def __init__(self, keeper: Keeper) -> None:
        super().__init__(keeper)
        self._neighbours, self._survey = Neighbours(keeper), Survey(keeper)
        self.fleet, self.refitter = Sharing(keeper), Refitter(keeper)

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
        return cls(Keeper(state_folder.locate(state), backbone, hardware, read_only))

    def close(self) -> None:
        keeper = self._keeper
        self.refitter.stop()
        try:
            if keeper.is_loaded and not keeper.read_only:
                with suppress(EdgeRuntimeError):  # Closed already, or damaged, which the next use reports.
                    keeper.save(even_if_early=True)
                    model = self.model
                    self._survey.readiness(patient=True)
                    summary = replace(self.summary(), refitting=False)
                    keeper.last_words.callback(self._leave_note, model, summary)
        finally:
            keeper.close()

    def __enter__(self) -> "Learner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def backbone(self) -> Backbone:
        return self._keeper.binding.backbone

    def subscribe(self, changed: Callable[[], None]) -> None:
        """`changed` is called after each change is published, and must not wait for anything."""
        self._keeper.subscribers.append(changed)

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
        return self.teach_sight(*self._look((picture, label, source_of(picture))), "teach")[0]

    def teach_batch(self, lessons: Sequence[Lesson], command: int | None) -> tuple[list[Taught | str], int | None]:
        looked = self._in_parallel(self._look, lessons)
        with self._keeper.changing():
            taught, command = self._store([each for each in looked if not isinstance(each, str)], "teach", command)
        return [each if isinstance(each, str) else taught.pop(0) for each in looked], command

    def teach_sight(
        self,
        sight: Sight,
        label: str,
        kind: Kind = "press",
        command: int | None = None,
        receipt: str | None = None,
        acknowledge: Callable[[Taught], None] | None = None,
    ) -> tuple[Taught, int | None]:
        """Label what was already looked at. `command` is as in `teach_batch`, and `receipt` joins the commit.

        `acknowledge` is called as soon as the label is on flash, and must not wait for anything.
        """
        taught: list[Taught] = []
        with self._keeper.changing(receipt, acknowledge and (lambda: acknowledge(taught[0]))):
            taught, command = self._store([(sight, class_name(label))], kind, command)
        return taught[0], command

    def look(self, picture: Picture, source: str = "") -> Sight:
        """A whole picture, ready for `teach_sight`."""
        binding = self._keeper.binding
        view = binding.backbone.view(picture)
        return replace(Sight.of(view, binding.backbone.features(view), source), digest=binding.digest(picture, view))

    def nearest(self, sight: Sight, count: int) -> list[Neighbour]:
        return self._neighbours.nearest(sight, count)

    def status(self) -> Status:
        with self._turn, self._journal.database.reading():
            binding, journal, settings = self._keeper.binding, self._journal, self._journal.settings
            provider = (
                binding.backbone.provider if binding.is_loaded else runtime.providers(binding.hardware.provider)[0]
            )
            own, foreign = self._counts(), journal.members.counts()
            classes = own | {name: own.get(name, 0) + count for name, count in sorted(foreign.items())}
            sizes = settings.window() or None, journal.database.size(), settings.budget() or None
            return Status(str(self.folder), classes, binding.spec, provider, settings.region(), *sizes)

    def summary(self, health: Health | None = None) -> Summary:
        """All that `status` shows."""
        readiness = self.readiness()
        with self._turn:
            now, foreign = self.status(), self._journal.members.counts().total()
            spec, edition = now.backbone, self._journal.edition(now.backbone.fingerprint)
        backbone = spec.name, spec.fingerprint, spec.dimensions, str(spec.preprocessing), now.provider
        learning = now.region, str(edition.recipe), self.refitter.is_running, now.window
        sizes = now.stored_bytes, now.budget, len(edition.contributions), foreign
        return Summary(
            now.state, sum(now.classes.values()), now.classes, *backbone, *learning, *sizes, readiness, health
        )

    def readiness(self) -> Readiness:
        """How good each class is, estimated from its own examples."""
        return self._survey.readiness()

    def suspects(self, limit: int = 50) -> list[Suspect]:
        """Examples whose labels the others contradict, the most doubtful first."""
        return self._survey.suspects(limit)

    def refit(self, backbone: Choice | None = None) -> Refitted:
        """Look for a better head, or move every example to another backbone. Other threads go on meanwhile."""
        return self.refitter.refit(backbone)

    def roll_back(self) -> Refitted:
        """Go back to the model before the latest refit. Every label stays."""
        return self.refitter.roll_back()

    def backup(self, file: str | os.PathLike[str]) -> int:
        return backup.write(self.folder, Path(file))

    def restore(self, file: str | os.PathLike[str] | None = None) -> tuple[int, str | None]:
        """Returns the examples now, and a backup of those before. With no file, one was unpacked already."""
        if file:
            backup.unpack(Path(file), self.folder)
        return backup.install(self._keeper)

    def verify(self) -> Verification:
        """Compare the live head with a simultaneous solution of the journal."""
        with self._turn:
            return self._keeper.replica.verify()

    def rebuild(self) -> None:
        """Solve the head again from the journal."""
        with self._keeper.changing():
            self._keeper.replica.rebuild()

    def _leave_note(self, model: Model, summary: Summary) -> None:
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
            each for done in self._keeper.workers.map(lambda share: list(map(attempt, share)), shares) for each in done
        ]

    def _look(self, lesson: Lesson) -> tuple[Sight, str]:
        picture, label, source = lesson
        label, binding = class_name(label), self._keeper.binding
        view = binding.backbone.view(picture)
        digest = binding.digest(picture, view)
        with self._turn:
            known = self._journal.recall(digest)
        sight = known or Sight.of(view, binding.backbone.features(view))
        return replace(sight, digest=digest, source=source, seen_by=view.seen_by), label

    def _store(
        self, lessons: Sequence[tuple[Sight, str]], kind: Kind, command: int | None
    ) -> tuple[list[Taught], int | None]:
        model = self.model
        self._require_room({label for _, label in lessons}, len(lessons))
        return self._journal.teach([(model.current(sight), label) for sight, label in lessons], kind, command)
