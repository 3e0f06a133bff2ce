"""Buttons, lights and outputs follow their classes, with the configuration untouched."""

import pytest
from msgspec.structs import replace

from edge_runtime import Learner
from edge_runtime.daemon.config.settings import Output
from testbed.line import REJECT, SAFE, SETTINGS, Line, part
from testbed.processes import ask, eventually
from testbed.samples import save_network

GOOD, SCRATCHED, DENTED = part(300), part(301), part(302)


def lessons(first=0):
    return [(part(seed), ["ok", "scratches", "dent"][seed % 3]) for seed in range(first, first + 30)]


@pytest.fixture
def network(tmp_path):
    return save_network(tmp_path / "own.onnx")


@pytest.fixture
def taught(state, network):
    with Learner.open(state, network) as learner:
        list(learner.teach_many(lessons()))
    return state


def sorted_as(line, frame):
    answer, outputs = line.inspect(frame)
    return answer.label, outputs


def swap_names(learner):
    for name, new in (("ok", "x"), ("scratches", "ok"), ("x", "scratches")):
        learner.rename_class(name, new)


EDITS = {
    "scratch": lambda learner: learner.rename_class("scratches", "scratch"),
    "dent": lambda learner: learner.merge_classes("scratches", "dent"),
    "ok": swap_names,
}


@pytest.mark.parametrize("name", EDITS)
def test_the_output_button_and_light_follow_an_edit_and_a_restart(taught, name):
    with Line(taught) as line:
        EDITS[name](line.learner)
        assert sorted_as(line, SCRATCHED) == (name, {REJECT})
    with Line(taught) as line:
        names = line.learner.status().classes.keys()
        assert (line.inspect(GOOD)[1], sorted_as(line, SCRATCHED)) == (set(), (name, {REJECT}))
        eventually(lambda: line.board.display.lights == {2})
        assert line.press(2)
        assert (line.learner.steps(1)[0].classes, line.learner.status().classes.keys()) == ({name: 1}, names)
        while line.learner.steps(99)[-2].undone is False:
            line.learner.undo()
        assert (sorted_as(line, SCRATCHED), sorted_as(line, DENTED)) == (("scratches", {REJECT}), ("dent", set()))


def test_a_daemon_that_first_starts_after_a_rename_follows_it_too(taught):
    ask("classes", "rename", "scratches", "scratch")
    with Line(taught, settings=replace(SETTINGS, buttons={})) as line:
        assert sorted_as(line, SCRATCHED) == ("scratch", {REJECT})
    assert [each["wired_to"] for each in ask("classes")] == [[], [], ["output 1"]]


def test_a_configuration_that_is_changed_means_todays_names(taught):
    with Line(taught) as line:
        swap_names(line.learner)
    with Line(taught, settings=replace(SETTINGS, outputs=SETTINGS.outputs | {REJECT: Output(["ok"], 0.4)})) as line:
        assert (sorted_as(line, SCRATCHED), line.inspect(GOOD)[1]) == (("ok", {REJECT}), set())


def test_teaching_the_old_folder_again_after_a_rename_lets_no_defect_through(taught):
    with Line(taught) as line:
        line.learner.rename_class("scratches", "scratch")
        list(line.learner.teach_many(lessons()))
        assert sorted_as(line, SCRATCHED) == ("scratches", {REJECT})


@pytest.mark.parametrize("safe_output", [SAFE, 0])
def test_while_an_outputs_class_is_removed_no_part_rides_on(taught, safe_output):
    settings = replace(SETTINGS, safe_output=safe_output)
    with Line(taught, settings=settings) as line:
        line.learner.remove_class("scratches")
        assert line.inspect(GOOD)[1] == line.inspect(SCRATCHED)[1] == {safe_output or REJECT}
    with Line(taught, settings=settings) as line:
        assert line.inspect(GOOD)[1] == {safe_output or REJECT}
        assert "Output 1 is for 'scratches'" in ask("status")[0]["daemon"]["devices"]["outputs"]
        line.learner.undo()
        assert (line.inspect(GOOD)[1], line.inspect(SCRATCHED)[1]) == (set(), {REJECT})
        assert ask("status")[0]["daemon"]["devices"]["outputs"] is None


def test_a_restore_takes_back_the_merge_of_classes_that_its_backup_never_had(state, network, tmp_path):
    with Line(state, network) as line:
        line.learner.backup(tmp_path / "empty")
        list(line.learner.teach_many(lessons()))
        line.learner.merge_classes("scratches", "ok")
        line.learner.restore(tmp_path / "empty")
        list(line.learner.teach_many(lessons()))
        assert (sorted_as(line, GOOD), sorted_as(line, SCRATCHED)) == (("ok", set()), ("scratches", {REJECT}))


def test_a_line_may_start_with_good_parts_alone_and_correct_a_wrong_press(state, network):
    with Line(state, network) as line:
        list(line.learner.teach_many(lessons()[::3]))
        assert sorted_as(line, GOOD) == ("ok", set())
        assert line.press(2) and line.press(1)
        assert sorted_as(line, part(303)) == ("ok", set())


def test_a_rename_on_either_side_of_a_fleet_lets_no_defect_through(state, network, tmp_path):
    with Learner.open(tmp_path / "peer", network) as peer, Line(state, network) as line:
        list(peer.teach_many(lessons()))
        line.learner.fleet.merge([peer.fleet.export().data])
        (number,) = (each.number for each in line.learner.classes() if each.name == "scratches")
        peer.rename_class("scratches", "scratch")
        line.learner.fleet.merge([peer.fleet.export().data])
        assert sorted_as(line, SCRATCHED) == ("scratch", {REJECT})
        assert line.learner.status().numbers["scratch"] == number
        peer.merge_classes("scratch", "dent")
        line.learner.fleet.merge([peer.fleet.export().data])
        assert (sorted_as(line, SCRATCHED), line.press(2)) == (("dent", {REJECT}), True)
        assert line.learner.status().classes.keys() == {"dent", "ok"}
        peer.undo()
        line.learner.fleet.merge([peer.fleet.export().data])
        line.learner.relabel("scratch", 1)
        line.learner.rename_class("scratch", "mine")
        assert (line.inspect(part(304))[1], line.inspect(DENTED)[1]) == ({REJECT}, set())
