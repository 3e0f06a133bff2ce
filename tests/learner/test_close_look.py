"""The promises, and the other features, with the close look on a user's own small network."""

import itertools
import os
import random
import sqlite3
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest

from edge_runtime import Learner
from edge_runtime.errors import BadInput, NotFound, StateDamaged
from edge_runtime.learner.library import PatchLibrary
from edge_runtime.region import WHOLE, Region
from testbed.inspection import mat
from testbed.moving import holds
from testbed.samples import answer_to_frame, files_with, press, save_convolution, save_network

PLACE, BLUE = (0.25, 0.75), (20, 20, 240)
GOOD = [(mat(seed), "ok") for seed in range(80)]
FLECKED = [(mat(100 + seed, (0.25 + seed / 12, 0.42)), "fleck") for seed in range(4)]
ASKED = [mat(200), mat(201), mat(202, PLACE), mat(203, (0.6, 0.1), BLUE)]


@pytest.fixture
def device(tmp_path):
    network, numbers = save_convolution(tmp_path / "own.onnx"), itertools.count()

    def make(lessons=()):
        learner = stack.enter_context(Learner.open(tmp_path / f"device-{next(numbers)}", network))
        list(learner.teach_many(lessons))
        return learner

    with ExitStack() as stack:
        yield make


def answers(learner):
    """The heat maps are compared to the last bit."""
    model = learner.model
    return [
        (
            each.prediction.label,
            each.prediction.where,
            pytest.approx(each.prediction.novelty, abs=1e-4),
            np.asarray(each.heat).tolist(),
        )
        for each in model.judge_all([model.encoder.look(picture) for picture in ASKED])
    ]


def reopened(learner):
    with Learner.open(learner.folder, read_only=True) as reader:
        return answers(reader)


def test_an_own_network_finds_and_names_a_fleck(device):
    learner = device(GOOD)
    assert [label for label, *_ in answers(learner)] == ["ok", "ok", None, None]
    list(learner.teach_many(FLECKED))
    assert [label for label, *_ in answers(learner)][2:] == ["fleck", None]
    assert sum(learner.predict(mat(seed)).label == "ok" for seed in range(300, 400)) >= 90
    assert holds(learner.predict(ASKED[2]).where[0], PLACE)


def test_any_order_gives_the_same_answers_and_so_does_a_restart(device):
    lessons, stepwise = GOOD + FLECKED, device()
    for place in np.random.default_rng(0).permutation(len(lessons)):
        stepwise.teach(*lessons[place])
        if place % 9 == 0:
            stepwise.predict(ASKED[0])
    assert answers(stepwise) == answers(device(lessons)) == reopened(stepwise)
    assert stepwise.verify().ok


def test_undo_is_exact_for_every_kind_of_change(device):
    learner = device(GOOD + FLECKED)
    before = answers(learner)
    for change in (
        lambda: learner.teach(ASKED[2], "ok"),
        lambda: learner.relabel("ok", 81, 82),
        lambda: learner.merge_classes("fleck", "ok"),
        lambda: learner.remove_class("fleck"),
        lambda: learner.set_window(20),
        lambda: learner.set_strictness(20),
        lambda: learner.set_detail((192, 192)),
        lambda: learner.mark(3, PLACE),
    ):
        change()
        after = answers(learner)
        assert before != after == reopened(learner)
        learner.undo()
        assert answers(learner) == before
        learner.redo()
        assert answers(learner) == after
        learner.undo()
    assert learner.verify().ok


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "2"))))
def test_after_any_mix_of_commands_the_answers_are_those_of_a_fresh_start(device, tmp_path, seed):
    rng, seeds = random.Random(seed), itertools.count(1000)
    learner, peer = device(GOOD[:12] + FLECKED[:2]), device(GOOD[12:20])
    learner.backup(backup := tmp_path / "backup")

    def some(most=1):
        return [each.id for each in rng.choices(learner.examples(), k=rng.randint(1, most))]

    commands = [
        lambda: learner.teach(mat(next(seeds)), "ok"),
        lambda: press(learner, mat(next(seeds)), "ok"),
        lambda: press(learner, mat(next(seeds), (rng.random(), 0.7)), "fleck"),
        lambda: learner.relabel(rng.choice(["ok", "fleck"]), *some(2)),
        lambda: learner.forget(*some(2)),
        lambda: learner.mark(*some(), rng.choice([None, PLACE])),
        lambda: learner.rename_class("fleck", f"fleck {next(seeds)}"),
        lambda: learner.merge_classes("fleck", "ok"),
        lambda: learner.set_region(rng.choice([WHOLE, Region(0, 0.25, 0.75, 0.75)])),
        lambda: learner.set_detail(rng.choice([None, (144, 96)])),
        lambda: learner.set_window(rng.choice([None, 9])),
        lambda: learner.set_strictness(rng.choice([None, 10])),
        lambda: (peer.teach(mat(next(seeds)), "ok"), learner.fleet.merge([peer.fleet.export().data])),
        lambda: learner.backup(backup),
        lambda: learner.restore(backup),
        *[learner.undo] * 3,
        learner.redo,
    ]
    for command in rng.choices(commands, k=60):
        with suppress(BadInput, NotFound, IndexError):  # Such as nothing to undo, or no example left.
            command()
        assert answers(learner) == reopened(learner)
    assert learner.verify().ok


def test_a_forgotten_example_leaves_nothing_of_its_patches(device):
    learner = device(GOOD)
    before, trace = answers(learner), learner.embed(ASKED[2]).patches.tobytes()[300:360]
    learner.mark(id_ := learner.teach(ASKED[2], "ok").id, PLACE)
    assert answers(learner) != before and files_with(trace, learner.folder)
    learner.forget(id_)
    assert answers(learner) == before
    assert (files_with(trace, learner.folder), learner.marks()) == ([], {})


def test_a_window_equals_teaching_only_the_newest(device):
    (learner := device(GOOD)).set_window(30)
    assert answers(learner) == answers(device(GOOD[-30:]))


def test_a_rename_and_a_backup_keep_the_look_with_its_settings(device, tmp_path):
    learner = device(GOOD + FLECKED)
    learner.set_detail(192), learner.set_strictness(5), learner.mark(81, (0.25, 0.42))
    before = answers(learner)
    learner.rename_class("ok", "good")
    assert answers(learner) == [("good" if label == "ok" else label, *rest) for label, *rest in before]
    learner.backup(tmp_path / "backup")
    (other := device()).restore(tmp_path / "backup")
    assert answers(other) == answers(learner)
    assert (other.status().detail, other.status().strictness, other.marks()) == ((192, 192), 5, {81: (0.25, 0.42)})


def test_a_fleet_looks_as_one_device_that_was_taught_everything(device):
    first, second, whole = device(GOOD[:70]), device(GOOD[70:] + FLECKED), device(GOOD + FLECKED)
    first.mark(3, PLACE), whole.mark(3, PLACE)
    alone, exports = answers(first), [each.fleet.export().data for each in (first, second)]
    first.fleet.merge(exports[1:]), second.fleet.merge(exports[:1])
    assert answers(first) == answers(second) == answers(whole)
    assert first.verify().ok and second.verify().ok
    first.undo()
    assert answers(first) == alone


def test_a_region_set_after_teaching_has_its_boxes_in_the_whole_frame(device):
    learner = device()
    for picture, label in GOOD[:30]:
        press(learner, picture, label)
    learner.set_region(Region(0, 0.5, 0.5, 0.5))
    inside = answer_to_frame(learner, mat(202, PLACE))
    assert inside.label is None and holds(inside.where[0], PLACE) and max(inside.where[0][2:]) <= 0.3
    assert answer_to_frame(learner, mat(200, (0.8, 0.2))).label == "ok"
    with pytest.raises(BadInput, match="outside the region"):
        learner.mark(1, (0.9, 0.1))


def test_a_move_to_another_backbone_brings_the_look_and_a_rollback_is_exact(device, tmp_path):
    learner = device(GOOD)
    before = answers(learner)
    learner.refit(save_convolution(tmp_path / "other.onnx", side=144, seed=1))
    assert [label for label, *_ in answers(learner)] == ["ok", "ok", None, None]
    assert holds(learner.predict(ASKED[2]).where[0], PLACE) and learner.verify().ok
    learner.roll_back()
    assert answers(learner) == before


def test_detail_finds_what_the_networks_own_size_cannot(device):
    learner, fine = device(GOOD), np.array(mat(200))
    fine[130:158, 34:62] += np.where(np.indices((28, 28)).sum(axis=0) % 2, 35, -35).astype(np.uint8)[..., None]
    assert learner.predict(fine).label == "ok"
    assert learner.set_detail(192) == 0
    assert learner.predict(fine).label is None and holds(learner.predict(fine).where[0], PLACE)
    assert learner.predict(mat(200)).label == "ok"


def test_damaged_patches_are_found_by_verify_and_made_again_meanwhile(device):
    learner = device(GOOD)
    labels = [label for label, *_ in answers(learner)]
    learner.close()
    with closing(sqlite3.connect(learner.folder / "journal.sqlite")) as db, db:
        db.execute("UPDATE patches SET data = zeroblob(length(data)) WHERE rowid = 5")
    with Learner.open(learner.folder) as again:
        assert [label for label, *_ in answers(again)] == labels
        with pytest.raises(StateDamaged, match="repair"):
            again.verify()


def test_among_a_thousand_classes_an_answer_reads_the_patches_of_a_few(device, monkeypatch):
    colours = np.random.default_rng(0).integers(0, 256, (1000, 4, 4, 3), dtype=np.uint8)
    learner, read = device((each, str(number)) for number, each in enumerate(colours)), []
    original = PatchLibrary._read
    monkeypatch.setattr(PatchLibrary, "_read", lambda *given: read.append(1) or original(*given))
    assert learner.predict(colours[7]).label == "7"
    assert 0 < len(read) < 10


def test_settings_that_cannot_work_are_refused_and_change_nothing(device, tmp_path):
    learner = device(GOOD[:3])
    for change, cause in [
        (lambda: learner.set_strictness(0), "from 0.1 to 50"),
        (lambda: learner.set_strictness(float("nan")), "from 0.1 to 50"),
        (lambda: learner.set_detail((5000, 5000)), "no more pixels"),
        (lambda: learner.set_detail(20), "at least 96"),
        (lambda: learner.mark(1, (2, 0)), "from 0 to 1"),
    ]:
        with pytest.raises(BadInput, match=cause):
            change()
    assert len(learner.steps()) == 1
    with Learner.open(tmp_path / "flat", save_network(tmp_path / "flat.onnx")) as flat:
        with pytest.raises(BadInput, match="no close look"):
            flat.set_detail((64, 64))
        flat.teach(*GOOD[0])
        assert flat.predict(ASKED[2]).where == []
