"""The latest frames and decisions by id, in bounded memory, so that they can still be labelled."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from edge_runtime.daemon.deciding.decider import Subject
from edge_runtime.daemon.review import ReviewQueue
from edge_runtime.errors import NotFound
from edge_runtime.head import Prediction

FRAMES, DECISIONS = 200, 100


class Changes:
    """Tells viewers that there is something new to look at."""

    def __init__(self) -> None:
        self.revision = time.time_ns() // 1000  # Unlike any from before a restart.
        self.closed = False
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, changed: Callable[[], None]) -> None:
        """`changed` must not wait for anything."""
        self._subscribers.append(changed)

    def close(self) -> None:
        """Nobody should wait any longer."""
        self.closed = True
        self.announce()

    def announce(self) -> None:
        self.revision += 1
        for subscriber in self._subscribers:
            subscriber()


@dataclass(slots=True)
class Decision:
    subject: Subject
    prediction: Prediction
    at: float


class Gallery:
    def __init__(self) -> None:
        self.changes, self.review = Changes(), ReviewQueue()
        self._lock = threading.Lock()
        self._frames: dict[str, Subject] = {}
        self._decisions: deque[Decision] = deque(maxlen=DECISIONS)

    def add(self, subject: Subject, prediction: Prediction, *, is_news: bool) -> None:
        with self._lock:
            self._frames[subject.id] = subject
            if len(self._frames) > FRAMES:
                del self._frames[next(iter(self._frames))]
            if self._decisions and self._decisions[-1].subject is subject:
                self._decisions[-1].prediction = prediction
            elif is_news:
                self._decisions.append(Decision(subject, prediction, time.monotonic()))
        subject.answer = prediction.label
        self.changes.announce()

    def decisions(self) -> list[Decision]:
        """Newest first."""
        with self._lock:
            return list(reversed(self._decisions))

    def find(self, id_: str) -> Subject:
        if subject := self._frames.get(id_) or self.review.find(id_):
            return subject
        for decision in self.decisions():
            if decision.subject.id == id_:
                return decision.subject
        raise NotFound("That frame is gone. Only the latest are kept, and none across a restart.")
