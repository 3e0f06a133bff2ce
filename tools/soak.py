"""Runs the daemon through many frames and changes, with faults in its camera, port, broker and disk.

    sudo python -m tools.soak [--frames 1000000] [--changes 50000]

It has a tiny backbone and a small, fast stream, so that this takes minutes. All else is as users run it.
"""

import argparse
import itertools
import queue
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress

import numpy as np
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from edge_runtime import Learner
from testbed.processes import ask, eventually
from testbed.samples import digits, encoded, save_digit_reader
from testbed.webcam import serving
from tools.bench.footprint import viewer
from tools.bench.station import scratch, station, usage

CONFIG = "threads = 1\nrefit.automatic = false\ndecide = {rate = 1000, still_rate = 1000}\nmqtt.pictures = true"


@contextmanager
def small_disk(path):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


class Soak:
    def __init__(self, folder, there, camera):
        self.folder, self.there, self.camera, self.rng = folder, there, camera, np.random.default_rng(0)
        self.kept, self.done = {}, Counter()  # `kept` are never touched again, so all must be there at the end.

    def picture(self):
        pixels, label = digits()[self.rng.integers(len(digits()))]
        return encoded(Image.fromarray(pixels + self.rng.integers(0, 12, (8, 8), dtype=np.uint8))), label

    def post(self, kind, path, **options):
        answer = self.there.api.post(f"/api/{path}", **options)
        assert answer.status_code < 500 or answer.status_code == 507, answer.text
        self.done[kind if answer.is_success else "refused"] += 1
        return answer.json() if answer.is_success else None

    def change(self):
        (picture, label), chance = self.picture(), self.rng.random()
        if chance < 0.15:
            self.done["press" if self.there.serial.press(self.rng.integers(1, 3)).startswith("ACK") else "refused"] += 1
        elif chance < 0.25:
            self.command(label)
        elif taught := self.post("teach", "examples", params={"label": label}, content=picture):
            if chance < 0.5:
                self.post("undo", "undo")
            elif chance < 0.7:
                self.post("relabel", "examples/relabel", json={"label": "other", "ids": [taught["id"]]})
            elif chance < 0.71:
                self.post("forget", "examples/forget", json={"ids": [taught["id"]]})
            else:
                self.kept[taught["id"]] = label

    def command(self, label):
        time.sleep(0.005)
        if self.there.broker.process.poll() is None and not self.problems():
            with suppress(queue.Empty):
                self.done["command" if self.there.mqtt.command(5, label=label)["ok"] else "refused"] += 1

    def fault(self, kind):
        there = self.there
        self.done[f"{kind} fault"] += 1
        if kind == "port":
            there.serial.unplug()
            eventually(self.problems)
            there.serial.plug()
        elif kind == "camera":
            self.camera["dead"] = True
            eventually(self.problems)
        elif kind == "broker":
            there.broker.close()
        else:
            filler = self.folder / "state" / "filler"
            subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=64k"], capture_output=True)
        for _ in range(100 * (kind != "port")):
            self.change()
        self.camera["dead"] = False
        (self.folder / "state" / "filler").unlink(missing_ok=True)
        if kind == "broker":
            there.broker.start()
        eventually(lambda: not self.problems())

    def samples(self, name):
        families = text_string_to_metric_families(self.there.api.get("/metrics").text)
        return [each.value for family in families for each in family.samples if each.name == f"edge_runtime_{name}"]

    def problems(self):
        return not all(self.samples("up"))

    @property
    def changes(self):
        return sum(self.done[kind] for kind in ("press", "command", "teach", "undo", "relabel", "forget"))

    @property
    def frames(self):
        """The pictures that came over HTTP are not counted."""
        return int(self.samples("inference_seconds_count")[0]) - self.done["teach"] - self.done["refused"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--changes", type=int, default=50_000)
    goal, camera = parser.parse_args(), {"dead": False}
    shown = itertools.cycle([encoded(Image.fromarray(each).resize((16, 16)), "JPEG") for each, _ in digits()])
    faults = itertools.cycle(["camera", "port", "broker", "disk"])
    with (
        scratch() as folder,
        small_disk(folder / "state"),
        serving(lambda: not camera["dead"] and next(shown), 1000) as url,
    ):
        (config := folder / "config.toml").write_text(CONFIG)
        network = save_digit_reader(folder / "reader.onnx")
        with station(folder, url, "--config", config, "--backbone", network) as there, viewer(there.api):
            soak, start = Soak(folder, there, camera), time.monotonic()
            print(
                "| minutes | frames | changes | resident MB | threads | descriptors |\n|---:|---:|---:|---:|---:|---:|"
            )
            for twentieth in range(1, 21):
                while soak.changes < goal.changes * twentieth / 20:
                    soak.change()
                soak.fault(next(faults))
                # It goes back, since the larger head would make the frames take an hour.
                if twentieth % 4 == 1 and (done := soak.post("refit", "refit")) and done["swapped"]:
                    soak.post("rollback", "refit/rollback")
                while soak.frames < goal.frames * twentieth / 20:
                    time.sleep(1)
                for path in ("status", "review", "decisions", "suspects"):
                    there.api.get(f"/api/{path}").raise_for_status()
                now, minutes = usage(there.daemon.process.pid), (time.monotonic() - start) / 60
                there.daemon.events.clear()
                figures = soak.frames, soak.changes, round(now.resident / 1e6), now.threads, now.descriptors
                print(f"| {minutes:.0f} |", *(f"{each:,} |" for each in figures), flush=True)
            (verified,) = ask("verify", "--state", folder / "state")
        with Learner.open(folder / "state") as learner:
            lost = soak.kept.items() - {(each.id, each.label) for each in learner.examples()}
    print(f"{dict(soak.done)}\nverify: {verified}, lost: {len(lost)}")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
