"""Who each class is: a number that outlives its name, the names that it has had, and what is wired to it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

Wires = dict[str, dict[str, int]]
"""For a place such as "button 1": each name that the configuration gives it → that class's number, or 0 so far."""


class Identity(Struct, frozen=True, omit_defaults=True):
    """One class, whether or not it has examples now."""

    number: int
    name: str
    names: tuple[str, ...]
    """All that it has had, the first one first."""
    merged_into: int = 0
    removed: bool = False
    akin: tuple[int, ...] = ()
    """The classes that had its first name before it. What was wired to them switches for this one too."""
    added: bool = False
    """A person has added it by name, so it is listed even with no example."""

    @property
    def key(self) -> str:
        """Text that is this class's alone, and stays through renames."""
        return f"{self.names[0]} {self.number}" if self.akin else self.names[0]


@dataclass(frozen=True, slots=True)
class Reference:
    """A class as a button, a message or a page knows it, perhaps from before a rename or a merge."""

    name: str
    number: int = 0


class Classes(Struct, frozen=True, dict=True):
    """Every class that a state has had, in the order of their numbers. Immutable: a change returns a new one."""

    identities: tuple[Identity, ...] = ()
    wires: Wires = {}

    @cached_property
    def by_number(self) -> dict[int, Identity]:
        """Every class by its number, merged and removed ones included."""
        return {each.number: each for each in self.identities}

    @cached_property
    def by_name(self) -> dict[str, Identity]:
        """The classes that stand by themselves, under the names that they have now."""
        return {each.name: each for each in self.identities if not each.merged_into}

    @cached_property
    def bearers(self) -> dict[str, list[Identity]]:
        """For any name, the classes that have or had it."""
        found = defaultdict(list)
        for each in self.identities:
            for name in each.names:
                found[name].append(each)
        return dict(found)

    @cached_property
    def added(self) -> list[str]:
        """The names of the classes that are listed even with no example."""
        return [name for name, each in self.by_name.items() if each.added]

    def number_of(self, name: str) -> int:
        """The class with this name, or else the latest that had it, or else 0."""
        if name in self.by_name:
            return self.by_name[name].number
        return self.bearers[name][-1].number if name in self.bearers else 0

    def reference(self, name: str) -> Reference:
        """A reference to the class with this name, which can be followed through later renames and merges."""
        return Reference(name, self.number_of(name))

    def follow(self, reference: Reference) -> str:
        """The name that a class has now, after any renames and merges."""
        identity = self.by_number.get(reference.number)
        if not identity or reference.name not in identity.names:  # A restore may have brought other numbers.
            identity = self.by_number.get(self.number_of(reference.name))
        return self._heir(identity).name if identity else reference.name

    def kin(self, names: Iterable[str]) -> set[int]:
        """The classes that these names stand for: themselves, those merged into them, and those akin to any of them."""
        found, waiting = set(), [self.number_of(name) for name in names]
        while waiting:
            if (number := waiting.pop()) in self.by_number and number not in found:
                found.add(number)
                waiting += [*self.by_number[number].akin, *self._merged.get(number, ())]
        return found

    def places_of(self, name: str) -> list[str]:
        """The places, such as "output 1", that are wired to this class or its kin."""
        kin = self.kin([name])
        return [place for place, numbers in self.wires.items() if not kin.isdisjoint(numbers.values())]

    def including(self, names: Iterable[str]) -> "Classes":
        """A copy with the next numbers given to those names that no class has now."""
        new = [name for name in dict.fromkeys(names) if name not in self.by_name]
        if not new:
            return self
        first = max(self.by_number, default=0) + 1
        born = [
            Identity(number, name, (name,), akin=tuple(each.number for each in self.bearers.get(name, ())))
            for number, name in enumerate(new, first)
        ]
        return Classes((*self.identities, *born)).wired(self.wires)

    def edited(self, edits: Sequence[Identity]) -> tuple["Classes", tuple[Identity, ...]]:
        """A copy with these identities in place, and the edits that take that back.

        A class in a name's way is merged.
        """
        table, displaced = dict(self.by_number), {edit.number: self.by_number[edit.number] for edit in edits}
        for edit in edits:
            table[edit.number] = replace(edit, names=tuple(dict.fromkeys([*table[edit.number].names, edit.name])))
            rival = self.by_name.get(edit.name)
            if rival and not edit.merged_into and rival.number not in displaced:
                displaced[rival.number], table[rival.number] = rival, replace(rival, merged_into=edit.number)
        return Classes(tuple(table.values())).wired(self.wires), tuple(displaced.values())

    def adding(self, name: str) -> tuple["Classes", tuple[Identity, ...]]:
        """As `edited`, for a class that is added before its first example."""
        classes = self.including([name])
        return classes.edited([replace(classes.by_name[name], added=True)])

    def moved(self, name: str, new: str | None, *, merging: bool) -> tuple["Classes", tuple[Identity, ...]]:
        """As `edited`, for a rename, a merge into `new`, or with None a removal."""
        classes = self.including([name, new] if new and merging else [name])
        identity = classes.by_name[name]
        if new is None:
            return classes.edited([replace(identity, removed=True, added=False)])
        if merging:
            return classes.edited([replace(identity, merged_into=classes.by_name[new].number)])
        return classes.edited([replace(identity, name=new)])

    def wired(self, wires: Mapping[str, Mapping[str, int]]) -> "Classes":
        """A copy with these places wired. A name with no number gets the one that it had there, or else its class's."""
        bound = {
            place: {
                name: number or self.wires.get(place, {}).get(name) or self.number_of(name)
                for name, number in names.items()
            }
            for place, names in wires.items()
        }
        return Classes(self.identities, self.wires | bound)

    def continuing(self, other: "Classes") -> "Classes":
        """A backup's classes, with the numbers, names and wires that `other`, the state that it replaces, has added.

        A class that is newer than the backup goes back to its first name, and stands by itself again.
        """
        table, numbers = dict(self.by_number), {0: 0}
        standing = {name: each.number for name, each in self.by_name.items()}
        spare = itertools.count(max([*table, *other.by_number], default=0) + 1)
        for theirs in other.identities:
            first, number = theirs.names[0], theirs.number
            if not (number in table and table[number].names[0] == first):  # It is newer, or of another state.
                if namesake := next((standing[name] for name in theirs.names if name in standing), 0):
                    # Its own number stays taken.
                    table.setdefault(number, Identity(number, first, (first,), merged_into=namesake))
                    number = namesake
                else:
                    number = standing[first] = next(spare) if number in table else number
                    table[number] = Identity(number, first, (first,))
            numbers[theirs.number] = number
            table[number] = replace(table[number], names=tuple(dict.fromkeys([*table[number].names, *theirs.names])))
        wires = {place: {name: numbers[n] for name, n in names.items()} for place, names in other.wires.items()}
        return Classes(tuple(each for _, each in sorted(table.items()))).wired(self.wires | wires)

    @cached_property
    def _merged(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for each in self.identities:
            found[each.merged_into].append(each.number)
        return dict(found)

    def _heir(self, identity: Identity) -> Identity:
        while identity.merged_into:
            identity = self.by_number[identity.merged_into]
        return identity
