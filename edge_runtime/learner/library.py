"""Builds each class's close look from the stored patches when it is first needed, and keeps the latest in memory."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from operator import add
from pathlib import Path

from cachetools import LRUCache

from edge_runtime.backbones.embedding import FeatureSpace
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.errors import NotFound, StateDamaged
from edge_runtime.head.close.check import ClassCheck
from edge_runtime.head.close.examples import ClassPatches, PatchExample, Point
from edge_runtime.head.close.model import Grid, PatchSums
from edge_runtime.head.close.simultaneous import close_error
from edge_runtime.learner.stored_looks import look_again
from edge_runtime.limits import CLOSE_SAMPLE
from edge_runtime.store import patches
from edge_runtime.store.journal import Journal

log = logging.getLogger(__name__)

# With `fast`: 160 examples, the sums of 8 large classes, and the checks of 70 classes.
_PIECES_BYTES, _SUMS, _CHECKS_BYTES = 8_000_000, 8, 48_000_000

_APART_BYTES = 2_000_000

_OF_A_RIVAL = 32

_BLOCK = 32


@dataclass(frozen=True, slots=True)
class Roster:
    """What one class's close look is made of. Ids below 0 are from the fleet."""

    ids: tuple[int, ...]
    """Single examples, in the order of their lots."""
    sums: tuple[int, ...]
    marked: tuple[tuple[int, Point | None], ...]
    """Each with its mark, in fractions of the whole picture, unless that is stored with its patches."""


class PatchLibrary:
    """The checks for one backbone, region and detail. Thread-safe.

    It reads the journal through connections of its own, so that no answer waits for the state's lock. Stored patches
    never change, so a check depends on its rosters alone.
    """

    def __init__(self, folder: Path, encoder: Encoder, space: FeatureSpace, memory: int = _PIECES_BYTES) -> None:
        self._folder, self._encoder, self.space = folder, encoder, space
        self._lock, self._checks_lock = threading.RLock(), threading.Lock()
        self._building: dict[str, threading.Lock] = {}
        self._stack: ExitStack | None = None
        self._journal: Journal | None = None
        self._pieces = LRUCache[int, PatchExample](memory, lambda each: each.grid.nbytes)
        self._sums = LRUCache[str, tuple[frozenset[int], PatchSums | None]](_SUMS)
        self._checks = LRUCache[str, tuple[object, ClassCheck | None]](_CHECKS_BYTES, _size_of)

    def check(self, name: str, roster: Roster, rivals: Mapping[str, Roster]) -> ClassCheck | None:
        """A class's check, or None if none of its examples has patches."""
        is_current, check = self.latest(name, roster, rivals)
        if is_current:
            return check
        with self._building.setdefault(name, threading.Lock()):
            is_current, check = self.latest(name, roster, rivals)
            if not is_current:
                with self._reading():
                    own, others = self.patches(name, roster), {each: self._rival(rivals[each]) for each in rivals}
                check = ClassCheck(own, others) if own else None
                with self._checks_lock:
                    self._checks[name] = _key(roster, rivals), check
            return check

    def latest(self, name: str, roster: Roster, rivals: Mapping[str, Roster]) -> tuple[bool, ClassCheck | None]:
        """Whether the check that was last built for a class is for these rosters, and that check. It never waits."""
        with self._checks_lock:
            key, check = self._checks.get(name, (None, None))
        return key == _key(roster, rivals), check

    @cached_property
    def singles(self) -> "PatchLibrary":
        """A second library, for reading single examples while this one builds a check."""
        return self.apart()

    def patches(self, name: str, roster: Roster) -> ClassPatches | None:
        """A class's sums, sample and marked examples."""
        with self._reading():
            if not (sums := self._sums_of(name, roster)):
                return None
            sample = [each.grid for each in self.examples(roster.ids).values()]
            return ClassPatches(sums, sample, list(self.marked(roster).values()))

    def examples(self, ids: Sequence[int], most: int = CLOSE_SAMPLE) -> dict[int, PatchExample]:
        """The first of these examples that have patches."""
        with self._reading():
            found = ((id_, piece) for id_ in ids if isinstance(piece := self._piece(id_), PatchExample))
            return dict(islice(found, most))

    def marked(self, roster: Roster) -> dict[int, PatchExample]:
        """A class's marked examples, with each mark in fractions of what the patches show."""
        found, marks = {}, dict(roster.marked)
        with self._reading():
            for id_, example in self.examples(list(marks), len(marks)).items():
                if mark := marks[id_]:
                    is_frame = self._opened().pictures.is_frame(id_)
                    example = PatchExample(example.grid, self.space.region.within(mark) if is_frame else mark)
                if example.mark:
                    found[id_] = example
        return found

    def summed(self, ids: Sequence[int]) -> tuple[PatchSums | None, int]:
        """The sums of these, and how many of them had any patches."""
        parts, found = list[PatchSums](), 0
        with self._reading():
            for start in range(0, len(ids), _BLOCK):
                pieces = [piece for id_ in ids[start : start + _BLOCK] if (piece := self._piece(id_))]
                parts += [each for each in pieces if isinstance(each, PatchSums)]
                if grids := [each.grid for each in pieces if isinstance(each, PatchExample)]:
                    parts.append(PatchSums.of(grids))
                parts, found = [reduce(add, parts)] if parts else [], found + len(pieces)
        return parts[0] if parts else None, found

    def relative_error(self, name: str, roster: Roster) -> float:
        """How far a class's model is from one that NumPy solves from all its stored patches at once."""
        with self._reading():
            sums = self._sums_of(name, roster)
        with (apart := self.apart())._reading():
            return close_error(sums, filter(None, map(apart._read, [*roster.ids, *roster.sums])))

    def apart(self) -> "PatchLibrary":
        """A library with nothing in memory and a lock of its own, for long work that must hold up no answer."""
        return PatchLibrary(self._folder, self._encoder, self.space, _APART_BYTES)

    def _rival(self, roster: Roster) -> list[PatchExample]:
        return list((self.examples(roster.ids[:_OF_A_RIVAL]) | self.marked(roster)).values())

    def _sums_of(self, name: str, roster: Roster) -> PatchSums | None:
        """Step by step where that can be: the sums before, minus what has gone, plus what has come."""
        ids = frozenset([*roster.ids, *roster.sums])
        before, sums = self._sums.get(name, (frozenset(), None))
        if left := list(before - ids):
            gone, found = self.summed(left) if 2 * len(left) < len(ids) else (None, 0)
            if sums and gone and found == len(left):  # A forgotten example can no longer be read.
                sums -= gone
            else:
                before, sums = frozenset(), None
        # The sample comes last, so that it is still in memory afterwards.
        if come := self.summed([id_ for id_ in (*roster.sums, *roster.ids[::-1]) if id_ not in before])[0]:
            sums = sums + come if sums else come
        self._sums[name] = ids, sums
        return sums if sums and sums.count else None

    def _piece(self, id_: int) -> PatchExample | PatchSums | None:
        if known := self._pieces.get(id_):
            return known
        if isinstance(piece := self._read(id_), PatchExample):
            self._pieces[id_] = piece
        return piece

    def _read(self, id_: int) -> PatchExample | PatchSums | None:
        """Patches that are missing or damaged are made from the example's picture."""
        journal = self._opened()
        if (data := journal.patches.read(id_, self.space)) == b"":
            return None
        if data is not None:
            try:
                return patches.decode(data)
            except ValueError:
                log.warning("Stored patches in %s are damaged. Run `edge-runtime repair`.", self._folder)
        with suppress(NotFound, StateDamaged):
            look = look_again(journal, self._encoder, self.space, id_)() if id_ > 0 else None
            if look and look.patches is not None:
                return PatchExample(look.patches)
        return None

    def _opened(self) -> Journal:
        assert self._stack, "the journal was opened outside `_reading`"
        if not self._journal:
            self._journal = self._stack.enter_context(closing(Journal(self._folder, writable=False)))
        return self._journal

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Hold the lock. A connection that is opened meanwhile is closed with the outermost block."""
        with self._lock:
            if self._stack:
                yield
                return
            try:
                with ExitStack() as self._stack:
                    yield
            finally:
                self._stack = self._journal = None


class Shelf:
    """The library as of one snapshot."""

    def __init__(self, library: PatchLibrary, rosters: Mapping[str, Roster]) -> None:
        self.library, self.rosters = library, rosters

    def check(self, name: str, rivals: Sequence[str]) -> ClassCheck | None:
        """A class's check, or None if none of its examples has patches."""
        return self.library.check(name, self.rosters[name], {each: self.rosters[each] for each in rivals})

    def grid(self, id_: int) -> Grid | None:
        """The patches of one of this device's examples, if it has any."""
        example = self.library.singles.examples([id_]).get(id_) if id_ > 0 else None
        return example.grid if example else None


def _key(roster: Roster, rivals: Mapping[str, Roster]) -> object:
    return roster, {name: (each.ids[:_OF_A_RIVAL], each.marked) for name, each in rivals.items()}


def _size_of(entry: tuple[object, ClassCheck | None]) -> int:
    return 10_000 + (entry[1].nbytes if entry[1] else 0)
