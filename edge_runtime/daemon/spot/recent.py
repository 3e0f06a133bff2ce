"""The latest frames and decisions by id, in bounded memory, so that they can still be labelled."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace

from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.review import ReviewQueue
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


class RecentFrames:
    """One spot's latest frames, decisions and review queue. Thread-safe."""

    def __init__(self) -> None:
        self.changes, self.review = Changes(), ReviewQueue()
        self._lock = threading.Lock()
        self._frames: dict[str, Subject] = {}
        self._decisions: deque[Decision] = deque(maxlen=DECISIONS)

    def add(self, subject: Subject, prediction: Prediction, classes: Classes, *, is_news: bool) -> None:
        """Keep a frame and tell the viewers.

        It revises its own decision, or with `is_news` is listed as a new one.
        """
        with self._lock:
            self._frames[subject.id] = subject
            if len(self._frames) > FRAMES:
                del self._frames[next(iter(self._frames))]
            place = next((n for n, each in enumerate(self._decisions) if each.subject is subject), None)
            if place is not None:
                self._decisions[place] = replace(self._decisions[place], prediction=prediction, classes=classes)
            elif is_news:
                self._decisions.append(Decision(subject, prediction, classes, time.monotonic()))
        subject.answer = classes.reference(prediction.label) if prediction.label else None
        self.changes.announce()

    def trim(self) -> None:
        """Hold the full pictures within their bytes, the newest first."""
        listed = {*(each.subject for each in self.decisions()), *self.review.subjects()}
        with self._lock:
            subjects = listed.union(self._frames.values())
        fresh_since, passing, total = time.monotonic() - _FRESH_SECONDS, 0, 0
        for subject in sorted((each for each in subjects if each.embedding.original.size), key=lambda each: -each.at):
            original = subject.embedding.original
            if subject not in listed and subject.at < fresh_since:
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
        with self._lock:
            self._frames = {id_: each for id_, each in self._frames.items() if each.example not in examples}
            self._decisions = deque(
                (each for each in self._decisions if each.subject.example not in examples), DECISIONS
            )
        self.changes.announce()

    def decisions(self) -> list[Decision]:
        """The recent decisions, newest first."""
        with self._lock:
            return list(reversed(self._decisions))

    def find(self, id_: str) -> Subject:
        """The frame with this id, among the latest, the queued and the decided. Raises NotFound if it is gone."""
        if subject := self._frames.get(id_) or self.review.find(id_):
            return subject
        for decision in self.decisions():
            if decision.subject.id == id_:
                return decision.subject
        raise NotFound("That frame is gone. Only the latest are kept, and none across a restart.")
