import threading

import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.errors import StorageError
from testbed.processes import Running, ask
from testbed.samples import digits, photographs

DIGITS = digits()


def test_backup_and_restore_while_the_daemon_runs(parts, tmp_path, state):
    photographs()[0].save(camera := tmp_path / "camera.jpg")
    with Running("--source", camera, "--http", "off") as daemon:
        daemon.expect("ready")
        ask("teach", parts / "train")
        before = ask("predict", camera)[0]["scores"]
        assert ask("backup", tmp_path / "copy")[0]["examples"] == 12
        (late,) = ask("teach", "--label", "temple", camera)
        daemon.expect("prediction", label="temple")
        (restored,) = ask("restore", tmp_path / "copy")
        daemon.expect("prediction", label=None)
        assert ask("predict", camera)[0]["scores"] == pytest.approx(before)
        assert ask("teach", "--label", "again", camera)[0]["id"] > late["id"]
        assert ask("restore", restored["replaced"])[0]["examples"] == 13
        daemon.expect("prediction", label="temple")
        assert ask("verify")[0]["ok"]


def test_a_backup_beside_a_writer_is_whole_and_needs_no_other_file(reader, cli, tmp_path):
    list(reader.teach_many(DIGITS[:20]))
    writer = threading.Thread(target=lambda: [reader.teach(*each) for each in DIGITS[20:200]])
    writer.start()
    (written,) = cli("backup", tmp_path / "copy", "--json").lines
    writer.join()
    (tmp_path / "reader.onnx").unlink()
    assert cli("restore", tmp_path / "copy", "--state", tmp_path / "new").status == 0
    with Learner.open(tmp_path / "new") as new:
        assert (new.verify().ok, new.verify().examples) == (True, written["examples"])
        assert new.predict(DIGITS[0][0]).best == "0"


def test_a_damaged_backup_changes_nothing_and_a_whole_one_mends_a_damaged_state(reader, cli, state, tmp_path):
    list(reader.teach_many(DIGITS[:20]))
    reader.backup(file := tmp_path / "copy")
    reader.close()
    data = file.read_bytes()
    for damaged in (data[:-1], data[:9000] + b"\xff" + data[9001:], b""):
        (tmp_path / "damaged").write_bytes(damaged)
        assert "checksum" in cli("restore", tmp_path / "damaged").err
    assert cli("status", "--json").lines[0]["examples"] == 20
    (state / "journal.sqlite").write_bytes(b"")
    assert cli("restore", file, "--json").lines[0]["examples"] == 20
    assert cli("verify").status == 0


def test_examples_come_out_as_class_folders(reader, cli, tmp_path):
    names = ["nut", "../up", ".hidden", "ä" * 100, "😀" * 100]
    list(reader.teach_many(zip((picture for picture, _ in DIGITS), names, strict=False)))
    assert cli("examples", "--out", out := tmp_path / "out").status == 0
    assert [Image.open(path).size for path in out.glob("*/*.jpg")] == [(8, 8)] * 5
    assert (out / "nut" / "1.jpg").read_bytes() == reader.picture(1)
    assert "not an empty folder" in cli("examples", "--out", out).err
    assert len(cli("teach", out, "--state", tmp_path / "new", "--json").lines) == 5


def test_a_budget_refuses_new_examples_and_drops_none(reader):
    ids = []
    reader.set_budget(reader.status().stored_bytes + 60_000)
    with pytest.raises(StorageError, match="budget"):
        for lesson in DIGITS:
            ids.append(reader.teach(*lesson).id)
    assert [each.id for each in reader.examples()] == ids
    assert len(ids) > 10
    assert "budget" in reader.budget_problem()
    reader.relabel("other", 1)
    reader.forget(*ids[1:])
    reader.teach(*DIGITS[-1])


def test_the_commands_for_the_long_term(reader, cli, tmp_path):
    list(reader.teach_many([*DIGITS[:100], (DIGITS[100][0], "0")]))
    reader.close()
    assert "Estimate" in cli("status").out
    assert cli("suspects", "--json").lines[0]["id"] == 101
    assert cli("window", "3", "--json").lines == [{"window": 3}]
    assert cli("verify", "--json").lines[0]["examples"] == 30
    assert cli("window", "--off").out == "Every example counts.\n"
    assert cli("budget", "1.5 GB", "--json").lines[0]["budget"] == 1_500_000_000
    assert cli("budget", "500").status == 2
    file = tmp_path / "ours"
    assert cli("fleet", "export", file, "--name", "shed").status == 0
    other = "--state", tmp_path / "other"
    assert "another backbone" in cli("fleet", "merge", file, *other).err
    merged = cli("fleet", "merge", tmp_path / "missing", file, "--backbone", tmp_path / "reader.onnx", *other, "--json")
    assert (merged.status, merged.lines[1]["examples"]) == (1, 101)
    assert "fleet" in cli("refit", *other).out
    assert cli("fleet", "drop", "shed", *other).status == 0
    assert "dropped" in cli("fleet", *other).out
