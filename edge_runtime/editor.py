"""The part of a learner that lists and changes what is stored already."""

from collections.abc import Collection
from contextlib import suppress

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.keeper import Keeper
from edge_runtime.limits import MAX_CLASSES, MAX_EXAMPLES
from edge_runtime.model import Model
from edge_runtime.store.records import Example, Kind, Move, Sight, Taught, Undone, class_name
from edge_runtime.vision.region import Region


class Editor:
    def __init__(self, keeper: Keeper) -> None:
        self.folder, self._keeper, self._journal, self._turn = keeper.folder, keeper, keeper.journal, keeper.turn

    @property
    def model(self) -> Model:
        """Each change publishes a new one."""
        return self._keeper.model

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

    def picture(self, id_: int) -> bytes:
        """The small JPEG that is kept of an example."""
        with self._turn:
            return self._journal.contents.picture(id_)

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
