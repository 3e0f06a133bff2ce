"""A change in one small place reaches the daemon's decisions, its events and MQTT."""

import io
import json
from contextlib import closing
from itertools import cycle, islice

import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.daemon.config.settings import StateMode
from edge_runtime.daemon.spot.modes.steady import SteadyState
from edge_runtime.region import Region
from testbed.broker import Broker, Listener
from testbed.inspection import garage, yard
from testbed.moving import Replay, filmed, holds
from testbed.processes import Monitor, Running, eventually, replace_picture
from testbed.samples import encoded, look_at_frame, photographs, press

DRIVE, DOOR = (0.8, 0.9), (0.4, 0.5)
REGION = Region(0.25, 0.3, 0.75, 0.7)


def teach_yard(learner):
    learner.set_region(REGION)
    for seed in range(12):
        press(learner, yard(seed), "clear")


@pytest.fixture
def camera(tmp_path):
    yard(50).save(path := tmp_path / "camera.bmp")
    return path


@pytest.mark.parametrize(("mode", "detail"), [("frames", None), ("state", None), ("frames", (448, 336))])
def test_a_small_object_in_a_still_scene_is_boxed_and_takes_a_label(state, camera, tmp_path, mode, detail):
    with Learner.open(state) as learner:
        teach_yard(learner)
        learner.set_detail(detail)
    with (
        Monitor(tmp_path / "port") as monitor,
        Running("--source", camera, "--mode", mode, "--serial", monitor.link, "--button", "1=toy") as daemon,
    ):
        daemon.expect("prediction", label="clear", where=[])
        replace_picture(camera, yard(51, DRIVE))
        found = daemon.expect("prediction", label=None, crop=None)
        assert holds(found["where"][0], DRIVE)
        assert np.prod(found["where"][0][2:]) < 0.05
        assert monitor.press(1).startswith("ACK")
        daemon.expect("prediction", label="toy")
        replace_picture(camera, yard(52))
        daemon.expect("prediction", label="clear")


def test_a_door_that_is_a_little_up_is_not_closed(state, camera):
    with Learner.open(state) as learner:
        for seed in range(5):
            press(learner, garage(seed, 0), "closed")
            press(learner, garage(10 + seed, 1), "open")
    replace_picture(camera, garage(20, 0, light=0.1))
    with Running("--source", camera, "--mode", "state") as daemon:
        daemon.expect("prediction", label="closed")
        replace_picture(camera, garage(20, 0.15, light=0.1))
        ajar = daemon.expect("prediction")
        assert ajar["label"] != "closed"
        assert holds(ajar["where"][0], (0.5, 0.78))
        replace_picture(camera, garage(20, 0, light=0.1))
        daemon.expect("prediction", label="closed")


def test_mqtt_has_the_boxes_and_the_heat_map_and_follows_the_place(state, camera, tmp_path):
    with Learner.open(state) as learner:
        teach_yard(learner)
    with closing(Broker(tmp_path)) as broker, closing(Listener(broker)) as home:

        def latest(topic):
            return home.latest().get(f"edge-runtime/shed/{topic}")

        def is_boxed(place):
            return any(holds(box, place) for box in json.loads(latest("state") or "{}").get("where", []))

        with Running("--source", camera, "--mqtt", broker.url, "--name", "shed", "--mqtt-pictures") as daemon:
            daemon.expect("prediction", label="clear")
            for place, other in ((DRIVE, DOOR), (DOOR, DRIVE)):  # Both are unknown, so only the place is news.
                replace_picture(camera, yard(51, place))
                eventually(lambda place=place: is_boxed(place))
                assert not is_boxed(other)
                plain, heat = (np.asarray(Image.open(io.BytesIO(latest(each))), int) for each in ("picture", "heat"))
                rows, columns = np.nonzero(np.abs(heat - plain).max(axis=2) > 40)
                assert (columns.mean() / plain.shape[1], rows.mean() / len(plain)) == pytest.approx(place, abs=0.05)


def test_a_state_looks_at_a_small_object_as_soon_as_it_lies_still(learner):
    for seed in range(12):
        press(learner, filmed(yard(seed), seed).jpeg(), "clear")
    replay = Replay(SteadyState(StateMode()), learner, 4).play(map(yard, range(20, 24)))
    assert replay.decider.showing.prediction.label == "clear"
    assert replay.play(yard(seed, DRIVE) for seed in range(7)).decider.showing.prediction.label is None


def test_labels_that_take_turns_do_not_keep_the_old_state(learner):
    temple, flower = (each.resize((320, 240)) for each in photographs())
    press(learner, temple, "temple")
    press(learner, flower, "flower")
    replay = Replay(SteadyState(StateMode()), learner, 4).play([temple, *islice(cycle([flower, yard(0)]), 10)])
    assert [each.prediction.label == "temple" for each in replay.results] == [True] * 9 + [False] * 2


def test_detail_changes_a_frames_patches_and_not_its_features(learner):
    frame = encoded(yard(0, DOOR).resize((1280, 960)), "JPEG")
    plain = look_at_frame(learner, frame)
    learner.set_detail((640, 480))
    detailed, stored = look_at_frame(learner, frame), learner.model.encoder.look(frame)
    assert np.array_equal(detailed.features, plain.features)
    assert np.array_equal(detailed.patches, stored.patches)
    assert detailed.patches.size > 4 * plain.patches.size
