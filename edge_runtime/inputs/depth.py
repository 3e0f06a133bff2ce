"""Brings pictures of more than 8 bits a value down to 8, by the depth of their data and never by their contrast."""

import io
import logging
import os
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from edge_runtime.errors import BadInput

log = logging.getLogger(__name__)

VARIABLE = "EDGE_RUNTIME_BITS"

# With a step at 8 or 14 bits too, a merely dim picture of the next depth would come out four times too bright.
_DEPTHS = 10, 12, 16

_BITS_PER_SAMPLE, _MAX_SAMPLE_VALUE = 258, 281  # TIFF tags
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def load_in_8_bits(image: Image.Image, data: bytes | None) -> Image.Image:
    """Load a picture, with 8 bits a value. `data` is the file that it was just opened from, if any."""
    is_deep_colour = data is not None and _raw_mode(image).startswith(("RGB;16", "RGBA;16", "RGBX;16"))
    stated = _stated_depth(image, data) if data and (is_deep_colour or image.mode.startswith("I")) else None
    if data and (values := _ppm_colours(image, data)) is not None and _depth(int(values.max()), None) < 16:
        return Image.fromarray(to_8_bits(values))
    image.load()
    if data and is_deep_colour:
        # Pillow keeps only the high byte of a colour.
        high = np.asarray(image)
        if _depth(int(high[..., :3].max()) << 8, stated) == 16:
            return image
        return Image.fromarray(to_8_bits(high.astype(np.uint16) << 8 | _low_bytes(data, image), stated))
    if not image.mode.startswith(("I", "F")):
        return image
    # Pillow would clip deep grey to white rather than scale it.
    grey = np.nan_to_num(np.asarray(image))
    if image.mode == "F":
        grey = grey * (255 if grey.max() <= 1 else 1)
    elif image.mode != "I" or image.format == "PPM" or grey.max() > 255:
        grey = to_8_bits(grey, stated)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


def to_8_bits(values: NDArray[Any], stated: int | None = None) -> NDArray[np.uint8]:
    """Scale grey, RGB or RGBA values whose data fills the low 10, 12 or 16 bits, or the `stated` ones."""
    depth = _depth(int((values[..., :3] if values.ndim == 3 else values).max(initial=0)), stated)
    if depth < 16 and not (stated or _chosen_depth()):
        _announce(depth)
    scaled: NDArray[np.uint8] = (values >> depth - 8).clip(0, 255).astype(np.uint8)
    return scaled


def _depth(brightest: int, stated: int | None) -> int:
    if stated and brightest < 1 << stated:
        return stated
    return _chosen_depth() or next((bits for bits in _DEPTHS if brightest < 1 << bits), 16)


def _chosen_depth() -> int | None:
    if not (text := os.environ.get(VARIABLE)):
        return None
    if not (text.isdecimal() and 8 <= int(text) <= 16):
        raise BadInput(f"{VARIABLE} is the depth of the data in 16-bit pictures, from 8 to 16, not '{text}'.")
    return int(text)


@cache
def _announce(depth: int) -> None:
    log.warning(
        "A 16-bit picture does not state its depth, and is read as %d-bit data, which its values fit. "
        "If it is a dark picture from a deeper camera, it is now too bright: set %s to the camera's depth.",
        depth,
        VARIABLE,
    )


def _stated_depth(image: Any, data: bytes) -> int | None:
    """The depth that the header gives. Many programs write 16 whatever the data, so that states nothing."""
    if image.format == "PPM":  # Pillow scales to 16 bits by the header's greatest value, unless that is 65,535.
        return 16 if image.tile[0].codec_name != "raw" and image.tile[0].args[-1] != 0xFFFF else None
    if image.format == "TIFF":
        bits = int(np.max(image.tag_v2[_BITS_PER_SAMPLE]))
        # Some programs put the picture's own brightest value into this tag.
        greatest = np.max(image.tag_v2.get(_MAX_SAMPLE_VALUE, 0))
        depths = [bits, *(each for each in range(8, 16) if greatest == (1 << each) - 1)]
    else:
        at = data.find(b"sBIT", 0, data.find(b"IDAT")) if image.format == "PNG" else -1
        depths = [data[at + 4]] if at > 0 else []
    return next((each for each in depths if 8 <= each < 16), None)


def _ppm_colours(image: Any, data: bytes) -> NDArray[np.uint16] | None:
    """The values of a binary PPM whose header claims all 16 bits. Pillow would round them to 8."""
    if (image.format, image.mode) != ("PPM", "RGB") or (tile := image.tile[0]).codec_name != "ppm":
        return None
    shape = image.height, image.width, 3
    return np.ndarray(shape, ">u2", data, tile.offset) if tile.args[-1] == 0xFFFF else None


def _raw_mode(image: Image.Image) -> str:
    if not isinstance(image, ImageFile.ImageFile) or image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _low_bytes(data: bytes, like: Image.Image) -> NDArray[np.uint8]:
    """Decode the file again with its byte order reversed."""
    image = Image.open(io.BytesIO(data), formats=[str(like.format)])
    mode = _raw_mode(image)
    reverse = mode[:-1] + _OTHER_BYTE[mode[-1]]
    image.tile = [
        tile._replace(args=(reverse, *tile.args[1:]) if isinstance(tile.args, tuple) else reverse)
        for tile in image.tile
    ]
    return np.asarray(image)
