import io
import re
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.source import EncodedFrame
from edge_runtime.inputs.originals import frame_jpeg
from edge_runtime.inputs.pictures import decode
from testbed.samples import encoded, photographs

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

FULL = 4096, 4096
TEMPLE = photographs()[0].resize((96, 64))

ASCII, SHORT, RATIONAL, UNDEFINED, SIGNED = 2, 3, 5, 7, 8
SOFTWARE, RESOLUTION, UNIT, EXIF_POINTER, GPS_POINTER = 0x0131, 0x011A, 0x0128, 0x8769, 0x8825

ODD_TAGS = {
    "software as a rational": [(SOFTWARE, RATIONAL, 1, struct.pack("<I", 8))],
    "unit as -1": [(UNIT, SIGNED, 1, struct.pack("<hh", -1, 0))],
    "resolution as text": [(RESOLUTION, ASCII, 3, b"72\0\0"), (UNIT, SHORT, 1, b"\2\0\0\0")],
    "resolution as one byte": [(RESOLUTION, UNDEFINED, 1, b"H\0\0\0"), (UNIT, SHORT, 1, b"\3\0\0\0")],
    "pointers to nowhere": [(EXIF_POINTER, SIGNED, 1, b"\xff" * 4), (GPS_POINTER, ASCII, 2, b"x\0\0\0")],
}
CODINGS = [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}]


def exif(orientation, tags=()):
    entries = [(0x0112, SHORT, 1, struct.pack("<I", orientation)), *tags]
    table = b"".join(struct.pack("<HHI4s", *each) for each in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + table + bytes(4)


def same(first, second):
    return np.array_equal(np.asarray(first), np.asarray(second))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("flaw", ODD_TAGS)
def test_of_the_metadata_only_the_orientation_matters(kind, flaw):
    upright = decode(encoded(TEMPLE, kind), FULL).transpose(Image.Transpose.ROTATE_270)
    data = encoded(TEMPLE, kind, exif=exif(6, ODD_TAGS[flaw]))
    assert same(decode(data, FULL), upright)
    assert decode(frame_jpeg(data), FULL).size == upright.size


@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation_is_applied_once_as_pillow_does(orientation):
    data = encoded(TEMPLE, "JPEG", exif=exif(orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert same(decode(data, FULL), expected)
    assert same(decode(decode(Image.open(io.BytesIO(data)), FULL), FULL), expected)


def test_an_orientation_in_xmp_counts():
    assert decode(encoded(TEMPLE, "JPEG", xmp=b'<x tiff:Orientation="6"/>'), FULL).size == (64, 96)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@given(st.lists(st.tuples(st.integers(6, 43), st.integers(0, 255)), min_size=1, max_size=4))
def test_no_damage_to_the_metadata_refuses_a_picture(kind, changes):
    tags = bytearray(exif(6, ODD_TAGS["resolution as text"]))
    for at, byte in changes:
        tags[at] = byte
    data = encoded(TEMPLE, kind, exif=bytes(tags))
    assert sorted(decode(frame_jpeg(data), FULL).size) == [64, 96]


def test_any_error_of_a_decoder_is_bad_input(monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", lambda _: struct.unpack("<I", b""))
    with pytest.raises(BadInput, match="damaged"):
        decode(encoded(TEMPLE), FULL)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("tail", [b"", b"\xff", b"\r\n", bytes(500), b"\xff\xd8\xff\xe0"], ids=len)
def test_a_jpeg_that_lacks_only_its_end_marker_is_taken(coding, tail):
    whole = encoded(TEMPLE, "JPEG", **coding)
    frame = EncodedFrame(whole[:-2] + tail)
    for least in (FULL, (8, 8)):
        assert same(frame(least), decode(whole, least))
    assert same(Image.open(io.BytesIO(frame.jpeg())), decode(whole, FULL))


@pytest.mark.parametrize("coding", [*CODINGS, {"progressive": True, "restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_picture_data_is_refused(coding):
    whole = encoded(TEMPLE, "JPEG", **coding)
    at_markers = [found.start() + more for found in re.finditer(rb"\xff[^\0\xd9]", whole) for more in (0, 2)]
    for length in {*range(3, len(whole) - 30, 37), *range(len(whole) - 30, len(whole) - 9), *at_markers}:
        for use in (lambda data: decode(data, (8, 8)), frame_jpeg):
            with pytest.raises(BadInput):
                use(whole[:length])


@pytest.mark.parametrize(("kind", "marker"), [("PNG", 12), ("GIF", 1)])
def test_other_formats_need_no_end_marker_either(kind, marker):
    whole = encoded(TEMPLE, kind)
    assert same(decode(whole[:-marker], FULL), decode(whole, FULL))
    with pytest.raises(BadInput, match="damaged"):
        decode(whole[:-100], FULL)


def test_flawed_photos_are_taught_as_the_clean_one(learner):
    flawed = [encoded(TEMPLE, "JPEG", exif=exif(6, tags)) for tags in ODD_TAGS.values()]
    clean = encoded(TEMPLE, "JPEG", exif=exif(6))
    assert len({learner.teach(data, "temple").id for data in [*flawed, clean[:-2], clean]}) == 1
