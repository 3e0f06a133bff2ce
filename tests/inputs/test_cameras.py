import struct
import threading
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import CameraOptions, Capture, choose_source, stills, video
from edge_runtime.inputs.cameras.choose import without_secrets
from edge_runtime.inputs.cameras.source import SourceLost
from edge_runtime.inputs.cameras.splitter import JpegSplitter
from testbed.processes import Running, ask
from testbed.samples import encoded, photographs
from testbed.webcam import serving

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
JPEG = encoded(photographs()[0], "JPEG")


def frames(text, **options):
    return closing(choose_source(str(text), CameraOptions(**options)).open(threading.Event()))


@pytest.mark.parametrize(("name", "codec"), [("clip.mp4", "libx264"), ("clip.avi", "mjpeg")])
def test_a_video_file_plays_in_rgb_and_at_a_small_size(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 30, width=1280, height=720, pix_fmt="yuvj420p")
        for colour in COLOURS:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (1280, 720), colour))))
        container.mux(stream.encode())
    with frames(tmp_path / name) as renders:
        images = [render((224, 224)) for render in islice(renders, 4)]
    np.testing.assert_allclose([image.getpixel((9, 9)) for image in images], [*COLOURS, COLOURS[0]], atol=8)
    assert 224 <= images[0].height < 448


@pytest.mark.parametrize("name", ["missing.mp4", "notes.txt", "empty.jpg", "folder"])
def test_a_file_that_shows_nothing_is_refused_at_the_start(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("no video")
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(BadInput, match=name):
        choose_source(str(tmp_path / name), CameraOptions())


def test_capture_keeps_only_the_newest_frame(tmp_path):
    for index, colour in enumerate(COLOURS):
        Image.new("RGB", (9, 9), colour).save(tmp_path / f"{index}.png")
    capture = Capture(choose_source(str(tmp_path), CameraOptions(picture_seconds=0.01, once=True)))
    capture.run(lambda: None, pytest.fail)
    assert [frame.render((1, 1)).getpixel((0, 0)) for frame in capture.take()] == [COLOURS[-1]]


@given(st.lists(st.integers(1, 300), min_size=1))
def test_jpegs_are_found_however_the_pipe_splits_them(sizes):
    pictures = [encoded(Image.new("RGB", (8, 8), colour), "JPEG", comment=b"\xff\xd9") for colour in COLOURS]
    data, splitter, found = b"GST_ARGUS: starting\n".join([b"", *pictures]), JpegSplitter(), []
    while data:
        for size in sizes:
            found, data = [*found, *splitter.feed(data[:size])], data[size:]
    assert found == pictures


@pytest.mark.parametrize("codec", ["mjpeg", "libx264"])
@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), Image.Transpose.ROTATE_270),
        ((0, -1, 1, 0), Image.Transpose.ROTATE_90),
        ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
        ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
        ((0, 1, 1, 0), Image.Transpose.TRANSPOSE),
    ],
)
def test_a_video_that_is_flagged_as_turned_is_seen_upright(tmp_path, codec, matrix, turn):
    picture = photographs()[0].resize((96, 64))
    with av.open(str(path := tmp_path / "clip.mov"), "w") as container:
        stream = container.add_stream(codec, 30, width=96, height=64, pix_fmt="yuvj420p")
        for frame in (av.VideoFrame.from_image(picture), av.VideoFrame.from_image(picture), None):
            container.mux(stream.encode(frame))
    data, (a, b, c, d) = bytearray(path.read_bytes()), (each << 16 for each in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    with frames(path, once=True) as renders:
        images = [np.asarray(render((96, 96)), float) for render in renders]
    assert len(images) == 2
    assert np.abs(images - np.asarray(picture.transpose(turn), float)).mean() < 10


def test_a_raw_frame_outlives_the_drivers_buffer_and_a_short_one_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "raw").write_bytes(bytes(16 * 16))
    container = av.open(
        str(tmp_path / "raw"), format="rawvideo", options={"video_size": "16x16", "pixel_format": "gray"}
    )

    def demux(_stream):
        """As a driver does, it takes each buffer back."""
        for data in (b"\x40" * 256, b"", b"\x80" * 99, b"\xc0" * 256):
            packet = av.Packet(len(data))
            if data:
                packet.update(data)
            yield packet
            if data:
                packet.update(bytes(len(data)))

    class Device(SimpleNamespace):
        def __enter__(self):
            return self

        def __exit__(self, *_):
            container.close()

    monkeypatch.setattr(video.av, "open", lambda *_, **__: Device(streams=container.streams, demux=demux))
    with frames("/dev/video99") as renders:
        renders = list(renders)
    assert [render((16, 16)).getpixel((0, 0))[0] for render in renders] == [0x40, 0xC0]


def test_a_picture_that_is_rewritten_in_place_stands_until_the_next_is_whole(tmp_path, monkeypatch):
    old, new = (encoded(Image.new("RGB", (9, 9), colour)) for colour in COLOURS[:2])
    (path := tmp_path / "latest.png").write_bytes(old)
    monkeypatch.setattr(stills, "TIMEOUT", 600)
    with frames(path) as renders:
        first = next(renders)
        for rewrite in (path.unlink, path.touch, lambda: path.write_bytes(new[:45])):
            rewrite()
            assert next(renders) is first
        path.write_bytes(new)
        assert next(renders)((1, 1)).getpixel((0, 0)) == COLOURS[1]
        monkeypatch.setattr(stills, "TIMEOUT", 0)
        path.write_bytes(new[:45])
        with pytest.raises(SourceLost, match=r"latest\.png"):
            next(renders)


def test_a_start_in_the_middle_of_a_rewrite_waits_for_it(tmp_path, monkeypatch):
    (path := tmp_path / "latest.jpg").touch()
    monkeypatch.setattr(stills, "_SETTLING", 600)
    monkeypatch.setattr(stills.time, "sleep", lambda _: path.write_bytes(JPEG))
    with frames(path) as renders:
        assert next(renders)((999, 999)).size == (640, 427)


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:SECRET@cam/stream",
        "rtsp://admin:a@b/c#SECRET?@cam:554",
        "http://cam/video?user=admin&password=SECRET",
        "http://cam/video?password=x@SECRET",
        "rtsp://cam/user=admin_password=SECRET_channel=1",
        "rtsp:/admin:SECRET@cam",
        "rtsp://admin:SECRET",
    ],
)
def test_no_password_is_shown(address):
    assert "SECRET" not in without_secrets(address)


def test_a_stream_that_freezes_or_sends_rubbish_is_unavailable_and_recovers():
    picture = JPEG
    with serving(lambda: picture) as address, Running("--source", address) as daemon:
        daemon.expect("ready")
        for fault in (None, JPEG[:700]):
            picture = fault
            daemon.expect("unavailable")
            status = ask("status")
            picture = JPEG
            daemon.expect("available")
            daemon.expect("prediction")
        assert daemon.stop() == 0
    assert "SECRET" not in str([daemon.events, daemon.log, status])


def test_a_wrong_password_is_named_but_not_shown():
    with serving(lambda: JPEG) as address, Running("--source", address.replace("SECRET", "SECRET2")) as daemon:
        assert "401" in daemon.expect("unavailable")["reason"]
    assert "SECRET" not in str([daemon.events, daemon.log])
