"""Balanced accuracy of the head on a folder of classes, over random splits and class orders."""

import numpy as np

from edge_runtime.backbones.catalogue import manifest
from edge_runtime.head import Head
from edge_runtime.head.examples import unit_rows
from tools.features import features_of, labelled

DRAWS = 30
TRAINING_SHARE = 0.7
EVERYTHING = 10**9


def profiles(classes):
    """How many examples each class gets."""
    return {
        "5 a class": [5] * classes,
        "20 a class": [20] * classes,
        "all": [EVERYTHING] * classes,
        "200/80/32/13/5/3": [200, 80, 32, 13, 5, 3],
        "200/3": [200, 3],
    }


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


def report(folder, backbone):
    from tools.bench import online

    paths, labels = labelled(folder)
    features = features_of(paths, backbone)
    print("| examples | balanced accuracy | first class right |\n|---|---:|---:|")
    for name, counts in profiles(len(set(labels))).items():
        print(f"| {name} |", *(f"{share:.1%} |" for share in evaluate(features, labels, counts)))
    if manifest(backbone).int8:
        exact = evaluate(features_of(paths, backbone, exact=True), labels, [EVERYTHING] * len(set(labels)))
        print("| all, in float |", *(f"{share:.1%} |" for share in exact))
    print("\n| learning a stream of 400 | right before learning |\n|---|---:|")
    for name, share in online.accuracies(unit_rows(features, features.shape[1]), labels):
        print(f"| {name} | {share:.1%} |", flush=True)
