"""Jobs whose classes differ in one small place, with the real backbone and default settings."""

import shutil

import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from testbed.inspection import HOLE, empty_belt, flange, garage, plate, yard
from testbed.moving import holds
from testbed.samples import answer_to_frame, encoded, photographs, press


def labels(learner, pictures):
    return [each.label for each in learner.predict_many(pictures)]


@pytest.fixture(scope="module")
def hundred_plates(tmp_path_factory):
    with Learner.open(state := tmp_path_factory.mktemp("plates")) as learner:
        list(learner.teach_many((plate(seed), "ok") for seed in range(100)))
    return state


@pytest.fixture
def line(hundred_plates, state):
    with Learner.open(shutil.copytree(hundred_plates, state)) as learner:
        yield learner


def test_no_other_class_lets_a_part_with_a_hole_pass(line):
    holed, good = [plate(seed, HOLE) for seed in range(300, 330)], [plate(seed) for seed in range(200, 230)]
    assert set(labels(line, holed)) == {None}
    for picture, name in [(empty_belt(0), "empty"), (flange(0), "flange")]:
        line.teach(picture, name)
        assert set(labels(line, holed)) == {None}
    list(line.teach_many((flange(seed), "flange") for seed in range(1, 12)))
    assert set(labels(line, holed)) == {None}
    assert labels(line, good).count("ok") >= 27
    assert labels(line, [empty_belt(1), flange(99)]) == ["empty", "flange"]


def test_the_first_box_is_on_the_defect_and_a_good_part_has_none(line):
    for place in [(0.35, 0.4), (0.65, 0.6)]:
        answer = line.predict(plate(300, hole=8, at=place))
        assert answer.label is None and answer.novelty > 1
        assert holds(answer.where[0], place) and max(answer.where[0][2:]) < 0.3
    assert line.predict(plate(200)).where == []


def test_one_press_names_a_scratch_anywhere_and_finds_fainter_ones(line):
    plain, faint = ([plate(seed, scratch=depth) for seed in range(400, 420)] for depth in (40, 7))
    passed = labels(line, faint).count("ok")
    line.teach(plate(500, scratch=25, at=(0.4, 0.4)), "scratch")
    answers = list(line.predict_many(plain))
    assert sum(each.label == "scratch" for each in answers) >= 18
    assert all(each.where and each.oddness > 1 for each in answers)
    assert labels(line, faint).count("ok") < passed
    assert "ok" not in labels(line, [plate(seed, HOLE) for seed in range(300, 310)])
    assert labels(line, [plate(seed) for seed in range(200, 230)]).count("ok") >= 26


def test_a_false_alarm_that_is_marked_harmless_ends_and_defects_still_show(line):
    specks = [plate(seed, hole=4) for seed in range(600, 620)]
    assert "ok" not in labels(line, specks)
    for seed, place in enumerate([(0.4, 0.4), (0.6, 0.55), (0.52, 0.37), (0.45, 0.6), (0.57, 0.45), (0.37, 0.52)]):
        line.mark(line.teach(plate(700 + seed, hole=4, at=place), "ok").id, place)
    assert labels(line, specks).count("ok") >= 13
    assert "ok" not in labels(line, [plate(seed, hole=8) for seed in range(300, 310)])


def grainy(seed, crack=False):
    """A grey, ground surface in light that differs from tile to tile."""
    rng = np.random.default_rng(seed)
    grain = Image.fromarray(rng.normal(0, 14, (30, 224)).astype("f4")).resize((224, 224), Image.Resampling.BILINEAR)
    pixels = np.asarray(grain) + rng.uniform(70, 150) + rng.normal(0, 4, (224, 224))
    if crack:
        top, left = rng.integers(20, 170, 2)
        pixels[top + np.arange(30), left + np.arange(30) + rng.integers(0, 2, 30)] -= 50
    return pixels.clip(0, 255).astype(np.uint8)


def test_cracks_in_tiles_are_caught_and_strictness_sets_the_rejects(learner):
    list(learner.teach_many((grainy(seed), "ok") for seed in range(60)))
    assert labels(learner, [grainy(seed, crack=True) for seed in range(100, 130)]).count("ok") <= 3
    fresh, rejects = [learner.model.encoder.look(grainy(seed)) for seed in range(200, 350)], []
    for percent in (1, 10, 30):
        learner.set_strictness(percent)
        rejects.append(100 * np.mean([each.label is None for each in learner.model.predict_all(fresh)]))
    assert rejects[0] <= 4 and 3 <= rejects[1] <= 18 and 18 <= rejects[2] <= 42


def test_grey_textures_are_unknown_to_a_state_of_photographs(learner):
    rng = np.random.default_rng(0)
    for photograph, name in zip(photographs(), ("temple", "flower"), strict=True):
        corners = rng.integers(0, (440, 230), (20, 2)).tolist()
        list(learner.teach_many((photograph.crop((x, y, x + 200, y + 200)), name) for x, y in corners))
    assert labels(learner, [grainy(seed) for seed in range(20)]).count(None) >= 18


def test_after_one_press_a_class_a_door_half_up_is_not_closed(learner):
    press(learner, garage(0, 0), "closed")
    press(learner, garage(50, 1), "open")
    assert "closed" not in {answer_to_frame(learner, garage(seed, 0.5)).label for seed in range(100, 110)}
    assert [answer_to_frame(learner, garage(100, up)).label for up in (0, 1)] == ["closed", "open"]


def test_after_five_presses_a_class_a_door_slightly_up_is_never_closed(learner):
    for seed in range(5):
        press(learner, garage(seed, 0), "closed")
        press(learner, garage(50 + seed, 1), "open")
    for up in (0.15, 0.4, 0.75):
        assert "closed" not in {answer_to_frame(learner, garage(seed, up)).label for seed in range(100, 110)}
    assert sum(answer_to_frame(learner, garage(seed, 0)).label == "closed" for seed in range(100, 130)) >= 24


def test_one_picture_of_a_part_is_enough_to_miss_it(learner):
    learner.teach(plate(0), "ok")
    assert labels(learner, [plate(1), empty_belt(0)]) == ["ok", None]


def test_a_small_object_in_a_still_scene_gets_its_label_at_once(learner):
    list(learner.teach_many((encoded(yard(seed), "JPEG", quality=90), "clear") for seed in range(300)))
    assert "clear" in learner.readiness().needs_more  # They count as one.
    for place in np.random.default_rng(0).uniform(0.1, 0.9, (8, 2)).tolist():
        frames = [encoded(yard(seed, place), "JPEG", quality=90) for seed in (700, 701)]
        assert answer_to_frame(learner, frames[0]).label is None
        press(learner, frames[0], "thing")
        assert [answer_to_frame(learner, each).label for each in frames] == ["thing"] * 2
        assert answer_to_frame(learner, encoded(yard(800), "JPEG", quality=90)).label == "clear"
        learner.undo()
