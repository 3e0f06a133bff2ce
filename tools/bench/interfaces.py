"""Every feature through each interface that has it, with few examples stored and with many."""

import itertools
import statistics
import time
from collections import defaultdict
from functools import partial

from edge_runtime import Learner
from testbed.processes import ask, eventually
from tools.bench.pictures import photograph
from tools.bench.station import scratch, station, stocked
from tools.bench.timing import duration

SIZES = 200, 50_000


def timed(work, times=7, before=lambda: None):
    taken = []
    for _ in range(times):
        before()
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def python(folder, pictures):
    with Learner.open(folder / "state", threads=1) as learner:
        learner.warm_up()
        ids, embedding = [], learner.embed(pictures[0])
        yield "predict", timed(lambda: learner.predict(pictures[0]))
        yield "teach", timed(lambda: ids.append(learner.teach(pictures.pop(), "0").id))
        yield "teach, then predict", timed(lambda: (learner.teach(pictures.pop(), "0"), learner.predict(pictures[0])))
        yield "undo", timed(learner.undo)
        yield "redo", timed(learner.redo)
        yield "relabel", timed(lambda: learner.relabel("1", ids.pop()), 4)
        yield "forget", timed(lambda: learner.forget(ids.pop()), 3)
        yield "rename a class", timed(lambda: [learner.rename_class(*pair) for pair in ("2x", "x2")], 3) / 2
        yield "first nearest", timed(lambda: learner.nearest(embedding, 8), 1)
        yield "nearest", timed(lambda: learner.nearest(embedding, 8))
        yield "status after a change", timed(lambda: learner.status(with_readiness=True), 1)
        yield "suspects", timed(learner.suspects, 1)
        yield "window", timed(lambda: [learner.set_window(each) for each in (20, None)], 1) / 2
        yield "verify", timed(learner.verify, 1)
        yield "fleet export", timed(learner.fleet.export, 1)
        yield "backup", timed(lambda: learner.backup(folder / "backup"), 1)
        yield "restore", timed(lambda: learner.restore(folder / "backup"), 1)
        yield "forget, with its copy in a replaced state", timed(lambda: learner.forget(1), 1)


def commands(folder, pictures):
    command, file = partial(timed, times=3), folder / "picture.jpg"

    def call(*words):
        return lambda: ask(*words, "--state", folder / "state")

    yield "teach", command(call("teach", "--label", "0", file), before=lambda: file.write_bytes(pictures.pop()))
    yield "predict", command(call("predict", file))
    yield "undo", command(call("undo"))
    yield "status", command(call("status"))
    yield "examples", command(call("examples"))


def served(folder, pictures):
    (folder / "camera.jpg").write_bytes(pictures.pop())
    (config := folder / "config.toml").write_text("threads = 1\nrefit.automatic = false")
    with station(folder, folder / "camera.jpg", "--config", config) as there:
        api, labels = there.api, itertools.cycle("01")

        def http(method, path, **options):
            return api.request(method, f"/api/{path}", **options).raise_for_status()

        def acknowledged(answer):
            assert answer.startswith("ACK") if isinstance(answer, str) else answer["ok"], answer

        pause = partial(time.sleep, 0.1)
        yield "HTTP", "predict", timed(lambda: http("POST", "predict", content=pictures[0]))
        yield "HTTP", "teach", timed(lambda: http("POST", "examples?label=0", content=pictures.pop()), before=pause)
        yield "HTTP", "undo", timed(lambda: http("POST", "undo"), before=pause)
        yield "HTTP", "status after a change", timed(lambda: http("GET", "status"), 1)
        for name in ("status", "examples", "review"):
            yield "HTTP", name, timed(partial(http, "GET", name))
        buttons = itertools.cycle([1, 2])
        yield "serial", "relabel", timed(lambda: acknowledged(there.serial.press(next(buttons))), 8, pause)
        yield "serial", "undo", timed(lambda: acknowledged(there.serial.press(3)), before=pause)
        if there.mqtt:
            eventually(lambda: not any(http("GET", "status").json()["daemon"]["devices"].values()))
            yield "MQTT", "relabel", timed(lambda: acknowledged(there.mqtt.command(label=next(labels))), 9, pause)
            yield "MQTT", "undo", timed(lambda: acknowledged(there.mqtt.command(undo=True)), before=pause)
        for work, seconds in commands(folder, pictures):
            yield "command, with a daemon", work, seconds


def run():
    found = defaultdict(list)
    for size in SIZES:
        pictures = [photograph((640, 480), seed) for seed in range(40)]
        with scratch() as folder:
            stocked(folder / "state", size)
            for interface, suite in (("Python", python), ("command", commands)):
                for work, seconds in suite(folder, pictures):
                    found[interface, work].append(seconds)
            for interface, work, seconds in served(folder, pictures):
                found[interface, work].append(seconds)
    yield "\n| through | work | " + " | ".join(f"{size:,} stored" for size in SIZES) + " |\n|---|---|---:|---:|"
    for (interface, work), times in found.items():
        yield f"| {interface} | {work} | {' | '.join(map(duration, times))} |"
