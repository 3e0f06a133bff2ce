"""What a refit gains with all the data, and what flips and crops would with little."""

from dataclasses import replace

import numpy as np
from PIL import ImageOps

from edge_runtime.head import Head
from tools.features import features_of
from tools.trust.data import balanced, mean_of, split


def mirrored(image):
    return ImageOps.mirror(image)


def cropped(image):
    return ImageOps.crop(image, min(image.size) // 10)


def few(data, _other):
    rng, truth = np.random.default_rng(7), data.labels[data.test]

    def accuracies():
        with data.learner(chosen := data.each(rng, 5)) as learner:
            found = {"as taught": data.accuracy(learner.model)}
            learner.refit()
            found["refitted"], width = data.accuracy(learner.model), learner.model.encoder.spec.dimensions
        copies = {each.__name__: features_of(data.paths[chosen], data.backbone, each) for each in (mirrored, cropped)}
        for names in (["mirrored"], ["cropped"], list(copies)):
            # Each copy has a share of its example's weight, which is what the larger ridge amounts to.
            head = Head(width, ridge=0.3 * (1 + len(names)))
            for rows in (data.features[chosen, :width], *(copies[name] for name in names)):
                head.learn(rows, data.labels[chosen])
            best = np.array(head.classes)[head.scores(data.features[data.test, :width]).argmax(axis=1)]
            found[" and ".join(names)] = balanced(best == truth, truth)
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
