"""A drawn belt with the motion trigger, replayed through the real backbone."""

import io

import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.demo import belt
from edge_runtime.region import Region
from testbed.moving import BeltReplay, carried, conveyor, filmed, holds, plate

GOOD, FRONT, BACK = plate(), plate(hole=0.12), plate(hole=0.9)


def teach_by_presses(learner, look):
    for number in range(8):
        for label, hole in (("ok", None), ("hole", (0.1, 0.88)[number % 2] + number / 200)):
            part = plate(hole=hole, grey=188 + 3 * number)
            way = carried(part, speed=37 + number, across=225 + 4 * number)
            (subject,) = BeltReplay(learner, look).play(way).subjects
            learner.teach_embeddings([subject.to_label()], label)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with Learner.open(tmp_path_factory.mktemp("state")) as learner:
        teach_by_presses(learner, "object")
        yield learner


def picture(subject):
    return Image.open(io.BytesIO(subject.embedding.original.picture().jpeg))


def test_a_defect_at_the_back_of_a_long_part_is_caught_and_the_gate_fires_as_before(taught):
    scene = [*carried(GOOD), *carried(BACK), *carried(FRONT), *carried(GOOD)]
    now, before = BeltReplay(taught, "object").play(scene), BeltReplay(taught, "region").play(scene)
    assert now.outcomes == ["ok", "hole", "hole", "ok"]
    assert before.outcomes == ["unknown"] * 4
    assert [(each.output, each.at) for each in now.pulses] == [(1, each.at) for each in before.pulses[1:3]]
    # At the trigger, the hole is still outside the picture.
    good, back, *_ = (np.asarray(picture(each), dtype=int) for each in before.subjects)
    assert np.abs(good - back).max() < 50


def test_a_defect_at_the_back_is_found_from_good_parts_alone_and_boxed_in_the_frame(learner):
    learner.set_region(Region(0.05, 0.1, 0.95, 0.9))
    for number in range(12):
        way = carried(plate(grey=188 + 2 * number), speed=37 + number, across=225 + 9 * number)
        learner.teach_embeddings([BeltReplay(learner, "object").play(way).subjects[0].to_label()], "ok")
    replay = BeltReplay(learner, "object").play([*carried(GOOD, across=330), *carried(BACK, across=330)])
    assert (replay.outcomes, [each.output for each in replay.pulses]) == (["ok", "unknown"], [2])
    shown = replay.results[-1]
    left, _, width, _ = shown.crop
    hole = left + width / 2 + 0.4 * 400 / 640, 330 / 480
    assert holds(shown.where[0], hole)
    assert not holds(shown.prediction.where[0], hole)
    assert np.prod(shown.where[0][2:]) < 0.1


def test_a_state_from_files_of_whole_frames_judges_the_part_in_the_middle(learner):
    for number in range(8):
        for label, hole in (("ok", None), ("hole", (0.1, 0.88)[number % 2] + number / 200)):
            frame = conveyor((plate(hole=hole, grey=188 + 3 * number), (306 + 4 * number, 233 + 5 * number % 14)))
            learner.teach(Image.open(io.BytesIO(filmed(frame, number).jpeg())), label)
    replay = BeltReplay(learner, "centred").play([*carried(GOOD), *carried(BACK), *carried(FRONT)])
    assert replay.outcomes == ["ok", "hole", "hole"]


@pytest.mark.parametrize("way", ["leftwards", "rightwards", "down"])
def test_crops_are_steady_at_any_speed_and_place(taught, way):
    turn = {"rightwards": Image.Transpose.FLIP_LEFT_RIGHT, "down": Image.Transpose.ROTATE_90}.get(way)
    scene = (each for n in range(6) for each in carried(plate(200, 120), speed=23 + 5 * n, across=170 + 23 * n))
    replay = BeltReplay(taught, "object", belt="vertical" if way == "down" else "horizontal")
    crops = [
        picture(each) for each in replay.play(each if turn is None else each.transpose(turn) for each in scene).subjects
    ]
    assert [crop.width for crop in crops] == [crop.height for crop in crops] == pytest.approx([250] * 6, abs=8)
    boxes = np.array([np.divide(crop.convert("L").point(lambda v: v > 120).getbbox(), crop.width) for crop in crops])
    assert np.ptp(boxes, axis=0).max() < 0.025
    assert boxes[:, :2] + boxes[:, 2:] == pytest.approx(1, abs=0.025)


def test_a_small_part_is_judged_at_its_trigger_or_after_the_wait_that_is_asked_for(taught):
    for look_after in (0, 0.2):
        replay = BeltReplay(taught, "object", look_after=look_after).play(carried(plate(120, 120)))
        (shown,), (pulse,) = replay.results, replay.pulses
        assert (shown.until - 5) - (pulse.at - 1) == pytest.approx(look_after)


def test_parts_side_by_side_get_an_outcome_each(taught):
    good, holed = (each.resize((200, 120)) for each in (GOOD, BACK))
    scene = [conveyor((good, (x, 130)), (holed, (x + 100, 350))) for x in range(780, -240, -20)]
    replay = BeltReplay(taught, "object").play(scene)
    assert [each.prediction.best for each in replay.results] == ["ok", "hole"]
    assert len(replay.parts) == 2
    assert replay.pulses[-1].at - BeltReplay(taught, "region").play(scene).pulses[0].at == pytest.approx(5 / 30)


def test_touching_parts_are_one_unknown_part(taught):
    part = GOOD.resize((200, 120))
    scene = [conveyor((part, (x, 240)), (part, (x + 200, 240))) for x in range(780, -340, -20)]
    assert BeltReplay(taught, "object").play(scene).outcomes == ["unknown"]


def test_a_part_longer_than_the_view_is_judged_once_when_it_fills_it(taught):
    (subject,) = BeltReplay(taught, "object").play(carried(plate(900, 200))).subjects
    row = np.asarray(picture(subject).convert("L"))[240]
    assert row[[3, -4]].min() > 120


def halting(part):
    way = carried(part)
    return [*way[:19], *[way[19]] * 90, *way[19:]]


def test_a_part_that_halts_half_in_view_goes_to_the_safe_output_and_can_still_be_taught(taught):
    replay = BeltReplay(taught, "object").play(halting(BACK))
    assert (replay.outcomes, [each.output for each in replay.pulses]) == (["late"], [2])
    assert [each.prediction and each.prediction.label for each in replay.results] == [None, "hole"]


def test_with_no_gate_a_halted_part_waits_for_its_answer(taught):
    assert BeltReplay(taught, "object", delay=None).play(halting(BACK)).outcomes == ["hole"]


def test_a_part_that_is_taken_away_before_it_was_seen_whole_does_not_pass(taught):
    assert BeltReplay(taught, "object").play([*carried(BACK)[:19], *[conveyor()] * 5]).outcomes == ["unavailable"]


def test_parts_in_view_at_the_start_leave_no_ghosts_in_the_crops(taught):
    scene = [belt.picture(position) for position in np.arange(0.5, 6.5, 1 / 25)]
    crops = [
        picture(each).convert("L").point(lambda v: v > 130)
        for each in BeltReplay(taught, "object").play(scene).subjects
    ]
    assert len(crops) == 6
    for crop in crops[1:]:
        assert np.divide(crop.getbbox(), crop.width) == pytest.approx([0.1, 0.1, 0.9, 0.9], abs=0.04)


def test_something_left_beside_the_parts_joins_the_background(taught):
    rag = Image.new("RGB", (150, 190), "red"), (440, 85)
    scene = (conveyor(rag, (plate(200, 120), (x, 240))) for _ in range(4) for x in range(760, -140, -20))
    widths = [picture(each).width for each in BeltReplay(taught, "object").play([conveyor(), *scene]).subjects]
    assert widths[0] > 300
    assert widths[2:] == pytest.approx([250, 250], abs=8)
