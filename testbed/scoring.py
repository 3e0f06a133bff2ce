"""Scores a classifier: balanced accuracy over random splits, and calibration error."""

import numpy as np

from edge_runtime.head import Head

DRAWS = 30
TRAINING_SHARE = 0.7


def draw(rng, labels, counts):
    """Indexes to teach and to test with, for each of a random choice of classes."""
    shuffled = (rng.permutation(np.flatnonzero(labels == name)) for name in rng.permutation(np.unique(labels)))
    for members, count in zip(shuffled, counts, strict=False):
        split = round(TRAINING_SHARE * len(members))
        yield members[:split][:count], members[split:]


def evaluate(features, labels, counts, seed=0):
    """Means over the draws: balanced accuracy, and recall of the first class."""
    rng = np.random.default_rng(seed)
    results = []
    for _ in range(DRAWS):
        taught, tests = zip(*draw(rng, labels, counts), strict=True)
        head = Head(features.shape[1])
        head.learn(features[np.concatenate(taught)], labels[np.concatenate(taught)])
        answers = [[head.readout.predict(features[index]) for index in test] for test in tests]
        recalls = [
            np.mean([answer.best == labels[test[0]] for answer in group])
            for test, group in zip(tests, answers, strict=True)
        ]
        results.append((np.mean(recalls), recalls[0]))
    return np.mean(results, axis=0)


def calibration_error(confidences, right):
    """The expected calibration error, over 10 bins of confidence."""
    bins = np.minimum((10 * confidences).astype(int), 9)
    return np.abs(np.bincount(bins, confidences - right)).sum() / len(right)
