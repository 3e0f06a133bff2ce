"""Forget erases exactly what it names, everywhere in the state folder, and names the places beyond."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from edge_runtime import Learner
from edge_runtime.errors import BadInput, StorageError
from edge_runtime.learner import backup
from edge_runtime.store.salvage import salvage
from testbed.processes import ask, eventually
from testbed.samples import files_with, look_at_frame, photographs, press, washers

SECRET, OTHER = photographs()


def teach_secret(learner):
    """Its id, and a function that lists the files with its picture or its features."""
    learner.teach(OTHER, "other")
    id_ = press(learner, SECRET, "secret").id
    traces = learner.picture(id_)[5000:5032], look_at_frame(learner, SECRET).features.tobytes()[2000:2032]
    return id_, lambda folder=learner.folder: sorted({name for each in traces for name in files_with(each, folder)})


def test_neither_picture_nor_features_stay_and_undo_does_not_slip_past(learner):
    id_, copies = teach_secret(learner)
    assert len(copies()) == 2
    assert learner.forget(id_).unreached == copies() == []
    with pytest.raises(BadInput, match=r"forget.*undo --step 1"):
        learner.undo()
    assert learner.undo(1).classes == {"other": 1}


def test_a_removed_class_stays_for_its_undo(learner):
    list(learner.teach_many(washers(9)))
    id_, copies = teach_secret(learner)
    learner.remove_class("rusty")
    learner.forget(id_)
    assert (learner.undo().previous, copies()) == ({"rusty": 3}, [])
    assert (learner.status().classes["rusty"], learner.verify().ok) == (3, True)


def test_a_copy_of_the_picture_that_an_undo_could_bring_back_goes_too(learner):
    _, copies = teach_secret(learner)
    learner.remove_class("secret")
    learner.forget(press(learner, SECRET, "again").id)
    assert copies() == []


def test_it_reaches_into_the_state_that_a_restore_replaced(learner, tmp_path):
    id_, copies = teach_secret(learner)
    learner.backup(tmp_path / "nightly")
    learner.teach(washers(1)[0][0], "washer")
    learner.restore(tmp_path / "nightly")
    assert "replaced-1.backup" in copies()
    (named,) = learner.forget(id_).unreached
    assert (copies(), str(tmp_path / "nightly") in named) == ([], True)
    learner.undo(learner.steps()[1].step)
    assert (learner.status().classes, copies()) == ({"other": 1, "washer": 1}, [])


@pytest.mark.parametrize("restart", [False, True])
def test_it_reaches_what_a_killed_restore_left(learner, state, tmp_path, restart):
    id_, copies = teach_secret(learner)
    learner.backup(tmp_path / "nightly")
    (state / "restore").mkdir()
    backup.unpack(tmp_path / "nightly", state / "restore")
    shutil.copy(tmp_path / "nightly", state / "replaced-1.backup.draft")
    if restart:
        learner.close()
        ask("forget", id_)
    else:
        learner.forget(id_)
    assert copies() == []


def test_it_reaches_into_what_a_repair_set_aside_or_names_it(learner, state):
    id_, copies = teach_secret(learner)
    learner.close()
    salvage(state), salvage(state)
    journal = state / "damaged-2" / "journal.sqlite"
    journal.write_bytes(bytes(100) + journal.read_bytes()[100:])
    (named,) = ask("forget", id_)[0]["unreached"]
    assert (copies(), str(journal.parent) in named) == (["damaged-2/journal.sqlite"], True)


@pytest.mark.parametrize("restart", [False, True])
def test_a_reader_only_delays_it_and_is_named(learner, state, restart):
    id_, copies = teach_secret(learner)
    with closing(sqlite3.connect(f"{(state / 'journal.sqlite').as_uri()}?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM examples").fetchall()
        (named,) = learner.forget(id_).unreached
        assert "another process is reading" in named
        assert (learner.status().classes, copies()) == ({"other": 1}, ["journal.sqlite-wal"])
        if restart:
            learner.close()
    if restart:
        Learner.open(state).close()
    eventually(lambda: not copies())


def test_a_forget_that_a_kill_cut_short_is_finished_at_the_next_start(learner, state, tmp_path, monkeypatch):
    id_, copies = teach_secret(learner)
    learner.backup(state / "kept.backup")
    with monkeypatch.context() as patch:
        patch.setattr("edge_runtime.learner.erasure.Eraser.finish", lambda *_, **__: [])
        patch.setattr("edge_runtime.learner.state.State.save", lambda *_, **__: None)
        learner.forget(id_)
        killed = shutil.copytree(state, tmp_path / "killed")
    assert len(copies(killed)) == 3
    with Learner.open(killed) as again:
        assert (copies(killed), again.verify().examples) == ([], 1)


def test_on_a_nearly_full_disk_it_is_done_or_changes_nothing(disk):
    with Learner.open(disk.path / "state") as learner:
        id_, copies = teach_secret(learner)
        learner.close()
    with Learner.open(disk.path / "state") as learner:
        disk.fill()
        filler, refusals = disk.path / "filler", 0
        while True:
            try:
                learner.forget(id_)
                break
            except StorageError:
                assert (learner.predict(SECRET).label, learner.label_of(id_)) == ("secret", "secret")
            refusals += 1
            with filler.open("r+b") as file:
                file.truncate(filler.stat().st_size - 8192)
        assert refusals
        assert learner.predict(SECRET).scores.keys() == {"other"}
        eventually(lambda: not copies())


def test_it_reaches_a_peer_that_runs_on_and_the_state_that_it_replaced(learner, tmp_path):
    id_, copies = teach_secret(learner)
    with Learner.open(tmp_path / "peer") as peer:
        peer.backup(tmp_path / "empty")
        peer.fleet.merge([learner.fleet.export().data])
        peer.restore(tmp_path / "empty")
        peer.fleet.merge([learner.fleet.export().data])
        assert "replaced-1.backup" in copies(peer.folder)
        assert "merged this one" in learner.forget(id_).unreached[0]
        peer.fleet.merge([learner.fleet.export().data])
        assert (copies(peer.folder), peer.status().classes) == ([], {"other": 1})


def test_leaving_a_fleet_erases_the_others_contributions(learner, tmp_path):
    _, copies = teach_secret(learner)
    with Learner.open(tmp_path / "peer") as peer:
        peer.fleet.merge([learner.fleet.export().data])
        assert copies(peer.folder)
        peer.fleet.leave()
        assert copies(peer.folder) == []


def test_a_picture_that_a_kill_left_before_its_commit_goes_at_the_next_start(learner, state, tmp_path):
    teach_secret(learner)
    killed = shutil.copytree(state, tmp_path / "killed")
    (stray := killed / "pictures" / "0" / "3-0123456789abcdef.jpg").write_bytes(b"never acknowledged")
    Learner.open(killed).close()
    assert (stray.exists(), len(list(killed.glob("pictures/*/*")))) == (False, 2)
