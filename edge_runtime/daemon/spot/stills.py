"""Pictures under ids that never name another, and the hold on those that a viewer is showing."""

import threading
from collections.abc import Iterable, Set
from dataclasses import dataclass

from cachetools import Cache, LRUCache, TTLCache

from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon.spot.modes.decider import Subject

HOLD_SECONDS, HELD_BYTES = 600, 96_000_000

_LIVE = 32


@dataclass(frozen=True, slots=True)
class Still:
    """One picture of a subject. A frame or a part has one, and a visit has another whenever its best one changes."""

    subject: Subject
    embedding: Embedding

    @classmethod
    def of(cls, subject: Subject) -> "Still":
        """The picture to show: the one that was labelled, if any was, so that a second label corrects the first."""
        return cls(subject, subject.labelled or subject.embedding)

    @property
    def id(self) -> str:
        """The subject's id, and then the picture's."""
        return f"{self.subject.id}-{self.embedding.digest[:4].hex()}"

    @property
    def example(self) -> int | None:
        """What this picture became, if it was labelled."""
        return self.subject.examples.get(self.embedding.digest)

    @property
    def size(self) -> int:
        """The bytes that holding it takes, without its full picture."""
        embedding = self.embedding
        patches = 0 if embedding.patches is None else embedding.patches.nbytes
        return embedding.features.nbytes + patches + len(embedding.original.preview)


class HeldStills:
    """The pictures that viewers were given, so that each can be labelled for as long as it is shown. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cards: TTLCache[str, Still] = TTLCache(HELD_BYTES, HOLD_SECONDS, getsizeof=lambda still: still.size)
        self._live = LRUCache[str, Still](_LIVE)

    def hold(self, stills: Iterable[Still]) -> None:
        """Keep the pictures of cards, or renew their time. When the bytes run out, the least lately used go."""
        with self._lock:
            self._cards.update((each.id, each) for each in stills)

    def hold_briefly(self, still: Still) -> None:
        """Keep a live picture for as long as a tap takes to arrive."""
        with self._lock:
            self._live[still.id] = still

    def find(self, id_: str) -> Still | None:
        """The held picture with this id, or None."""
        with self._lock:
            return self._cards.get(id_) or self._live.get(id_)

    def on_cards(self) -> list[Still]:
        """The pictures that `hold` has."""
        with self._lock:
            self._cards.expire()
            return _values(self._cards)

    def passing(self) -> list[Still]:
        """The pictures that `hold_briefly` has."""
        with self._lock:
            return _values(self._live)

    def forget(self, examples: Set[int]) -> None:
        """Drop every picture of the subjects that these were taught from."""
        with self._lock:
            for cache in (self._cards, self._live):
                for still in _values(cache):
                    if is_among(still.subject, examples):
                        cache.pop(still.id, None)


def subject_of(id_: str) -> str:
    """The id of the subject that a picture's id belongs to."""
    return id_.partition("-")[0]


def is_among(subject: Subject, examples: Set[int]) -> bool:
    """Whether any of a subject's pictures became one of these examples."""
    return subject.example in examples or not examples.isdisjoint(subject.examples.copy().values())


def _values(cache: Cache[str, Still]) -> list[Still]:
    """Through the base class, since a subclass would count each as used."""
    return [Cache.__getitem__(cache, key) for key in list(cache)]
