import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs import depth
from edge_runtime.inputs.pictures import decode
from testbed.samples import encoded, photographs

COLOUR = np.asarray(photographs()[0].resize((96, 64)))
GREY = COLOUR[..., 1]

WRITERS = {
    "png": (".png", []),
    "tiff": (".tif", [cv2.IMWRITE_TIFF_COMPRESSION, 1]),
    "lzw tiff": (".tif", [cv2.IMWRITE_TIFF_COMPRESSION, 5]),
    "pnm": (".pnm", []),
}


def deep(pixels, bits):
    """With noise in the bits that are added, as from a sensor."""
    noise = np.random.default_rng(0).integers(0, 1 << bits - 8, pixels.shape, np.uint16)
    return pixels.astype(np.uint16) << bits - 8 | noise


def saved(values, writer="png"):
    suffix, options = WRITERS[writer]
    return cv2.imencode(suffix, values[..., ::-1] if values.ndim == 3 else values, options)[1].tobytes()


def shows(picture, pixels, tolerance=0):
    found = np.asarray(decode(picture, (999, 999)), int)
    return np.abs(found - np.atleast_3d(pixels)).max() <= tolerance


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_cameras_data_in_16_bits_keeps_its_brightness(bits, writer, pixels):
    for light in (1, 0.6, 0.3):
        lit = (pixels * light).astype(np.uint8)
        assert shows(saved(deep(lit, bits), writer), lit, tolerance=writer == "pnm")


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_an_array_is_read_as_its_file(bits):
    assert shows(deep(COLOUR, bits), COLOUR)


def test_an_opaque_alpha_channel_says_nothing_of_the_depth():
    values = np.dstack([deep(COLOUR, 12)[..., ::-1], np.full(GREY.shape, 0xFFFF, np.uint16)])
    assert shows(cv2.imencode(".png", values)[1].tobytes(), COLOUR)


def test_a_dark_picture_stays_dark_if_its_file_states_the_depth():
    dark = GREY // 32
    png, chunk = saved(values := deep(dark, 12)), b"sBIT\x0c"
    assert shows(png[:33] + struct.pack(">I5sI", 1, chunk, zlib.crc32(chunk)) + png[33:], dark)
    assert shows(encoded(Image.fromarray(values), "TIFF", tiffinfo={281: 4095}), dark)
    assert shows(b"P5 96 64 4095\n" + values.astype(">u2").tobytes(), dark)


@pytest.mark.parametrize("bits", [12, 14, 16])
@pytest.mark.parametrize("pixels", [GREY // 32, COLOUR // 32], ids=["grey", "colour"])
def test_a_depth_that_was_inferred_is_named_once_and_can_be_set(monkeypatch, caplog, bits, pixels):
    depth._announce.cache_clear()
    data = saved(deep(pixels, bits))
    assert not any(shows(data, pixels) for _ in range(2))
    assert caplog.text.count("EDGE_RUNTIME_BITS") == 1
    monkeypatch.setenv("EDGE_RUNTIME_BITS", str(bits))
    assert shows(data, pixels)
    monkeypatch.setenv("EDGE_RUNTIME_BITS", "twelve")
    with pytest.raises(BadInput, match="8 to 16"):
        decode(data, (9, 9))
