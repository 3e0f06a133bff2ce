"""Writes states with the code of a released commit, and what that code answered, for `test_formats.py`.

python tests/store/released.py ef8c0d2 tests/store/format-1.zip
python tests/store/released.py 9694df9 tests/store/format-2.zip
"""

import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

TESTBED = Path(__file__).parents[2] / "testbed"
SCENES = runpy.run_path(str(TESTBED / "scenes.py"))


def main(commit, target):
    with tempfile.TemporaryDirectory() as scratch:
        code, states = Path(scratch, "code"), Path(scratch, "states")
        code.mkdir()
        archive = subprocess.run(["git", "archive", commit], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
        for name in WRITERS:
            command = [sys.executable, Path(__file__).absolute(), "--write", name, states / name]
            subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, check=False)
        for checkpoint in states.glob("*/checkpoint.bin"):
            if checkpoint.stat().st_size > 1e6:
                checkpoint.unlink()
        for leftover in [*states.glob("*/status.note"), *states.glob("*/*-shm")]:
            leftover.unlink()
        shutil.make_archive(str(Path(target).with_suffix("")), "zip", states)


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)


@contextmanager
def opened(state, backbone=None, *, killed=False):
    """At the end it notes what the release itself says about the state."""
    from edge_runtime import Learner

    with Learner.open(state, backbone) as learner:
        yield learner
        status = learner.status()
        said = {
            "examples": {each.id: each.label for each in learner.examples()},
            "classes": status.classes,
            "region": str(status.region),
            "scores": learner.predict(noise(99)).scores,
        }
        (state / "said.json").write_text(json.dumps(said))
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)


def network(side=4):
    from tests.samples import save_network

    return save_network(Path(f"own-{side}.onnx"), (1, 3, side, side))


def teach(learner, seeds):
    list(learner.teach_many((noise(seed), "abc"[seed % 3]) for seed in seeds))


def press(learner, frame, label):
    from edge_runtime.store.records import Sight

    region = learner.model.region
    view = learner.backbone.view(frame, region)
    learner.teach_sight(Sight.of(view, learner.backbone.features(view), "camera", region), label)


def edit(learner):
    teach(learner, range(12))
    learner.relabel("d", 1, 2)
    learner.rename_class("b", "renamed")
    learner.remove_class("c")


def plain(state):
    with opened(state) as learner:
        edit(learner)


def own(state):
    with opened(state, network()) as learner:
        edit(learner)


def adopted(state):
    from edge_runtime.adoption import prepare
    from edge_runtime.vision.custom import OwnBackbone

    model = onnx.load(network())
    weights = np.random.default_rng(0).standard_normal((48, 2)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    model.graph.node.append(helper.make_node("MatMul", ["y", "weights"], ["logits"]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 2]))
    onnx.save(model, "classifier.onnx")
    Path("labels.txt").write_text("zebra\napple")
    with opened(state, prepare(OwnBackbone("classifier.onnx"), Path("labels.txt"))) as learner:
        edit(learner)


def region(state):
    """Format 1 gets enough faint textures for a refit."""
    from edge_runtime.vision.region import Region

    from edge_runtime import Learner

    with opened(state) as learner:
        learner.set_region(Region(*SCENES["SPOT"]))
        count, kind = (8, {}) if hasattr(Learner, "refit") else (64, SCENES["FAINT"])
        for seed in range(count):
            press(learner, *SCENES["texture_frame"](seed, **kind))


def killed(state):
    """Some changes are in the checkpoint, and the rest only in the write-ahead log."""
    with opened(state, network()) as learner:
        teach(learner, range(20, 26))
    with opened(state, killed=True) as learner:
        edit(learner)


def forgetting(state):
    """Killed between the two halves of a forget."""
    from edge_runtime.store.records import Move

    with opened(state, network(), killed=True) as learner:
        teach(learner, range(6))
        (state / "secret.jpg").write_bytes(learner.picture(1))
        with learner._changing() if hasattr(learner, "_changing") else learner._keeper.changing():
            learner._journal.move([Move(1, "a", None)], "forget")


def fleet(state):
    from edge_runtime import Learner

    if hasattr(Learner, "refit"):
        with Learner.open("peer", network()) as peer, opened(state, network()) as learner:
            list(peer.teach_many((noise(seed), "ae"[seed % 2]) for seed in range(30, 40)))
            learner.fleet.merge([peer.fleet.export("peer").data])
            edit(learner)
            (state / "own.fleet").write_bytes(learner.fleet.export().data)
            learner.backup(state / "nightly.backup")


def moved(state):
    from edge_runtime import Learner

    if hasattr(Learner, "refit"):
        with opened(state, network()) as learner:
            edit(learner)
            (state / "before.json").write_text(json.dumps(learner.predict(noise(99)).scores))
            learner.refit(network(5))


def mixed(state):
    """A device was dropped, the backbone moved, and the device admitted again, which ended every command."""
    from edge_runtime import Learner

    if hasattr(Learner, "refit"):
        with Learner.open("stranger", network()) as peer, opened(state, network()) as learner:
            teach(peer, range(30, 40))
            edit(learner)
            learner.fleet.merge([peer.fleet.export("peer").data])
            learner.fleet.set_dropped("peer", True)
            learner.refit(network(5))
        with suppress(ValueError):
            Learner.open(state).fleet.set_dropped("peer", False)


def plates(state):
    """Good parts, of which the release kept only small pictures."""
    from edge_runtime import Learner

    if hasattr(Learner, "refit"):
        plate = runpy.run_path(str(TESTBED / "inspection.py"))["plate"]
        with opened(state) as learner:
            list(learner.teach_many((plate(seed), "ok") for seed in range(16)))


WRITERS = {
    each.__name__: each for each in (plain, own, adopted, region, killed, forgetting, fleet, moved, mixed, plates)
}

if __name__ == "__main__":
    WRITERS[sys.argv[2]](Path(sys.argv[3])) if sys.argv[1] == "--write" else main(*sys.argv[1:])
