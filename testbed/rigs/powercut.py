"""Cuts the power under a process that teaches, and checks that nothing acknowledged is lost.

The state lives on ext4 in a loop device. A cut kills the writer and copies the device's image, which
holds only what ext4 had sent to it. Torn writes and cards that ignore a flush are not simulated.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path

from edge_runtime.store.journal import Journal
from testbed.rigs.debian import CLONE
from testbed.writer import check, start

RELEASED = CLONE / "tests" / "store"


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
        with start(state, during) as writer:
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
    archive = RELEASED / f"format-{version}.zip"
    with mounted(work / "flash.img", work / "flash") as state, zipfile.ZipFile(archive) as states:
        shutil.rmtree(state, ignore_errors=True)
        states.extractall(work / "released")
        shutil.move(work / "released" / name, state)
        shutil.rmtree(work / "released")
        return [(int(id_), [label]) for id_, label in json.loads((state / "said.json").read_text())["examples"].items()]


def cut_repeatedly(cuts, during="labels"):
    """Check the state after each cut. Returns the number of labels kept, and a tally of where the cuts fell."""
    rng, acknowledged, seen, total = random.Random(0), [], Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        subprocess.run(["mkfs.ext4", "-q", work / "flash.img", "600M"], check=True, stdout=subprocess.DEVNULL)
        for _ in range(cuts):
            if during == "upgrades":
                acknowledged = lay_released_state(work, rng)
            acknowledged += cut(work, rng, during)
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
    return total, seen
