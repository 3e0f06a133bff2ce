"""Teach, predict and undo: joins a backbone, the journal and the head."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from edge_runtime.binding import Binding, Choice, Prepared
from edge_runtime.bulk import Bulk, Lesson, source_of
from edge_runtime.errors import BadInput, EdgeRuntimeError, NotFound, StorageError
from edge_runtime.head import Head, Prediction
from edge_runtime.neighbours import Neighbour, Neighbours
from edge_runtime.replay import Model, Replica, Verification
from edge_runtime.store import folder as state_folder
from edge_runtime.store.journal import Journal
from edge_runtime.store.records import Example, Kind, Move, Sight, Taught, Undone, class_name
from edge_runtime.vision import catalogue, runtime
from edge_runtime.vision.backbone import Backbone, Features, default_threads
from edge_runtime.vision.pictures import Picture
from edge_runtime.vision.region import Region
from edge_runtime.vision.spec import BackboneSpec

log = logging.getLogger(__name__)

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True, slots=True)
class Status:
    state: str
    classes: dict[str, int]
    backbone: BackboneSpec
    provider: str
    region: Region


class Learner(Bulk):
    """One state folder. A call that changes it returns only once the change is on flash.

    Any thread may call it. Changes take turns, and predictions never wait for them.
    """

    def __init__(
        self, folder: Path, backbone: Choice | None, hardware: tuple[Path, int | None, str], read_only: bool
    ) -> None:
        self.folder, self._hardware, self._read_only = folder, hardware, read_only
        self._turn, self._loading = threading.RLock(), threading.Lock()
        self._loaded_backbone: Backbone | None = None
        self._loaded_replica: Replica | None = None
        self._subscribers: list[Callable[[], None]] = []
        with ExitStack() as stack:
            if not read_only:
                stack.enter_context(state_folder.writer_lock(folder))
            self._journal = Journal(folder, writable=not read_only)
            stack.callback(self._close_journal)
            self._neighbours = Neighbours(self._journal, self._turn)
            self._binding = Binding(folder, self._journal, backbone)
            if not read_only:
                # A full disk must not stop the predictions. But a choice that is not kept must not pass for made.
                with suppress(*([] if isinstance(backbone, Prepared) else [StorageError])):
                    self._binding.store()
                    if self._journal.owes_erasure():
                        self._erase()
                stack.callback(self._save, even_if_early=True)
            self._workers = stack.enter_context(ThreadPoolExecutor(default_threads(), "learner"))
            self._cleanup = stack.pop_all()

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
        hardware = catalogue.models_folder(models), threads, provider
        return cls(state_folder.locate(state), backbone, hardware, read_only)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> "Learner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def backbone(self) -> Backbone:
        with self._loading:
            if self._loaded_backbone is None:
                self._loaded_backbone = self._binding.load(*self._hardware)
            return self._loaded_backbone

    @property
    def model(self) -> Model:
        """Each change publishes a new one."""
        return self._replica.model

    def subscribe(self, changed: Callable[[], None]) -> None:
        """`changed` is called after each change is published, and must not wait for anything."""
        self._subscribers.append(changed)

    def warm_up(self) -> None:
        """Load now what the first prediction and the first label would otherwise wait for."""
        Head(1).learn([[1.0]], ["warm"])
        self.model.readout.predict(self.backbone.features(self.backbone.blank()))

    def predict(self, picture: Picture) -> Prediction:
        return self.model.readout.predict(self.backbone.features(self.backbone.view(picture)))

    def predict_batch(self, pictures: Sequence[Picture]) -> list[Prediction | str]:
        return self._in_parallel(self.predict, pictures)

    def teach(self, picture: Picture, label: str) -> Taught:
        """A picture that is already there keeps its id, and moves if the label differs."""
        return self.teach_sight(*self._look((picture, label, source_of(picture))), "teach")[0]

    def teach_batch(self, lessons: Sequence[Lesson], command: int | None) -> tuple[list[Taught | str], int | None]:
        looked = self._in_parallel(self._look, lessons)
        with self._changing():
            taught, command = self._journal.teach(
                [each for each in looked if not isinstance(each, str)], "teach", command
            )
        return [each if isinstance(each, str) else taught.pop(0) for each in looked], command

    def teach_sight(
        self, sight: Sight, label: str, kind: Kind = "press", command: int | None = None, receipt: str | None = None
    ) -> tuple[Taught, int | None]:
        """Label what was already looked at. `command` is as in `teach_batch`, and `receipt` joins the commit."""
        with self._changing(receipt):
            if sight.region and sight.region != self.model.region:
                sight = self._reframed(sight.picture, self.model.region)
            (taught,), command = self._journal.teach([(sight, class_name(label))], kind, command)
        return taught, command

    def undo_press(self, receipt: str | None = None) -> Undone:
        """Undo, unless the latest command is anything but a press."""
        with self._changing(receipt):
            return self._journal.undo(presses_only=True)

    def has_receipt(self, receipt: str) -> bool:
        with self._turn:
            return self._journal.has_receipt(receipt)

    def undo(self) -> Undone:
        """Take back the latest command, whole."""
        with self._changing():
            return self._journal.undo()

    def relabel(self, label: str, *ids: int) -> list[Taught]:
        label = class_name(label)
        with self._changing():
            labels = self._journal.labels(ids)
            if gone := [id_ for id_, old in labels.items() if old is None]:
                raise BadInput(f"Example {gone[0]} was taken out. Teach its picture again.")
            self._journal.move([Move(id_, old, label) for id_, old in labels.items() if old != label], "relabel")
        return [Taught(id_, label, old) for id_, old in labels.items()]

    def forget(self, *ids: int) -> int:
        """Erase examples from the disk, for good. Undo cannot go back past this."""
        with self._turn:
            with self._changing():
                moves = [Move(id_, old, None) for id_, old in self._journal.labels(ids).items()]
                self._journal.move(moves, "forget")
            if moves:
                self._erase()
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
                    sights[id_] = self._reframed(self.picture(id_), region)

        if region == self.model.region:
            return 0
        look_again()  # Out of turn, so that presses go on meanwhile.
        with self._turn:
            with self._changing():
                look_again()
                if damaged := set(self._journal.camera_ids()) - sights.keys():
                    raise BadInput(f"The picture of example {min(damaged)} is damaged. Forget that example first.")
                self._journal.reframe(region, sights)
            self._save(even_if_early=True)
        return len(sights)

    def examples(self, label: str | None = None) -> list[Example]:
        with self._turn:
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

    def nearest(self, features: Features, count: int) -> list[Neighbour]:
        return self._neighbours.nearest(features, count, self.model.region)

    def picture(self, id_: int) -> bytes:
        """The small JPEG that is kept of an example."""
        with self._turn:
            return self._journal.picture(id_)

    def status(self) -> Status:
        with self._turn:
            loaded, journal = self._loaded_backbone, self._journal
            provider = loaded.provider if loaded else runtime.providers(self._hardware[2])[0]
            return Status(str(self.folder), self._counts(), self._binding.spec, provider, journal.region())

    def verify(self) -> Verification:
        """Compare the live head with a simultaneous solution of the journal."""
        with self._turn:
            return self._replica.verify()

    def rebuild(self) -> None:
        """Solve the head again from the journal."""
        with self._changing():
            self._replica.rebuild()

    @property
    def _replica(self) -> Replica:
        if self._loaded_replica is None:
            with self._turn:
                self._loaded_replica = self._loaded_replica or Replica(
                    self.folder, self._journal, self._binding.spec, self._binding.prior()
                )
        return self._loaded_replica

    def _in_parallel(self, work: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out | str]:
        def attempt(item: _In) -> _Out | str:
            try:
                return work(item)
            except BadInput as error:
                return str(error)

        _ = self.backbone  # If it cannot load, that fails once and not for each picture.
        return list(self._workers.map(attempt, items))

    def _look(self, lesson: Lesson) -> tuple[Sight, str]:
        picture, label, source = lesson
        label, view = class_name(label), self.backbone.view(picture)
        with self._turn:
            known = self._journal.recall(view.digest)
        return replace(known or Sight.of(view, self.backbone.features(view)), source=source), label

    def _reframed(self, picture: bytes, region: Region) -> Sight:
        view = self.backbone.view(picture, region)
        return Sight(view.digest, self.backbone.features(view), picture, "camera", region)

    def _counts(self) -> dict[str, int]:
        return dict.fromkeys(self._binding.spec.adopted, 0) | self._journal.counts()

    def _existing(self, name: str) -> str:
        name, classes = class_name(name), self._counts()
        if name not in classes:
            raise NotFound(f"There is no class '{name}'. The classes are: {', '.join(classes) or 'none yet'}.")
        return name

    def _move_class(self, name: str, new: str | None, kind: Kind) -> int:
        if class_name(name) in self._binding.spec.adopted:
            raise BadInput(f"'{name}' is one of the adopted network's own classes, which stay. Relabel its examples.")
        with self._changing():
            moves = [Move(each.id, each.label, new) for each in self.examples(name) if each.label != new]
            self._journal.move(moves, kind)
        return len(moves)

    @contextmanager
    def _changing(self, receipt: str | None = None) -> Iterator[None]:
        """The journal commits first. Only then does the head follow, and get published."""
        with self._turn:
            replica = self._replica
            if not self._read_only:
                self._binding.store()
            with self._journal.database.writing():
                yield
                if receipt:
                    self._journal.add_receipt(receipt)
            replica.catch_up()
            for subscriber in self._subscribers:
                subscriber()
            if replica.is_due:  # In the background, so that the acknowledgement does not wait for it.
                with suppress(RuntimeError):  # Another thread is closing, and saves as it does.
                    self._workers.submit(self._save)

    def _save(self, *, even_if_early: bool = False) -> None:
        with self._turn:
            replica = self._loaded_replica
            try:
                if replica and (replica.has_unsaved if even_if_early else replica.is_due):
                    replica.save()
                    self._journal.purge()
            except (OSError, EdgeRuntimeError) as error:
                log.warning("The checkpoint was not saved. No label is lost, but starts are slower: %s", error)

    def _close_journal(self) -> None:
        with self._turn:
            self._journal.database.close()

    def _erase(self) -> None:
        """The old checkpoint holds sums of the forgotten features, so it goes even if no new one fits."""
        try:
            self._replica.save()
        except OSError:
            with suppress(OSError):
                (self.folder / state_folder.CHECKPOINT).unlink()
        self._journal.purge()
