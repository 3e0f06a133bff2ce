"""Teach, predict and undo: joins a backbone, the journal and the head."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from edge_runtime import backup
from edge_runtime.binding import Choice, Hardware
from edge_runtime.bulk import Bulk, Lesson, source_of
from edge_runtime.errors import BadInput, EdgeRuntimeError, NotFound
from edge_runtime.fleet import Sharing
from edge_runtime.head import Head, Prediction
from edge_runtime.health import Health, Summary
from edge_runtime.keeper import Keeper
from edge_runtime.limits import MAX_CLASSES, MAX_EXAMPLES
from edge_runtime.model import Model
from edge_runtime.neighbours import Neighbour, Neighbours
from edge_runtime.refit.refitter import Refitter
from edge_runtime.replay import Verification
from edge_runtime.reports import Readiness, Refitted, Suspect
from edge_runtime.store import folder as state_folder
from edge_runtime.store import notes
from edge_runtime.store.records import Example, Kind, Move, Sight, Taught, Undone, class_name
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


class Learner(Bulk):
    """One state folder. A call that changes it returns only once the change is on flash.

    Any thread may call it. Changes take turns, and predictions never wait for them.
    """

    def __init__(self, keeper: Keeper) -> None:
        self.folder, self._keeper, self._journal, self._turn = keeper.folder, keeper, keeper.journal, keeper.turn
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

    @property
    def model(self) -> Model:
        """Each change publishes a new one."""
        return self._keeper.model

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

    def undo_press(self, receipt: str | None = None) -> Undone:
        """Undo, unless the latest command is anything but a press."""
        with self._keeper.changing(receipt):
            return self._journal.undo(presses_only=True)

    def has_receipt(self, receipt: str) -> bool:
        with self._turn:
            return self._journal.has_receipt(receipt)

    def undo(self) -> Undone:
        """Take back the latest command, whole."""
        with self._keeper.changing():
            return self._journal.undo()

    def relabel(self, label: str, *ids: int) -> list[Taught]:
        label = class_name(label)
        with self._keeper.changing():
            self._require_room([label], 0)
            labels = self._journal.labels(ids)
            if gone := [id_ for id_, old in labels.items() if old is None]:
                raise BadInput(f"Example {gone[0]} was taken out. Teach its picture again.")
            self._journal.move([Move(id_, old, label) for id_, old in labels.items() if old != label], "relabel")
        return [Taught(id_, label, old) for id_, old in labels.items()]

    def forget(self, *ids: int) -> int:
        """Erase examples from the disk, for good. Undo cannot go back past this."""
        with self._turn:
            with self._keeper.changing():
                moves = [Move(id_, old, None) for id_, old in self._journal.labels(ids).items()]
                self._journal.move(moves, "forget")
            if moves:
                self._keeper.erase()
        return len(moves)

    def rename_class(self, name: str, new: str) -> int:
        with self._turn:
            if class_name(new) != class_name(name) and class_name(new) in self._counts():
                raise BadInput(f"There is a class '{new}' already. To join the two, merge them.")
            return self._move_class(name, class_name(new), "rename")

    def merge_classes(self, name: str, into: str) -> int:
        with self._turn:
            return self._move_class(name, self._existing(into), "merge")

    def remove_class(self, name: str) -> int:
        """Its examples leave the head, and stay on the disk for an undo."""
        return self._move_class(name, None, "remove")

    def set_region(self, region: Region) -> int:
        """Look at another part of the camera's frames, past ones included. Returns how many those are."""
        sights: dict[int, Sight] = {}

        def look_again() -> None:
            with self._turn:
                ids = [id_ for id_ in self._journal.camera_ids() if id_ not in sights]
            for id_ in ids:
                with suppress(BadInput):  # Forgotten meanwhile, or damaged, which shows below.
                    sights[id_] = model.look(self.picture(id_), "camera", region)

        model = self.model
        if region == model.region:
            return 0
        look_again()  # Out of turn, so that presses go on meanwhile.
        with self._turn:
            self._keeper.void_refit()
            with self._keeper.changing():
                if model.binding is not self.model.binding:
                    model = self.model
                    sights.clear()
                look_again()
                if damaged := set(self._journal.camera_ids()) - sights.keys():
                    raise BadInput(f"The picture of example {min(damaged)} is damaged. Forget that example first.")
                self._journal.reframe(region, sights)
            self._keeper.save(even_if_early=True)
        return len(sights)

    def examples(self, label: str | None = None) -> list[Example]:
        with self._turn:
            if label is None:
                self._journal.check("examples")
            return self._journal.examples(None if label is None else self._existing(label))

    def latest_examples(self, label: str | None, before: int, limit: int) -> list[Example]:
        """One page of those with ids below `before`, newest first."""
        with self._turn:
            return self._journal.examples(label, before, limit)[::-1]

    def label_of(self, id_: int) -> str | None:
        """None if it is no example, or no longer one."""
        with self._turn, suppress(NotFound):
            return self._journal.labels([id_])[id_]
        return None

    def nearest(self, sight: Sight, count: int) -> list[Neighbour]:
        return self._neighbours.nearest(sight, count)

    def picture(self, id_: int) -> bytes:
        """The small JPEG that is kept of an example."""
        with self._turn:
            return self._journal.contents.picture(id_)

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

    def set_window(self, examples: int | None) -> None:
        """Use only so many of each class's newest examples. The others stay stored, and None brings them back."""
        self._set("window", examples, "The window is a number of examples a class")

    def set_budget(self, size: int | None) -> None:
        """Refuse new examples once the journal has this many bytes."""
        self._set("budget", size, "The budget is a number of bytes")

    def budget_problem(self) -> str | None:
        """Why new examples are refused, or soon will be. It waits for no other call."""
        used, budget = self._keeper.usage
        if budget and used > 0.9 * budget:
            return f"{used / budget:.0%} of the storage budget is used. Raise it, or new examples will be refused."
        return None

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

    def _require_room(self, labels: Collection[str], examples: int) -> None:
        model = self.model
        if len({*model.readout.classes, *labels}) > MAX_CLASSES:
            raise BadInput(f"A state holds {MAX_CLASSES:,} classes at most. Merge or remove some.")
        if examples and sum(model.own_counts.values()) + examples > MAX_EXAMPLES:
            raise BadInput(f"A head holds {MAX_EXAMPLES:,} examples at most. Forget some, or set a window.")

    def _set(self, name: str, number: int | None, meaning: str) -> None:
        if number is not None and not (isinstance(number, int) and 1 <= number < 2**53):
            raise BadInput(f"{meaning}, from 1 up, and not {number!r}.")
        with self._keeper.changing():
            self._journal.settings.set(name, number or 0)

    def _counts(self) -> dict[str, int]:
        return dict.fromkeys(self._keeper.binding.spec.adopted, 0) | self._journal.counts()

    def _existing(self, name: str) -> str:
        name, classes = class_name(name), self._counts()
        if name not in classes and name in self._journal.members.counts():
            raise NotFound(f"'{name}' has no example on this device. Change it on those that taught it.")
        if name not in classes:
            raise NotFound(f"There is no class '{name}'. The classes are: {', '.join(classes) or 'none yet'}.")
        return name

    def _move_class(self, name: str, new: str | None, kind: Kind) -> int:
        if class_name(name) in self._keeper.binding.spec.adopted:
            raise BadInput(f"'{name}' is one of the adopted network's own classes, which stay. Relabel its examples.")
        with self._keeper.changing():
            moves = [Move(each.id, each.label, new) for each in self.examples(name) if each.label != new]
            self._journal.move(moves, kind)
        return len(moves)
