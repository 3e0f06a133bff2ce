"""A camera's pose from points, with errors in both their pixels and their surveyed positions (simulated).

A row is a point's pixel (u, v) and its position (X, Y, Z) in metres. It gives two equations.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from examples.comparison import compare, show

FOCAL, CENTRE = 800.0, np.array([320.0, 240.0])

NAMES = ["rotation x", "rotation y", "rotation z", "shift x, m", "shift y, m", "shift z, m"]
TRUTH = np.array([0.2, -0.3, 0.1, 0.3, -0.2, 6.0])
START = np.array([0.1, -0.2, 0.0, 0.0, 0.0, 5.5])
SIGMA = np.array([0.5, 0.5, 0.005, 0.005, 0.005])


def project(pose, points):
    seen = Rotation.from_rotvec(pose[:3]).apply(points) + pose[3:]
    return FOCAL * seen[:, :2] / seen[:, 2:] + CENTRE


def model(pose, rows):
    return project(pose, rows[:, 2:]) - rows[:, :2]


def measure(rng, count=40, sigma=SIGMA):
    points = rng.uniform(-1.5, 1.5, (count, 3))
    return rng.normal(np.hstack([project(TRUTH, points), points]), sigma)


if __name__ == "__main__":
    show(*compare(model, START, measure(np.random.default_rng(0)), SIGMA), NAMES, TRUTH)
