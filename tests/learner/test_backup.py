"""A backup that was written restores, and a call that fails changes nothing."""

import hashlib
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from edge_runtime import Learner
from edge_runtime.errors import BadInput, EdgeRuntimeError, StateDamaged, StorageError
from edge_runtime.region import Region
from testbed.processes import COMMAND, Running, ask
from testbed.samples import digits, look_at_frame, photographs, press

DIGITS = digits()


def observed(learner):
    pictures = {each.id: (each.label, learner.picture(each.id)) for each in learner.examples()}
    return pictures, {name: round(score, 7) for name, score in learner.predict(DIGITS[-1][0]).scores.items()}


def flip(path, at, bit=4):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)


def flip_a_feature(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        (features,) = db.execute("SELECT features FROM contents WHERE id = 7").fetchone()
    flip(path, path.read_bytes().index(features))


def fails(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.fixture
def nightly(reader, tmp_path):
    """The backup of a closed state with small and large pictures, and some history."""
    list(reader.teach_many(DIGITS[:20]))
    press(reader, photographs()[0], "temple")
    reader.set_region(Region(0, 0, 0.5, 1))
    reader.rename_class("1", "one")
    reader.backup(file := tmp_path / "nightly.backup")
    reader.close()
    return file


@pytest.mark.parametrize("place", ["features", "picture", "network"])
def test_a_damaged_state_does_not_replace_the_good_backup_which_then_mends_it(nightly, state, place):
    good = nightly.read_bytes()
    if place == "features":
        flip_a_feature(state / "journal.sqlite")
    else:
        flip(next(state.glob("pictures/*/*" if place == "picture" else "*.onnx")), 90)
    assert "damaged" in fails("backup", nightly)
    assert nightly.read_bytes() == good
    assert ask("restore", nightly)[0]["examples"] == 21
    assert ask("verify")[0]["ok"]
    assert ask("backup", nightly)[0]["examples"] == 21


def test_whatever_bit_flips_a_backup_is_refused_or_restores_whole(nightly, state, tmp_path):
    with Learner.open(state) as learner:
        expected = observed(learner)
    used = [at for at, byte in enumerate((state / "journal.sqlite").read_bytes()) if byte]
    rng, written = random.Random(0), 0
    for at in rng.sample(used, 150):
        for folder in ("flipped", "new"):
            shutil.rmtree(tmp_path / folder, ignore_errors=True)
        flip(shutil.copytree(state, tmp_path / "flipped") / "journal.sqlite", at, rng.randrange(8))
        nightly.unlink(missing_ok=True)
        with suppress(EdgeRuntimeError), Learner.open(tmp_path / "flipped", read_only=True) as damaged:
            damaged.backup(nightly)
        if nightly.exists():
            with Learner.open(tmp_path / "new") as new:
                new.restore(nightly)
                assert observed(new) == expected, at
                assert new.undo().kind == "rename"
            written += 1
    assert 0 < written < 130


def test_a_backup_of_a_damaged_state_leaves_a_running_daemon_and_its_state_alone(nightly, state, tmp_path):
    """Release 0.2.0 wrote such files, under a checksum that holds."""
    shutil.copy(nightly, bad := tmp_path / "bad.backup")
    flip_a_feature(bad)
    data = bad.read_bytes()[:-40]
    bad.write_bytes(data + b"EDGEBACK" + hashlib.sha256(data).digest())
    photographs()[0].save(camera := tmp_path / "camera.jpg")
    with Running("--source", camera, "--http", "off") as daemon:
        daemon.expect("ready")
        ask("classes", "rename", "temple", "pagoda")
        assert "nothing was changed" in fails("restore", bad)
        assert ask("verify")[0]["ok"]
        assert ask("status")[0]["classes"]["pagoda"] == 1
        assert daemon.stop() == 0
    assert not [*state.glob("*.backup"), *state.glob("restore"), *state.glob("damaged-*")]


def test_a_backup_mends_a_state_that_is_damaged_under_a_running_daemon(nightly, state):
    with Running("--http", "off") as daemon:
        daemon.expect("ready")
        flip(next(state.glob("pictures/*/*")), 900)
        assert ask("restore", nightly)[0]["replaced"] == str(state / "damaged-1")
        assert ask("verify")[0]["ok"]
    assert ask("repair", "--state", state / "damaged-1")[0]["kept"] == 21


def test_a_backup_mends_a_state_that_has_lost_its_backbones_name(nightly, state):
    with closing(sqlite3.connect(state / "journal.sqlite")) as db:
        db.executescript("UPDATE settings SET value = x'00' WHERE name = 'backbone'")
    assert ask("restore", nightly)[0]["examples"] == 21


def test_a_repair_keeps_the_example_whose_picture_is_damaged(nightly, state):
    flip(next(state.glob("pictures/*/*")), 900)
    with Learner.open(state) as learner, pytest.raises(StateDamaged, match="picture of example 21"):
        learner.verify()
    (repaired,) = ask("repair")
    assert (repaired["kept"], repaired["lost_pictures"]) == (21, [21])
    assert ask("backup", nightly)[0]["examples"] == 21
    assert ask("region", 0, 0, 1, 0.5)[0]["sitting_out"] == {"temple": 1}


def test_a_restore_keeps_the_fits_that_it_replaces(tmp_path):
    def slope(*rows):
        (table := tmp_path / "table.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
        return ask("adjust", table)[-1]["rows"]

    slope((0, 0), (1, 1), (2, 2.1))
    ask("backup", tmp_path / "early")
    assert slope((3, 3), (4, 4.2)) == 5
    ask("restore", ask("restore", tmp_path / "early")[0]["replaced"])
    assert slope((5, 5)) == 6


def test_a_restore_that_the_disk_refuses_changes_nothing(nightly, disk):
    with Learner.open(disk.path / "state") as learner:
        press(learner, photographs()[1], "flower")
        before, refusals = observed(learner), 0
        disk.fill()
        filler = disk.path / "filler"
        while not refusals or len(learner.examples()) == 1:
            with filler.open("r+b") as file:
                file.truncate(filler.stat().st_size - 60_000)
            try:
                learner.restore(nightly)
            except StorageError:
                refusals += 1
                assert observed(learner) == before
                assert len([*learner.folder.glob("pictures/*/*"), *learner.folder.glob("*.backup")]) == 1
        assert refusals > 5
        assert learner.verify().examples == 21


def test_a_group_at_the_budgets_edge_is_stored_whole_or_not_at_all(reader, state):
    group = [look_at_frame(reader, photographs()[0].rotate(angle)) for angle in range(6)]
    reader.set_budget(reader.status().stored_bytes + 3 * len(group[0].original.picture().jpeg))
    with pytest.raises(StorageError, match="not learned"):
        reader.teach_embeddings(group, "temple")
    assert (reader.examples(), list(state.glob("pictures/*/*"))) == ([], [])
    assert len(reader.teach_embeddings(group[:2], "temple")[0]) == 2


def test_a_teach_that_meets_the_budget_says_how_far_it_came(reader, tmp_path):
    for index in range(80):
        photographs()[0].rotate(index).resize((240, 160)).save(tmp_path / f"{index}.jpg")
    reader.set_budget(reader.status().stored_bytes + 700_000)
    reader.close()
    message = fails("teach", "--label", "temple", *tmp_path.glob("*.jpg"))
    assert f"The first {len(ask('examples'))} pictures stay learned" in message


def test_a_backup_inside_the_state_is_refused(reader, state):
    press(reader, photographs()[0], "temple")
    with pytest.raises(BadInput, match="lost with the state"):
        reader.backup(state / "pictures" / "0" / "copy.backup")
