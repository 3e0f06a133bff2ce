"""How soon the commands and the daemon answer."""

import statistics
import subprocess
import sys
import time
from functools import partial

from testbed.processes import COMMAND, Running
from tools.bench.pictures import photograph
from tools.bench.station import scratch, stocked
from tools.bench.timing import Result, race


def call(*words):
    return partial(subprocess.run, words, stdout=subprocess.DEVNULL, check=True)


def to_first_decision(folder, state):
    start = time.perf_counter()
    with Running("--state", state, "--source", folder / "camera.jpg", "--http", ":0") as daemon:
        daemon.expect("prediction")
        return time.perf_counter() - start


def run():
    with scratch() as folder:
        (folder / "camera.jpg").write_bytes(photograph((1920, 1080)))
        states = stocked(folder / "full", 50_000), stocked(folder / "empty", 0)
        commands = {"--help": ["--help"], "status": ["status", "--state", states[0]]}
        commands["status, with no state"] = ["status", "--state", folder / "none"]
        *times, numpy = race(
            *(call(*COMMAND, *each) for each in commands.values()),
            call(sys.executable, "-c", "import numpy"),
            rounds=11,
        )
        for name, seconds in zip(commands, times, strict=True):
            yield Result(f"`{name}`", "`import numpy`", seconds, numpy)
        rounds = [[to_first_decision(folder, state) for state in states] for _ in range(7)]
        yield Result(
            "start to first decision, 50,000 stored",
            "an empty state",
            *map(statistics.median, zip(*rounds, strict=True)),
        )
