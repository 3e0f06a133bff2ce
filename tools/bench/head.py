"""Learning one example and then scoring one, beside the backbone and beside other online learners."""

import numpy as np

from edge_runtime.head import Head
from tools.bench import online
from tools.bench.timing import Result, race, unit_rows
from tools.features import load_backbone

DIMENSIONS, STEPS = 1432, 256
CLASSES = [f"class {number}" for number in range(10)]


def taught(rng, count):
    head = Head(DIMENSIONS)
    for start in range(0, count, 5000):
        size = min(5000, count - start)
        head.learn(unit_rows(rng, size, DIMENSIONS), rng.choice(CLASSES, size))
    return head


def run():
    rng = np.random.default_rng(0)
    rows = unit_rows(rng, STEPS, DIMENSIONS).astype(np.float32)
    stream = [(row[None], [str(rng.choice(CLASSES))]) for row in rows]
    small, large, backbone = taught(rng, 100), taught(rng, 50_000), load_backbone("fast")
    tensor = {"pictures": backbone.preprocessing.tensor(backbone.blank().pixels)}

    def feed(learn, score):
        for features, labels in stream:
            learn(features, labels)
            score(features)

    def from_a_hundred():
        head = Head.from_arrays(small.classes, small.to_arrays())
        feed(head.learn, head.scores)

    times = race(
        from_a_hundred,
        lambda: feed(large.learn, large.scores),
        lambda: [backbone.session.run(None, tensor) for _ in range(STEPS)],
    )
    few, many, network = (seconds / STEPS for seconds in times)
    yield Result("learn one, score one", "one run of `fast`", few, network)
    yield Result("the same with 50,000 stored", "with 100 stored", many, few)
    labels = [label for _, (label,) in stream]
    for name, kind in online.PEERS.items():
        steps = 30 if kind is online.StreamingLda else STEPS
        times = race(
            online.stream(online.Ours, None, rows, labels),
            online.stream(kind, kind.SETTINGS[0], rows[:steps], labels[:steps]),
            rounds=3,
        )
        yield Result("learn one, predict one, from nothing", name, times[0] / (STEPS - 1), times[1] / (steps - 1))
