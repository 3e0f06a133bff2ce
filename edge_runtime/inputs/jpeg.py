"""Works on a JPEG's segments without recompressing it: sets its metadata aside, and supplies a missing end marker."""

import io
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from PIL import Image

from edge_runtime.errors import BadInput

START_MARKER, END_MARKER = b"\xff\xd8", b"\xff\xd9"

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
_START, _END, _SCAN, _COMMENT, _APPLICATIONS = 0xD8, 0xD9, 0xDA, 0xFE, range(0xE0, 0xF0)
_JFIF, _ADOBE = 0xE0, 0xEE

# These two say how the colours are coded. At this length they hold no thumbnail and nothing else.
_COLOUR_SEGMENTS = b"\xff\xe0\x00\x10JFIF\x00", b"\xff\xee\x00\x0eAdobe"

_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_COEFFICIENTS = 64


class _Segment(NamedTuple):
    kind: int
    start: int
    end: int


def open_jpeg(data: bytes) -> Image.Image:
    """Read a JPEG's header. Pillow meets the metadata only in `getexif`, so a flaw there cannot refuse the picture."""
    parts: list[bytes] = []
    at, exif, xmp = 0, b"", b""
    for kind, start, end in takewhile(lambda each: each.kind != _SCAN, _segments(data)):
        if kind in _APPLICATIONS and kind not in (_JFIF, _ADOBE):
            parts.append(data[at:start])
            at, body = end, data[start + 4 : end]
            exif = exif or (body if body.startswith(_EXIF) else b"")
            xmp = body if body.startswith(_XMP) else xmp
    image = Image.open(io.BytesIO(b"".join([*parts, data[at:]])), formats=["JPEG"])
    image.info |= {"exif": exif, "xmp": xmp}
    return image


def without_metadata(data: bytes) -> bytes:
    """The same compressed pixels, with no EXIF, XMP, profile, comment or appended file. Pillow would recompress."""
    parts: list[bytes] = []
    at = 0
    for kind, start, end in _segments(data):
        if kind in (_START, _END):
            return b"".join([*parts, data[at:start], END_MARKER])
        if (kind == _COMMENT or kind in _APPLICATIONS) and not data.startswith(_COLOUR_SEGMENTS, start):
            parts.append(data[at:start])
            at = end
    return b"".join([*parts, data[at:]])


def with_end_marker(data: bytes) -> bytes:
    """The JPEG with its end marker, which some cameras leave out. Raises BadInput if picture data is missing too."""
    if data.endswith(END_MARKER):
        return data
    segments = list(_segments(data))
    if segments and segments[-1].kind == _END:
        return data
    if segments and segments[-1].kind == _START:
        data = data[: segments[-1].start]
    data = data.rstrip(b"\xff")
    scans = [each for each in segments if each.kind == _SCAN]
    if not (scans and _has_every_scan(data, scans) and _last_scan_is_whole(data, scans[-1])):
        raise BadInput("The picture is damaged: the file ends before its picture data does. Copy or save it again.")
    return data + END_MARKER


def _segments(data: bytes) -> Iterator[_Segment]:
    """The segments, up to the end marker or the start of another picture."""
    at = len(START_MARKER)
    while marker := _MARKER.search(data, at):
        start, kind = marker.start(), marker[0][1]
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        yield _Segment(kind, start, at)
        if kind in (_START, _END):
            return


def _has_every_scan(data: bytes, scans: list[_Segment]) -> bool:
    """Whether the scans' headers promise the last bit of each coefficient of each component."""
    if scans[-1].end >= len(data):
        return False
    image = open_jpeg(data)
    promised: set[tuple[int, int]] = set()
    for scan in scans:
        components, (first, last, bits) = data[scan.start + 5 : scan.end - 3 : 2], data[scan.end - 3 : scan.end]
        if not image.info.get("progressive"):
            first, last, bits = 0, _COEFFICIENTS - 1, 0
        if not bits & 0x0F:
            promised.update((component, each) for component in components for each in range(first, last + 1))
    return len(promised) == _COEFFICIENTS * len(image.getbands())


def _last_scan_is_whole(data: bytes, scan: _Segment) -> bool:
    """Whether the pixels are the same whatever follows the data. libjpeg silently makes up what is missing."""
    restart = bytes([0xFF, 0xD0 + len(_RESTART_MARKER.findall(data, scan.end)) % 8])

    def pixels(filler: bytes) -> bytes:
        image = open_jpeg(data + filler + restart + filler + END_MARKER)
        if not image.info.get("progressive"):  # Its last scan holds only detail, which a reduced picture would hide.
            image.draft(None, (1, 1))
        return image.tobytes()

    return pixels(bytes(64)) == pixels(b"\xd6\x9b\x6d\xb5" * 16)
