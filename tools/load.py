"""Clients that predict and teach over HTTP, beside a viewer that has stopped reading.

    python -m tools.load [--clients 8] [--seconds 60]

It starts a daemon of its own on loopback, kills it at the end, and looks for every acknowledged label.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edge_runtime import Learner
from edge_runtime.demo import belt
from testbed.load import storm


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
