"""Remembers which files a fit has taken in, so that a row counts once when its file grows or is corrected."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_runtime.errors import BadInput
from edge_runtime.lsq.layout import Array

LEFT_OUT, TAKEN, HELD = 0.0, 1.0, 2.0
"""What became of a file's row. A held one was in the fit before, and cannot be taken out with this file."""


@dataclass(frozen=True, slots=True, eq=False)
class FileRows:
    """The rows of one file as they were last read."""

    place: int
    """A checksum of the file's path."""
    values: Array
    fates: Array


@dataclass(frozen=True, slots=True)
class Intake:
    """What a file means for a fit."""

    known: int
    """So many of its first rows are in the fit already."""
    earlier: FileRows | None = None
    """The version that it continues or replaces."""
    replaces: bool = False


class Ledger:
    """The files in one fit: the rows of each one's latest version, and a checksum of every version."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._versions = arrays.get("inputs", np.zeros((0, 2)))
        self.files = [
            FileRows(int(place), arrays[f"values{index}"], arrays[f"fates{index}"])
            for index, place in enumerate(arrays.get("places", ()))
        ]

    def to_arrays(self) -> dict[str, Array]:
        """The arrays that make this ledger again."""
        arrays = {"inputs": self._versions, "places": np.array([each.place for each in self.files], np.float64)}
        for index, each in enumerate(self.files):
            arrays |= {f"values{index}": each.values, f"fates{index}": each.fates}
        return arrays

    def intake(self, path: Path, values: Array, replace: bool | None) -> Intake:
        """Decide what is new in a file. `replace` says whether it corrects an earlier one, if the user has said."""
        if not len(values):
            return Intake(0)
        place, newest_first = _place(path), self.files[::-1]
        known = max((int(n) for n, checksum in self._versions if _checksum(values[: int(n)]) == checksum), default=0)
        starts = [each for each in newest_first if np.array_equal(each.values, values[: len(each.values)])]
        start = max(starts, key=lambda each: (len(each.values), HELD not in each.fates), default=None)
        if start and len(start.values) >= known and not (HELD in start.fates and start.place != place):
            return Intake(len(start.values), start)
        here = [each for each in newest_first if each.place == place]
        rows = _tally(values)
        kept = {each: (_tally(each.values) & rows).total() / len(each.values) for each in newest_first}
        alike = [each for each in sorted(kept, key=lambda each: (HELD in each.fates, -kept[each])) if kept[each] >= 0.5]
        earlier = next((each for each in alike if each in here), None)
        if replace:
            if not (earlier := earlier or next(iter(alike + here), None)):
                raise BadInput(f"The fit knows no earlier version of {path} to replace. Start a new --state.")
        elif replace is not None or not alike or (known and not earlier):
            return Intake(known)
        elif not earlier or _has_moved_on(earlier.values, values):
            raise BadInput(
                f"{path} repeats most rows of a file that is in the fit. If it is a correction of that file, "
                "give --replace. If all its rows are further measurements, give --append."
            )
        if HELD in earlier.fates:
            raise BadInput(f"{path} has changed, and its earlier rows cannot be taken out. Start a new --state.")
        return Intake(0, earlier, replaces=True)

    def record(self, path: Path, values: Array, intake: Intake, taken: Array) -> None:
        """Note a file's rows. `taken` says which of the new ones went into the fit."""
        before = intake.earlier.fates if intake.earlier and not intake.replaces else np.full(intake.known, HELD)
        is_unchanged = len(values) == intake.known
        if not len(values) or (is_unchanged and intake.earlier):  # A copy does not move the file.
            return
        self.drop(intake.earlier)
        self.files.append(FileRows(_place(path), values, np.concatenate([before, np.where(taken, TAKEN, LEFT_OUT)])))
        self._versions = np.unique(np.vstack([self._versions, [len(values), _checksum(values)]]), axis=0)

    def drop(self, file: FileRows | None) -> None:
        """Forget a file's rows."""
        self.files = [each for each in self.files if each is not file]


def _has_moved_on(earlier: Array, values: Array) -> bool:
    """Whether a log has lost its first rows and gained others, which is no correction."""
    starts = np.flatnonzero((earlier == values[0]).all(axis=1))
    overlaps = (earlier[start:] for start in starts[starts > 0][:100])
    return any(
        len(earlier) / 2 <= len(each) < len(values) and np.array_equal(each, values[: len(each)]) for each in overlaps
    )


def _tally(values: Array) -> Counter[bytes]:
    return Counter(row.tobytes() for row in values)


def _place(path: Path) -> int:
    return _short_hash(os.fsencode(path.resolve()))


def _checksum(values: Array) -> int:
    return _short_hash(values.tobytes())


def _short_hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:6], "little")  # It fits a double.
