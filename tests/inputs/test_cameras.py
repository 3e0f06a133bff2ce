import os
import sys
import threading
from contextlib import closing
from itertools import islice

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import CameraOptions, Capture, choose_source
from edge_runtime.inputs.cameras.choose import without_secrets
from edge_runtime.inputs.cameras.ribbon import JpegSplitter
from edge_runtime.inputs.cameras.source import SourceLost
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


@pytest.mark.parametrize(("source", "program"), [("picamera:1", "rpicam-vid"), ("jetson:1", "gst-launch-1.0")])
def test_a_ribbon_camera_that_hangs_is_ended(tmp_path, monkeypatch, source, program):
    (tmp_path / "frame").write_bytes(JPEG)
    (tmp_path / program).write_text(
        f"#!{sys.executable}\nimport os, sys, time\nopen('{tmp_path}/pid', 'w').write(str(os.getpid()))\n"
        f"sys.stdout.buffer.write(open('{tmp_path}/frame', 'rb').read()); sys.stdout.flush(); time.sleep(60)"
    )
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("edge_runtime.inputs.cameras.ribbon.TIMEOUT", 0.1)
    with frames(source) as renders:
        assert next(renders)((999, 999)).size == (640, 427)
        with pytest.raises(SourceLost, match="no frames"):
            next(renders)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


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
