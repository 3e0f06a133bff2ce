"""Against a real Mosquitto on loopback."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import closing
from types import SimpleNamespace

import jinja2
import pytest

from edge_runtime.daemon.adapters.mqtt.discovery import Topics
from edge_runtime.daemon.adapters.mqtt.instructions import MAX_RATE, Instructions
from testbed.broker import Broker, Listener
from testbed.processes import Monitor, Running, ask, eventually, replace_picture
from testbed.samples import photographs

TEMPLE, FLOWER = photographs()
AWKWARD = '<b>"a/b"#+{{ 1 }}'
BASE = "edge-runtime/shed"


class Home(Listener):
    """Hears everything, as Home Assistant would."""

    def state(self):
        return json.loads(self.latest().get(f"{BASE}/state", "{}"))

    def availability(self):
        return self.latest().get(f"{BASE}/availability")

    def entities(self):
        found = (
            (topic, json.loads(text)) for topic, text in self.latest().items() if topic.endswith("/config") and text
        )
        return {entity["name"]: entity | {"at": topic} for topic, entity in found}

    def order(self, topic, payload, **options):
        def results():
            return [json.loads(each.payload) for each in list(self.messages) if each.topic == f"{BASE}/result"]

        before = len(results())
        self.client.publish(topic, payload, **options)
        return eventually(lambda: results()[before:])[0]


@pytest.fixture
def broker(tmp_path):
    with closing(Broker(tmp_path)) as broker:
        yield broker


@pytest.fixture
def home(broker):
    with closing(Home(broker)) as home:
        yield home


@pytest.fixture
def camera(tmp_path):
    TEMPLE.save(path := tmp_path / "camera.jpg")
    return path


@pytest.fixture
def start(broker, camera):
    return lambda *more: Running("--source", camera, "--mqtt", broker.url, "--name", "shed", *more)


def test_a_flood_of_commands_is_refused_and_then_ignored():
    answers, orders = [], []
    presses, topics = SimpleNamespace(order=lambda *given: orders.append(given)), Topics("shed", "homeassistant")
    commands = Instructions(None, presses, topics, lambda _, answer: answers.append(answer))
    for number in range(10 * MAX_RATE + 1):
        commands.receive(
            topics.command, b'{"id": "%d", "undo": true}' % number, retained=False, now=number / 10 / MAX_RATE
        )
    assert (len(orders), len(answers)) == (MAX_RATE + 1, MAX_RATE)
    assert "more slowly" in answers[0]


def test_a_changed_scene_is_told_as_drift(start, home, camera):
    def sensor():
        entity = home.entities()["Drift"]
        return jinja2.Template(entity["value_template"]).render(
            value_json=json.loads(home.latest()[entity["state_topic"]])
        )

    ask("teach", "--label", "temple", camera)
    with start():
        eventually(lambda: home.availability() == b"online")
        assert sensor() == "OFF"
        replace_picture(camera, FLOWER)
        eventually(lambda: sensor() == "ON")


def test_entities_follow_the_classes_and_their_buttons_teach(start, home, camera):
    with start("--button", f"1={AWKWARD}") as daemon:
        eventually(lambda: home.availability() == b"online")
        entities = home.entities()
        assert entities.keys() == {"Class", "Confidence", "Drift", "Undo", f"Teach {AWKWARD}"}
        for entity in entities.values():
            assert re.fullmatch(
                r"homeassistant/(sensor|binary_sensor|button)/[\w-]+/[\w-]+/config", entity["at"], re.ASCII
            )

        def sensor(name):
            return jinja2.Template(entities[name]["value_template"]).render(value_json=home.state())

        assert sensor("Class") == "None"
        button = entities[f"Teach {AWKWARD}"]
        assert home.order(button["command_topic"], button["payload_press"])["ok"]
        eventually(lambda: (sensor("Class"), sensor("Confidence")) == (AWKWARD, "100.0"))
        assert home.order(entities["Undo"]["command_topic"], "PRESS")["ok"]
        eventually(lambda: sensor("Class") == "None")
        ask("teach", "--label", "temple", camera)
        eventually(lambda: "Teach temple" in home.entities())
        before = home.entities()["Teach temple"]
        ask("classes", "rename", "temple", "pagoda")
        eventually(lambda: "Teach temple" not in home.entities() and home.state()["label"] == "pagoda")
        assert home.entities()["Teach pagoda"]["unique_id"] == before["unique_id"]
        assert home.order(before["command_topic"], before["payload_press"])["detail"].endswith(" pagoda")
        assert daemon.stop() == 0
        eventually(lambda: home.availability() == b"offline")
    assert not {f"{BASE}/picture", f"{BASE}/heat"} & home.latest().keys()

    ask("classes", "remove", "pagoda")
    with start("--mqtt-pictures"):
        eventually(lambda: home.entities().keys() == {"Class", "Confidence", "Drift", "Undo", "Picture", "Heat map"})
        assert eventually(lambda: home.latest().get(f"{BASE}/picture")).startswith(b"\xff\xd8")


def test_a_retained_or_repeated_command_never_teaches_twice(start, home, camera):
    numbered = json.dumps({"id": "one", "label": "second"})
    with start():
        eventually(lambda: home.availability() == b"online")
        assert home.order(f"{BASE}/teach", "first", retain=True)["ok"]
        assert not home.order(f"{BASE}/teach", "first")["ok"]
        assert home.order(f"{BASE}/command", numbered)["detail"] == "1 second"
        for rubbish in (b"\xff", b"{}", b'{"id": "x"}', b"[" * 2000, b"x" * 9000):
            assert not home.order(f"{BASE}/command", rubbish)["ok"]
    eventually(lambda: home.availability() == b"offline")  # The last will, since that was a kill.
    replace_picture(camera, FLOWER)
    with start():
        eventually(lambda: home.availability() == b"online")
        assert home.order(f"{BASE}/command", numbered) == {"id": "one", "ok": True, "detail": "already done"}
        assert ask("status")[0]["classes"] == {"second": 1}


def test_everything_is_sent_again_after_a_birth_and_a_broker_restart(start, home, broker, camera):
    with start("--mqtt-pictures"):
        eventually(lambda: home.availability() == b"online")
        home.messages.clear()
        home.client.publish("homeassistant/status", "online")
        eventually(lambda: home.state() and "Class" in home.entities())
        broker.close()
        ask("teach", "--label", "temple", camera)
        broker.start()
        eventually(lambda: ask("status")[0]["daemon"]["devices"][broker.url] is None)
        with closing(Home(broker)) as later:
            eventually(lambda: later.availability() == b"online" and later.state().get("label") == "temple")
            assert "Teach temple" in later.entities()
            assert not any(each.retain for each in later.messages if each.topic.endswith(("/picture", "/heat")))
            camera.unlink()
            eventually(lambda: later.availability() == b"offline" and later.state()["label"] is None)


def test_a_frozen_broker_holds_up_neither_frames_nor_presses_nor_the_stop(start, home, broker, tmp_path):
    with (
        Monitor(tmp_path / "port") as monitor,
        start("--serial", monitor.link, "--button", "1=a", "--button", "2=b", "--mqtt-pictures") as daemon,
    ):
        eventually(lambda: home.availability() == b"online")
        broker.process.send_signal(signal.SIGSTOP)
        for turn in range(60):
            assert monitor.press(1 + turn % 2).startswith("ACK")
            daemon.expect("prediction", label="ab"[turn % 2])
        assert daemon.stop() == 0


def test_tls_with_a_password(tmp_path):
    key, certificate, passwords = tmp_path / "key.pem", tmp_path / "cert.pem", tmp_path / "passwords"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    request += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    if shutil.which("mosquitto_passwd"):
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "shed", "SECRET@1"], check=True)
    with closing(Broker(tmp_path, f"keyfile {key}", f"certfile {certificate}", f"password_file {passwords}")) as broker:
        name = f"mqtts://127.0.0.1:{broker.port}"
        trusting = 'ca_file = "cert.pem"'
        for password, more, outcome in [
            ("SECRET%401", trusting, "None"),
            ("SECRET", trusting, "password"),
            ("SECRET%401", "", "CERTIFICATE"),
        ]:
            (config := tmp_path / "c.toml").write_text(f"[mqtt]\n{more}")
            with Running("--config", config, "--mqtt", name.replace("//", f"//shed:{password}@")) as daemon:
                daemon.expect("ready")
                eventually(lambda outcome=outcome: outcome in str(ask("status")[0]["daemon"]["devices"][name]))
            assert "SECRET" not in str([daemon.events, daemon.log])


def test_a_name_stays_one_level_of_the_topic(broker, home):
    with Running("--mqtt", broker.url, "--name", "a/b#+"):
        eventually(lambda: home.latest().get("edge-runtime/a%2Fb%23%2B/availability") == b"online")
