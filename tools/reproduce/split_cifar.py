"""Split CIFAR-100: 20 tasks of 5 classes, one pass, every method on the same features.

    python -m tools.reproduce.split_cifar FOLDER [--backbone fast] [--plot FILE.png]

FOLDER has `train` and `test`, each a folder of classes. Rivals are tuned on a tenth of the training pictures.
"""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

from edge_runtime.head.simultaneous import relative_error
from tools.features import features_of, labelled
from tools.reproduce import rivals
from tools.reproduce.training import Softmax, accuracy

TASKS, CHECKS = 20, 4

METHODS = {
    "this head": (rivals.Ours, [()]),
    "plain recursive ridge": (rivals.RecursiveRidge, [(0.3,)]),
    "streaming LDA": (rivals.StreamingLda, [(1e-6,), (1e-5,), (1e-4,)]),
    "experience replay": (rivals.Replay, list(product([3, 10, 30, 100], [30, 100]))),
    "kNN": (rivals.NearestNeighbours, [(20,)]),
    "nearest class mean": (rivals.NearestMean, [()]),
    "naive fine-tuning": (rivals.Replay, [(0.01, 0), (1, 0)]),
}


def load(folder, backbone, class_order):
    paths, names = labelled(folder)
    features = features_of(paths, backbone)
    return features / np.linalg.norm(features, axis=1, keepdims=True), class_order[
        np.unique(names, return_inverse=True)[1]
    ]


def tune(method, options, features, labels):
    def validated(option):
        learner = method(features.shape[1], *option)
        learner.learn(np.delete(features, np.s_[::10], 0), np.delete(labels, np.s_[::10]))
        return accuracy(learner.scores(features[::10]), labels[::10])

    return max(options, key=validated) if len(options) > 1 else options[0]


def follow(learner, stream, test):
    """Accuracy on each task at each check, (checks, tasks), and the seconds spent learning."""
    history, seconds = [], 0
    for features, labels in zip(*(np.array_split(part, TASKS * CHECKS) for part in stream), strict=True):
        start = time.perf_counter()
        learner.learn(features, labels)
        seconds += time.perf_counter() - start
        right = learner.scores(test[0]).argmax(axis=1) == test[1]
        history.append(100 * np.bincount(test[1] // 5, right) / np.bincount(test[1] // 5))
    return np.array(history), seconds


def summarise(history):
    """The accuracy on all tasks seen, at each check; the worst case; and the forgetting."""
    anytime = np.array([row[: check // CHECKS + 1].mean() for check, row in enumerate(history)])
    worst = np.mean([history[(task + 1) * CHECKS :, task].min() for task in range(TASKS - 1)])
    forgetting = np.mean([history[(task + 1) * CHECKS - 1, task] - history[-1, task] for task in range(TASKS - 1)])
    return anytime, worst, forgetting


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default="fast")
    parser.add_argument("--plot", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    class_order = rng.permutation(rivals.CLASSES)
    train, test = (load(arguments.folder / part, arguments.backbone, class_order) for part in ("train", "test"))
    order = np.argsort(train[1] // 5 + rng.random(len(train[1])))
    stream, dimensions, curves = [part[order] for part in train], train[0].shape[1], {}

    print("| method | final | anytime | worst case | forgetting | learning, s | MB |\n|---|" + "---:|" * 6)
    for name, (method, options) in METHODS.items():
        learner = method(dimensions, *(option := tune(method, options, *stream)))
        history, seconds = follow(learner, stream, test)
        curves[name], worst, forgetting = summarise(history)
        figures = curves[name][-1], curves[name].mean(), worst, forgetting, seconds, learner.memory() / 1e6
        print(f"| {name}", *(f"{figure:.1f}" for figure in figures), sep=" | ", end=" |\n", flush=True)
        print("tuned to", option, file=sys.stderr)
        if method is rivals.Ours:
            error = relative_error(learner.head, [(stream[0], [f"{label:02}" for label in stream[1]])])
    start = time.perf_counter()
    ceiling = accuracy(Softmax(dimensions, rivals.CLASSES, 3).train(*train, epochs=30).scores(test[0]), test[1])
    costs = f"{time.perf_counter() - start:.1f} | {train[0].nbytes / 1e6:.1f}"
    print(f"| offline softmax, 30 epochs | {ceiling:.1f} | | | | {costs} |")
    print(f"\nThis head differs from its simultaneous solution by {error:.0e}.")
    if arguments.plot:
        from matplotlib.figure import Figure

        axes = (figure := Figure(figsize=(8, 3.6), layout="constrained")).subplots()
        for index, (name, curve) in enumerate(curves.items()):
            axes.plot(np.arange(1, len(curve) + 1) / CHECKS, curve, label=name, zorder=9 - index)
        axes.plot(TASKS, ceiling, "k*", label="offline softmax")
        axes.set(
            xlabel="tasks", ylabel="accuracy on the tasks so far, %", title=arguments.backbone, xticks=range(0, 21, 5)
        )
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(arguments.plot, dpi=90)


if __name__ == "__main__":
    main()
