"""What a refit gains with 5 examples a class, and with all of them."""

from dataclasses import replace

import numpy as np

from tools.trust.data import mean_of, split


def few(data, _other):
    rng = np.random.default_rng(7)

    def accuracies():
        with data.learner(data.each(rng, 5)) as learner:
            found = {"as taught": data.accuracy(learner.model)}
            learner.refit()
            found["refitted"] = data.accuracy(learner.model)
        return found

    yield "5 a class", mean_of(accuracies() for _ in range(data.draws // 2))


def everything(data, _other):
    def accuracies(data):
        with data.learner(data.train) as learner:
            before, done = data.accuracy(learner.model), learner.refit()
            print(f"    {done.recipe}", flush=True)
            return {"before": before, "after": data.accuracy(learner.model), "estimated": done.after}

    yield "all", accuracies(data)
    if len(data.test) < 1000:  # One split of so few is a noisy measure.
        used = np.union1d(data.train, data.test)
        splits = (split(data.labels, used, 0.7, seed) for seed in range(1, 11))
        yield "all, 10 other splits", mean_of(accuracies(replace(data, train=a, test=b)) for a, b in splits)
