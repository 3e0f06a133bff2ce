"""Simulates a fleet on a real Mosquitto, through restarts, undos and repeated messages."""

import threading
import time
from contextlib import closing

import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

from edge_runtime import Learner
from edge_runtime.daemon.adapters.mqtt import FleetClient
from edge_runtime.daemon.config import addresses
from edge_runtime.daemon.config.settings import Mqtt, Settings
from testbed.broker import Broker
from testbed.processes import eventually
from testbed.samples import noise, save_network


class Device:
    def __init__(self, state, network, url):
        self._state, self._network = state, network
        self._settings = Settings(name=state.name, mqtt=Mqtt(url, fleet="trial", share_every=0))
        self.learner, self._thread = Learner.open(state, network, threads=1), None

    def connect(self):
        self._link = FleetClient(self.learner.fleet, self._settings, addresses.broker(self._settings.mqtt))
        self._thread = threading.Thread(target=self._link.run, daemon=True)
        self._thread.start()

    def restart(self):
        """It comes back offline."""
        self.close()
        self.learner = Learner.open(self._state, self._network, threads=1)

    def close(self):
        if self._thread:
            self._link.stop()
            self._thread.join()
        self.learner.close()


class Parrot:
    """Keeps every message, to send them all again later."""

    def __init__(self, broker):
        self._heard, self._client = [], Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda *_: self._client.subscribe("#")
        self._client.on_message = lambda _, __, message: self._heard.append(message)
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()

    def repeat(self, rng):
        for message in rng.permutation(self._heard.copy()):
            self._client.publish(message.topic, message.payload)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


def simulate(folder, count, patience=600):
    """The worst relative error of any device's weights."""
    rng, network, lessons = np.random.default_rng(0), save_network(folder / "tiny.onnx"), {}
    seeds = iter(range(10**9))

    def teach(device):
        label = f"class {rng.integers(7)}"
        device.learner.teach(noise(seed := next(seeds)), label)
        lessons[seed] = label
        return seed

    def agree():
        revisions = [each.learner.fleet.status() for each in devices]
        latest = {each.device: each.revision for each in revisions}
        time.sleep(0.005 * count)
        return all(
            not own.has_news and latest == {own.device: own.revision} | {m.device: m.revision for m in own.members}
            for own in revisions
        )

    with closing(Broker(folder)) as broker, closing(Parrot(broker)) as parrot:
        devices = [Device(folder / f"device-{number}", network, broker.url) for number in range(count)]
        try:
            latest = {device: [teach(device) for _ in range(5)][-1] for device in devices}
            for device in devices:
                device.connect()
            eventually(agree, patience)
            for device in devices[::3]:
                device.learner.undo()
                del lessons[latest[device]]
            for device in devices[1::4]:
                device.restart()
                teach(device)
            parrot.repeat(rng)
            broker.close()
            for device in devices[::5]:
                teach(device)
            broker.start()  # With nothing retained.
            for device in devices[1::4]:
                device.connect()
            eventually(agree, patience)
            parrot.repeat(rng)
            eventually(agree, patience)
            with Learner.open(folder / "alone", network) as alone:
                list(alone.teach_many((noise(seed), label) for seed, label in lessons.items()))
                expected = alone.model.readout
            assert all(each.learner.model.readout.counts == expected.counts for each in devices)
            errors = (np.linalg.norm(each.learner.model.readout.weights - expected.weights) for each in devices)
            return max(errors) / np.linalg.norm(expected.weights)
        finally:
            for device in devices:
                device.close()
