import shutil
import subprocess
import sys

import pytest

from edge_runtime.store import folder
from testbed.samples import photographs, save_network


def test_teach_predict_and_eval(cli, parts):
    taught = cli("teach", parts / "train", "--json").lines
    assert [each["id"] for each in taught] == list(range(1, 13))
    assert all(f"/{each['label']}/" in each["path"] for each in taught)
    answer = cli("predict", parts / "test" / "rusty", "--json").lines[0]
    assert answer.keys() == {"path", "label", "best", "confidence", "scores", "novelty", "oddness", "where"}
    (scores,) = cli("eval", parts / "test", "--json").lines
    assert scores["accuracy"] == scores["balanced_accuracy"] >= 0.75
    assert sum(scores["confusion"]["ok"].values()) == 4
    assert "balanced accuracy" in cli("eval", parts / "test").out
    (status,) = cli("status", "--json").lines
    assert (status["examples"], status["backbone"], status["provider"]) == (12, "fast", "cpu")
    assert cli("verify", "--json").lines[0]["ok"]


def test_teaching_again_changes_nothing_and_another_label_moves(cli, parts):
    first = cli("teach", parts / "train", "--json").lines
    again = cli("teach", parts / "train", "--json").lines
    assert [(each["id"], each["result"]) for each in again] == [(each["id"], "unchanged") for each in first]
    assert "moved from 'ok' to 'fine'" in cli("teach", "--label", "fine", parts / "train" / "ok").out
    assert [cli("undo", "--json").lines[0]["examples"] for _ in range(2)] == [4, 12]
    assert "nothing to undo" in cli("undo").err


def test_a_messy_folder_is_taught_and_its_bad_files_are_named(cli, tmp_path):
    temple, flower = photographs()
    (first := tmp_path / "in" / "pie\u0300ce raye\u0301e").mkdir(parents=True)
    (second := tmp_path / "in" / "[bold]b").mkdir()
    temple.save(first / "IMG 1.JPG")
    flower.save(second / "caf\udce9\x1b[2J.webp")
    flower.save(tmp_path / "in" / "loose.png")
    for litter in (".DS_Store", "._IMG 1.JPG", "Thumbs.db", "broken.jpg"):
        (first / litter).write_bytes(b"\0\5\26\7")
    result = cli("teach", tmp_path / "in", "--json")
    assert result.status == 1
    assert [each["path"].rpartition("/")[2] for each in result.lines if "error" in each] == ["loose.png", "broken.jpg"]
    assert [each["name"] for each in cli("classes", "--json").lines] == ["[bold]b", "pièce rayée"]
    listing = cli("examples").out
    assert "[bold]b" in listing
    assert "\x1b" not in listing + cli("predict", second).out


def test_an_own_backbone_is_stated_once(cli, parts, tmp_path):
    network = save_network(tmp_path / "own.onnx", (1, "h", "w", 3))
    stated = ["--size", "12x8", "--mean", "0.5,0.5,0.5", "--std", "0.2, 0.2, 0.2"]
    assert "12 × 8 RGB, NHWC" in cli("teach", parts / "train", "--backbone", network, *stated).err
    assert cli("eval", parts / "train", "--json").lines[0]["pictures"] == 12
    assert cli("status", "--json").lines[0]["dimensions"] == 288


def test_repair_sets_a_damaged_journal_aside(cli, parts, state):
    cli("teach", parts / "train")
    with (state / "journal.sqlite").open("r+b") as journal:
        journal.truncate(journal.seek(0, 2) - 8192)
    assert "edge-runtime repair" in cli("status").err
    (saved,) = cli("repair", "--json").lines
    assert saved["kept"] + len(saved["lost"]) == 12
    assert cli("verify", "--json").lines[0]["examples"] == saved["kept"] >= 10


def test_looking_at_a_new_state_creates_nothing(cli, parts, state):
    assert cli("status", "--json").lines[0]["examples"] == 0
    assert cli("predict", parts / "test", "--json").lines[0]["label"] is None
    assert cli("verify").status == cli("examples").status == cli("classes").status == 0
    assert not state.exists()


def test_the_service_state_comes_before_the_users_own(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("EDGE_RUNTIME_STATE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr(folder, "SERVICE_STATE", tmp_path / "service")
    assert cli("status", "--json").lines[0]["state"] == str(tmp_path / "data" / "edge-runtime")
    (tmp_path / "service").mkdir()
    assert cli("status", "--json").lines[0]["state"] == str(tmp_path / "service")


def test_a_pulled_model_serves_from_a_copied_folder(cli, parts, tmp_path, monkeypatch):
    shutil.copy(cli("models", "pull", "--json").lines[0]["path"], tmp_path)
    monkeypatch.delattr("edge_runtime.backbones.catalogue._download")
    assert [each["name"] for each in cli("models", "--models", tmp_path, "--json").lines if each["pulled"]] == ["fast"]
    assert cli("teach", parts / "train", "--models", tmp_path).status == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("teach nowhere", 1, "no folder"),
        ("teach PARTS/train/ok", 1, "--label"),
        ("teach PARTS/train --backbone huge", 1, "Choose accurate, fast"),
        ("teach PARTS/train --backbone nowhere.onnx", 1, "cannot be read"),
        ("teach PARTS/train --mean 1,1,1", 2, "FILE.onnx"),
        ("teach PARTS/train --provider abacus", 1, "missing"),
        ("teach PARTS/train --state /dev/null", 1, "cannot be a state"),
        ("predict nowhere.jpg", 1, "No such file"),
        ("eval PARTS/test", 1, "Nothing has been taught"),
        ("forget 5", 1, "no example 5"),
        ("forget five", 2, "integer"),
        ("classes merge a", 2, "FROM INTO"),
        ("classes rename a b", 1, "no class 'a'"),
        ("region 0 0 640 480", 1, "fractions"),
        ("run --http nowhere", 2, "HOST:PORT"),
        ("run --mqtt http://broker", 2, "mqtt://"),
        ("link", 1, "No daemon"),
        ("run --source nowhere.mp4", 1, "does not exist"),
        ("run --source 0 --button ok", 2, "1=ok"),
        ("run --source 0 --mode belt", 2, "frames, state"),
        ("run --config nowhere.toml", 2, "cannot be read"),
    ],
)
def test_a_mistake_gets_its_cause_and_its_status(cli, parts, monkeypatch, arguments, status, cause):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = cli(*arguments.replace("PARTS", str(parts)).split())
    assert (result.status, result.out) == (status, "")
    assert cause in result.err


@pytest.mark.parametrize(("command", "heavy"), [("--help", "numpy"), ("status", "numba")])
def test_light_commands_stay_light(command, heavy):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "edge_runtime", command], capture_output=True)
    assert done.returncode == 0
    assert heavy.encode() not in done.stderr
