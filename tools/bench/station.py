"""A daemon in a process of its own, with every interface attached on loopback."""

import json
import os
import queue
import secrets
import shutil
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

from edge_runtime import Learner
from testbed.broker import Broker
from testbed.processes import Monitor, Running
from tools.bench.timing import unit_rows
from tools.states import fill, made_up_patches

BASE = "edge-runtime/bench"


@contextmanager
def scratch():
    # Not in /tmp, which may be memory.
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        yield Path(folder)


def stocked(state, examples, classes=6):
    """A state with so many made-up examples, as a clean stop leaves it. Patches take 50 KB, so not all have them."""
    rng, patches = np.random.default_rng(0), made_up_patches()
    for start in range(0, examples, 10_000):
        labels = rng.integers(classes, size=min(10_000, examples - start))
        rows = [unit_rows(rng, len(labels), width) for width in (1432, 680)]
        rows[0][range(len(labels)), labels] += 0.1
        fill(state, np.hstack(rows).astype(np.float32), labels, patches=patches if start < 50_000 else [None])
    with Learner.open(state) as learner:
        learner.warm_up()
    return state


class Commander:
    def __init__(self, broker):
        self._results, self._client = queue.SimpleQueue(), Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _, __, message: self._results.put(json.loads(message.payload))
        self._client.on_connect = lambda *_: self._client.subscribe(f"{BASE}/result")
        self._client.on_socket_open = lambda _, __, sock: sock.setsockopt(6, 1, 1)  # TCP_NODELAY
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()

    def command(self, patience=30, **fields):
        self._client.publish(f"{BASE}/command", json.dumps({"id": secrets.token_hex(4), **fields}))
        return self._results.get(timeout=patience)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


@contextmanager
def station(folder, source, *more):
    """Without Mosquitto, `mqtt` is None."""
    token, buttons = secrets.token_hex(), ["--button", "1=0", "--button", "2=1", "--button", "3=:undo"]
    with ExitStack() as stack:
        broker = mqtt = None
        if shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"):
            broker = stack.enter_context(closing(Broker(folder, "allow_anonymous true", "set_tcp_nodelay true")))
            mqtt, more = stack.enter_context(closing(Commander(broker))), (*more, "--mqtt", broker.url)
        serial = stack.enter_context(Monitor(folder / "port"))
        options = "--state", folder / "state", "--source", source, "--serial", serial.link, "--http", ":0"
        environment = os.environ | {"EDGE_RUNTIME_TOKEN": token}
        daemon = stack.enter_context(Running(*options, "--name", "bench", *buttons, *more, env=environment))
        headers = {"Authorization": f"Bearer {token}"}
        api = httpx.Client(base_url=daemon.expect("serving")["url"], headers=headers, timeout=600, trust_env=False)
        daemon.expect("ready")
        yield SimpleNamespace(daemon=daemon, api=stack.enter_context(api), mqtt=mqtt, broker=broker, serial=serial)


def usage(pid):
    """Of a process so far. `most` is the peak of `resident`, and `written` counts bytes sent to the disk."""
    folder = Path(f"/proc/{pid}")
    stat, io = (folder / "stat").read_text().rpartition(")")[2].split(), (folder / "io").read_text().split()
    return SimpleNamespace(
        resident=int(stat[21]) * os.sysconf("SC_PAGE_SIZE"),
        most=1024 * int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]),
        seconds=(int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
        written=int(io[io.index("write_bytes:") + 1]),
        threads=int(stat[17]),
        descriptors=len(list((folder / "fd").iterdir())),
    )
