"""Whether a spot judges crops or whole frames follows what it was taught."""

import json
import logging
import os
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx
import msgspec
import pytest

from edge_runtime import Learner
from edge_runtime.daemon.config.loading import load
from edge_runtime.daemon.config.settings import PartsMode, VisitsMode
from edge_runtime.daemon.spot.looks import LookChoice
from edge_runtime.daemon.spot.modes.visitors import VisitorWatcher
from edge_runtime.errors import BadInput
from edge_runtime.store.contribution import Contribution
from testbed.broker import Broker, Listener
from testbed.moving import (
    LEFT,
    RIGHT,
    SIZE,
    BeltReplay,
    Replay,
    bird,
    bird_photo,
    carried,
    conveyor,
    feeder,
    filmed,
    plate,
)
from testbed.processes import Running, eventually, replace_picture
from testbed.samples import press, save_network

FEEDER, BELT = VisitsMode(), PartsMode(trigger="motion")
TOKEN = "a-token-for-the-test-of-visits"


def chooser(learner, mode=FEEDER):
    choice = LookChoice(mode, learner, "")
    return lambda: choice.look(lambda: (4 / 3, 2.0))


def press_on_crop(learner, species):
    scene = [feeder(), *[feeder((bird(species), LEFT))] * 2]
    (subject,) = Replay(VisitorWatcher(FEEDER), learner, 4).play(scene).subjects
    learner.teach_embeddings([subject.to_label()], species)


def test_the_look_is_that_of_most_presses_through_undo_and_redo(learner, caplog):
    look = chooser(learner)
    assert look() == "object"
    press(learner, feeder(), "no bird")
    with caplog.at_level(logging.WARNING):
        assert (look(), look(), chooser(learner, VisitsMode(look="object"))()) == ("region", "region", "object")
    assert len(caplog.records) == 1
    learner.undo()
    assert look() == "object"
    learner.redo()
    press_on_crop(learner, "robin")
    assert look() == "region"
    press_on_crop(learner, "tit")
    assert (look(), chooser(learner, VisitsMode(look="region"))()) == ("object", "region")


def test_files_with_the_cameras_proportions_are_whole_frames_and_others_are_photographs(learner):
    looks = [chooser(learner, mode) for mode in (FEEDER, BELT, PartsMode(trigger="motion", look_after=0.2))]
    list(learner.teach_many([(feeder(), "no bird"), (conveyor().resize((800, 400)), "region")]))
    assert [look() for look in looks] == ["region", "centred", "region"]
    list(learner.teach_many((bird_photo("tit", seed), "tit") for seed in range(3)))
    assert [look() for look in looks] == ["object"] * 3


def test_a_press_on_a_centred_part_keeps_that_look(learner):
    (subject,) = BeltReplay(learner, "centred").play(carried(plate())).subjects
    learner.teach_embeddings([subject.to_label()], "ok")
    assert chooser(learner, BELT)() == "centred"


@pytest.mark.parametrize(("taught", "expected"), [("crops", "object"), ("frames", "region"), ("unsaid", "region")])
def test_a_new_device_takes_the_look_of_its_fleet(learner, tmp_path, taught, expected):
    with Learner.open(tmp_path / "other") as other:
        if taught == "frames":
            press(other, feeder(), "no bird")
        else:
            press_on_crop(other, "tit")
        shared = Contribution.decode(other.fleet.export("other").data)
    if taught == "unsaid":
        shared = replace(shared, facts=msgspec.structs.replace(shared.facts, framing=None))
    look = chooser(learner)
    learner.fleet.merge([shared.encode()])
    assert (learner.model.readout.counts != {}, look()) == (True, expected)


def test_crops_stay_crops_through_a_rename_a_backup_and_a_move_to_another_backbone(learner, tmp_path):
    for species in ("robin", "tit"):
        press_on_crop(learner, species)
    learner.rename_class("tit", "great tit")
    learner.backup(tmp_path / "backup")
    with Learner.open(tmp_path / "other") as other:
        press(other, feeder(), "no bird")
        look = chooser(other)
        assert look() == "region"
        other.restore(tmp_path / "backup")
        assert look() == "object"
        assert other.refit(backbone=save_network(tmp_path / "own.onnx")).swapped
        assert other.framing().looks == {"object": 2}
        scene = [feeder(), *[feeder((bird("tit"), LEFT))] * 2]
        assert Replay(VisitorWatcher(FEEDER), other, 4).play(scene).results[-1].prediction.label == "great tit"


def test_a_released_state_of_frames_goes_on_judging_frames(tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "store" / "format-2.zip").extractall(tmp_path)
    with Learner.open(tmp_path / "region") as learner:
        assert [chooser(learner, mode)() for mode in (FEEDER, BELT)] == ["region", "region"]


def test_a_look_at_the_object_needs_the_motion_trigger():
    with pytest.raises(BadInput, match=r"needs decide\.trigger"):
        load(None, {"serial": "/dev/null", "decide": {"mode": "parts", "look": "object"}})


@pytest.mark.parametrize(("look", "expected"), [("object", [("robin", 2), ("tit", 2)]), ("region", [("two", 1)])])
def test_the_daemon_tells_of_each_visit_over_mqtt_and_in_its_metrics(state, tmp_path, look, expected):
    empty, birds = (filmed(each)(SIZE) for each in (feeder(), feeder((bird("robin"), LEFT), (bird("tit"), RIGHT))))
    camera = tmp_path / "camera.png"
    with Learner.open(state) as learner:
        if look == "object":
            list(learner.teach_many((bird_photo(name, seed), name) for name in ("robin", "tit") for seed in range(12)))
        else:
            press(learner, birds, "two")
            press(learner, empty, "none")
    empty.save(camera)
    with closing(Broker(tmp_path)) as broker, closing(Listener(broker)) as home:

        def heard(topic):
            return [json.loads(each.payload) for each in list(home.messages) if each.topic.endswith(f"shed/{topic}")]

        flags = "--mode", "visits", "--mqtt", broker.url, "--name", "shed", "--http", "127.0.0.1:0"
        with Running("--source", camera, *flags, env=os.environ | {"EDGE_RUNTIME_TOKEN": TOKEN}) as daemon:
            url = daemon.expect("serving")["url"]
            eventually(lambda: heard("visitors") == [0])
            replace_picture(camera, birds)
            eventually(lambda: heard("visitors")[-1] == len(expected))
            replace_picture(camera, empty)
            eventually(lambda: len(heard("visit")) == len(expected) and heard("visitors")[-1] == 0)
            metrics = httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False).text
    assert sorted((each["label"], each["visitors"]) for each in heard("visit")) == expected
    assert [each["box"] is None for each in heard("visit")] == [look == "region"] * len(expected)
    crops = [each["crop"] for each in heard("state") if each["frame"]]
    assert crops and all(crop is None if look == "region" else 0.15 < crop[2] < 0.3 for crop in crops)
    assert f'edge_runtime_visits_total{{class="{expected[0][0]}",spot="default"}} 1.0' in metrics
