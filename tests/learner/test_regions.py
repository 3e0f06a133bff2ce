"""An example keeps enough of its picture for any region."""

import io
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.errors import StorageError
from edge_runtime.region import WHOLE, Region
from firmware_bridge.simulator import SimulatedBoard
from testbed.processes import Running, ask, eventually
from testbed.samples import answer_to_frame, look_at_frame, photographs, press, washers
from testbed.scenes import NUDGED, SPOT, as_mjpeg, texture_frame
from testbed.webcam import serving

LEFT = Region(0, 0, 0.5, 1)


@pytest.mark.parametrize("camera", [as_mjpeg, lambda frame: frame], ids=["JPEG frames", "raw frames"])
def test_a_region_that_is_set_after_teaching_or_moved_does_as_well_as_one_set_before(tmp_path, camera):
    def frames(seeds):
        return [(camera(frame), label) for frame, label in map(texture_frame, seeds)]

    def accuracy(learner):
        return np.mean([answer_to_frame(learner, frame).best == label for frame, label in fresh])

    lessons, fresh = frames(range(16)), frames(range(100, 160))
    with Learner.open(tmp_path / "before") as before, Learner.open(tmp_path / "after") as after:
        before.set_region(Region(*SPOT))
        for lesson in lessons:
            press(before, *lesson), press(after, *lesson)
        assert after.set_region(Region(*SPOT)) == 16
        best = accuracy(before)
        assert best > 0.9
        assert accuracy(after) >= best - 0.02
        exact = answer_to_frame(before, fresh[0][0]).scores
        before.set_region(Region(*NUDGED))
        assert accuracy(before) >= best - 0.02
        before.set_region(WHOLE), before.set_region(Region(*SPOT))
        assert answer_to_frame(before, fresh[0][0]).scores == pytest.approx(exact, abs=1e-9)


def test_the_daemon_stores_a_cameras_own_jpeg_and_all_of_a_videos_frame(tmp_path):
    frame = texture_frame(0)[0]
    with av.open(str(video := tmp_path / "video.mp4"), "w") as container:
        stream = container.add_stream("libx264", 5, {"crf": "12"}, width=1920, height=1080)
        for picture in [av.VideoFrame.from_image(frame) for _ in range(5)] + [None]:
            container.mux(stream.encode(picture))
    with serving(lambda: as_mjpeg(frame)) as url:
        for source in (url, video):
            with (
                closing(SimulatedBoard()) as board,
                Running("--source", source, "--serial", board.port, "--button", "1=a", "--http", "off") as daemon,
            ):
                daemon.expect("ready")
                eventually(lambda board=board: board.press(1))
    own, encoded = (Path(each["path"]).read_bytes() for each in ask("examples", "--out", tmp_path / "out"))
    assert own == as_mjpeg(frame)
    box = 960, 440, 1150, 620
    stripes = [np.asarray(each.convert("L").crop(box), float) for each in (Image.open(io.BytesIO(encoded)), frame)]
    assert np.corrcoef(*map(np.ravel, stripes))[0, 1] > 0.95


def test_a_new_region_looks_again_at_the_cameras_examples_only(learner):
    temple, flower = photographs()
    (both := temple.copy()).paste(flower.resize((320, 427)))
    learner.teach(washers(1)[0][0], "washer")
    learner.teach(temple, "temple")
    press(learner, both, "camera")
    assert learner.set_region(LEFT) == 1
    assert (learner.predict(flower).best, learner.predict(temple).label) == ("camera", "temple")
    assert answer_to_frame(learner, both).label == "camera"
    assert learner.verify().ok


@pytest.mark.parametrize("released", [False, True], ids=["full picture", "preview"])
def test_correcting_a_part_from_before_a_new_region_moves_it(learner, released):
    part = look_at_frame(learner, frame := texture_frame(0)[0])
    learner.teach_embeddings([part], "ok")
    learner.set_region(Region(*SPOT))
    if released:
        part.original.release()
    learner.teach_embeddings([part], "scratch")
    assert learner.status().classes == {"scratch": 1}
    assert press(learner, frame, "dent").previous == "scratch"  # A still camera shows the very same frame.


def test_a_frame_that_has_only_its_preview_left_sits_out_until_its_region_is_back(learner):
    part = look_at_frame(learner, frame := texture_frame(0)[0])
    part.original.release()
    learner.set_region(Region(*SPOT))
    learner.teach_embeddings([part], "late")
    assert (learner.status().sitting_out, learner.model.readout.classes) == ({"late": 1}, [])
    learner.set_region(WHOLE)
    assert (answer_to_frame(learner, frame).label, learner.verify().ok) == ("late", True)


def test_a_region_that_the_disk_refuses_changes_nothing(disk):
    temple, flower = photographs()
    with Learner.open(disk.path / "state") as learner:
        press(learner, temple, "temple"), press(learner, flower, "flower")
        before = answer_to_frame(learner, temple)
        disk.fill()
        with pytest.raises(StorageError):
            learner.set_region(LEFT)
        assert (learner.status().region, answer_to_frame(learner, temple)) == (WHOLE, before)
