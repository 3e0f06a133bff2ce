"""Lavi's table on CIFAR-10 with `resnet18`: one sequential step beside retraining, on the same features.

    python -m tools.reproduce.lavi FOLDER [--plot FILE.png]

FOLDER has `train` and `test`, each a folder of classes. Of the test pictures, 2,500 are added and 7,500 test.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.prior import Prior
from edge_runtime.learner.adoption import probe_pictures
from tools.features import features_of, labelled, load_backbone
from tools.reproduce.training import Softmax, accuracy

BACKBONE, ADDED, RATE, EPOCHS = "resnet18", 2500, 0.3, 1000


def shifted_camera(image):
    """Out of focus, tilted, dim and blue."""
    moved = image.filter(ImageFilter.GaussianBlur(0.7)).rotate(10, Image.Resampling.BILINEAR)
    return Image.fromarray((np.asarray(moved) * [0.5, 0.6, 0.75]).astype(np.uint8))


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def train(features, labels, epochs):
    return timed(lambda: Softmax(features.shape[1], 10, RATE).train(features, labels, epochs))


def step(prior, features, labels):
    """The head after one step, and its time. The prior's N⁻¹ is there beforehand, as it is on a device."""
    head, names = AdoptedHead(prior), labels.astype(str).tolist()
    head.rounding_error()
    return head, timed(lambda: (head.learn(features, names), head.readout))[1]


def adopt(layer, features):
    return Prior.from_data(list("0123456789"), layer.weights.astype(float), [features.astype(float)])


def table(base, added, test, row):
    everything = [np.concatenate(pair) for pair in zip(base, added, strict=True)]
    layer, _ = train(*base, EPOCHS)
    prior = adopt(layer, base[0])
    head, seconds = sorted((step(prior, *added) for _ in range(5)), key=lambda each: each[1])[2]
    full, full_seconds = train(*everything, EPOCHS)
    before, after, goal = (accuracy(each.scores(test[0]), test[1]) for each in (layer, head, full))
    row(f"trained on {len(base[1]):,}", before)
    row(f"plus {len(added[1]):,} in one step", after, f"{1000 * seconds:.0f} ms")
    row(f"retrained for {EPOCHS:,} epochs", goal, f"{full_seconds:.1f} s, {full_seconds / seconds:,.0f}×")
    # The long schedule overfits, so shorter ones are fairer: the first to match it, and the best on the test set.
    shorter = {epochs: train(*everything, epochs) for epochs in (2, 5, 10, 20, 50, 100)}
    reached = {epochs: accuracy(each.scores(test[0]), test[1]) for epochs, (each, _) in shorter.items()}
    best = max(reached, key=reached.get)
    first = next((epochs for epochs, score in reached.items() if score >= goal - 0.2), best)
    for name, epochs in (("until as good", first), ("on the best schedule", best)):
        cost = f"{shorter[epochs][1]:.2f} s, {shorter[epochs][1] / seconds:.1f}×"
        row(f"retrained {name}, {epochs} epochs", reached[epochs], cost)
    return layer, (before, after, max(goal, reached[best]))


def corrections(layer, shifted, test):
    """Accuracy on the shifted camera and on the original test set, after 0 to 50 corrections with no data."""
    backbone = load_backbone(BACKBONE)
    probes = np.array([backbone.features(backbone.view(picture))[:512] for picture in probe_pictures()], dtype=float)
    prior = Prior.from_probes(list("0123456789"), layer.weights.astype(float), probes)
    stream, held_out = ([part[chosen] for part in shifted] for chosen in (np.s_[:1000], np.s_[1000:]))
    curves = []
    for seed in range(5):
        head, order, curve = AdoptedHead(prior), iter(np.random.default_rng(seed).permutation(1000)), []
        for _ in range(51):
            curve.append([accuracy(head.scores(features), labels) for features, labels in (held_out, test)])
            wrong = next(i for i in order if head.scores(stream[0][i]).argmax() != stream[1][i])
            head.learn(stream[0][wrong], [str(stream[1][wrong])])
        curves.append(curve)
    return np.mean(curves, axis=0)


def plot(path, results, curve):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    for index, name in enumerate(("before", "one step", "best retraining")):
        left.bar_label(
            left.bar(np.arange(2) + index / 4, [each[index] for each in results.values()], 0.24, label=name), fmt="%.1f"
        )
    left.set(xticks=[0.25, 1.25], xticklabels=list(results), ylim=(60, 97), ylabel="accuracy, %")
    left.legend(ncols=3, frameon=False, fontsize="small", columnspacing=1, loc="upper center")
    right.plot(curve - curve[0], label=["shifted camera", "original test set"])
    right.set(xlabel="corrections, with no --data", ylabel="change, points")
    right.legend(frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    (paths, names), (test_paths, test_names) = (labelled(arguments.folder / part) for part in ("train", "test"))
    base = features_of(paths, BACKBONE), np.unique(names, return_inverse=True)[1]
    rest = features_of(test_paths, BACKBONE), np.unique(test_names, return_inverse=True)[1]
    order = rng.permutation(len(test_paths))
    added, test = ([part[chosen] for part in rest] for chosen in (order[:ADDED], order[ADDED:]))

    def row(name, score, cost=""):
        print(f"| {name} | {score:.2f} | {cost} |", flush=True)

    print("| layer | accuracy, % | time, and times the step's |\n|---|---:|---:|")
    layer, large = table(base, added, test, row)
    few = rng.permutation(len(paths))[:500]
    _, small = table([part[few] for part in base], added, test, row)
    recovered = (small[1] - small[0]) / (small[2] - small[0])
    print(f"\nOn the small base the step recovers {recovered:.0%} of the best retraining's gain.")
    curve = corrections(
        layer, (features_of([test_paths[i] for i in order[:ADDED]], BACKBONE, shifted_camera), added[1]), test
    )
    print(
        "50 corrections: shifted camera {:.2f} → {:.2f}, original test set {:.2f} → {:.2f}".format(
            *curve[[0, -1]].T.ravel()
        )
    )
    if arguments.plot:
        plot(arguments.plot, {"base of 50,000": large, "base of 500": small}, curve)


if __name__ == "__main__":
    main()
