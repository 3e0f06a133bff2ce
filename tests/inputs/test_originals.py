import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.inputs.jpeg import without_metadata
from edge_runtime.inputs.originals import frame_jpeg
from testbed.samples import encoded, photographs

SECRET = "my home address"


def flower(size):
    return photographs()[1].resize(size)


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def tagged(image, kind="JPEG", orientation=1, **options):
    exif = Image.Exif()
    exif[0x010E], exif[0x0112] = SECRET, orientation
    exif.get_ifd(0x8825)[0x001B] = SECRET  # GPS
    if kind == "JPEG":
        options |= {"comment": SECRET, "icc_profile": SECRET.encode()}
    return encoded(image, kind, exif=exif.tobytes(), **options)


def test_a_cameras_jpeg_is_kept_byte_for_byte():
    data = encoded(flower((1920, 1080)), "JPEG")
    assert frame_jpeg(data) == data


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"keep_rgb": True}])
def test_a_frame_loses_its_metadata_and_no_pixel(options):
    data = tagged(flower((640, 360)), **options)
    late_comment = b"\xff\xfe" + (2 + len(SECRET)).to_bytes(2, "big") + SECRET.encode()
    kept = frame_jpeg(data[:-2] + late_comment + data[-2:] + data)  # Phones append a second picture or a video.
    assert SECRET.encode() not in kept
    np.testing.assert_array_equal(pixels(kept), pixels(data))


@given(st.binary(max_size=60).map(lambda data: data.replace(b"\x01", b"\xff")))
def test_stripping_any_bytes_ends_and_adds_nothing(tail):
    assert len(without_metadata(b"\xff\xd8" + tail)) <= 2 + len(tail)


@pytest.mark.parametrize(
    ("size", "kind", "orientation", "kept"),
    [
        ((4032, 3024), "JPEG", 1, (597, 448)),
        ((4032, 3024), "JPEG", 6, (448, 597)),
        ((1920, 1080), "JPEG", 1, (960, 540)),
        ((1920, 1080), "PNG", 1, (796, 448)),
        ((640, 480), "JPEG", 1, (640, 480)),
        ((640, 480), "JPEG", 8, (480, 640)),
        ((300, 200), "WEBP", 1, (300, 200)),
        ((70_000, 20), "PNG", 1, (65_500, 20)),
    ],
)
def test_a_file_is_kept_upright_for_448_pixels_with_no_metadata(learner, size, kind, orientation, kept):
    stored = learner.picture(learner.teach(tagged(flower(size), kind, orientation), "flower").id)
    image = Image.open(io.BytesIO(stored))
    assert (image.size, dict(image.getexif())) == (kept, {})
    assert SECRET.encode() not in stored
