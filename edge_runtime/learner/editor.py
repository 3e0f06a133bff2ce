"""The part of a learner that lists and changes what is stored already."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from edge_runtime.errors import BadInput, NotFound, StateDamaged, WrongStep
from edge_runtime.learner.erasure import Eraser
from edge_runtime.learner.refocus import move_region
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.learner.state import State
from edge_runtime.limits import MAX_CLASSES, MAX_EXAMPLES
from edge_runtime.region import Region
from edge_runtime.results.examples import ClassInfo, Example, Forgotten, Kind, Taught
from edge_runtime.results.words import megabytes
from edge_runtime.store.changes import Change
from edge_runtime.store.classes import Reference
from edge_runtime.store.records import Move, class_name

# A head can take out so many forgotten examples from memory. With more, it is solved again.
_FORGOTTEN_IN_MEMORY = 4096


class Editor:
    """Lists and edits a state's examples, classes and settings. Thread-safe."""

    def __init__(self, state: State) -> None:
        self.folder, self._state = state.folder, state
        self._eraser = Eraser(state)

    @property
    def model(self) -> Snapshot:
        """The current snapshot of the classifier. Each change publishes a new one."""
        return self._state.model

    def has_receipt(self, receipt: str) -> bool:
        """Whether the press with this receipt is among the latest that were committed."""
        with self._state.locked() as journal:
            return journal.has_receipt(receipt)

    def relabel(self, label: str, *ids: int) -> list[Taught]:
        """Move examples to a class, as one step of undo. Each result has the label before."""
        label = class_name(label)
        with self._state.changing() as journal:
            self._require_room([label], 0)
            labels = journal.labels(ids)
            if gone := [id_ for id_, old in labels.items() if old is None]:
                raise BadInput(f"Example {gone[0]} was taken out. Teach its picture again.")
            journal.relabel([Move(id_, old, label) for id_, old in labels.items() if old != label])
        return [Taught(id_, label, old) for id_, old in labels.items()]

    def keep_label(self, id_: int) -> None:
        """Confirm an example's label, as a step of undo. It is no suspect for as long as it stays in that class."""
        with self._state.changing() as journal:
            if (label := journal.labels([id_])[id_]) is None:
                raise BadInput(f"Example {id_} was taken out. Teach its picture again.")
            number = journal.settings.classes().number_of(label)
            if (before := journal.settings.set_kept({id_: number}))[id_] != number:
                journal.steps.begin("keep", Change(f"of example {id_} as '{label}'", kept=before))

    def forget(self, *ids: int, only_in: str | None = None) -> Forgotten:
        """Erase examples for good, everywhere in the state folder. The result names any other place that has them.

        With `only_in`, nothing is erased unless all of them are in that class.
        """
        if not ids:
            return Forgotten(0, [])
        with self._state.locked() as journal:
            labels = journal.labels(ids)
            if only_in is not None and set(labels.values()) != {class_name(only_in)}:
                raise WrongStep(f"Not all of them are in '{only_in}' any longer, so nothing was erased. Look again.")
            labelled = [id_ for id_, label in labels.items() if label is not None]
            counting = set(labelled[:_FORGOTTEN_IN_MEMORY]) - journal.selection.sitting_out(labelled)
            try:
                with self._state.changing(forgotten=ids):
                    with suppress(StateDamaged):  # A damaged example can be forgotten too.
                        journal.contents.overrides = {id_: journal.contents.all_features(id_) for id_ in counting}
                    journal.forget(ids)
            finally:
                journal.contents.overrides = {}
            self._state.void_refit()
        return Forgotten(len(set(ids)), self._eraser.finish() + self._eraser.elsewhere(ids))

    def classes(self) -> list[ClassInfo]:
        """The classes that have examples here or in the fleet, those that were added, and an adopted network's own."""
        with self._state.locked() as journal, journal.database.reading():
            counts, out = self._with_added(self._all_counts()), journal.sitting_out()
            classes = journal.settings.classes().including(counts)
        former = defaultdict(list)
        for old in classes.bearers.keys() - classes.by_name.keys():
            former[classes.follow(Reference(old))].append(old)
        return [
            ClassInfo(
                name=name,
                examples=examples,
                number=classes.by_name[name].number,
                sitting_out=out.get(name, 0),
                formerly=sorted(former[name]),
                wired_to=classes.places_of(name),
            )
            for name, examples in counts.items()
        ]

    def class_names(self) -> list[str]:
        """Every name that a class has or has had."""
        with self._state.locked() as journal:
            return [*journal.settings.classes().including(self._all_counts()).bearers]

    def wire(self, places: Mapping[str, Sequence[str]]) -> None:
        """Tie the names that a configuration gives each place, such as "button 1", to their classes' numbers.

        From then on the place follows its class through renames and merges, for as long as it is given that name.
        """
        with self._state.locked() as journal:
            settings = journal.settings
            wired = settings.classes().wired({place: dict.fromkeys(names, 0) for place, names in places.items()})
            if wired != settings.classes():
                with self._state.changing():
                    settings.set_classes(wired)

    def add_class(self, name: str) -> None:
        """List a class before its first example, as a step of undo. One that is listed already stays as it is."""
        name = class_name(name)
        with self._state.changing() as journal:
            if name not in (listed := self._with_added(self._all_counts())):
                self._require_room([*listed, name], 0)
                classes, edits = journal.settings.classes().adding(name)
                journal.settings.set_classes(classes)
                journal.steps.begin("class addition", Change(f"'{name}'", edits))

    def rename_class(self, name: str, new: str) -> int:
        """Give a class a name that no other has now. Returns how many examples it has."""
        with self._state.locked():
            if class_name(new) != class_name(name) and class_name(new) in self._with_added(self._counts()):
                raise BadInput(f"There is a class '{new}' already. To join the two, merge them.")
            return self._move_class(name, class_name(new), "rename")

    def merge_classes(self, name: str, into: str) -> int:
        """Move every example of a class into another that exists. Returns how many moved."""
        with self._state.locked():
            return self._move_class(name, self._existing(into), "merge")

    def remove_class(self, name: str) -> int:
        """Remove a class, and return how many examples it had.

        They leave the head, and stay on the disk for an undo.
        """
        return self._move_class(name, None, "remove")

    def set_region(self, region: Region) -> int:
        """Look at another part of the camera's frames, past ones included. Returns how many of those count now."""
        if region == self.model.region:
            return 0

        def record(before: Region) -> None:
            self._state.journal.steps.begin("region", Change(f"from {before} to {region}", region=before))

        move_region(self._state, region, record)
        with self._state.locked() as journal:
            return journal.frames()

    def set_window(self, examples: int | None) -> None:
        """Use only so many of each class's newest examples. The others stay stored, and None brings them back."""
        self._set("window", examples, "The window is a number of examples a class")

    def set_budget(self, size: int | None) -> None:
        """Refuse new examples once the journal and its pictures have this many bytes."""
        self._set("budget", size, "The budget is a number of bytes")

    @property
    def picture_bytes(self) -> int:
        """What the files of pictures take. It waits for no other call."""
        return self._state.picture_bytes

    def budget_problem(self) -> str | None:
        """Why new examples are refused, or soon will be. It waits for no other call."""
        used, budget = self._state.usage
        if budget and used > 0.9 * budget:
            return f"{used / budget:.0%} of the storage budget is used. Raise it, or new examples will be refused."
        return None

    def examples(self, label: str | None = None) -> list[Example]:
        """The stored examples, or those of one class, oldest first."""
        with self._state.locked() as journal:
            if label is None:
                journal.check_pages("examples")
            return journal.examples(None if label is None else self._existing(label))

    def latest_examples(self, label: str | None, before: int, limit: int) -> list[Example]:
        """One page of the examples with ids below `before`, newest first."""
        with self._state.locked() as journal:
            return journal.examples(label, before, limit)[::-1]

    def own_counts(self) -> dict[str, int]:
        """How many examples of each class are stored on this device, whether or not they count."""
        with self._state.locked() as journal:
            return journal.counts()

    def label_of(self, id_: int) -> str | None:
        """An example's label, or None if it is no example, or no longer one."""
        with self._state.locked() as journal, suppress(NotFound):
            return journal.labels([id_])[id_]
        return None

    def picture(self, id_: int) -> bytes:
        """The JPEG that is kept of an example."""
        with self._state.locked() as journal:
            return journal.pictures.read(id_).jpeg

    def _require_room(self, labels: Collection[str], examples: int) -> None:
        model = self.model
        if len({*model.readout.classes, *labels}) > MAX_CLASSES:
            raise BadInput(f"A state holds {MAX_CLASSES:,} classes at most. Merge or remove some.")
        if examples and sum(model.own_counts.values()) + examples > MAX_EXAMPLES:
            raise BadInput(f"A head holds {MAX_EXAMPLES:,} examples at most. Forget some, or set a window.")

    def _set(self, name: Literal["window", "budget"], number: int | None, meaning: str) -> None:
        if number is not None and not (isinstance(number, int) and 1 <= number < 2**53):
            raise BadInput(f"{meaning}, from 1 up, and not {number!r}.")
        with self._state.changing() as journal:
            if (before := journal.settings.get(name, int) or 0) != (number or 0):
                old, new = ((megabytes(n) if name == "budget" else f"{n:,}") if n else "off" for n in (before, number))
                journal.steps.begin(name, Change(f"from {old} to {new}", number=before))
                journal.settings.set(name, number or 0)

    def _counts(self) -> dict[str, int]:
        return dict.fromkeys(self._state.encoder.spec.adopted, 0) | self._state.journal.counts()

    def _with_added(self, counts: dict[str, int]) -> dict[str, int]:
        return counts | {name: 0 for name in self._state.journal.settings.classes().added if name not in counts}

    def _all_counts(self) -> dict[str, int]:
        own, foreign = self._counts(), self._state.journal.members.counts()
        return own | {name: own.get(name, 0) + count for name, count in sorted(foreign.items())}

    def _existing(self, name: str) -> str:
        name, classes = class_name(name), self._with_added(self._counts())
        if name not in classes and name in self._state.journal.members.counts():
            raise NotFound(f"'{name}' has no example on this device. Change it on those that taught it.")
        if name not in classes:
            raise NotFound(f"There is no class '{name}'. The classes are: {', '.join(classes) or 'none yet'}.")
        return name

    def _move_class(self, name: str, new: str | None, kind: Kind) -> int:
        if class_name(name) in self._state.encoder.spec.adopted:
            raise BadInput(f"'{name}' is one of the adopted network's own classes, which stay. Relabel its examples.")
        with self._state.changing() as journal:
            name = self._existing(name)
            return 0 if name == new else journal.move_class(name, new, kind)
