"""Several spots and cameras in one real daemon."""

import io
import json
import os
import subprocess
import time
from contextlib import ExitStack, closing
from datetime import datetime
from urllib.parse import quote

import httpx
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.region import Region
from firmware_bridge.simulator import SimulatedBoard
from testbed.broker import Broker, Listener
from testbed.line import part
from testbed.processes import COMMAND, PATIENCE, Monitor, Running, ask, eventually, replace_picture
from testbed.samples import encoded, save_network
from testbed.webcam import serving

HALVES = {"left": Region(0, 0, 0.5, 1), "right": Region(0.5, 0, 0.5, 1)}
KINDS = "ok", "bad"
TOKEN = "0123456789abcdef0123456789abcdef"


def scene(left, right):
    """Two parts side by side. Each is of the kind that its number gives."""
    frame = Image.new("RGB", (480, 180))
    for place, kind in enumerate((left, right)):
        frame.paste(Image.open(io.BytesIO(part(kind))), (240 * place, 0))
    return frame


def teach(state, network, spot, half):
    with Learner.open(state, network, spot=spot) as learner:
        learner.set_region(HALVES[half])
        list(learner.teach_many((part(seed), KINDS[seed % 3]) for seed in range(18) if seed % 3 < 2))


class Site:
    """A state with the taught spots `left` and `right`, and a still camera."""

    def __init__(self, folder, state, stack):
        self.folder, self.state, self.stack = folder, state, stack
        self.network, self.picture = save_network(folder / "own.onnx"), folder / "camera.png"
        for name in HALVES:
            teach(state, self.network, name, name)
        self.show(0, 1)

    def show(self, left, right):
        replace_picture(self.picture, scene(left, right))

    def start(self, text, *arguments, camera=None):
        config = self.folder / "config.toml"
        top = f'name = "shed"\nhttp = ":0"\nbackbone = "{self.network}"\n'
        config.write_text(f'{top}{text}\n[cameras.drive]\nsource = "{camera or self.picture}"\n')
        environment = os.environ | {"EDGE_RUNTIME_TOKEN": TOKEN}
        self.daemon = self.stack.enter_context(Running("--config", config, *arguments, env=environment))
        url, headers = self.daemon.expect("serving")["url"], {"Authorization": f"Bearer {TOKEN}"}
        self.api = self.stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False))
        return self.daemon

    def spots(self):
        return {each["name"]: each for each in self.api.get("/api/spots").json()}

    def sees(self, **labels):
        eventually(lambda: labels.items() <= {name: each["label"] for name, each in self.spots().items()}.items())


@pytest.fixture
def site(tmp_path, state):
    with ExitStack() as stack:
        yield Site(tmp_path, state, stack)


BOTH = """
[spots.left]
camera = "drive"
buttons = { 1 = "ok", 2 = "new", 9 = ":undo" }
[spots.right]
camera = "drive"
buttons = { 3 = "ok", 9 = ":undo" }
"""

JOBS = """
buttons = { 7 = ":job summer", 8 = ":job winter" }
[spots.left]
job = "summer"
[spots.right]
job = "winter"
"""


def test_each_spot_has_its_own_answers_buttons_events_and_metrics(site):
    with Monitor(site.folder / "port") as serial:
        daemon = site.start(BOTH, "--serial", serial.link)
        site.sees(left="ok", right="bad")
        site.show(1, 0)
        site.sees(left="bad", right="ok")
        assert serial.press(3) == "ACK 13 ok"
        assert serial.press(2) == "ACK 13 new"
        event = daemon.expect("learned", spot="left", label="new")
        assert abs(time.time() - datetime.fromisoformat(event["time"]).timestamp()) < PATIENCE
        assert "new" not in ask("status", "--spot", "right")[0]["classes"]
        assert serial.press(9).startswith("ACK undone")
        assert [each["examples"] for each in ask("spots")] == [12, 13]
    metrics = site.api.get("/metrics").text
    assert 'edge_runtime_examples{class="ok",spot="right"} 7.0' in metrics
    assert 'edge_runtime_events_total{event="undone",spot="left"} 1.0' in metrics
    wrong = site.api.get("/api/status", params={"spot": "lefy"})
    assert (wrong.status_code, "'left'" in wrong.text) == (404, True)


def test_every_change_from_the_command_line_is_an_event(site):
    daemon = site.start(BOTH)
    site.sees(left="ok")
    for command, event, fields in (
        (("teach", site.picture, "--label", "whole"), "learned", {"label": "whole"}),
        (("undo",), "undone", {"kind": "teach"}),
        (("relabel", "bad", 1), "learned", {"id": 1, "previous": "ok"}),
        (("forget", 1), "changed", {"kind": "forget"}),
        (("classes", "rename", "ok", "fine"), "changed", {"kind": "rename"}),
    ):
        ask(*command, "--spot", "left")
        daemon.expect(event, spot="left", **fields)
    site.sees(left="fine", right="bad")


def test_a_dead_camera_and_a_damaged_spot_leave_the_others_working(site):
    ask("backup", backup := site.folder / "backup")
    for file in (site.state / "spots/right").glob("journal*"):
        file.write_bytes(b"no database" * 999)
    late = site.folder / "late.png"
    site.start(BOTH + f'[spots.yard]\ncamera = "dead"\n[cameras.dead]\nsource = "{late}"')
    site.sees(left="ok")
    site.show(1, 1)
    site.sees(left="bad", right=None, yard=None)
    eventually(lambda: "does not exist" in site.spots()["yard"]["problem"])
    assert "repair --spot right" in site.spots()["right"]["problem"]
    replace_picture(late, scene(0, 0))
    eventually(lambda: not site.spots()["yard"]["problem"])
    doctor = subprocess.run([*COMMAND, "doctor", "--json"], capture_output=True, text=True).stdout
    findings = {each["check"]: each["ok"] for each in map(json.loads, doctor.splitlines())}
    assert (findings["state (left)"], findings["state (right)"]) == (True, False)
    ask("restore", backup, "--spot", "right")
    site.sees(left="bad", right="bad")


def test_a_spot_is_drawn_removed_and_brought_back_with_no_restart(site):
    name = "<b>a/b#+"
    with closing(Broker(site.folder)) as broker, closing(Listener(broker)) as home:
        site.start(BOTH, "--mqtt", broker.url)
        region = {"left": 0.5, "top": 0, "width": 0.5, "height": 1}
        site.api.post("/api/spots", json={"name": name, "region": region}).raise_for_status()
        for seed in range(2):
            taught = site.api.post("/api/examples", params={"spot": name, "label": KINDS[seed]}, content=part(seed))
            taught.raise_for_status()
        site.sees(**{name: "bad"})
        topic = f"edge-runtime/shed/spots/{quote(name, safe='')}"
        eventually(lambda: json.loads(home.latest().get(f"{topic}/state") or "{}").get("label") == "bad")

        def is_in_home_assistant():
            return any(topic.encode() in text for at, text in home.latest().items() if at.endswith("/config"))

        assert is_in_home_assistant()
        ask("spots", "remove", name)
        assert name not in site.spots()
        eventually(lambda: not is_in_home_assistant())
        ask("undo")
        site.sees(**{name: "bad"}, left="ok")
        eventually(is_in_home_assistant)


def test_the_job_is_switched_from_everywhere_and_survives_a_kill(site):
    def runs(name):
        site.sees(**{"left": None, "right": None} | {name: {"left": "ok", "right": "bad"}[name]})

    with (
        closing(Broker(site.folder)) as broker,
        closing(Listener(broker)) as home,
        Monitor(site.folder / "port") as serial,
    ):
        daemon = site.start(JOBS, "--mqtt", broker.url, "--serial", serial.link)
        eventually(lambda: home.latest().get("edge-runtime/shed/job/availability") == b"online")
        assert ask("job", "summer") == [{"job": "summer", "jobs": ["summer", "winter"]}]
        runs("left")
        home.client.publish("edge-runtime/shed/job/set", "winter")
        runs("right")
        site.api.put("/api/job", json={"job": "summer"}).raise_for_status()
        runs("left")
        assert serial.press(8) == "ACK job winter"
        daemon.kill()
        site.start(JOBS, "--serial", serial.link)
        runs("right")


BELT = """
[spots.left]
job = ["both", "left"]
decide = { mode = "parts", look_after = 0.2 }
safe_output = 3
outputs = { 1 = { classes = ["bad"], delay = 1.5 }, 3 = { delay = 1.5 } }
[spots.right]
job = "both"
decide = { mode = "parts", look_after = 0.2 }
safe_output = 3
outputs = { 2 = { classes = ["bad"], delay = 1.5 }, 3 = { delay = 1.5 } }
"""


def test_several_spots_give_a_part_one_outcome_and_no_job_splits_it(site):
    shown = [b""]
    with closing(SimulatedBoard()) as board, serving(lambda: shown[0], 30) as url:

        def inspect(left, right):
            shown[0], earlier = encoded(scene(left, right), "JPEG", quality=95), set(board.pulses)
            time.sleep(0.3)
            assert board.trigger(PATIENCE)
            told = daemon.expect("part")
            eventually(lambda: len(board.pulses.keys() - earlier) == len(told["outputs"]))
            assert sorted(board.pulses[id_].output for id_ in board.pulses.keys() - earlier) == told["outputs"]
            return told["label"], told["outputs"]

        shown[0] = encoded(scene(0, 0), "JPEG")
        daemon = site.start(BELT, "--serial", board.port, camera=url)
        eventually(lambda: site.api.get("/api/cameras").json() == {"drive": None})
        assert inspect(0, 0) == (None, [3])  # No job is chosen, so nothing is trusted.
        ask("job", "both")
        assert [inspect(*kinds) for kinds in ((0, 0), (0, 1), (1, 1))] == [("ok", []), ("bad", [2]), ("bad", [1, 2])]
        assert inspect(1, 2) == (None, [1, 3])

        shown[0] = encoded(scene(0, 1), "JPEG", quality=95)
        time.sleep(0.3)
        parts = []
        for job in ("left", "both") * 2:  # Each switch comes between a trigger and its look.
            assert board.trigger(PATIENCE)
            site.api.put("/api/job", json={"job": job}).raise_for_status()
            parts.append(daemon.expect("part"))
    assert [each["number"] for each in parts] == [6, 7, 8, 9]
    wholes = [({"left": "ok", "right": "bad"}, [2]), ({"left": "ok"}, [])]
    assert [(each["spots"], each["outputs"]) for each in parts] == wholes * 2


def test_a_spot_shares_with_its_namesake_only(site):
    with closing(Broker(site.folder)) as broker:
        site.start(BOTH, "--mqtt", broker.url, "--fleet", "f")
        other = site.folder / "other"
        for name in ("left", "elsewhere"):
            Learner.open(other, site.network, spot=name).close()
        options = "--state", other, "--backbone", site.network, "--http", "off", "--name", "barn"
        with Running(*options, "--mqtt", broker.url, "--fleet", "f") as peer:
            assert peer.expect("merged")["spot"] == "left"
            counts = [
                ask("status", "--state", other, "--spot", name)[0]["fleet_examples"] for name in ("left", "elsewhere")
            ]
            assert counts == [12, 0]


def test_one_spot_runs_alone_with_the_flags_of_the_top_level(site):
    with Monitor(site.folder / "port") as serial:
        options = "--source", site.picture, "--serial", serial.link, "--button", "1=new", "--http", "off"
        with Running("--spot", "right", *options) as daemon:
            daemon.expect("prediction", spot="right", label="bad")
            assert serial.press(1) == "ACK 13 new"
            assert ask("status", "--spot", "right")[0]["classes"]["new"] == 1
            assert ask("status", "--spot", "left")[0]["daemon"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[spots.door]\ncamera = "drvie"', "'drive'"),
        ('[spots.door]\ncamrea = "drive"', "'camera'"),
        ('buttons = { 1 = ":job wintre" }\n[spots.door]\njob = "winter"', "'winter'"),
        ("".join(f"[spots.s{number}]\n" for number in range(33)), "32 spots"),
    ],
)
def test_a_wrong_configuration_names_the_nearest(tmp_path, text, message):
    (config := tmp_path / "config.toml").write_text(f'{text}\n[cameras.drive]\nsource = "0"')
    done = subprocess.run([*COMMAND, "run", "--check", "--config", config], capture_output=True, text=True)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
