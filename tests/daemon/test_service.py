"""The daemon as a process, with a pseudo-terminal for its buttons."""

import os
import socket
import subprocess
import threading
import time
from contextlib import closing

import pytest

from edge_runtime import Learner
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.daemon import service
from edge_runtime.daemon.config.settings import Output, PartsMode, Settings
from edge_runtime.errors import StateBusy
from edge_runtime.inputs.cameras import CameraOptions, choose_source
from firmware_bridge.messages import checked
from firmware_bridge.simulator import SimulatedBoard
from testbed.processes import COMMAND, Monitor, Running, ask, eventually, replace_picture
from testbed.samples import photographs

TEMPLE, FLOWER = photographs()
BUTTONS = ["--button", "1=temple", "--button", "2=flower", "--button", "3=:undo", "--button", "4=:confirm"]


@pytest.fixture
def camera(tmp_path):
    TEMPLE.save(path := tmp_path / "camera.jpg")
    return path


@pytest.fixture
def monitor(tmp_path):
    with Monitor(tmp_path / "port") as monitor:
        yield monitor


@pytest.fixture
def daemon(camera, monitor):
    with Running("--source", camera, "--serial", monitor.link, *BUTTONS) as running:
        running.expect("ready")
        yield running


def test_presses_teach_correct_confirm_and_undo(daemon, monitor, camera):
    daemon.expect("prediction", label=None)
    assert monitor.press(4).startswith("NAK the answer was unknown")
    assert monitor.press(9).startswith("NAK button 9")
    assert monitor.press(2) == "ACK 1 flower"
    daemon.expect("prediction", label="flower")
    assert monitor.press(1) == monitor.press(1) == "ACK 1 temple"
    daemon.expect("prediction", label="temple")
    replace_picture(camera, FLOWER)
    daemon.expect("prediction", label=None)
    assert monitor.press(2) == "ACK 2 flower"
    daemon.expect("prediction", label="flower")
    assert monitor.press(4) == "ACK 2 flower"
    assert monitor.press(3) == "ACK undone: a press of 1 example as 'flower'"
    daemon.expect("prediction", label=None)
    assert daemon.stop() == 0
    learned = [(each["id"], each["label"]) for each in daemon.events if each["event"] == "learned"]
    assert learned == [(1, "flower"), (1, "temple"), (2, "flower")]
    assert daemon.log == []
    assert ask("status")[0]["classes"] == {"temple": 1}


def test_a_press_that_is_repeated_after_a_kill_counts_once(daemon, monitor, camera):
    def repeat(sequence, age, button):
        monitor.send(checked("BUTTON", 77, sequence, age, button))
        return next(line[:4] for line in iter(monitor.answer, None) if f" 77 {sequence}*" in line)

    time.sleep(0.05)  # So that the frame was showing a wire's time ago.
    assert [repeat(1, 0, 1), repeat(2, 0, 2), repeat(3, 0, 3)] == ["$ACK"] * 3
    daemon.kill()
    with Running("--source", camera, "--serial", monitor.link, *BUTTONS) as again:
        again.expect("prediction", label="temple")
        assert [repeat(3, 9000, 3), repeat(4, 9000, 2)] == ["$ACK", "$NAK"]
        assert ask("status")[0]["classes"] == {"temple": 1}


def test_a_slow_press_labels_the_frame_that_the_person_saw(camera):
    with closing(SimulatedBoard()) as board, Running("--source", camera, "--serial", board.port, *BUTTONS) as daemon:
        daemon.expect("ready")
        assert board.press(1)
        eventually(lambda: board.display.lights == {1})
        went_down = time.monotonic()
        replace_picture(camera, FLOWER)
        daemon.expect("prediction", label=None)
        assert board.press(2, age=time.monotonic() - went_down)
        daemon.expect("learned", id=1, label="flower", previous="temple")


def test_noise_half_lines_and_an_unplugged_port_are_survived(daemon, monitor):
    monitor.send(bytes(range(256)) * 8 + b"\nPRE")
    monitor.send(b"SS 1\r\n")
    assert monitor.answer() == "ACK 1 temple"
    monitor.send(b"PRESS 1")
    monitor.unplug()
    eventually(lambda: daemon.log)
    monitor.plug()
    eventually(lambda: ": connected" in daemon.log[-1])
    assert monitor.press(2) == "ACK 1 flower"


def test_a_vanished_source_is_unavailable_and_comes_back(daemon, monitor, camera):
    camera.unlink()
    daemon.expect("unavailable")
    assert monitor.press(1) == "NAK the camera is unavailable"
    replace_picture(camera, FLOWER)
    daemon.expect("available")
    assert monitor.press(2).startswith("ACK")


def test_commands_go_through_the_daemon(daemon, monitor, camera, parts, state):
    assert len(ask("teach", parts / "train")) == 12
    assert monitor.press(3).startswith("NAK The latest command is a teach")
    (taught,) = ask("teach", "--label", "temple", camera)
    daemon.expect("prediction", label="temple")
    ask("relabel", "pagoda", taught["id"])
    daemon.expect("prediction", label="pagoda")
    assert ask("predict", camera)[0]["label"] == "pagoda"
    assert ask("region", 0, 0, 0.5, 1)[0]["width"] == 0.5
    ask("classes", "merge", "rusty", "cracked")
    ask("classes", "rename", "cracked", "bad")
    ask("classes", "remove", "ok")
    ask("undo")
    ask("forget", taught["id"])
    assert len(ask("examples")) == ask("repair")[0]["kept"] == ask("verify")[0]["examples"] == 12
    (status,) = ask("status")
    assert status["classes"] == {"bad": 8, "ok": 4}
    assert status["daemon"]["devices"] == {str(camera): None, str(monitor.link): None}
    assert all(finding["ok"] is not False for finding in ask("doctor"))
    assert (state / "daemon.sock").stat().st_mode & 0o777 == 0o660
    for arguments, cause in [
        (["run", "--source", camera], "in use by another process"),
        (["teach", parts / "train", "--backbone", "resnet18"], "not 'resnet18'"),
        (["undo"], "forget"),
    ]:
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
        assert (done.returncode, cause in done.stderr) == (1, True)
    with pytest.raises(StateBusy):
        Learner.open(state)


def test_a_full_disk_refuses_the_press_and_keeps_deciding(disk, camera, monitor):
    state = disk.path / ("deep" * 30)
    with Running("--source", camera, "--serial", monitor.link, *BUTTONS, "--state", state) as daemon:
        daemon.expect("ready")
        assert monitor.press(1).startswith("ACK")
        daemon.expect("prediction", label="temple")
        disk.fill()
        replace_picture(camera, FLOWER)
        daemon.expect("prediction", label=None)
        assert monitor.press(2).startswith("NAK The disk refused")
        assert ask("status", "--state", state)[0]["daemon"]
        assert daemon.stop() == 0
    assert ask("predict", camera, "--state", state)[0]["scores"].keys() == {"temple"}


def test_a_folder_is_played_to_its_end(parts, tmp_path):
    ask("teach", parts / "train")
    (config := tmp_path / "c.toml").write_text("[camera]\npicture_seconds = 0.2")
    with Running("--source", parts / "train", "--once", "--config", config) as daemon:
        assert daemon.finish() == 0
    assert [each["label"] for each in daemon.events if each["event"] == "prediction"] == ["cracked", "ok", "rusty"]


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0edge-runtime-test-{os.getpid()}")
        listener.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@edge-runtime-test-{os.getpid()}")
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        yield listener


def test_it_starts_and_stays_healthy_with_nothing_attached(systemd, tmp_path):
    with Running("--source", "/dev/video99", "--serial", tmp_path / "none", *BUTTONS) as daemon:
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert "no such device" in daemon.expect("unavailable")["reason"]
        assert daemon.stop() == 0


def test_hung_inference_sends_parts_to_the_safe_output_and_withholds_the_watchdog(
    systemd, learner, camera, monkeypatch
):
    heard, released, look = [], threading.Event(), Backbone.look
    with closing(SimulatedBoard()) as board:
        settings = Settings(
            serial=board.port, http="off", outputs={2: Output(delay=1.0)}, safe_output=2, decide=PartsMode()
        )
        daemon = service.Daemon(
            settings, heard.append, service.Startup(learner, choose_source(str(camera), CameraOptions()))
        )
        monkeypatch.setattr(Backbone, "look", lambda *given: released.wait() and look(*given))
        monkeypatch.setattr(service, "INFERENCE_LIMIT", 0.5)
        (thread := threading.Thread(target=daemon.run)).start()
        try:
            eventually(lambda: heard)
            assert board.trigger(10)
            eventually(lambda: "stuck" in str(heard[-1]))
            assert str(heard[1]) == "Part 1: late, output 2."
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(20):
                    systemd.recv(99)
        finally:
            daemon.stop()
            thread.join()
            released.set()
