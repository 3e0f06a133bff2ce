"""Counts the digits on which a row-by-row fit agrees with the exact least-squares solution."""

import numpy as np

from edge_runtime.lsq import LeastSquares


def digits(found, certified):
    """The fewest digits on which any value agrees."""
    return min(15.0, float(-np.log10(np.max(np.abs(found - certified) / np.abs(certified)) + 1e-300)))


def solve_exactly(design, observed):
    """The normal equations by Gauss-Jordan elimination, in fractions."""
    design = np.array(design, dtype=object)
    system = design.T @ np.column_stack([design, np.array(observed, dtype=object)])
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system = system - np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1].astype(float)


def row_by_row(design, observed):
    fit = LeastSquares(len(design[0]), ridge=0)
    for row, value in zip(design, observed, strict=True):
        fit.add([[float(each) for each in row]], [float(value)])
        _ = fit.solution  # Asking makes it take each row at once.
    return fit.solution[:, 0]
