"""Balanced accuracy of the head on a folder of classes, over random splits and class orders."""

from edge_runtime.backbones.catalogue import manifest
from edge_runtime.head.examples import unit_rows
from testbed.scoring import evaluate
from tools.features import features_of, labelled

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
