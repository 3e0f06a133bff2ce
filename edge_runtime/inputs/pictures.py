"""Decodes any ordinary picture to upright 8-bit RGB."""

import io
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from edge_runtime.errors import BadInput

Picture = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_BYTES = 128_000_000
MAX_PIXELS = 100_000_000

# A fixed list, because some of Pillow's other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")

ORIENTATION = 0x0112
"""The EXIF tag."""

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
    """The picture, shrunk while decoding where that is free, but to no less than `least`."""
    if isinstance(picture, str | os.PathLike):
        picture = read_file(picture)
    try:
        if isinstance(picture, bytes | bytearray | memoryview):
            formats = _heif() if picture[4:8] == b"ftyp" else _FORMATS
            image: Image.Image = Image.open(io.BytesIO(picture), formats=formats)
            image.draft("RGB", (max(least),) * 2)  # A square, since EXIF may yet turn the picture.
        elif isinstance(picture, np.ndarray):
            image = _from_array(picture)
        elif isinstance(picture, Image.Image):
            image = picture
        else:
            raise BadInput(f"A picture is a path, bytes, a PIL image or an RGB array, not {type(picture).__name__}.")
        if not 0 < image.width * image.height <= MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        if image.getexif().get(ORIENTATION, 1) != 1:
            image = ImageOps.exif_transpose(image)
        return _to_rgb(image)
    except BadInput:
        raise
    except UnidentifiedImageError as error:
        raise BadInput("This is not a JPEG, PNG, WebP, BMP, TIFF or HEIC picture.") from error
    except Image.DecompressionBombError as error:
        raise BadInput(f"A picture must have 1 to {MAX_PIXELS:,} pixels. Save a smaller copy.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise BadInput(f"The picture is damaged: {error}.") from error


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


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise BadInput(
            f"An array must be height × width × 3 RGB bytes (uint8), not {array.dtype} of shape {array.shape}."
        )
    return Image.fromarray(array)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep grey to white rather than scale it.
        values = np.asarray(image)
        if image.mode == "F":
            values = values * (255 if values.max() <= 1 else 1)
        elif image.mode != "I" or values.max() > 255:
            values = values >> 8
        image = Image.fromarray(values.clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        # On white, as viewers show it: the colours under transparent pixels are arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@cache
def _heif() -> tuple[str]:
    """Its libraries take 5 MB, which most devices never need."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ("HEIF",)
