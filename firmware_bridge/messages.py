"""The lines on the wire, to and from bytes. docs/serial.md specifies them."""

import binascii
import re
from dataclasses import dataclass

BAUD = 115_200
MAX_LINE = 96

_CHECKED = re.compile(rb"\$([A-Z]+)((?: \d{1,10})*)\*([0-9A-F]{4})\Z")

# What may stand before a whole bare line: a board's start-up noise, or the stump of a line cut short.
_BARE = re.compile(rb"(?:.*[^ -~\t]|PR?E?S{0,2} ?\d*)??\s*(PRESS|TRIGGER)\b(?!.*PRESS)(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Checked:
    """A line with a checksum: a word and whole numbers."""

    word: str
    numbers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Bare:
    """A line with no checksum, as a person or a home-made sketch sends it."""

    word: str
    rest: str


def checked(word: str, *numbers: int) -> bytes:
    """Encode a word and whole numbers as a line with a checksum.

    >>> checked("HELLO", 0)
    b'$HELLO 0*2C5A\\n'
    """
    body = " ".join([word, *map(str, numbers)]).encode()
    return b"$%s*%04X\n" % (body, _checksum(body))


def bare_answer(counted: bool, words: str) -> bytes:
    """Encode the answer to a bare line: ACK if it counted and NAK if not, followed by `words`."""
    text = " ".join(["ACK" if counted else "NAK", *words.split()])
    return text.encode("ascii", "backslashreplace") + b"\n"


def wire_time(size: int) -> float:
    """Compute the seconds that `size` bytes take on the serial line."""
    return size * 10 / BAUD


class LineReader:
    """An incremental parser from bytes to messages. A line that is neither kind of message is dropped as noise."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[Checked | Bare]:
        """Take in bytes, and return the messages that they complete."""
        *lines, rest = re.split(rb"[\r\n]", self._partial + data)
        self._partial = rest[-MAX_LINE:]
        return [message for line in lines if (message := _parse(line[-MAX_LINE:]))]


def _parse(line: bytes) -> Checked | Bare | None:
    if match := _CHECKED.search(line):
        word, numbers, checksum = match.groups()
        intact = _checksum(word + numbers) == int(checksum, 16)
        return Checked(word.decode(), tuple(map(int, numbers.split()))) if intact else None
    if match := _BARE.fullmatch(line):
        return Bare(match[1].decode().upper(), match[2].decode("ascii", "replace").strip())
    return None


def _checksum(body: bytes) -> int:
    """CRC-16/CCITT-FALSE"""
    return binascii.crc_hqx(body, 0xFFFF)
