"""The latest frames and decisions by id, in bounded memory, so that they can still be labelled."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace

from edge_runtime.backbones.embedding import Features
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.review import ReviewQueue
from edge_runtime.daemon.spot.stills import HeldStills, Still, is_among, subject_of
from edge_runtime.errors import NotFound
from edge_runtime.head import Prediction
from edge_runtime.store.classes import Classes

FRAMES, DECISIONS = 200, 100

# Full pictures are large. A passing frame keeps its own for as long as a tap or a press takes, and then while these
# bytes last. A frame that has given it up can still be labelled, with its exact features and its preview.
_FRESH_SECONDS, _PASSING_BYTES, _ALL_BYTES = 5.0, 4_000_000, 160_000_000


class Changes:
    """Tells viewers that there is something new to look at."""

    def __init__(self) -> None:
        self.revision = time.time_ns() // 1000  # Unlike any from before a restart.
        self.closed = False
        self._subscribers: set[Callable[[], None]] = set()

    def subscribe(self, changed: Callable[[], None]) -> None:
        """Have `changed` called after each change. It must not wait for anything."""
        self._subscribers.add(changed)

    @contextmanager
    def subscribed(self, changed: Callable[[], None]) -> Iterator[None]:
        """As `subscribe`, for the length of a block."""
        self.subscribe(changed)
        try:
            yield
        finally:
            self._subscribers.discard(changed)

    def close(self) -> None:
        """Wake every viewer, and mark that nobody should wait any longer."""
        self.closed = True
        self.announce()

    def announce(self) -> None:
        """Raise the revision, and call every subscriber."""
        self.revision += 1
        for subscriber in self._subscribers.copy():
            subscriber()


@dataclass(frozen=True, slots=True)
class Decision:
    """One entry in the list of recent decisions."""

    subject: Subject
    prediction: Prediction
    classes: Classes
    """As they were when it was made."""
    at: float
    features: Features
    """What it was made from. A visit's features change as it goes on."""


class RecentFrames:
    """One spot's latest frames, decisions and review queue. Thread-safe."""

    def __init__(self) -> None:
        self.changes, self.review, self.held = Changes(), ReviewQueue(), HeldStills()
        self._lock = threading.Lock()
        self._frames: dict[str, Decision] = {}
        self._decisions: deque[Decision] = deque(maxlen=DECISIONS)

    def add(self, subject: Subject, prediction: Prediction, classes: Classes, *, is_news: bool) -> None:
        """Keep a frame and tell the viewers.

        With `is_news` it is listed as a decision. The list is a record of what was answered: more looks at a visit
        revise its entry, while a label or a new head does not.
        """
        decision = Decision(subject, prediction, classes, time.monotonic(), subject.features)
        with self._lock:
            place = next((n for n, each in enumerate(self._decisions) if each.subject is subject), None)
            before = self._frames.get(subject.id) if place is None else self._decisions[place]
            if before and subject.labelled:
                decision = before
            elif before and place is not None:
                decision = before if before.features is subject.features else replace(decision, at=before.at)
            self._frames[subject.id] = decision
            if len(self._frames) > FRAMES:
                del self._frames[next(iter(self._frames))]
            if place is not None:
                self._decisions[place] = decision
            elif is_news:
                self._decisions.append(decision)
        subject.answer = classes.reference(prediction.label) if prediction.label else None
        self.changes.announce()

    def trim(self) -> None:
        """Hold the full pictures within their bytes, the newest first."""
        subjects = [*(each.subject for each in self.decisions()), *self.review.subjects()]
        listed = {each.embedding.original: each.at for each in subjects}
        listed |= {each.embedding.original: each.subject.at for each in self.held.on_cards()}
        times = {each.embedding.original: each.subject.at for each in self.held.passing()}
        with self._lock:
            times |= {each.subject.embedding.original: each.subject.at for each in self._frames.values()} | listed
        fresh_since, passing, total = time.monotonic() - _FRESH_SECONDS, 0, 0
        for original in sorted((each for each in times if each.size), key=lambda each: -times[each]):
            if original not in listed and times[original] < fresh_since:
                passing += original.size
                is_over = passing > _PASSING_BYTES
            else:
                total += original.size
                is_over = total > _ALL_BYTES
            if is_over:
                original.release()

    def forget(self, examples: Set[int]) -> None:
        """Drop the frames that these were taught from."""
        self.review.forget(examples)
        self.held.forget(examples)
        with self._lock:
            self._frames = {id_: each for id_, each in self._frames.items() if not is_among(each.subject, examples)}
            self._decisions = deque(
                (each for each in self._decisions if not is_among(each.subject, examples)), DECISIONS
            )
        self.changes.announce()

    def decisions(self) -> list[Decision]:
        """The recent decisions, newest first."""
        with self._lock:
            return list(reversed(self._decisions))

    def find(self, id_: str) -> Subject:
        """The frame, part or visit with this id. Raises NotFound if it is gone."""
        return self.still(id_).subject

    def still(self, id_: str) -> Still:
        """The picture with this id, or for a subject's id the one that a press labels. Raises NotFound if gone."""
        if held := self.held.find(id_):
            return held
        if subject := self._subject(subject_of(id_)):
            for still in (Still.of(subject), Still(subject, subject.embedding)):
                if id_ in (subject.id, still.id):
                    return still
        raise NotFound("That frame is gone. Only the latest are kept, and none across a restart.")

    def _subject(self, id_: str) -> Subject | None:
        if decision := self._frames.get(id_):
            return decision.subject
        return self.review.find(id_) or next(
            (each.subject for each in self.decisions() if each.subject.id == id_), None
        )
