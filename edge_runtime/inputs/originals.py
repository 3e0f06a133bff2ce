"""The picture that an example keeps, so that another region or backbone can look at it again."""

import hashlib
import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from edge_runtime.inputs.jpeg import without_metadata
from edge_runtime.inputs.pictures import Picture, decode, encode_jpeg, plain_jpeg
from edge_runtime.region import WHOLE, Region

FILE_SIDE = 448
"""A file is kept with at least so many pixels each way, if it has them."""

FULL_SIZE = 1 << 16, 1 << 16
"""Asks a decoder for every pixel."""

_LONGEST_SIDE = 65_500  # JPEG's limit

# No reduced copy has ever been this small.
_TINY_SIDE = 160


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
    if isinstance(frame, bytes) and (plain := plain_jpeg(frame)):
        return without_metadata(plain[0])
    return _encoded(decode(frame, FULL_SIZE), quality=95)


def file_jpeg(picture: Picture, decoded: Image.Image, side: int) -> bytes:
    """A file, with about `side` pixels on its shorter edge. `decoded` is the picture as a backbone needed it."""
    if isinstance(picture, bytes):
        if len(picture) < 2 * side * side and (plain := plain_jpeg(picture)) and min(plain[1]) < 2 * side:
            return without_metadata(plain[0])
        if min(decoded.size) < side:
            decoded = decode(picture, (side, side))
    if (scale := side / min(decoded.size)) < 0.8:
        smaller = round(decoded.width * scale), round(decoded.height * scale)
        decoded = decoded.resize(smaller, Image.Resampling.HAMMING, reducing_gap=2.0)
    # A backbone enlarges a tiny picture, and every flaw of compression with it.
    return _encoded(decoded, quality=98 if max(decoded.size) <= _TINY_SIDE else 90)


def _encoded(image: Image.Image, quality: int) -> bytes:
    if max(image.size) > _LONGEST_SIDE:
        image = image.resize((min(image.width, _LONGEST_SIDE), min(image.height, _LONGEST_SIDE)))
    return encode_jpeg(image, quality)
