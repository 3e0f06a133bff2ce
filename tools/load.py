"""Clients that predict and teach over HTTP, beside a viewer that has stopped reading.

    python -m tools.load [--clients 8] [--seconds 60]

It starts a daemon of its own on loopback, kills it at the end, and looks for every acknowledged label.
"""

import argparse
import io
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from edge_runtime import Learner
from edge_runtime.demo import belt


@dataclass
class Result:
    acknowledged: dict = field(default_factory=dict)
    statuses: Counter = field(default_factory=Counter)


def storm(url, token, clients, seconds):
    result, end, headers = Result(), time.monotonic() + seconds, {"Authorization": f"Bearer {token}"}

    def client(number):
        rng, statuses = np.random.default_rng(number), Counter()
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            while time.monotonic() < end:
                image = Image.fromarray(rng.integers(0, 256, (12, 16, 3), dtype=np.uint8)).resize((320, 240))
                image.save(picture := io.BytesIO(), "JPEG")
                statuses[api.post("/api/predict", content=picture.getvalue()).status_code] += 1
                answer = api.post("/api/examples", params={"label": f"class {number}"}, content=picture.getvalue())
                statuses[answer.status_code] += 1
                if answer.status_code == 201:
                    result.acknowledged[answer.json()["id"]] = f"class {number}"
        return statuses

    address = httpx.URL(url)
    with socket.create_connection((address.host, address.port)) as viewer, ThreadPoolExecutor(clients) as pool:
        viewer.sendall(f"GET /api/live HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode() * 300)
        result.statuses = sum(pool.map(client, range(clients)), Counter())
    return result


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=60)
    arguments, token = parser.parse_args(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as scratch:
        belt.picture(0).save(camera := Path(scratch, "camera.png"))
        command = [sys.executable, "-m", "edge_runtime", "run", "--json", "--http", ":0", "--source", camera]
        environment = os.environ | {"EDGE_RUNTIME_TOKEN": token, "EDGE_RUNTIME_STATE": f"{scratch}/state"}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as daemon, ThreadPoolExecutor() as pool:
            try:
                url = json.loads(daemon.stdout.readline())["url"]
                pool.submit(daemon.stdout.read)
                running, memory = pool.submit(storm, url, token, arguments.clients, arguments.seconds), []
                for _ in range(6):
                    time.sleep(arguments.seconds / 6)
                    memory.append(round(resident(daemon.pid)))
                result = running.result()
            finally:
                daemon.kill()
        with Learner.open(f"{scratch}/state") as learner:
            lost = result.acknowledged.items() - {(each.id, each.label) for each in learner.examples()}
            print(f"answers by status {dict(result.statuses)}, {len(lost)} labels lost, resident MB {memory}")
            sys.exit(bool(lost) or not learner.verify().ok)


if __name__ == "__main__":
    main()
