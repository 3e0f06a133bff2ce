"""The makers' programs are stood in for by a script, which notes how it was started and ended."""

import os
import sys
import threading
from contextlib import closing

import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.daemon.config.settings import CameraSettings
from edge_runtime.daemon.views import ViewKeeper
from edge_runtime.inputs.cameras import CameraOptions, choose_source, ribbon, sensor
from edge_runtime.inputs.cameras.source import SourceLost
from testbed.processes import Running
from testbed.samples import noise, press, save_network

LISTING = """Available cameras
-----------------
0 : imx708 [4608x2592 10-bit RGGB] (/base/i2c@0/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]

1 : imx219 [3280x2464 10-bit RGGB] (/base/i2c@1/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                             1640x1232 [41.85 fps - (0, 0)/3280x2464 crop]
                             1920x1080 [47.57 fps - (680, 692)/1920x1080 crop]
                             3280x2464 [21.19 fps - (0, 0)/3280x2464 crop]

2 : imx219 [3280x2464 10-bit RGGB] (/base/i2c@2/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [30.00 fps - (0, 0)/0x0 crop]
                             3280x2464 [30.00 fps - (0, 0)/0x0 crop]
"""

PROGRAM = """#!{python}
import os, pathlib, signal, sys, time
here = pathlib.Path(__file__).parent
if "--list-cameras" in sys.argv:
    sys.exit(print({listing!r}))

def close(*_):
    os.write(1, bytes(500_000))  # More than a pipe holds
    (here / "closed").touch()
    os._exit(0)

signal.signal(signal.SIGINT, signal.SIG_IGN if (here / "deaf").exists() else close)
(here / "pid").write_text(str(os.getpid()))
(here / "arguments").write_text(" ".join(sys.argv[1:]))
os.write(1, (here / "frame.jpg").read_bytes())
time.sleep(300)
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    Image.new("RGB", (64, 48), "red").save(tmp_path / "frame.jpg")
    for name in ("rpicam-vid", "gst-launch-1.0"):
        (tmp_path / name).write_text(PROGRAM.format(python=sys.executable, listing=LISTING))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize("source", ["picamera:1", "jetson:1"])
@pytest.mark.parametrize("is_deaf", [False, True])
def test_a_program_that_hangs_is_interrupted_and_only_then_killed(programs, monkeypatch, source, is_deaf):
    monkeypatch.setattr(ribbon, "TIMEOUT", 0.1)
    monkeypatch.setattr(ribbon, "CLOSING", 0.1 if is_deaf else 60)
    if is_deaf:
        (programs / "deaf").touch()
    with closing(choose_source(source, CameraOptions()).open(threading.Event())) as renders:
        assert next(renders)((999, 999)).size == (64, 48)
        with pytest.raises(SourceLost, match="no frames"):
            next(renders)
    assert (programs / "closed").exists() != is_deaf
    with pytest.raises(ProcessLookupError):
        os.kill(int((programs / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("camera", "options", "expected"),
    [
        (0, {}, "2304:1296 --width 1280 --height 720"),
        (0, {"width": 640, "height": 480, "fps": 120}, "2304:1296 --width 640 --height 360"),
        (1, {}, "1640:1232 --width 1280 --height 962"),
        (1, {"width": 1920}, "1640:1232 --width 1920 --height 1442"),
        (1, {"width": 1920, "fps": 10}, "3280:2464 --width 1920 --height 1442"),
        (2, {"width": 640}, "3280:2464 --width 640 --height 480"),
    ],
)
def test_the_whole_sensor_shows_at_any_size(camera, options, expected):
    assert sensor.full_arguments(LISTING, camera, CameraOptions(**options)).startswith(f"--mode {expected} ")


def test_a_camera_that_is_not_listed_is_named():
    with pytest.raises(SourceLost, match=r"no camera 3.*cable"):
        sensor.full_arguments(LISTING, 3, CameraOptions())


@pytest.fixture
def network(tmp_path):
    return save_network(tmp_path / "own.onnx")


def view_for(*learners, **settings):
    keeper = ViewKeeper(CameraSettings(source="picamera", **settings))
    for index, learner in enumerate(learners):
        keeper.admit(f"spot {index}", learner)
    return keeper.settle().view


def test_a_new_state_gets_the_full_view_and_keeps_it(state, network):
    with Learner.open(state, network) as learner:
        learner.teach(noise(0), "from a file")
        assert view_for(learner) == "full"
        press(learner, noise(1), "a")
        learner.undo()
        learner.redo()
        assert view_for(learner, width=640) == "full"


def test_taught_examples_keep_their_view_until_the_user_chooses_another(tmp_path, network, caplog):
    with Learner.open(tmp_path / "old", network) as old, Learner.open(tmp_path / "new", network) as new:
        press(old, noise(0), "a")
        assert view_for(new, old, width=800, height=600) == "800x600@30"
        assert view_for(old, width=1920, fps=10) == view_for(new) == "800x600@30"
        assert "Teach it again" not in caplog.text
        assert view_for(old, view="full") == view_for(old) == "full"
        assert caplog.text.count("Teach it again") == 1


@pytest.mark.parametrize(
    ("is_taught", "view"), [(False, "--mode 2304:1296 --width 1280"), (True, "--flush --width 1280 --height 720")]
)
def test_the_daemon_starts_the_camera_with_the_states_view_and_stops_it_gently(
    programs, state, network, is_taught, view
):
    with Learner.open(state, network) as learner:
        if is_taught:
            press(learner, noise(0), "a")
    with Running("--source", "picamera", "--http", "off") as daemon:
        daemon.expect("ready")
        assert daemon.stop() == 0
    assert view in (programs / "arguments").read_text()
    assert (programs / "closed").exists()
