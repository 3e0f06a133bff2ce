import queue
import threading
import time
from contextlib import contextmanager
from itertools import accumulate

import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.daemon.service import Daemon, Startup
from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras import Frame, Source
from edge_runtime.inputs.cameras.patience import Patience
from edge_runtime.inputs.cameras.source import EncodedFrame
from testbed.processes import PATIENCE, eventually
from testbed.samples import encoded, save_network

JPEG = encoded(Image.new("RGB", (64, 48), "red"), "JPEG")


def patience_after(gaps, fixed=None):
    patience = Patience(fixed)
    for at in accumulate(gaps, initial=0):
        patience.note(at)
    return patience


@pytest.mark.parametrize(
    ("gaps", "seconds"),
    [
        ([0.03] * 3, 3),
        ([1] * 9, 3),
        ([0.03] * 5 + [9], 3),  # One stall does not make a camera slow.
        ([0.1, 5], 12),
        ([0.1, 4, 4], 10),
        ([0.03] * 9 + [4, 4], 10),
        ([4] * 9 + [0.03] * 7, 3),
        ([0.01, 4] * 4, 10),
    ],
)
def test_the_patience_fits_the_rate(gaps, seconds):
    assert patience_after(gaps).seconds == pytest.approx(seconds)
    assert patience_after(gaps, fixed=90).seconds == 90


def test_a_camera_that_keeps_failing_does_not_pass_for_a_slow_one():
    patience = patience_after([0.03] * 9)
    for at in (10, 20, 30):
        patience.interrupt()
        patience.note(at)
    assert patience.seconds == 3


@contextmanager
def watching(state, frames):
    """A running daemon, and a function that waits for its next event of a kind."""
    heard = queue.SimpleQueue()

    def expect(kind):
        while not isinstance(event := heard.get(timeout=PATIENCE), kind):
            pass
        return event

    with Learner.open(state, save_network(state.parent / "own.onnx")) as learner:
        daemon = Daemon(Settings(http="off"), heard.put, Startup(learner, Source("camera", frames)))
        (thread := threading.Thread(target=daemon.run)).start()
        try:
            yield daemon, expect
        finally:
            daemon.stop()
            thread.join()


@pytest.mark.parametrize(("gap", "lasts"), [(5.0, True), (0.03, False)])
def test_a_decision_outlasts_six_silent_seconds_only_on_a_slow_camera(state, gap, lasts):
    def frames(stopped):
        yield EncodedFrame(JPEG)
        stopped.wait()

    with watching(state, frames) as (daemon, expect):
        expect(events.Ready)
        camera = daemon.station.cameras["default"]
        eventually(lambda: camera.busy_since is None)
        camera._capture.patience = patience_after([gap] * 4)
        (spot,) = daemon.station.spots
        daemon.station.supervise(camera._capture.newest.at + 6)
        assert spot.current.available == lasts
        daemon.station.supervise(time.monotonic() + 13)
        assert not spot.current.available


def failing(*_):
    raise ZeroDivisionError("SECRET")


@pytest.mark.parametrize("place", ["source", "frame"])
def test_no_error_at_a_picture_ends_a_thread(state, place):
    is_broken = threading.Event()

    def frames(stopped):
        while True:
            if is_broken.is_set() and place == "source":
                failing()
            yield failing if is_broken.is_set() else EncodedFrame(JPEG)
            stopped.wait(0.02)

    with watching(state, frames) as (daemon, expect):
        expect(events.Ready)
        is_broken.set()
        eventually(lambda: "ZeroDivisionError" in (daemon.station.spots[0].current.problem or ""))
        assert place == "frame" or "SECRET" not in expect(events.Unavailable).reason
        is_broken.clear()
        expect(events.Available)


def test_any_error_of_a_decoder_is_bad_input(monkeypatch):
    monkeypatch.setattr(Image, "open", failing)
    frame = Frame(0, EncodedFrame(JPEG))
    assert frame.render.scale((8, 8)) == 1
    for use in (frame.jpeg, lambda: frame.render((8, 8))):
        with pytest.raises(BadInput, match="damaged"):
            use()
