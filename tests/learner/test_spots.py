"""Spots in a state folder, with no daemon."""

import json
import subprocess

import pytest

from edge_runtime import Learner
from edge_runtime.errors import BadInput, NotFound
from edge_runtime.limits import MAX_SPOTS
from testbed.processes import COMMAND, ask
from testbed.samples import files_with, noise, photographs, save_network


@pytest.fixture
def network(tmp_path):
    return save_network(tmp_path / "own.onnx")


def teach(state, network, spot, seeds):
    with Learner.open(state, network, spot=spot) as learner:
        return [learner.teach(noise(seed), f"{spot} {seed % 2}").id for seed in seeds]


def answers(state, spot):
    with Learner.open(state, spot=spot, read_only=True) as learner:
        found = [learner.predict(noise(seed)).scores for seed in range(100, 104)]
    return {(place, name): score for place, scores in enumerate(found) for name, score in scores.items()}


def refusal(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 1, done.stdout
    return done.stderr


def test_a_label_in_one_spot_changes_no_answer_in_another_and_they_share_a_session(state, network):
    teach(state, network, "door", range(6))
    before = answers(state, "door")
    with Learner.open(state, network, spot="bins") as bins, Learner.open(state, spot="door") as door:
        for seed in range(100, 104):
            bins.teach(noise(seed), "door 0")
        bins.undo()
        assert (bins.status().examples, door.status().examples) == (3, 6)
        assert bins.backbone is door.backbone
    assert answers(state, "door") == before


@pytest.mark.parametrize("name", ["..", ".", "../../out", "a/b", "50%2F", ".hidden", "Tür *?", "journal.db"])
def test_a_name_stays_text_in_a_path(state, network, tmp_path, name):
    teach(state, network, name, range(2))
    (folder,) = (state / "spots").iterdir()
    assert folder.resolve().parent == (state / "spots").resolve()
    with Learner.open(state) as learner:
        assert [(each.name, each.examples) for each in learner.spots.all()] == [(name, 2)]


def test_a_wrong_name_gets_the_nearest(learner):
    learner.spots.add("door", job="winter")
    for wrong, right in (
        (lambda: Learner.open(learner.root, spot="dor", read_only=True), "door"),
        (lambda: learner.spots.remove("Door"), "door"),
        (lambda: learner.spots.set_job("wintre"), "winter"),
    ):
        with pytest.raises(NotFound, match=right):
            wrong()


def test_a_first_lesson_makes_its_spot_unless_the_name_looks_like_a_slip(state, network, tmp_path):
    photographs()[0].save(picture := tmp_path / "0.png")
    ask("teach", picture, "--label", "shut", "--spot", "door", "--backbone", network)
    assert "'door'" in refusal("teach", picture, "--label", "shut", "--spot", "dooor")
    assert "'door'" in refusal("predict", picture, "--spot", "dor")
    assert [(each["name"], each["examples"]) for each in ask("spots")] == [("door", 1)]
    assert (ask("status", "--spot", "door")[0]["examples"], ask("status")[0]["examples"]) == (1, 0)


def test_the_limit(learner):
    for number in range(MAX_SPOTS):
        learner.spots.add(f"spot {number}")
    for one_more in (lambda: learner.spots.add("more"), lambda: Learner.open(learner.root, spot="more")):
        with pytest.raises(BadInput, match=f"{MAX_SPOTS} spots at most"):
            one_more()
    assert len(learner.spots.all()) == MAX_SPOTS


def test_a_removal_is_undone_and_redone(state, network):
    ask("spots", "add", "door")
    teach(state, network, "door", range(6))
    before = answers(state, "door")
    assert ask("spots", "remove", "door")[0]["examples"] == 6
    assert "was removed" in refusal("status", "--spot", "door")
    assert ask("undo")[0]["kind"] == "spot removal"
    assert answers(state, "door") == before
    with Learner.open(state) as learner:
        learner.redo()
        assert [each.name for each in learner.spots.all()] == ["default"]
        assert learner.spots.add("door").examples == 6


def test_a_backup_has_every_spot_and_the_job(state, network, tmp_path):
    with Learner.open(state, network) as learner:
        learner.spots.add("bins", job="winter")
        learner.spots.set_job("winter")
    for spot, seeds in (("default", range(4)), ("door", range(4, 10)), ("bins", range(10, 18))):
        teach(state, network, spot, seeds)
    file = tmp_path / "all"
    assert ask("backup", file)[0]["examples"] == 18
    restored = ask("restore", file, "--state", new := tmp_path / "new")
    assert {each["spot"]: each["examples"] for each in restored} == {"default": 4, "door": 6, "bins": 8}
    assert all(answers(new, spot) == pytest.approx(answers(state, spot)) for spot in ("default", "door", "bins"))
    assert json.loads((new / "spots.json").read_text())["job"] == "winter"

    teach(state, network, "door", [20]), teach(state, network, "bins", [21])
    with Learner.open(state, spot="door") as door:
        assert door.restore(file)[0] == 6
        assert {each.name: each.examples for each in door.spots.all()} == {"default": 4, "door": 6, "bins": 9}
        door.undo()
        assert door.status().examples == 7


def test_a_backup_that_is_damaged_in_its_last_spot_changes_none(state, network, tmp_path):
    teach(state, network, "a", range(4)), teach(state, network, "b", range(4))
    with Learner.open(state) as learner:
        learner.backup(file := tmp_path / "all")
    teach(state, network, "a", [9])
    file.write_bytes(file.read_bytes()[:-30_000])
    with Learner.open(state) as learner:
        with pytest.raises(BadInput, match="Nothing was changed"):
            learner.restore(file)
        assert [each.examples for each in learner.spots.all()] == [5, 4]


def test_forget_names_the_backup_of_all_spots(state, network, tmp_path):
    first, *_ = teach(state, network, "door", range(4))
    with Learner.open(state) as learner:
        learner.backup(file := tmp_path / "all")
    with Learner.open(state, spot="door") as door:
        trace = door.embed(noise(0)).features.tobytes()[:64]
        assert files_with(trace, state)
        assert str(file) in str(door.forget(first).unreached)
    assert not files_with(trace, state)
