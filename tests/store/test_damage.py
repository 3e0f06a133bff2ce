"""Whatever happens to a file, the answers stay right or an error says what is wrong."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from edge_runtime import Learner
from edge_runtime.errors import BackboneError, EdgeRuntimeError, StateDamaged
from edge_runtime.region import Region
from edge_runtime.store import notes
from edge_runtime.store.salvage import salvage
from testbed.samples import digits, save_digit_reader

DIGITS = digits()

DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "emptied": lambda _: b"",
    "zeroed": lambda data: bytes(len(data)),
    "flipped": lambda data: flipped(data, len(data) // 3),
    "missing": lambda _: None,
}


def flipped(data, at, bit=4):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def damage(path, how):
    data = how(path.read_bytes())
    path.unlink() if data is None else path.write_bytes(data)


def observed(state):
    with Learner.open(state) as learner:
        answer, status = learner.predict(DIGITS[-1][0]), notes.current(state) or learner.status(with_readiness=True)
        return answer.scores, status.classes, status.region, {each.id: each.label for each in learner.examples()}


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """As a clean stop leaves it, and as a pulled plug does. With what each should show."""
    root = tmp_path_factory.mktemp("states")
    with Learner.open(root / "stopped", save_digit_reader(root / "reader.onnx")) as learner:
        list(learner.teach_many((picture, f"digit {label}") for picture, label in DIGITS[:30]))
        learner.set_region(Region(0, 0, 0.5, 0.5))
    with Learner.open(root / "stopped") as learner:
        list(learner.teach_many((picture, f"digit {label}") for picture, label in DIGITS[30:40]))
        learner.relabel("other", 1, 2)
        shutil.copytree(root / "stopped", root / "cut")
    scores, *rest = observed(shutil.copytree(root / "stopped", root / "copy"))
    return root, (pytest.approx(scores, abs=1e-9), *rest)


MENDED = "checkpoint.bin", "status.note", "tally", "journal.sqlite-shm"


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("ending", ["stopped", "cut"])
def test_each_file_in_turn(states, tmp_path, ending, how):
    root, expected = states
    for file in (root / ending).iterdir():
        damage(shutil.copytree(root / ending, state := tmp_path / file.name) / file.name, DAMAGE[how])
        try:
            assert observed(state) == expected, file.name
        except (StateDamaged, BackboneError) as error:
            assert file.name not in MENDED
            assert str(state) in str(error)


@pytest.mark.parametrize("without_checkpoint", [False, True])
def test_any_flipped_bit_in_the_journal(states, tmp_path, without_checkpoint):
    (root, expected), rng = states, random.Random(0)
    shutil.copytree(root / "cut", whole := tmp_path / "whole")
    with closing(sqlite3.connect(whole / "journal.sqlite")) as database:  # Moves the log into the file.
        database.execute("SELECT * FROM settings")
    if without_checkpoint:
        (whole / "checkpoint.bin").unlink()
    data, refused = (whole / "journal.sqlite").read_bytes(), 0
    used = [at for at, byte in enumerate(data) if byte]
    in_labels = [at + 3 for at in used if data[at : at + 5] in (b"digit", b"other")]
    for at in [*range(0, 100, 3), *rng.sample(used, 80), *rng.sample(in_labels, 60)]:
        shutil.rmtree(state := tmp_path / "state", ignore_errors=True)
        (shutil.copytree(whole, state) / "journal.sqlite").write_bytes(flipped(data, at, rng.randrange(8)))
        try:
            assert observed(state) == expected, at
        except EdgeRuntimeError:
            refused += 1
    assert refused > 20


def test_a_repair_that_lost_the_backbones_name_asks_for_it(states, tmp_path):
    root, expected = states
    with closing(
        sqlite3.connect(shutil.copytree(root / "stopped", state := tmp_path / "state") / "journal.sqlite")
    ) as db:
        db.executescript("UPDATE settings SET value = x'00' WHERE name = 'backbone'")
    assert salvage(state).lost_settings == ["backbone"]
    for wrong in (None, "fast"):
        with pytest.raises(BackboneError, match="repair --backbone"):
            Learner.open(state, wrong)
    Learner.open(state, root / "reader.onnx").close()
    assert observed(state) == expected
