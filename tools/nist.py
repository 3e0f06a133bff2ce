"""Fits NIST's Statistical Reference Datasets one row at a time, and counts the digits that agree.

    python -m tools.nist --linear FOLDER --nonlinear FOLDER

The linear folder has a CSV file for each set, with y first. Its reference is recomputed in exact arithmetic.
The nonlinear folder has NIST's own .dat files, with their starting and certified values.
"""

import argparse
import csv
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy import arctan, cos, exp, log, pi, sin

from edge_runtime.lsq import Adjustment
from testbed.precision import digits, row_by_row, solve_exactly


def rational(b, x, terms):
    return np.polyval(b[:terms][::-1], x) / np.polyval([*b[terms:][::-1], 1], x)


def waves(b, x):
    cycles = (12, b[1], b[2]), b[3:6], b[6:9]
    return b[0] + sum(even * cos(2 * pi * x / period) + odd * sin(2 * pi * x / period) for period, even, odd in cycles)


# By the start of a set's name.
MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": waves,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss": lambda b, x: b[0] * exp(-b[1] * x) + sum(b[i] * exp(-(((x - b[i + 1]) / b[i + 2]) ** 2)) for i in (2, 5)),
    "Hahn1": lambda b, x: rational(b, x, 4),
    "Kirby2": lambda b, x: rational(b, x, 3),
    "Lanczos": lambda b, x: sum(b[i] * exp(-b[i + 1] * x) for i in (0, 2, 4)),
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x1, x2: b[0] - b[1] * x1 * exp(-b[2] * x2),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": lambda b, x: rational(b, x, 4),
}

DEGREES = {"filip": 10, "pontius": 2, "wampler": 5}


def linear(path):
    _, *lines = csv.reader(path.read_text("utf-8-sig").split())
    observed, *columns = zip(*([Fraction(cell) for cell in line if cell] for line in lines), strict=True)
    if degree := DEGREES.get(path.stem.rstrip("12345")):
        columns = [[x**power for x in columns[0]] for power in range(1, degree + 1)]
    constant = [] if path.stem.startswith("noint") else [Fraction(1)]
    design = [[*constant, *row] for row in zip(*columns, strict=True)]
    return digits(row_by_row(design, observed), solve_exactly(design, observed))


def nonlinear(path):
    text = path.read_text()
    _, start, certified, errors = np.loadtxt(re.findall(r"^ *b\d+ *=(.*)", text, re.MULTILINE)).T
    rows = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    if path.stem == "Nelson":
        rows[:, 0] = log(rows[:, 0])
    curve = next(model for name, model in MODELS.items() if path.stem.startswith(name))
    adjustment = Adjustment(lambda b, rows: curve(b, *rows.T[1:]) - rows[:, 0], start)
    for row in rows:
        adjustment.add(row, sigma=np.eye(len(row))[0])
    adjustment.refine()
    return digits(adjustment.solution, certified), digits(adjustment.sigma, errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--linear", type=Path)
    parser.add_argument("--nonlinear", type=Path)
    arguments = parser.parse_args()
    for path in sorted(arguments.linear.glob("*.csv")) if arguments.linear else ():
        if "_" not in path.stem:
            print(f"{path.stem:10} {linear(path):4.1f} digits")
    for path in sorted(arguments.nonlinear.glob("*.dat")) if arguments.nonlinear else ():
        print("{:10} {:4.1f} digits, standard errors {:4.1f}".format(path.stem, *nonlinear(path)))


if __name__ == "__main__":
    main()
