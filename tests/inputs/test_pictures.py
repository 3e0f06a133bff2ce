import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.folders import find_pictures
from edge_runtime.inputs.pictures import MAX_BYTES, decode
from testbed.samples import encoded, photographs

pillow_heif.register_heif_opener()

FULL = 4096, 4096


def flower():
    return photographs()[1].resize((160, 120))


def difference(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [(kind, "RGB") for kind in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "HEIF", "AVIF")]
    + [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "P"), ("PNG", "RGBA"), ("BMP", "P")],
)
def test_every_ordinary_format_gives_the_same_picture(kind, mode):
    image = flower().quantize() if mode == "P" else flower().convert(mode)
    assert difference(decode(encoded(image, kind), FULL), flower()) < 6


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(kind):
    grey = flower().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(decode(encoded(deep, kind), FULL), grey) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_a_phone_held_sideways_gives_an_upright_picture(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = flower().transpose(Image.Transpose.ROTATE_90)
    assert difference(decode(encoded(sideways, kind, exif=exif.tobytes()), FULL), flower()) < 6


def test_what_hides_under_transparency_does_not_count():
    assert decode(encoded(Image.new("RGBA", (4, 4), (9, 200, 9, 0))), FULL).getpixel((0, 0)) == (255, 255, 255)


def test_a_large_jpeg_is_shrunk_as_it_is_decoded():
    assert decode(encoded(flower().resize((1920, 1080)), "JPEG"), (224, 224)).size == (480, 270)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(encoded(flower()))
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(BadInput, match="pixels"):
        decode(bytes(data), FULL)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(BadInput, match="larger than"):
        decode(path, FULL)


@pytest.mark.parametrize("picture", [b"", b"text", np.zeros((4, 4, 3)), np.zeros((3, 9, 9), np.uint8), 7, None])
def test_what_is_no_picture_is_refused(picture):
    with pytest.raises(BadInput):
        decode(picture, FULL)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM"])
@given(cut=st.floats(0, 0.9), at=st.integers(0, 200), byte=st.integers(0, 255))
def test_a_damaged_file_gives_a_picture_or_a_clear_error(kind, cut, at, byte):
    data = encoded(flower(), kind)
    for damaged in (data[: int(cut * len(data))], data[:at] + bytes([byte]) + data[at + 1 :]):
        try:
            assert decode(damaged, FULL).mode == "RGB"
        except BadInput as error:
            assert "picture" in str(error)


def test_folders_are_searched_past_litter_and_loops(tmp_path, caplog):
    for name in ["a/1.JPG", "a/deep/2.avif", "a/._1.JPG", "a/Thumbs.db", ".DS_Store", "__MACOSX/3.jpg", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_pictures([tmp_path]) == [tmp_path / "a/1.JPG", tmp_path / "a/deep/2.avif"]
    assert "1 file(s)" in caplog.text
    assert "notes.txt" in caplog.text
