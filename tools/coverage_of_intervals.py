"""Prints the coverage of the resection's 95% intervals, for each unknown.

python -m tools.coverage_of_intervals
"""

from examples import resection
from testbed.intervals import coverage

if __name__ == "__main__":
    print(*(f"{name} {share:.1%}" for name, share in zip(resection.NAMES, coverage(1000), strict=True)), sep="\n")
