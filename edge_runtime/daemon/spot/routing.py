"""Which class each button, light and output belongs to now. They follow renames and merges by the class's number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from edge_runtime.daemon.config.settings import SpotSettings
from edge_runtime.learner.snapshot import Snapshot
from edge_runtime.store.classes import Reference


def places(settings: SpotSettings) -> dict[str, list[str]]:
    """The class names that the configuration gives each place."""
    buttons = {f"button {n}": [name] for n, name in settings.class_buttons.items()}
    return buttons | {f"output {n}": output.classes for n, output in settings.outputs.items()}


@dataclass(frozen=True)
class Routing:
    """The configuration as one model understands it. Immutable."""

    settings: SpotSettings
    model: Snapshot

    @cached_property
    def buttons(self) -> dict[int, Reference]:
        """The class of each button that teaches one."""
        named = self.settings.class_buttons.items()
        return {number: self._reference(f"button {number}", name) for number, name in named}

    @cached_property
    def button_classes(self) -> dict[int, str]:
        """The name that each button's class has now."""
        return {number: self.model.follow(each) for number, each in self.buttons.items()}

    @cached_property
    def blind(self) -> dict[int, str]:
        """The outputs with a class that the model no longer knows, each with that class.

        A class that waits on a button for its first example is not among them: a line may start with good parts alone.
        """
        model, found = self.model, {}
        for number, references in self._outputs.items():
            for reference in references:
                name = model.follow(reference)
                if name in model.readout.counts or any(
                    self._stands_for(each, [reference]) for each in model.readout.classes
                ):
                    continue
                was_removed = name in model.classes.by_name and model.classes.by_name[name].removed
                if was_removed or name in model.sitting_out or name not in self.button_classes.values():
                    found[number] = name
        return found

    @property
    def problem(self) -> str | None:
        """A warning about the first blind output, with what to do about it, or None if none is blind."""
        if not self.blind:
            return None
        number, name = min(self.blind.items())
        if safe := self.settings.safe_output:
            effect = f"so everything goes to the safe output {safe}"
        else:
            effect = (
                "so it switches for every part" if self.settings.mode == "parts" else "so it cannot switch for that"
            )
        return (
            f"Output {number} is for '{name}', of which no example counts, {effect}. "
            "Undo what took them out, teach it again, or take it out of the configuration"
        )

    def lights_for(self, label: str | None) -> frozenset[int]:
        """The lights to switch on for a label: those of the buttons that teach its class."""
        name = label and self.model.follow(Reference(label))
        return frozenset(number for number, each in self.button_classes.items() if each == name)

    def can_sort(self, label: str | None) -> bool:
        """Whether a part with this label may be sorted by it.

        False for unknown. Also for any answer while an output is blind, since its class would pass for another.
        """
        return label is not None and not (self.blind and self.settings.safe_output)

    def outputs_for(self, label: str | None) -> frozenset[int]:
        """The outputs to switch for a label. With no safe output, a blind one takes every part."""
        if self.settings.safe_output and not self.can_sort(label):
            return frozenset([self.settings.safe_output])
        own = (number for number, each in self._outputs.items() if label and self._stands_for(label, each))
        return frozenset([*own, *(self.blind if self.settings.mode == "parts" else ())])

    @cached_property
    def _outputs(self) -> Mapping[int, Sequence[Reference]]:
        outputs = self.settings.outputs.items()
        return {n: [self._reference(f"output {n}", name) for name in output.classes] for n, output in outputs}

    def _reference(self, place: str, name: str) -> Reference:
        classes = self.model.classes
        return Reference(name, classes.wires.get(place, {}).get(name) or classes.number_of(name))

    def _stands_for(self, label: str, references: Sequence[Reference]) -> bool:
        names = {label, *self.model.former_names.get(label, ())}
        kin = self.model.classes.kin(names)
        return any(each.number in kin if each.number else each.name in names for each in references)
