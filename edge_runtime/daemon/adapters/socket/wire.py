"""The commands that other processes can give to the daemon."""

from typing import Any

from edge_runtime.head import Prediction
from edge_runtime.learner.learner import Status
from edge_runtime.learner.replay import Verification
from edge_runtime.learner.state_encoder import Prepared
from edge_runtime.region import Region
from edge_runtime.results.reports import (
    ClassInfo,
    Export,
    FleetStatus,
    Forgotten,
    Meeting,
    Member,
    Merged,
    Refitted,
    Suspect,
)
from edge_runtime.results.status import SignInLink, Summary
from edge_runtime.store.records import Example, Taught
from edge_runtime.store.steps import Step

# Each command's arguments and result. Pictures are bytes: the daemon opens no path for a client.
COMMANDS: dict[str, tuple[Any, Any]] = {
    "teach_batch": (tuple[list[tuple[bytes, str, str]], int | None], tuple[list[Taught | str], int | None]),
    "predict_batch": (tuple[list[bytes]], list[Prediction | str]),
    "undo": (tuple[int | None], Step),
    "redo": (tuple[int | None], Step),
    "steps": (tuple[int], list[Step]),
    "classes": (tuple[()], list[ClassInfo]),
    "class_names": (tuple[()], list[str]),
    "relabel": (tuple[str | int, ...], list[Taught]),
    "forget": (tuple[int, ...], Forgotten),
    "rename_class": (tuple[str, str], int),
    "merge_classes": (tuple[str, str], int),
    "remove_class": (tuple[str], int),
    "set_region": (tuple[Region], int),
    "examples": (tuple[str | None], list[Example]),
    "picture": (tuple[int], bytes),
    "status": (tuple[()], Status),
    "verify": (tuple[()], Verification),
    "rebuild": (tuple[()], None),
    "suspects": (tuple[int], list[Suspect]),
    "set_window": (tuple[int | None], None),
    "set_budget": (tuple[int | None], None),
    "refit": (tuple[Prepared | None], Refitted),
    "roll_back": (tuple[()], Refitted),
    "restore": (tuple[()], tuple[int, str | None]),
    "fleet.status": (tuple[()], FleetStatus),
    "fleet.export": (tuple[str | None], Export),
    "fleet.merge": (tuple[list[bytes], bool], list[Merged | str]),
    "fleet.set_dropped": (tuple[str, bool], Member),
    "fleet.leave": (tuple[bool], int),
    "fleet.join": (tuple[()], None),
    "fleet.note_meeting": (tuple[Meeting | None], None),
    "fleet.hear_of": (tuple[int], bool),
    "summary": (tuple[()], Summary),
    "link": (tuple[()], SignInLink),
}
