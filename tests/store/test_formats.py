"""States that the released commits wrote open whole. `released.py` says what is in each."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_runtime import Learner
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.region import WHOLE, Region
from edge_runtime.store import schema
from edge_runtime.store.classes import Reference
from testbed.inspection import plate
from testbed.moving import holds
from testbed.processes import ask
from testbed.samples import answer_to_frame, files_with, look_at_frame, noise, press
from testbed.scenes import FAINT, NUDGED, SPOT, texture_frame

IN_BOTH = "plain", "own", "adopted", "region", "killed", "forgetting"
STATES = [(1, name) for name in IN_BOTH] + [(2, name) for name in (*IN_BOTH, "fleet", "moved", "mixed")]


@pytest.fixture
def released(tmp_path, state):
    """Makes one of them the test's state."""

    def unpack(version, name, target=state):
        zipfile.ZipFile(Path(__file__).with_name(f"format-{version}.zip")).extractall(tmp_path / "released")
        return shutil.copytree(tmp_path / "released" / name, target)

    return unpack


def assert_whole(state, *, read_only=False, said=None):
    said = json.loads((said or state / "said.json").read_text())
    with Learner.open(state, read_only=read_only) as learner:
        assert {str(each.id): each.label for each in learner.examples()} == said["examples"]
        assert (learner.status().classes, str(learner.status().region)) == (said["classes"], said["region"])
        assert learner.predict(noise(99)).scores == pytest.approx(said["scores"], abs=1e-4)
        assert all(learner.picture(each.id).startswith(b"\xff\xd8") for each in learner.examples())
        assert learner.verify().ok
        return {each.name: each.number for each in learner.classes()}


def version_of(state):
    with closing(sqlite3.connect(f"{(state / 'journal.sqlite').as_uri()}?mode=ro", uri=True)) as db:
        return schema.version(db)


@pytest.mark.parametrize(("version", "name"), STATES)
def test_it_opens_whole_for_a_reader_a_backup_and_a_writer(released, tmp_path, version, name):
    numbers = assert_whole(state := released(version, name), read_only=True)
    with Learner.open(state, read_only=True) as reader:
        reader.backup(tmp_path / "copy")
    assert version_of(state) == version
    assert assert_whole(state) == assert_whole(state) == numbers
    assert version_of(state) == 3
    with Learner.open(tmp_path / "new") as new:
        new.restore(tmp_path / "copy")
    assert assert_whole(tmp_path / "new", said=state / "said.json") == numbers


@pytest.mark.parametrize("read_only", [True, False])
def test_it_gains_the_close_look_from_its_stored_pictures(released, read_only):
    with Learner.open(released(2, "plates"), read_only=read_only) as learner:
        assert sum(learner.predict(plate(seed)).label == "ok" for seed in range(200, 220)) >= 17
        flawed = learner.predict(plate(300, hole=10, at=(0.4, 0.6)))
        assert flawed.label is None and holds(flawed.where[0], (0.4, 0.6))
        assert learner.verify().ok


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["own", "adopted", "killed"])
def test_its_history_can_be_undone_and_redone_and_its_old_names_lead_on(released, version, name):
    with Learner.open(state := released(version, name)) as learner:
        number = learner.model.classes.by_name["renamed"].number
        assert learner.model.follow(Reference("b")) == "renamed"
        assert [learner.undo().kind for _ in range(3)] == ["remove", "rename", "relabel"]
        assert {"a", "b", "c"} <= learner.status().classes.keys()
        assert learner.model.classes.by_name["b"].number == number
        for _ in range(3):
            learner.redo()
        assert learner.teach(noise(3), "a").previous == "a"
    assert_whole(state)


@pytest.mark.parametrize("version", [1, 2])
def test_a_forget_that_a_kill_cut_short_is_finished(released, version):
    trace = ((state := released(version, "forgetting")) / "secret.jpg").read_bytes()[-60:]
    assert "journal.sqlite-wal" in files_with(trace, state)
    Learner.open(state).close()
    assert files_with(trace, state) == ["secret.jpg"]


def test_a_rollback_brings_back_the_exact_features_of_format_2(released):
    expected = json.loads(((state := released(2, "moved")) / "before.json").read_text())
    with Learner.open(state) as learner:
        learner.set_region(Region(*SPOT)), learner.set_region(Region(*NUDGED))
        learner.roll_back()
        assert learner.predict(noise(99)).scores == pytest.approx(expected, abs=1e-9)


def test_a_backup_and_a_contribution_of_format_2_are_taken(released, tmp_path):
    old = released(2, "fleet")
    with Learner.open(tmp_path / "peer", next(old.glob("*.onnx"))) as peer:
        assert peer.fleet.merge([(old / "own.fleet").read_bytes()])[0].result == "merged"
        assert peer.verify().ok
    with Learner.open(tmp_path / "new") as new, Learner.open(old) as upgraded:
        new.restore(old / "nightly.backup")
        assert new.fleet.status().device == upgraded.fleet.status().device
        assert upgraded.fleet.status().has_news  # So that the others get its sample.
        trace = upgraded.picture(4)[-60:]
        upgraded.forget(4)
        assert files_with(trace, old) == []
    assert_whole(tmp_path / "new", said=old / "said.json")


def test_an_old_example_sits_out_of_a_region_that_its_picture_cannot_support(released):
    frame, label = texture_frame(100)
    with Learner.open(released(2, "region")) as learner:
        exact = answer_to_frame(learner, frame)
    out = dict.fromkeys(exact.scores, 2)
    assert ask("region", *NUDGED)[0]["sitting_out"] == ask("status")[0]["sitting_out"] == out
    assert [each["sits_out"] for each in ask("examples")] == [True] * 8
    with Learner.open() as learner:
        assert (answer_to_frame(learner, frame).best, learner.status().classes) == (None, out)
        press(learner, texture_frame(104)[0], label)
        learner.set_window(1)
        learner.rename_class(label, "other")
        assert (learner.model.readout.counts, learner.verify().ok) == ({"other": 1}, True)
        learner.undo(), learner.undo(), learner.undo()
        assert (learner.set_region(WHOLE), learner.status().sitting_out) == (8, {})
        learner.set_region(Region(*SPOT))
        assert answer_to_frame(learner, frame).scores == pytest.approx(exact.scores, abs=1e-9)


def test_a_refit_of_format_1_takes_nothing_from_its_small_pictures(released):
    def accuracy():
        return np.mean([learner.model.predict(features).best == label for features, label in fresh])

    with Learner.open(released(1, "region")) as learner:
        frames = (texture_frame(seed, **FAINT) for seed in range(1000, 1100))
        fresh = [(look_at_frame(learner, frame).features, label) for frame, label in frames]
        before, done = accuracy(), learner.refit()
        assert accuracy() >= before
        assert abs(done.after - accuracy()) < 0.15


@pytest.mark.parametrize("version", [1, 2])
def test_an_upgrade_that_stops_at_any_statement_loses_nothing(released, tmp_path, version):
    """Each time the files are copied as a kill would leave them. A tiny cache makes the log grow as it goes."""
    state, copies = released(version, "killed"), []
    with closing(sqlite3.connect(state / "journal.sqlite", isolation_level=None)) as db:
        db.execute("PRAGMA cache_size = 1")
        db.set_trace_callback(lambda _: copies.append(shutil.copytree(state, tmp_path / f"cut-{len(copies)}")))
        schema.upgrade(db, in_place=True)
    assert len(copies) > 20
    for copy in copies:
        assert version_of(copy) == version
        assert_whole(copy)


def test_on_a_full_disk_it_answers_and_is_upgraded_once_there_is_room(released, disk):
    state = released(2, "own", disk.path / "state")
    disk.fill()
    assert_whole(state)
    with Learner.open(state) as learner:
        with pytest.raises(StorageError):
            learner.undo()
        disk.free()
        assert learner.undo().kind == "remove"
        with pytest.raises(BadInput, match="nothing to roll back"):
            learner.roll_back()


def test_a_reader_follows_an_upgrade_beside_it(released):
    with Learner.open(state := released(2, "own"), read_only=True) as reader, Learner.open(state) as writer:
        writer.teach(noise(50), "late")
        assert reader.predict(noise(50)).best == "late"
