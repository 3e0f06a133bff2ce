"""The length of a beam, ± σ, as one measurement after another comes in. The measurements are simulated."""

import numpy as np

from examples.comparison import compare, show

TRUTH, START, SIGMA = [4.25], [4.0], 0.003


def model(x, rows):
    return rows[:, 0] - x[0]


def measure(rng, count=40):
    return rng.normal(TRUTH, SIGMA, (count, 1))


if __name__ == "__main__":
    show(*compare(model, START, measure(np.random.default_rng(0)), SIGMA), ["length, m"], TRUTH)
