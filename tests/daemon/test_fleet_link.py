"""Contributions through a real Mosquitto that limits its packets, and through a slow link that breaks."""

import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from edge_runtime import Learner
from edge_runtime.daemon.adapters.mqtt import FleetClient
from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.config.settings import Mqtt, Settings
from testbed.broker import Broker
from testbed.processes import Running, ask, eventually
from testbed.samples import noise, save_network


@pytest.fixture
def broker(tmp_path):
    with closing(Broker(tmp_path, "allow_anonymous true", "max_packet_size 100000")) as broker:
        yield broker


@pytest.fixture
def device(tmp_path):
    """With about as many features as `fast`."""
    network = save_network(tmp_path / "wide.onnx", (1, 3, 22, 22))

    def make(name, examples=0):
        learner = stack.enter_context(Learner.open(tmp_path / name, network))
        list(learner.teach_many((noise(seed), "ab"[seed % 2]) for seed in range(examples)))
        return learner

    with ExitStack() as stack:
        yield make


@contextmanager
def linked(learner, url, share_every=0):
    settings = Settings(mqtt=Mqtt(url, fleet="default", share_every=share_every))
    link = FleetClient(learner.fleet, settings, addresses.broker(settings.mqtt))
    (thread := threading.Thread(target=link.run)).start()
    try:
        yield link
    finally:
        link.stop()
        thread.join()


def retained(broker):
    messages, done, client = {}, threading.Event(), Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, each: (
        done.set() if each.topic == "end" else messages.update({each.topic: each.payload})
    )
    client.connect("127.0.0.1", broker.port)
    client.subscribe([("edge-runtime-fleet/#", 0), ("end", 0)])
    client.publish("end", "now")
    while not done.is_set():
        client.loop()
    client.disconnect()
    return messages


@contextmanager
def narrowed(broker, bytes_a_second, breaks_after):
    """The address of a link to the broker that is slow, and breaks each time it has carried so many bytes."""

    def carry(source, target):
        with suppress(OSError):
            for _ in range(breaks_after // 4000):
                target.sendall(data := source.recv(4000))
                time.sleep(len(data) / bytes_a_second)
                while 0 < len(data) < 1000:  # Only bulk counts towards the break.
                    target.sendall(data := source.recv(4000))
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError), ExitStack() as stack:
            while near := stack.enter_context(server.accept()[0]):
                far = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        server.shutdown(socket.SHUT_RDWR)


def examples(learner):
    return sum(learner.model.readout.counts.values())


def test_a_contribution_far_above_the_packet_limit_arrives(broker, device):
    giver, taker = device("giver", 600), device("taker")
    with linked(giver, broker.url) as link, linked(taker, broker.url):
        eventually(lambda: examples(taker) == 600)
        assert link.problem is None
    assert sum(map(len, retained(broker).values())) > 3_000_000
    np.testing.assert_allclose(taker.model.readout.weights, giver.model.readout.weights, atol=1e-9)


def test_a_slow_link_that_keeps_breaking_gets_it_up_and_down(broker, device):
    giver, taker = device("giver", 200), device("taker")
    with narrowed(broker, 1_000_000, breaks_after=500_000) as url, linked(giver, url), linked(taker, url):
        eventually(lambda: examples(taker) == 200)


def test_a_forget_goes_out_at_once_and_leaves_no_piece_behind(broker, device):
    giver, taker = device("giver", 40), device("taker")
    trace = giver.embed(noise(39)).features.tobytes()[1000:1032]
    with linked(giver, broker.url, share_every=3600), linked(taker, broker.url):
        eventually(lambda: examples(taker) == 40)
        assert any(trace in each for each in retained(broker).values())
        assert broker.url in giver.forget(*range(3, 41)).unreached[0]
        eventually(lambda: examples(taker) == 2)
    left = [payload for topic, payload in retained(broker).items() if giver.fleet.status().device in topic]
    assert (len(left), any(trace in each for each in left)) == (3, False)


def test_a_restored_device_overtakes_what_the_broker_has_of_it(broker, device, tmp_path):
    first, taker = device("first", 4), device("taker")
    first.fleet.export()
    first.backup(tmp_path / "nightly")
    with linked(taker, broker.url):
        for name, more in (("second", 3), ("third", 1)):
            (learner := device(name)).restore(tmp_path / "nightly")
            if name == "second":
                learner.fleet.hear_of(2**50)
            list(learner.teach_many((noise(100 + seed), name) for seed in range(more)))
            with linked(learner, broker.url) as link:
                eventually(lambda more=more: examples(taker) == 4 + more)
                assert (link.problem, examples(learner)) == (None, 4 + more)


@pytest.mark.parametrize("running", [True, False], ids=["under its daemon", "with no daemon"])
def test_leaving_clears_the_broker_and_lasts_until_it_joins_again(broker, device, state, tmp_path, running):
    device("state", 40).close()
    (config := tmp_path / "config.toml").write_text(f"http = 'off'\n[mqtt]\nurl = '{broker.url}'\nfleet = 'default'")

    def own_topics():
        return [topic for topic in retained(broker) if peer.fleet.status().device not in topic]

    with linked(peer := device("peer", 2), broker.url):
        with Running("--config", config) as daemon:
            eventually(lambda: examples(peer) == 42 and ask("status")[0]["fleet_devices"])
            running or daemon.stop()
            assert ask("fleet", "leave") == [{"devices": 1, "unreached": []}]
            assert own_topics() == []
        with Running("--config", config):
            eventually(lambda: "has left" in str(ask("status")[0]["daemon"]))
            assert (own_topics(), ask("status")[0]["fleet_devices"]) == ([], 0)
            ask("fleet", "join")
            eventually(lambda: own_topics() and ask("status")[0]["fleet_devices"])


def test_a_broker_that_cannot_be_reached_on_leaving_is_named(broker, device):
    with linked(learner := device("state", 2), broker.url):
        eventually(lambda: len(retained(broker)) == 3)
    learner.close()
    broker.close()
    (named,) = ask("fleet", "leave")[0]["unreached"]
    assert broker.url in named


def test_a_device_of_the_release_before_is_named(broker, device):
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", broker.port)
    client.publish("edge-runtime-fleet/default/0123456789ab/revision", "17 2000", retain=True)
    with linked(device("new"), broker.url) as link:
        eventually(lambda: "Upgrade" in str(link.problem))
    client.disconnect()
