import json

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from edge_runtime import Learner
from testbed.inspection import mat, plate
from testbed.moving import holds
from testbed.processes import Running
from testbed.samples import save_convolution

PLACE = 0.25, 0.75


@pytest.fixture
def mats(state, tmp_path):
    """A taught state, and a folder with a good mat and a flecked one."""
    with Learner.open(state, save_convolution(tmp_path / "own.onnx")) as learner:
        list(learner.teach_many((mat(seed), "ok") for seed in range(40)))
    for name, picture in {"a/1.png": mat(200), "b/1.png": mat(202, PLACE), "b/1.bmp": mat(201)}.items():
        (path := tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
    return tmp_path / "new"


def test_maps_are_written_under_names_of_their_own_and_are_red_on_the_defect(cli, mats, tmp_path):
    good, _, bad = lines = cli("predict", mats, "--maps", tmp_path / "maps", "--json").lines
    assert [each["map"] for each in lines] == [
        str(tmp_path / "maps" / n) for n in ("a/1.jpg", "b/1.bmp.jpg", "b/1.png.jpg")
    ]
    assert (good["label"], good["where"], bad["label"]) == ("ok", [], None)
    assert holds(bad["where"][0], PLACE)
    red, green, _ = Image.open(bad["map"]).getpixel((48, 144))
    assert red > green + 60  # The fleck itself is white.
    assert "25% across, 75% down" in cli("predict", mats).out


def test_maps_never_overwrite_the_pictures(cli, mats):
    assert "would overwrite" in cli("predict", mats, "--maps", mats).err
    assert "is a file" in cli("predict", mats / "b", "--maps", mats / "a/1.png").err


@pytest.mark.parametrize("typed", ["2.5", "2.5%", "2,5"])
def test_strictness_is_taken_as_people_type_it(cli, mats, typed):
    assert cli("strictness", typed).out.startswith("2.5% of normal")
    assert cli("status", "--json").lines[0]["strictness"] == 2.5


def test_strictness_shows_escapes_and_says_when_examples_are_too_few(cli, mats):
    assert "the default" in cli("strictness").out
    assert "extrapolated" in cli("strictness", 1).out
    cli("teach", "--label", "fleck", mats / "b/1.png")
    assert "1 of 'fleck', which is too few to tell" in cli("strictness").out
    assert cli("strictness", "--default", "--json").lines[0]["is_default"]
    assert "no percentage" in cli("strictness", "high").err
    assert "from 0.1 to 50" in cli("strictness", 0).err


def test_the_commands_work_through_a_daemon(cli, mats, state, tmp_path):
    with Running("--state", state, "--source", mats / "b/1.png", "--http", "off") as daemon:
        assert holds(daemon.expect("prediction")["where"][0], PLACE)
        assert cli("detail", "192 x 144", "--json").lines == [{"detail": [192, 144], "left_out": 0}]
        assert cli("detail", 192, "--json").lines[0]["detail"] == [192, 192]
        assert cli("mark", 3, 0.5, 0.25).out == cli("mark", 3).out == "Example 3 is marked at 0.5 0.25.\n"
        assert cli("strictness", 5, "--json").lines[0]["classes"]["ok"]["examples"] == 40
        (answer,) = cli("predict", mats / "b/1.png", "--maps", tmp_path / "maps", "--json").lines
        assert holds(answer["where"][0], PLACE) and Image.open(answer["map"]).size == (192, 192)
        assert "in tiles" in cli("export", "--maps", tmp_path / "out.onnx").err
        assert "own size" in cli("detail", "--off").out


@pytest.mark.parametrize("kind", ["fast", "accurate", "own"])
def test_an_export_gives_the_products_heat_maps_in_plain_onnx_runtime(cli, state, tmp_path, kind):
    with Learner.open(state, save_convolution(tmp_path / "own.onnx") if kind == "own" else kind) as learner:
        list(learner.teach_many((plate(seed), "ok") for seed in range(10)))
        learner.set_strictness(5)
        model, pictures = learner.model, [plate(300, 20), plate(301, 20).convert("L")]
        pixels = [learner.backbone.view(each).pixels for each in pictures]
        check, looks = model.judge.check("ok"), [model.encoder.look(each) for each in pictures]
        expected = check.model.distances([each.patches for each in looks]) * check.weights
        expected /= check.tail.scale(model.judge.close_share("ok")).one
        shown = model.judge_all(looks[:1])[0].heat
    assert cli("export", "--maps", tmp_path / "out.onnx").status == 0
    onnx.checker.check_model(tmp_path / "out.onnx")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(tmp_path / "out.onnx", options)
    _, maps = session.run(None, {"pictures": np.array(pixels, np.float32).transpose(0, 3, 1, 2) / 255})
    assert json.loads(session.get_modelmeta().custom_metadata_map["maps"]) == ["ok"]
    np.testing.assert_allclose(maps.reshape(expected.shape), expected, rtol=0.05)
    np.testing.assert_allclose(maps[0, 0], shown, rtol=0.05)
