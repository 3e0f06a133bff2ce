"""A real Mosquitto on loopback."""

import shutil
import socket
import subprocess

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from testbed.processes import eventually


class Broker:
    def __init__(self, folder, *settings):
        if not (program := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")):
            pytest.skip("install Mosquitto to test MQTT")
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            self.port = vacant.getsockname()[1]
        lines = [
            "user root",
            "log_dest none",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (config := folder / "mosquitto.conf").write_text("\n".join([*lines, ""]))
        self._command, self.url = [program, "-c", config], f"mqtt://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.process = subprocess.Popen(self._command)
        eventually(listening)

    def close(self):
        self.process.kill()
        self.process.wait()


class Listener:
    """Hears everything on a broker."""

    def __init__(self, broker):
        self.messages, self.client = [], Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda *_: self.client.subscribe("#")
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def latest(self):
        return {message.topic: message.payload for message in list(self.messages)}
