"""The homography that straightens a picture taken at a slant, from pairs of points (simulated).

A row is a point (x, y) in the straight picture and its place (u, v) in the slanted one, both with errors.
"""

import numpy as np
from PIL import Image

from examples.comparison import compare, show

NAMES = ["h11", "h12", "h13", "h21", "h22", "h23", "h31", "h32"]
TRUTH = np.array([0.9, 0.12, 20, -0.05, 0.95, 30, 2e-4, 1e-4])
START = np.array([1, 0, 0, 0, 1, 0, 1e-4, 1e-4])
SIGMA = 0.5


def transform(h, points):
    mapped = np.column_stack([points, np.ones(len(points))]) @ np.append(h, 1).reshape(3, 3).T
    return mapped[:, :2] / mapped[:, 2:]


def model(h, rows):
    return transform(h, rows[:, :2]) - rows[:, 2:]


def measure(rng, count=40):
    points = rng.uniform(0, [640, 427], (count, 2))
    return rng.normal(np.hstack([points, transform(TRUTH, points)]), SIGMA)


def straighten(slanted, h):
    return slanted.transform(slanted.size, Image.Transform.PERSPECTIVE, tuple(h), Image.Resampling.BICUBIC)


if __name__ == "__main__":
    show(*compare(model, START, measure(np.random.default_rng(0)), SIGMA), NAMES, TRUTH)
