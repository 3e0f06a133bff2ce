"""Cuts the power under a process that teaches, and checks that nothing acknowledged is lost.

    sudo python -m tools.powercut [--cuts 200]

The state lives on ext4 in a loop device. A cut kills the writer and copies the device's image, which
holds only what ext4 had sent to it. Torn writes and cards that ignore a flush are not simulated.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge_runtime import Learner
from edge_runtime.replay import Replica


def write(state):
    """Teach, relabel, undo and forget until killed. Prints what each example may be, then what it is."""
    # A checkpoint after every few changes, so that many cuts fall inside one.
    Replica.is_due = property(lambda replica: replica._unsaved >= 4)
    rng = np.random.default_rng()

    def say(id_, *labels):
        print(json.dumps([id_, labels]), flush=True)

    with Learner.open(state) as learner:
        while True:
            label, other = map(str, rng.choice(list("abcde"), 2, replace=False))
            id_ = learner.teach(rng.integers(0, 256, (8, 8, 3), dtype=np.uint8), label).id
            say(id_, label)
            step, result = rng.choice(
                [
                    *[(lambda *_: None, label)] * 6,
                    (lambda id_, other: learner.relabel(other, id_), other),
                    (lambda *_: learner.undo(), None),
                    (lambda id_, _: learner.forget(id_), None),
                ]
            )
            say(id_, label, result)
            step(id_, other)
            say(id_, result)


def check(state, acknowledged):
    """The number of acknowledged examples, all of which are as the writer last said."""
    with Learner.open(state) as learner:
        stored = {example.id: example.label for example in learner.examples()}
        for id_, allowed in dict(acknowledged).items():
            assert stored.get(id_) in allowed, f"example {id_} is {stored.get(id_)}, not one of {allowed}"
        assert learner.verify().relative_error < 1e-8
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


def cut(work, rng):
    """One cut. Returns what was acknowledged, and leaves the image that survived in place of the old."""
    with mounted(work / "flash.img", work / "flash") as state:
        with subprocess.Popen(
            [sys.executable, "-m", "tools.powercut", "--write", state], stdout=subprocess.PIPE
        ) as writer:
            first = [writer.stdout.readline()] if rng.random() < 0.9 else []  # The rest fall in the start.
            time.sleep(rng.uniform(0, 0.7))
            writer.kill()
            lines = first + writer.stdout.readlines()
        subprocess.run(["cp", "--sparse=always", work / "flash.img", work / "survived.img"], check=True)
    (work / "survived.img").replace(work / "flash.img")
    return [json.loads(line) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--write", type=Path, metavar="STATE", help="only be the writer")
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.write)
    rng, acknowledged, in_checkpoint, total = random.Random(0), [], 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        subprocess.run(["mkfs.ext4", "-q", work / "flash.img", "400M"], check=True, stdout=subprocess.DEVNULL)
        for _ in range(arguments.cuts):
            acknowledged += cut(work, rng)
            # Checked on a copy, so that the next writer has to recover by itself.
            with mounted(work / "flash.img", work / "flash") as state:
                state.mkdir(exist_ok=True)
                in_checkpoint += (state / "checkpoint.bin.draft").exists()
                copy = shutil.copytree(state, work / "copy")
            total = check(copy, acknowledged)
            shutil.rmtree(copy)
    print(f"{arguments.cuts} cuts, {in_checkpoint} or more inside a checkpoint: all {total} acknowledged labels kept")


if __name__ == "__main__":
    main()
