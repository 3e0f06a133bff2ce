"""What a step touches. Two steps that share nothing give the same state in either order."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from edge_runtime.results.examples import Kind
from edge_runtime.store.changes import Change
from edge_runtime.store.records import Move

_STATE, _MODEL, _NAMES = "state", "model", "names"

# What steps of these kinds change, beside examples and classes. A fleet pins the model and brings class names.
_CHANGED: dict[Kind, set[Hashable]] = {
    "restore": {_STATE},
    "refit": {_MODEL},
    "rollback": {_MODEL},
    "fleet merge": {_MODEL, _NAMES},
    "fleet drop": {_MODEL, _NAMES},
    "fleet admit": {_MODEL, _NAMES},
    "fleet leave": {_MODEL, _NAMES},
    "region": {"region"},
    "window": {"window"},
    "budget": {"budget"},
    "strictness": {"strictness"},
    "detail": {"detail"},
}


@dataclass(frozen=True, slots=True)
class Footprint:
    """The things that a step changes, and those that it only relies on."""

    changed: set[Hashable]
    used: set[Hashable]

    @classmethod
    def of(cls, kind: Kind, moves: Sequence[Move], change: Change) -> "Footprint":
        """The footprint of one step."""
        changed: set[Hashable] = {*(move.id for move in moves), *change.marks, *change.kept, *_CHANGED.get(kind, ())}
        changed |= {("spot", name) for name in change.spots}
        names = {name for move in moves for name in (move.old, move.new) if name}
        names |= {name for each in change.identities for name in each.names}
        classes: set[Hashable] = {("class", name) for name in [*names, *change.names]}
        if change.identities:
            return cls(changed | classes, {_STATE, _NAMES})
        return cls(changed, classes | {_STATE})

    def meets(self, other: "Footprint") -> bool:
        """Whether either changes something that the other changes or relies on."""
        return bool(self.changed & (other.changed | other.used) or other.changed & self.used)
