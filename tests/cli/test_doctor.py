import threading
from contextlib import closing
from itertools import cycle

from PIL import Image

from edge_runtime.daemon.config.settings import CameraSettings, Mqtt, Output, Settings
from edge_runtime.doctor import Finding, Person, examine, write_up
from firmware_bridge.simulator import SimulatedBoard
from testbed.processes import eventually
from testbed.samples import encoded
from testbed.webcam import serving


def test_each_fault_is_found_with_its_fix(cli, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "dark.png")
    result = cli("doctor", "--source", tmp_path / "dark.png", "--serial", "/dev/ttyNone", "--json")
    found = {each["check"]: each for each in result.lines}
    assert result.status == 1
    assert [found[check]["ok"] for check in ("storage", "state", "model")] == [True] * 3
    assert "lens cap" in found["camera"]["detail"]
    assert "Plug the board in" in found["/dev/ttyNone"]["detail"]


def test_the_report_has_the_findings_and_the_versions(cli, tmp_path):
    jpeg = encoded(Image.new("RGB", (64, 48), "red"), "JPEG")
    pictures = cycle([jpeg, jpeg, jpeg[:400]])  # The last that it sees is cut short.
    with serving(lambda: next(pictures), fps=100) as address:
        result = cli("doctor", "--source", f"{address}?key=SECRET", "--report", tmp_path / "report.txt")
    text = (tmp_path / "report.txt").read_text()
    assert result.status == 0
    assert all(each in text for each in ("gives 64 × 48", f"pillow {Image.__version__}", '"fps": 30', "kernel: "))
    assert not any(each in text for each in ("SECRET", "admin", "127.0.0.1"))


def test_the_report_hides_every_secret_of_the_settings():
    sources = ["rtsp://SECRET:SECRET@secret.lan/SECRET?SECRET", "https://secret.example", "rtsp:/a:SECRET@b"]
    settings = Settings(
        name="SECRET",
        http="secret.lan:80",
        state="/home/secret/state",
        mqtt=Mqtt(url="mqtt://SECRET:SECRET@secret.broker", user="SECRET", password="SECRET", fleet="SECRET"),
        cameras={f"camera {index}": CameraSettings(source=each) for index, each in enumerate(sources)},
    )
    findings = [
        Finding("rtsp://secret.lan", False, "rtsp://secret.lan:554: it sends no frames"),
        Finding("mqtt://secret.broker:1883", False, "the certificate is not valid for 'secret.broker'"),
        Finding("camera", False, "save it with `openssl s_client -connect secret.example:443 </dev/null`"),
    ]
    text = write_up(settings, findings)
    assert "secret" not in text.lower()
    assert "FAILED   rtsp://(hidden): rtsp://(hidden): it sends no frames" in text


def test_the_walk_finds_swapped_buttons_and_tries_lights_and_outputs():
    with closing(SimulatedBoard()) as board:

        def confirm(question):
            if question.startswith("Is light"):
                return eventually(lambda: board.display.lights == {int(question.split()[2])})
            return question.startswith("Switch") or bool(eventually(lambda: board.pulses))

        person = Person(lambda _: threading.Timer(0.1, board.press, [1]).start(), confirm)
        settings = Settings(serial=board.port, buttons={1: "a", 2: "b"}, outputs={1: Output()})
        found = {each.check: each for each in examine(settings, person)}
    assert [found[check].ok for check in ("button 1", "button 2", "light 2", "output 1")] == [True, False, True, True]
    assert "button 1 came" in found["button 2"].detail
