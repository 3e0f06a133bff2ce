"""Cuts the power under a process that teaches, and checks that nothing acknowledged is lost.

    sudo python -m tools.powercut [--cuts 200] [--refit]

The state lives on ext4 in a loop device. A cut kills the writer and copies the device's image, which
holds only what ext4 had sent to it. Torn writes and cards that ignore a flush are not simulated.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import numpy as np

from edge_runtime import Learner
from edge_runtime.refit.refitter import Refitter
from edge_runtime.replay import Replica
from tests.samples import save_network


def write(state, refit):
    """Teach, relabel, undo and forget until killed. Prints what each example may be, then what it is."""
    # A checkpoint after every few changes, so that many cuts fall inside one.
    Replica.is_due = property(lambda replica: replica._unsaved >= 4)
    rng = np.random.default_rng()

    def say(id_, *labels):
        os.write(1, f"{json.dumps([id_, labels])}\n".encode())

    with Learner.open(state) as learner:
        if refit:
            swap = Refitter._swap
            Refitter._swap = lambda *given: (say(0, None), swap(*given))  # There is no example 0.
            threading.Thread(target=move_back_and_forth, args=[learner], daemon=True).start()
        while True:
            time.sleep(0.1 * refit)
            label, other = map(str, rng.choice(list("abcde"), 2, replace=False))
            id_ = learner.teach(rng.integers(0, 256, (8, 8, 3), dtype=np.uint8), label).id
            say(id_, label)
            step, result = rng.choice(
                [
                    *[(lambda *_: None, label)] * 6,
                    (lambda id_, other: learner.relabel(other, id_), other),
                    (lambda *_: learner.undo(), None),
                    (lambda id_, _: learner.forget(id_), None),
                ][: -1 if refit else None]  # A forget would stop the refit.
            )
            say(id_, label, result)
            step(id_, other)
            say(id_, result)


def move_back_and_forth(learner):
    """Each move rewrites every example's features, which is the most that a refit can change."""
    with tempfile.TemporaryDirectory() as scratch:
        networks = [save_network(Path(scratch, f"{side}.onnx"), (1, 3, side, side)) for side in (4, 5)]
        while True:
            learner.refit(networks[learner.status().backbone.name == "4.onnx"])


def check(state, acknowledged):
    """The number of acknowledged examples, all of which are as the writer last said."""
    with Learner.open(state) as learner:
        stored = {example.id: example.label for example in learner.examples()}
        for id_, allowed in dict(acknowledged).items():
            assert stored.get(id_) in allowed, f"example {id_} is {stored.get(id_)}, not one of {allowed}"
        assert learner.verify().relative_error < 1e-8
        learner.warm_up()
    return len(dict(acknowledged))


@contextmanager
def mounted(image, folder):
    folder.mkdir(exist_ok=True)
    # The journal's own timer must not save what the writer forgot to sync.
    subprocess.run(["mount", "-o", "loop,commit=600", image, folder], check=True)
    try:
        yield folder / "state"
    finally:
        subprocess.run(["umount", folder], check=True)


def cut(work, rng, refit):
    """One cut. Returns what was acknowledged, and leaves the image that survived in place of the old."""
    with mounted(work / "flash.img", work / "flash") as state:
        with subprocess.Popen(
            [sys.executable, "-m", "tools.powercut", "--write", state, *["--refit"] * refit],
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as writer:
            first = [writer.stdout.readline()] if rng.random() < 0.9 else []  # The rest fall in the start.
            if refit and rng.random() < 0.8:  # The swap is short, so most cuts aim at it.
                first += takewhile(lambda line: json.loads(line)[0], writer.stdout)
                time.sleep(rng.uniform(0, 0.1))
            else:
                time.sleep(rng.uniform(0, 3 if refit else 0.7))
            os.killpg(writer.pid, signal.SIGKILL)
            lines = first + writer.stdout.readlines()
        subprocess.run(["cp", "--sparse=always", work / "flash.img", work / "survived.img"], check=True)
    (work / "survived.img").replace(work / "flash.img")
    return [json.loads(line) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--write", type=Path, metavar="STATE", help="only be the writer")
    parser.add_argument("--refit", action="store_true", help="with refits running all the time")
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.write, arguments.refit)
    rng, acknowledged, in_checkpoint, total = random.Random(0), [], 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        subprocess.run(["mkfs.ext4", "-q", work / "flash.img", "400M"], check=True, stdout=subprocess.DEVNULL)
        for _ in range(arguments.cuts):
            acknowledged += cut(work, rng, arguments.refit)
            # Checked on a copy, so that the next writer has to recover by itself.
            with mounted(work / "flash.img", work / "flash") as state:
                state.mkdir(exist_ok=True)
                in_checkpoint += (state / "checkpoint.bin.draft").exists()
                copy = shutil.copytree(state, work / "copy")
            total = check(copy, acknowledged)
            with Learner.open(copy) as learner:
                swaps = learner.model.edition.swaps
            shutil.rmtree(copy)
    print(f"{arguments.cuts} cuts, {in_checkpoint} or more inside a checkpoint: all {total} acknowledged labels kept")
    print(f"{swaps} refits were swapped in")


if __name__ == "__main__":
    main()
