"""Decodes any ordinary picture to upright 8-bit RGB."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from edge_runtime.errors import BadInput
from edge_runtime.inputs.depth import load_in_8_bits, to_8_bits
from edge_runtime.inputs.jpeg import START_MARKER, open_jpeg, with_end_marker

Picture = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_BYTES = 128_000_000
MAX_PIXELS = 100_000_000

# A fixed list, because some of Pillow's other formats start outside programs.
_FORMATS = ("PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")

_ORIENTATION = 0x0112  # The EXIF tag
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_PREVIEW_SIDE = 640


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Read a file's bytes. Raises BadInput if it is too large or cannot be read."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise BadInput(f"The file is larger than {MAX_BYTES // 10**6} MB. Save a smaller copy.")
            return file.read(MAX_BYTES)
    except OSError as error:
        raise BadInput(f"The file cannot be read: {error.strerror}.") from error


def decode(picture: Picture, least: tuple[int, int]) -> Image.Image:
    """The picture, shrunk while decoding where that is free, but to no less than `least`. Raises only BadInput."""
    if isinstance(picture, str | os.PathLike):
        picture = read_file(picture)
    with _decoding():
        data = None
        if isinstance(picture, bytes | bytearray | memoryview):
            image = _open(data := bytes(picture), least)
        elif isinstance(picture, np.ndarray):
            image = _checked(_from_array(picture))
        elif isinstance(picture, Image.Image):
            image = _checked(picture)
        else:
            raise BadInput(f"A picture is a path, bytes, a PIL image or an RGB array, not {type(picture).__name__}.")
        rgb = _to_rgb(load_in_8_bits(image, data))
        # ImageOps.exif_transpose would also write the other tags back, and fails on any that has an odd type.
        if (turn := _turn(image)) is not None:
            rgb = rgb.transpose(turn)
            rgb.info = {}  # Or decoding it again would turn it again.
        return rgb


def plain_jpeg(data: bytes) -> tuple[bytes, tuple[int, int]] | None:
    """A JPEG with its end marker, and its size. None unless it is one that looks the same without its metadata."""
    if not data.startswith(START_MARKER):
        return None
    with _decoding():
        image = open_jpeg(data)
        return (with_end_marker(data), image.size) if image.mode in ("RGB", "L") and _turn(image) is None else None


def small_jpeg(image: Image.Image) -> bytes:
    """A preview for people to look at."""
    # A whole factor is several times faster than resampling to an exact size.
    factor = -(-max(image.size) // _PREVIEW_SIDE)
    return encode_jpeg(image.reduce(factor) if factor > 1 else image, quality=75)


def encode_jpeg(image: Image.Image, quality: int) -> bytes:
    """Encode a picture as a JPEG.

    With none of the metadata that Pillow would carry over. Above quality 90, colour keeps its full resolution.
    """
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality, subsampling=2 * (quality <= 90), comment=b"", xmp=b"")
    return buffer.getvalue()


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except UnidentifiedImageError as error:
        raise BadInput("This is not a JPEG, PNG, WebP, BMP, TIFF, HEIC or AVIF picture.") from error
    except Image.DecompressionBombError as error:
        raise BadInput(f"A picture must have 1 to {MAX_PIXELS:,} pixels. Save a smaller copy.") from error
    except MemoryError as error:
        raise BadInput("The picture does not fit into memory. Save a smaller copy.") from error
    except Exception as error:  # On a flawed file, Pillow's parsers raise errors of every type.
        raise BadInput(f"The picture is damaged: {error}.") from error


def _open(data: bytes, least: tuple[int, int]) -> Image.Image:
    if not data.startswith(START_MARKER):
        return _checked(Image.open(io.BytesIO(data), formats=_heif() if data[4:8] == b"ftyp" else _FORMATS))
    image = open_jpeg(with_end_marker(data))
    image.draft("RGB", (max(least),) * 2)  # A square, since EXIF may yet turn the picture.
    return _checked(image)


def _checked(image: Image.Image) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What makes the picture upright. Metadata that cannot be read asks for nothing, as in a viewer."""
    try:
        return _TURNS.get(image.getexif().get(_ORIENTATION, 1))
    except Exception:  # noqa: BLE001 (as in `_decoding`)
        return None


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype == np.uint16:
        array = to_8_bits(array)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise BadInput(
            f"An array must be height × width × 3 RGB bytes (uint8), not {array.dtype} of shape {array.shape}."
        )
    return Image.fromarray(array)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        # On white, as viewers show it: the colours under transparent pixels are arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@cache
def _heif() -> tuple[str, str]:
    """Its libraries take 5 MB, which most devices never need."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return "AVIF", "HEIF"
