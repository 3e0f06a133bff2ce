"""Time and memory at the usual large size, and at ten times as many classes and examples. It needs 10 GB of disk."""

import multiprocessing
import resource
from collections import defaultdict

from edge_runtime import Learner
from tools.bench.interfaces import timed
from tools.bench.pictures import photograph
from tools.bench.station import scratch, stocked
from tools.bench.timing import duration

SIZES = (50_000, 100), (500_000, 1000)


def measure(state):
    pictures, found = [photograph((640, 480), seed) for seed in range(20)], {}
    with Learner.open(state, threads=1) as learner:
        works = {
            "start": (learner.warm_up, 1),
            "predict": (lambda: learner.predict(pictures[0]), 7),
            "teach": (lambda: learner.teach(pictures.pop(), "0"), 7),
            "teach, then predict": (lambda: (learner.teach(pictures.pop(), "0"), learner.predict(pictures[0])), 7),
            "undo": (learner.undo, 7),
            "status after a change": (lambda: learner.status(with_readiness=True), 1),
            "forget": (lambda: learner.forget(1), 1),
        }
        found = {name: duration(timed(*work)) for name, work in works.items()}
        found["most memory so far"] = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"
        found["solve from the journal"] = duration(timed(learner.rebuild, 1))
        found["most memory"] = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"
    return found


def run():
    found = defaultdict(list)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for size in SIZES:
            with scratch() as folder:
                for name, value in fresh.apply(measure, [fresh.apply(stocked, [folder, *size])]).items():
                    found[name].append(value)
    yield (
        "\n| | " + " | ".join(f"{n:,} examples in {classes:,} classes" for n, classes in SIZES) + " |\n|---|---:|---:|"
    )
    for name, values in found.items():
        yield f"| {name} | {' | '.join(values)} |"
