"""Finds JPEG pictures in a stream of bytes."""

import re
from collections.abc import Iterator

MAX_FRAME = 32_000_000

START, _END = b"\xff\xd8\xff", b"\xff\xd9"
_FILL, _SCAN = 0xFF, 0xDA

_LENGTH = re.compile(rb"content-length: *(\d{1,9})", re.IGNORECASE)

# A part's boundary and headers are shorter than this.
_MAX_TEXT = 4096


class JpegSplitter:
    """Splits a pipe or an MJPEG response into pictures, and passes over any text between them.

    Cameras put the multipart boundary before a frame or after it, and some misname it, so it is never needed. A
    picture ends at its end marker. Without one it ends at the boundary, at the next picture or at its stated length.
    """

    def __init__(self, boundary: bytes = b"") -> None:
        self._buffer = bytearray()
        self._delimiter = (b"\n" if boundary.startswith(b"--") else b"\n--") + boundary if boundary else None
        self._searched = 0  # No picture ends before this offset.

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Take more bytes, and yield each picture that they complete."""
        buffer = self._buffer
        buffer += data
        while (start := buffer.find(START)) >= 0 and (end := self._end(start)):
            picture, self._searched = bytes(buffer[start:end]), 0
            del buffer[:end]
            yield picture
        if start < 0:
            del buffer[:-_MAX_TEXT]
        elif len(buffer) > MAX_FRAME:
            buffer.clear()
            self._searched = 0

    def finish(self) -> Iterator[bytes]:
        """At the end of the stream, yield a last picture that nothing has ended."""
        if (start := self._buffer.find(START)) >= 0:
            yield bytes(self._buffer[start:])

    def _end(self, start: int) -> int | None:
        buffer, at = self._buffer, start + 2
        # Tables in the header may hold any bytes, a whole thumbnail included, so step over them.
        while at + 4 <= len(buffer) and buffer[at] == 0xFF and buffer[at + 1] != _SCAN:
            at += 1 if buffer[at + 1] == _FILL else 2 + int.from_bytes(buffer[at + 2 : at + 4], "big")
        if at + 4 > len(buffer):
            return None
        since = max(at, self._searched)
        self._searched = len(buffer) - len(self._delimiter or START)
        ends = []
        if (marker := buffer.find(_END, since)) >= 0:
            ends.append(marker + len(_END))
        if self._delimiter and (boundary := buffer.find(self._delimiter, since)) >= 0:
            ends.append(boundary - (buffer[boundary - 1] == ord("\r")))
        if (following := buffer.find(START, since)) >= 0 and following < min(ends, default=len(buffer)):
            text = buffer.rfind(b"\r\n--", max(at, following - _MAX_TEXT), following)
            ends.append(text if text >= 0 else following)
        if ends:
            return min(ends)
        lengths = _LENGTH.findall(buffer, 0, start)
        return end if lengths and at < (end := start + int(lengths[-1])) <= len(buffer) else None
