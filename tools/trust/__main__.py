"""Measures the long-term half of the product on two public data sets.

    python -m tools.trust TRASHNET CIFAR100 [PART…] [--backbone NAME] [--develop]

TRASHNET is a folder of classes, and CIFAR100 has `train` and `test`. With --develop no test picture is used:
that is the way to choose a setting.
"""

import argparse
from pathlib import Path

from tools.trust import answers, labelling, refitting
from tools.trust.data import cifar, trashnet

PARTS = {
    "unknown": answers.unknown,
    "held-out": answers.held_out_classes,
    "confidence": answers.confidence,
    "drift": answers.drift,
    "queue": labelling.queue,
    "suspects": labelling.suspects,
    "few": refitting.few,
    "refit": refitting.everything,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("trashnet", type=Path)
parser.add_argument("cifar", type=Path)
parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
parser.add_argument("--backbone", default="fast")
parser.add_argument("--develop", action="store_true")
given = parser.parse_args()
sets = [
    load(folder, given.backbone, given.develop) for load, folder in ((trashnet, given.trashnet), (cifar, given.cifar))
]
for part in given.parts or PARTS:
    for data, other in (sets, sets[::-1]):
        for case, figures in PARTS[part](data, other):
            shown = ", ".join(f"{name} {100 * value:.2f}" for name, value in figures.items())
            print(f"{part}, {data.name}, {case}: {shown}", flush=True)
