"""Cuts the power under a process that teaches, and checks that nothing acknowledged is lost.

    sudo python -m tools.powercut [--cuts 200] [--during labels|refits|restores|upgrades]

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
import zipfile
from collections import Counter
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path

import numpy as np

from edge_runtime import Learner
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.learner.replay import Replica
from edge_runtime.store.journal import Journal
from testbed.samples import press, save_network

RELEASED = "tests/store/format-{}.zip"


def write(state, during):
    """Teach, relabel, undo and forget until killed. Prints what each example may be, then what it is."""
    # A checkpoint after every few changes, so that many cuts fall inside one.
    Replica.is_due = property(lambda replica: replica._unsaved >= 4)
    rng = np.random.default_rng()

    def say(id_, *labels):
        os.write(1, f"{json.dumps([id_, labels])}\n".encode())

    def undo_and_redo(*_):
        learner.undo(), learner.redo()

    refit = during == "refits"
    if during == "upgrades":
        say(0, None)
    with Learner.open(state) as learner:
        take_back_restore(learner)
        if refit:
            swap = Refitter._swap
            Refitter._swap = lambda *given: (say(0, None), swap(*given))  # There is no example 0.
            threading.Thread(target=move_back_and_forth, args=[learner], daemon=True).start()
        while True:
            time.sleep(0.1 * refit)
            label, other = map(str, rng.choice(list("abcde"), 2, replace=False))
            side = rng.choice([8, 128])  # A picture in the journal, or in a file.
            id_ = press(learner, rng.integers(0, 256, (side, side, 3), dtype=np.uint8), label).id
            say(id_, label)
            if during == "restores":
                if not (early := state.with_name("early.backup")).exists():
                    learner.backup(early)
                learner.restore(early)
                learner.undo()
            step, result = rng.choice(
                [
                    *[(lambda *_: None, label)] * 6,
                    (lambda id_, other: learner.relabel(other, id_), other),
                    (lambda *_: learner.undo(), None),
                    (undo_and_redo, label),
                    (lambda id_, _: learner.forget(id_), None),
                ][: -1 if refit else None]  # A forget would stop the refit.
            )
            say(id_, label, result, *[None] * (step is undo_and_redo))
            step(id_, other)
            say(id_, result)


def take_back_restore(learner):
    if next((each.kind for each in learner.steps() if not each.undone), None) == "restore":
        learner.undo()


def move_back_and_forth(learner):
    """Each move rewrites every example's features, which is the most that a refit can change."""
    with tempfile.TemporaryDirectory() as scratch:
        networks = [save_network(Path(scratch, f"{side}.onnx"), (1, 3, side, side)) for side in (4, 5)]
        while True:
            learner.refit(networks[learner.status().backbone.name == "4.onnx"])


def check(state, acknowledged):
    """The number of acknowledged examples, all of which are as the writer last said."""
    with Learner.open(state) as learner:
        take_back_restore(learner)
        stored = {example.id: example.label for example in learner.examples()}
        for id_, allowed in dict(acknowledged).items():
            assert stored.get(id_) in allowed, f"example {id_} is {stored.get(id_)}, not one of {allowed}"
        assert learner.verify().relative_error < 1e-8  # It reads every picture too.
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


def cut(work, rng, during):
    """One cut. Returns what was acknowledged, and leaves the image that survived in place of the old."""
    with mounted(work / "flash.img", work / "flash") as state:
        with subprocess.Popen(
            [sys.executable, "-m", "tools.powercut", "--write", state, "--during", during],
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as writer:
            first = [writer.stdout.readline()] if rng.random() < 0.9 else []  # The rest fall in the start.
            if during == "upgrades":  # The writer has just said that it opens the state.
                time.sleep(rng.uniform(0, 0.03))
            elif during == "refits" and rng.random() < 0.8:  # The swap is short, so most cuts aim at it.
                first += takewhile(lambda line: json.loads(line)[0], writer.stdout)
                time.sleep(rng.uniform(0, 0.1))
            else:
                time.sleep(rng.uniform(0, 0.7 if during == "labels" else 3))
            os.killpg(writer.pid, signal.SIGKILL)
            lines = first + writer.stdout.readlines()
        subprocess.run(["cp", "--sparse=always", work / "flash.img", work / "survived.img"], check=True)
    (work / "survived.img").replace(work / "flash.img")
    return [json.loads(line) for line in lines]


def lay_released_state(work, rng):
    """Returns its labels, as a writer would have said them."""
    version, name = rng.choice([1, 2]), rng.choice(["own", "adopted", "killed", "region"])
    with mounted(work / "flash.img", work / "flash") as state, zipfile.ZipFile(RELEASED.format(version)) as states:
        shutil.rmtree(state, ignore_errors=True)
        states.extractall(work / "released")
        shutil.move(work / "released" / name, state)
        shutil.rmtree(work / "released")
        return [(int(id_), [label]) for id_, label in json.loads((state / "said.json").read_text())["examples"].items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--write", type=Path, metavar="STATE", help="only be the writer")
    parser.add_argument("--during", choices=["labels", "refits", "restores", "upgrades"], default="labels")
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.write, arguments.during)
    rng, acknowledged, seen, total = random.Random(0), [], Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        subprocess.run(["mkfs.ext4", "-q", work / "flash.img", "600M"], check=True, stdout=subprocess.DEVNULL)
        for _ in range(arguments.cuts):
            if arguments.during == "upgrades":
                acknowledged = lay_released_state(work, rng)
            acknowledged += cut(work, rng, arguments.during)
            # Checked on a copy, so that the next writer has to recover by itself.
            with mounted(work / "flash.img", work / "flash") as state:
                state.mkdir(exist_ok=True)
                copy = shutil.copytree(state, work / "copy")
            seen["inside a checkpoint"] += (copy / "checkpoint.bin.draft").exists()
            seen["inside a restore"] += (copy / "restore").exists()
            with closing(Journal(copy, writable=False)) as journal:
                seen["before an upgrade's commit"] += not journal.database.is_current
                seen["refits swapped in"] = journal.settings.tuning().swaps
            total = check(copy, acknowledged)
            shutil.rmtree(copy)
    print(f"{arguments.cuts} cuts: all {total} acknowledged labels kept")
    print(", ".join(f"{number} {what}" for what, number in seen.items() if number))


if __name__ == "__main__":
    main()
