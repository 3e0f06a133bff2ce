import io
import logging
import threading
from contextlib import closing
from itertools import cycle, islice

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.daemon.config.loading import load
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import CameraOptions, Frame, choose_source
from edge_runtime.inputs.cameras.source import SourceLost
from edge_runtime.inputs.cameras.splitter import JpegSplitter
from edge_runtime.inputs.pictures import decode
from testbed.processes import Running
from testbed.samples import encoded
from testbed.webcam import MJPEG, answering, make_certificate, serving

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
PICTURES = [Image.new("RGB", (64, 48), colour) for colour in COLOURS]
JPEGS = [encoded(each, "JPEG") for each in PICTURES]

LAYOUTS = {
    "boundary first": b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {length}\r\n\r\n{jpeg}\r\n",
    "boundary last": b"Content-Type: image/jpeg\r\nContent-Length: {length}\r\n\r\n{jpeg}\r\n--frame\r\n",
    "boundary last, no length": b"Content-Type: image/jpeg\r\n\r\n{jpeg}\r\n--frame\r\n",
    "bare line feeds": b"Content-Type: image/jpeg\n\n{jpeg}\n--frame\n",
    "another boundary": b"--other\r\ncontent-length:{length}\r\n\r\n{jpeg}\r\n",
}


def laid_out(layout, jpegs):
    return [LAYOUTS[layout].replace(b"{length}", b"%d" % len(each)).replace(b"{jpeg}", each) for each in jpegs]


def colours(address, count=3, **options):
    with closing(choose_source(address, CameraOptions(**options)).open(threading.Event())) as renders:
        return np.array([render((8, 8)).getpixel((2, 2)) for render in islice(renders, count)])


def then_silent(kind, parts):
    def body(closed):
        yield from parts
        closed.wait()

    return lambda closed: (200, kind, body(closed))


@given(st.sampled_from(list(LAYOUTS)), st.booleans(), st.lists(st.integers(1, 900), min_size=1))
def test_each_frame_is_found_without_waiting_for_the_next(layout, has_marker, sizes):
    jpegs, splitter = [each if has_marker else each[:-2] for each in JPEGS], JpegSplitter(b"frame")
    for jpeg, data in zip(jpegs, laid_out(layout, jpegs), strict=True):
        found, steps = [], cycle(sizes)
        while data:
            size = next(steps)
            found, data = [*found, *splitter.feed(data[:size])], data[size:]
        assert found == [jpeg]


def test_a_frame_that_is_cut_short_does_not_spoil_the_next():
    assert list(JpegSplitter().feed(JPEGS[0][:-9] + JPEGS[1])) == [JPEGS[0][:-9], JPEGS[1]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stream_plays_wherever_its_boundary_is(layout):
    with answering(then_silent(MJPEG, laid_out(layout, JPEGS))) as address:
        np.testing.assert_allclose(colours(address), COLOURS, atol=4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_with_no_end_marker_play_and_can_be_kept_unless_data_is_missing(layout):
    whole = encoded(Image.effect_noise((64, 48), 50), "JPEG")
    with (
        answering(then_silent(MJPEG, laid_out(layout, [whole[:-2], whole[:-300]]))) as address,
        closing(choose_source(address, CameraOptions()).open(threading.Event())) as renders,
    ):
        first, cut = islice(renders, 2)
    assert first((64, 48)) == decode(Frame(0, first).jpeg(), (64, 48)) == decode(whole, (64, 48))
    with pytest.raises(BadInput):
        cut((64, 48))


@pytest.mark.parametrize(
    ("kind", "form", "has_length"),
    [
        ("image/jpeg", "JPEG", True),
        ("image/jpeg", "JPEG", False),
        ("application/octet-stream", "JPEG", True),
        ("image/png", "PNG", True),
        ("image/webp", "WEBP", False),
    ],
)
def test_a_snapshot_address_is_asked_again_and_again(kind, form, has_length):
    bodies = (data if has_length else [data] for data in cycle(encoded(each, form) for each in PICTURES))
    with answering(lambda _: (200, kind, next(bodies))) as address:
        np.testing.assert_allclose(colours(address), COLOURS, atol=4)


def test_a_snapshot_that_fails_once_is_a_dropped_frame():
    answers = iter([(200, JPEGS[0]), (503, b""), (200, JPEGS[1]), (200, b""), (200, JPEGS[2])])
    with answering(lambda _: ((answer := next(answers))[0], "image/jpeg", answer[1])) as address:
        np.testing.assert_allclose(colours(address), COLOURS, atol=4)


def test_a_snapshot_address_gives_decisions_until_it_fails():
    status = 200
    with answering(lambda _: (status, "image/jpeg", JPEGS[0])) as address, Running("--source", address) as daemon:
        daemon.expect("prediction")
        status = 500
        daemon.expect("unavailable")
        status = 200
        daemon.expect("available")


@pytest.mark.parametrize("digest", ["MD5", "SHA-256"])
def test_a_digest_signs_in_and_the_password_is_neither_sent_nor_logged(digest, caplog):
    caplog.set_level(logging.INFO)
    with serving(lambda: JPEGS[0], digest=digest, heard=(heard := [])) as address:
        np.testing.assert_allclose(colours(f"{address}?key=SECRET", 1), COLOURS[:1], atol=4)
        with pytest.raises(SourceLost, match=r"401.*password"):
            colours(address.replace("SECRET", "wrong"))
    assert {each.partition(" ")[0] for each in heard} == {"", "Digest"}
    assert "SECRET" not in caplog.text


@pytest.mark.parametrize(
    ("answer", "digest", "words"),
    [
        ((200, "text/html", b"<html>Sign in</html>"), None, "web page"),
        ((404, "text/html", b""), None, "404 Not Found. Check the address"),
        ((200, "image/jpeg", b""), None, "no picture"),
        ((200, "image/jpeg", JPEGS[0]), "SHA-512-256", "MD5 or SHA-256"),
    ],
)
def test_an_address_that_is_no_camera_says_why(answer, digest, words):
    with answering(lambda _: answer, digest) as address, pytest.raises(SourceLost, match=words):
        colours(address)


def transport_stream():
    with av.open(buffer := io.BytesIO(), "w", format="mpegts") as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        for picture in PICTURES * 10:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    return buffer.getvalue()


# Python reads the first, and FFmpeg the second.
ANSWERS = pytest.mark.parametrize("body", [JPEGS[0], transport_stream()], ids=["snapshot", "H.264"])


def secure(body, certificate, **options):
    return answering(lambda _: (200, "application/octet-stream", body), certificate=certificate, **options)


@ANSWERS
@pytest.mark.parametrize("is_self_signed", [True, False])
def test_a_certificate_is_refused_until_it_is_pinned(tmp_path, body, is_self_signed):
    other = make_certificate(tmp_path, "other")
    maker = make_certificate(tmp_path, "maker")
    signer = [] if is_self_signed else ["-CA", maker, "-CAkey", maker.with_suffix(".key")]
    with secure(body, own := make_certificate(tmp_path, "IP Camera", *signer), heard=(heard := [])) as address:
        with pytest.raises(SourceLost, match=r"not trusted \(.*certificate.*openssl s_client -connect 127"):
            colours(address)
        with pytest.raises(SourceLost, match=r"not the one in .*other\.pem"):
            colours(address, certificate=str(other))
        assert heard == []
        np.testing.assert_allclose(colours(address, 1, certificate=str(own)), COLOURS[:1], atol=8)


@ANSWERS
def test_an_authority_vouches_only_for_the_name_in_the_certificate(tmp_path, monkeypatch, body):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority := make_certificate(tmp_path, "authority")))
    signer = ["-CA", authority, "-CAkey", authority.with_suffix(".key")]
    with secure(body, make_certificate(tmp_path, "own", *signer, "-addext", "subjectAltName=IP:127.0.0.1")) as address:
        np.testing.assert_allclose(colours(address, 1), COLOURS[:1], atol=8)
    far = make_certificate(tmp_path, "far", *signer)
    with secure(body, far) as address, pytest.raises(SourceLost, match="mismatch"):
        colours(address)


def test_rtsps_names_the_certificate_too(tmp_path):
    own = make_certificate(tmp_path, "camera")
    with secure(b"", own) as address, pytest.raises(SourceLost, match=r"not trusted \(self.signed") as caught:
        colours(address.replace("https", "rtsps"))
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('source = "https://127.0.0.1:1"\ncamera.certificate = "lost.pem"', "/lost.pem cannot be read"),
        ('[cameras.a]\nsource = "rtsps://127.0.0.1:1"\ncertificate = "c.toml"', "/c.toml holds no certificate"),
        ('source = "rtsp://127.0.0.1:1"\ncamera.certificate = "c.pem"', "not encrypted"),
        ('source = "http://admin:SECRET/x@127.0.0.1:1"', "%2F"),
        ('source = "picamera"\ncamera.view = "wide"', "full, or a size"),
        ('source = "jetson"\ncamera.view = "full"', "only picamera"),
    ],
)
def test_a_camera_that_is_set_wrongly_is_refused_at_the_start(tmp_path, text, words):
    (config := tmp_path / "c.toml").write_text(text)
    with pytest.raises(BadInput, match=words) as caught:
        (camera,) = load(config, {}).all_cameras.values()
        choose_source(camera.source, camera)
    assert "SECRET" not in str(caught.value)
