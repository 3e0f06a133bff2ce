"""The picture that an example keeps, so that another region or backbone can look at it again."""

import hashlib
import io
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.pictures import ORIENTATION, Picture, decode, encode_jpeg
from edge_runtime.region import WHOLE, Region

FILE_SIDE = 448
"""A file is kept with at least so many pixels each way, if it has them."""

FULL_SIZE = 1 << 16, 1 << 16
"""Asks a decoder for every pixel."""

_LONGEST_SIDE = 65_500  # JPEG's limit

# No reduced copy has ever been this small.
_TINY_SIDE = 160

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_START, _END, _COMMENT, _APPLICATIONS = 0xD8, 0xD9, 0xFE, range(0xE0, 0xF0)

# These two say how the colours are coded. At this length they hold no thumbnail and nothing else.
_COLOUR_SEGMENTS = b"\xff\xe0\x00\x10JFIF\x00", b"\xff\xee\x00\x0eAdobe"


@dataclass(frozen=True)
class StoredPicture:
    """A JPEG with no metadata."""

    jpeg: bytes
    is_full: bool
    """False for a reduced copy of a frame, which is all that formats 1 and 2 kept."""

    @cached_property
    def checksum(self) -> bytes:
        """The first 16 bytes of the JPEG's SHA-256."""
        return hashlib.sha256(self.jpeg).digest()[:16]

    @cached_property
    def size(self) -> tuple[int, int] | None:
        """The width and height, or None if they cannot be read."""
        try:
            return Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).size
        except (OSError, Image.DecompressionBombError):
            return None

    def supports(self, region: Region | None, size: tuple[int, int]) -> bool:
        """Whether it shows a frame's region in all the detail that a network with this input size would get live."""
        if self.is_full or region is None:
            return True
        if not self.size:
            return False
        return (max(self.size) <= _TINY_SIDE and min(self.size) < max(size)) or self._has(region.frame_size(size))

    def supports_detail(self, region: Region | None, size: tuple[int, int]) -> bool:
        """As `supports`, for a size at which the copy of a file may fall short too."""
        is_unreduced = self.is_full and (region is not None or min(self.size or (0, 0)) < FILE_SIDE)
        return is_unreduced or self._has((region or WHOLE).frame_size(size))

    def _has(self, least: tuple[int, int]) -> bool:
        return self.size is not None and self.size[0] >= least[0] and self.size[1] >= least[1]


class Original:
    """A picture that may yet be labelled: a small preview, and the full copy, encoded on first use. Thread-safe."""

    def __init__(self, preview: bytes, encode: Callable[[], bytes] | None = None) -> None:
        self.preview, self._encode, self._lock = preview, encode, threading.Lock()
        self._picture = StoredPicture(preview, is_full=False)
        self.stored_as: bytes | None = None
        """The checksum with which it went into a journal, if it did."""

    @property
    def size(self) -> int:
        """The bytes that `release` would free."""
        return len(self._picture.jpeg) if self._picture.is_full else 0

    def picture(self) -> StoredPicture:
        """The copy to store: the full one, encoded at the first call, or the preview if there is no other."""
        with self._lock:
            if self._encode:
                self._picture, self._encode = StoredPicture(self._encode(), is_full=True), None
            return self._picture

    def release(self) -> None:
        """Keep only the preview."""
        with self._lock:
            self._picture, self._encode = StoredPicture(self.preview, is_full=False), None


def frame_jpeg(frame: Picture) -> bytes:
    """A camera's frame at its full resolution: its own JPEG if it came as one."""
    if isinstance(frame, bytes) and _upright_jpeg_size(frame):
        return without_metadata(frame)
    return _encoded(decode(frame, FULL_SIZE), quality=95)


def file_jpeg(picture: Picture, decoded: Image.Image, side: int) -> bytes:
    """A file, with about `side` pixels on its shorter edge. `decoded` is the picture as a backbone needed it."""
    if isinstance(picture, bytes):
        size = _upright_jpeg_size(picture)
        if size and min(size) < 2 * side and len(picture) < 2 * side * side:
            return without_metadata(picture)
        if min(decoded.size) < side:
            decoded = decode(picture, (side, side))
    if (scale := side / min(decoded.size)) < 0.8:
        smaller = round(decoded.width * scale), round(decoded.height * scale)
        decoded = decoded.resize(smaller, Image.Resampling.HAMMING, reducing_gap=2.0)
    # A backbone enlarges a tiny picture, and every flaw of compression with it.
    return _encoded(decoded, quality=98 if max(decoded.size) <= _TINY_SIDE else 90)


def without_metadata(jpeg: bytes) -> bytes:
    """The same compressed pixels, with no EXIF, XMP, profile, comment or appended file. Pillow would recompress."""
    parts, at = [jpeg[:2]], 2
    while marker := _MARKER.search(jpeg, at):
        start, kind = marker.start(), marker[0][1]
        parts.append(jpeg[at:start])
        if kind in (_START, _END):
            return b"".join([*parts, bytes([0xFF, _END])])
        at = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4], "big")
        if (kind != _COMMENT and kind not in _APPLICATIONS) or jpeg.startswith(_COLOUR_SEGMENTS, start):
            parts.append(jpeg[start:at])
    return b"".join([*parts, jpeg[at:]])


def _upright_jpeg_size(data: bytes) -> tuple[int, int] | None:
    """None unless it is a JPEG that looks the same without its metadata."""
    if not data.startswith(b"\xff\xd8"):
        return None
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
    except OSError as error:
        raise BadInput(f"The picture is damaged: {error}.") from error
    return image.size if image.mode in ("RGB", "L") and image.getexif().get(ORIENTATION, 1) == 1 else None


def _encoded(image: Image.Image, quality: int) -> bytes:
    if max(image.size) > _LONGEST_SIDE:
        image = image.resize((min(image.width, _LONGEST_SIDE), min(image.height, _LONGEST_SIDE)))
    return encode_jpeg(image, quality)
