"""Measures the close look through `Learner`, in per cent.

    python -m tools.defects PART… [--bottle FOLDER …] [--backbone NAME] [--detail SIDE] [--draws N]

`defects` needs one set or more, `speed` and `sizes` use the first of them, and `strangers` also needs --trashnet,
--cifar and --birds. `door` draws its pictures.
"""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from tools.defects import data, drawn, finding, strangers

PARTS = {
    "defects": finding.defects,
    "speed": finding.speed,
    "strangers": strangers.strangers,
    "door": drawn.door,
    "sizes": drawn.sizes,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("parts", nargs="+", choices=PARTS)
data.add_options(parser)
for name in ("trashnet", "cifar", "birds"):
    parser.add_argument(f"--{name}", type=Path)
parser.add_argument("--backbone", default="fast")
parser.add_argument("--detail", type=int)
options = parser.parse_args()
for part in options.parts:
    for case, figures in PARTS[part](options):
        print(f"{part}, {case}: " + ", ".join(f"{name} {value:.1f}" for name, value in figures.items()), flush=True)
