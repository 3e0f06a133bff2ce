"""A process that changes a state until it is killed, and the check of what it acknowledged."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from edge_runtime import Learner
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.learner.replay import Replica
from testbed.samples import press, save_network

WORKLOADS = "labels", "refits", "restores", "upgrades"


def start(state, during="labels"):
    """Run `write` in a process group of its own, so that one signal also kills a refit's worker."""
    command = [sys.executable, "-m", "testbed.writer", state, during]
    return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1], start_new_session=True)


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
            learner.refit(networks[learner.status().backbone == "4.onnx"])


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


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2])
