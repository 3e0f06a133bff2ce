"""What commands say about examples, classes and the steps that changed them."""

from dataclasses import dataclass
from typing import Literal

LabelKind = Literal["teach", "press", "relabel", "rename", "merge", "remove", "forget", "class addition", "keep"]


SettingKind = Literal["region", "window", "budget", "strictness", "detail", "mark", "refit", "rollback", "restore"]


FleetKind = Literal["fleet merge", "fleet drop", "fleet admit", "fleet leave"]


SpotKind = Literal["spot addition", "spot removal"]
Kind = Literal[LabelKind, SettingKind, FleetKind, SpotKind]


@dataclass(frozen=True, slots=True)
class Example:
    """A stored example: its label, and where and when it came from."""

    id: int
    label: str
    source: str
    taught: float
    """Unix time, as good as the device's clock was. Order comes from `id`."""
    sits_out: bool
    """It does not count now, since its picture has too little detail for this region and backbone."""


@dataclass(frozen=True, slots=True)
class Taught:
    """The result of giving one picture a label."""

    id: int
    label: str
    previous: str | None
    """The picture's label before, which may be the same, or None if it is new."""


@dataclass(frozen=True, slots=True)
class Step:
    """One change by a person, which an undo takes back whole."""

    step: int
    kind: Kind
    examples: int
    """How many had their label changed."""
    classes: dict[str, int]
    """The labels that the step gave them."""
    previous: dict[str, int]
    """The labels that they had before, where they had any."""
    description: str
    undone: bool
    final: bool
    """It cannot be taken back."""


@dataclass(frozen=True, slots=True)
class StepTaken:
    """A step that has just been made, undone or redone."""

    action: Literal["made", "undone", "redone"]
    step: Step


@dataclass(frozen=True, slots=True)
class ClassInfo:
    """One class: its examples, its number, its former names and what is wired to it."""

    name: str
    examples: int
    """Those that are stored, a fleet's included."""
    number: int
    """From 1. It never changes, and is never given to another class."""
    sitting_out: int
    formerly: list[str]
    """The names that lead to it from before renames and merges."""
    wired_to: list[str]
    """Such as "output 1", as of the daemon's latest start."""


@dataclass(frozen=True, slots=True)
class Forgotten:
    """The result of a forget: how many examples were erased, and where copies may remain."""

    examples: int
    unreached: list[str]
    """Each place where a copy may remain, with what to do about it."""
