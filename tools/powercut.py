"""Cuts the power under a process that teaches, and checks that nothing acknowledged is lost.

    sudo python -m tools.powercut [--cuts 200] [--during labels|refits|restores|upgrades]

`testbed.rigs.powercut` says what a cut simulates.
"""

import argparse

from testbed.rigs.powercut import cut_repeatedly
from testbed.writer import WORKLOADS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--during", choices=WORKLOADS, default="labels")
    arguments = parser.parse_args()
    total, seen = cut_repeatedly(arguments.cuts, arguments.during)
    print(f"{arguments.cuts} cuts: all {total} acknowledged labels kept")
    print(", ".join(f"{number} {what}" for what, number in seen.items() if number))


if __name__ == "__main__":
    main()
