"""A contribution as retained messages that any broker takes and a slow link can carry. It does no I/O.

Under a device's topic, `contribution`, `contribution/1` and so on hold the pieces, each after the CRC-32 of the whole.
`revision` announces them once all are there. `upload` says how far they have come, so that an upload can be resumed.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from edge_runtime.results.fleet import Export

PIECE = 32_000
MAX_BYTES = 1_000_000_000

REVISION, UPLOAD, CONTRIBUTION = "revision", "upload", "contribution"

WINDOW = 4
"""So many pieces of one contribution are under way at a time."""

_NOTED_EVERY = 4

Message = tuple[str, bytes]
"""The end of a topic, and a payload. An empty one clears what is retained."""


class Announcement(NamedTuple):
    """What a device says of its latest contribution: the revision, the size in bytes and the CRC-32."""

    revision: int
    size: int
    checksum: int

    @property
    def pieces(self) -> int:
        """How many pieces the contribution is cut into."""
        return -(-self.size // PIECE)

    @property
    def tag(self) -> bytes:
        """The four bytes of checksum that each piece begins with."""
        return self.checksum.to_bytes(4, "big")

    @classmethod
    def parse(cls, payload: bytes) -> "Announcement":
        """Read a `revision` message. Raises ValueError if it is malformed."""
        revision, size, checksum = _numbers(payload)
        if not (0 < size <= MAX_BYTES and checksum < 2**32):
            raise ValueError
        return cls(revision, size, checksum)


class Progress(NamedTuple):
    """What a broker holds of this device."""

    checksum: int = 0
    done: int = 0
    """So many pieces of that contribution."""
    extent: int = 1
    """No piece of any contribution lies at this place or beyond."""

    @classmethod
    def parse(cls, payload: bytes) -> "Progress":
        """Read an `upload` message. Raises ValueError if it is malformed."""
        checksum, done, extent = _numbers(payload)
        return cls(checksum, done, min(extent, MAX_BYTES // PIECE))


class Upload:
    """The messages that lead from what a broker holds to this export, or with None to nothing. Their order matters."""

    def __init__(self, export: Export | None, progress: Progress) -> None:
        self.export, self.progress = export, progress
        self.messages = self._sending(export) if export else self._withdrawing()

    def _sending(self, export: Export) -> Iterator[Message]:
        whole = Announcement(export.revision, len(export.data), zlib.crc32(export.data))
        extent = max(self.progress.extent, whole.pieces)
        first = self.progress.done if self.progress.checksum == whole.checksum else 0
        for place in range(first, whole.pieces):
            if (place - first) % _NOTED_EVERY == 0:
                yield self._noting(Progress(whole.checksum, place, extent))
            yield piece_topic(place), whole.tag + export.data[place * PIECE : (place + 1) * PIECE]
        yield from ((piece_topic(place), b"") for place in range(whole.pieces, extent))
        yield self._noting(Progress(whole.checksum, whole.pieces, whole.pieces))
        yield REVISION, b"%d %d %d" % whole

    def _withdrawing(self) -> Iterator[Message]:
        yield REVISION, b""
        yield self._noting(Progress(extent=self.progress.extent))
        yield from ((piece_topic(place), b"") for place in range(self.progress.extent))
        yield UPLOAD, b""

    def _noting(self, progress: Progress) -> Message:
        self.progress = progress
        return UPLOAD, b"%d %d %d" % progress


class Download:
    """Collects the pieces of one contribution, a few at a time."""

    def __init__(self, announcement: Announcement) -> None:
        self.announcement, self._pieces = announcement, dict[int, bytes]()
        self.asked: dict[str, int] = {}
        """The end of each topic that is waited for, with its place."""
        self._next = 0

    def ask(self) -> list[str]:
        """The topics to subscribe to now."""
        places = range(self._next, min(self._next + WINDOW - len(self.asked), self.announcement.pieces))
        new = {piece_topic(place): place for place in places}
        self.asked, self._next = self.asked | new, self._next + len(new)
        return list(new)

    def take(self, topic: str, payload: bytes) -> bool:
        """Keep a piece. Returns False for one that was not asked for, or is of another revision."""
        if topic not in self.asked or not payload.startswith(self.announcement.tag) or len(payload) > 4 + PIECE:
            return False
        self._pieces[self.asked.pop(topic)] = payload[4:]
        return True

    def whole(self) -> bytes | None:
        """The contribution's bytes, or None while a piece is missing."""
        if len(self._pieces) < self.announcement.pieces:
            return None
        return b"".join(piece for _, piece in sorted(self._pieces.items()))


def piece_topic(place: int) -> str:
    """The end of the topic that holds the piece at this place."""
    return f"{CONTRIBUTION}/{place}" if place else CONTRIBUTION


def _numbers(payload: bytes) -> list[int]:
    numbers = [int(word) for word in payload[:99].split()]
    if not all(0 <= number <= 2**53 for number in numbers):
        raise ValueError
    return numbers
