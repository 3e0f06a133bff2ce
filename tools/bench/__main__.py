"""Measures the product beside the alternatives, on this machine, with one thread.

    python -m tools.bench [SUITE…] [--photos FOLDER]

The suites are update, head, pictures, press, start, refit, interfaces, footprint and spots, and scale if named.
With --photos, a folder of classes, it also measures accuracy.
"""

import argparse
import importlib
import os
from pathlib import Path

SUITES = ("update", "head", "pictures", "press", "start", "refit", "interfaces", "footprint", "spots")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*")
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--backbone", default="fast", help="for the accuracy")
    arguments = parser.parse_args()
    if strays := set(arguments.suites) - {*SUITES, "scale"}:
        parser.error(f"no suite {strays.pop()}")
    # Before NumPy loads. The peers get the best BLAS kernels that this CPU has.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)

    if suites := arguments.suites or (() if arguments.photos else SUITES):
        print("| work | ours | against | theirs | ratio |\n|---|---:|---|---:|---:|")
    for suite in suites:
        for result in importlib.import_module(f"tools.bench.{suite}").run():
            print(result, flush=True)
    if arguments.photos:
        importlib.import_module("tools.bench.accuracy").report(arguments.photos, arguments.backbone)


if __name__ == "__main__":
    main()
