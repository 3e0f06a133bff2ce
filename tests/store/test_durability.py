import json
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from edge_runtime import Learner
from edge_runtime.errors import StateDamaged, StorageError
from edge_runtime.store.salvage import salvage
from testbed.samples import noise, photographs, save_network
from testbed.writer import check, start

DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "missing": lambda path: path.unlink(),
}


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x10
    path.write_bytes(data)


@pytest.fixture
def taught(state, tmp_path):
    """The answer of a state with 60 examples."""
    with Learner.open(state, save_network(tmp_path / "own.onnx")) as learner:
        list(learner.teach_many((noise(seed), "abc"[seed % 3]) for seed in range(60)))
        return pytest.approx(learner.predict(noise(99)).scores)


def test_a_killed_writer_loses_no_acknowledged_label(state):
    rng, acknowledged = random.Random(0), []
    for _ in range(5):
        with start(state) as writer:
            lines = [writer.stdout.readline() for _ in range(rng.randrange(10, 40))]
            time.sleep(rng.uniform(0, 0.03))
            writer.kill()
            acknowledged += map(json.loads, lines + writer.stdout.readlines())
        assert check(state, acknowledged) > 0


def test_a_start_learns_no_example_that_the_checkpoint_holds(state, taught, monkeypatch):
    monkeypatch.delattr("edge_runtime.head.Head.learn")
    with Learner.open(state) as learner:
        assert learner.predict(noise(99)).scores == taught


def test_a_checkpoint_comes_every_few_hundred_changes(state, tmp_path):
    with Learner.open(state, save_network(tmp_path / "own.onnx")) as learner:
        list(learner.teach_many((noise(seed), "a") for seed in range(200)))
        assert not (state / "checkpoint.bin").exists()
        list(learner.teach_many((noise(seed), "b") for seed in range(200, 400)))
        assert (state / "checkpoint.bin").exists()


def test_a_checkpoint_from_another_history_is_not_used(state, taught, tmp_path):
    twin = shutil.copytree(state, tmp_path / "twin")
    for folder, seed in ((state, 70), (twin, 71)):
        with Learner.open(folder) as learner:
            learner.teach(noise(seed), "a")
    shutil.copy(twin / "checkpoint.bin", state)
    with Learner.open(state) as learner:
        assert learner.verify().ok


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_journal_is_reported_and_never_reset(state, taught, damage):
    damage(state / "journal.sqlite")
    for _ in range(2):
        with pytest.raises(StateDamaged, match="edge-runtime repair"), Learner.open(state) as learner:
            learner.verify()


def test_salvage_keeps_all_but_the_damaged_example(state, taught):
    journal = state / "journal.sqlite"
    with closing(sqlite3.connect(journal)) as db:
        (features,) = db.execute("SELECT features FROM contents WHERE id = 7").fetchone()
    flip(journal, journal.read_bytes().index(features))
    with pytest.raises(StateDamaged, match="example 7"), Learner.open(state) as learner:
        learner.verify()
    saved = salvage(state)
    assert (saved.kept, saved.lost) == (59, [7])
    assert (state / "damaged-1" / "journal.sqlite").exists()
    with Learner.open(state) as learner:
        assert learner.teach(noise(6), "a").id == 61
        assert (learner.verify().ok, learner.verify().examples) == (True, 60)


def test_a_newer_format_is_left_alone(state, taught):
    with closing(sqlite3.connect(state / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StateDamaged, match="newer"):
        Learner.open(state)


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_disk_refuses_the_label_keeps_predicting_and_recovers(disk, restart):
    temple, flower = photographs()
    learner = Learner.open(disk.path / "state")
    learner.teach(temple, "temple")
    if restart:
        learner.close()
    disk.fill()
    with Learner.open(disk.path / "state") if restart else learner as learner:
        with pytest.raises(StorageError, match="free space"):
            learner.teach(flower, "flower")
        assert learner.predict(temple).scores.keys() == {"temple"}
        disk.free()
        learner.teach(flower, "flower")
        assert learner.predict(flower).label == "flower"
        assert learner.verify().ok


@pytest.mark.parametrize("clean_stop", [True, False])
def test_a_read_only_disk_refuses_the_label_and_keeps_predicting(disk, state, clean_stop):
    temple, flower = photographs()
    with Learner.open(state) as learner:
        learner.teach(temple, "temple")
        if clean_stop:
            learner.close()
        shutil.copytree(state, disk.path / "state", ignore=shutil.ignore_patterns("*-shm"))
    disk.make_read_only()
    with Learner.open(disk.path / "state") as learner:
        with pytest.raises(StorageError, match="read-only"):
            learner.teach(flower, "flower")
        assert learner.predict(temple).label == "temple"
