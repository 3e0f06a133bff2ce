"""Feeds rows one at a time, and sets each estimate beside the direct solution of the rows so far."""

import sys

import numpy as np

from edge_runtime.lsq import Adjustment


def solve_directly(model, x0, rows, sigma):
    adjustment = Adjustment(model, x0)
    adjustment.add(rows, sigma)
    adjustment.refine()
    return adjustment


def compare(model, x0, rows, sigma):
    """For each count of rows with redundancy: (sequential X, direct X, its σ). The last entry is after `refine`."""
    adjustment, history = Adjustment(model, x0), {}
    for count, row in enumerate(rows, 1):
        adjustment.add(row, sigma)
        if adjustment.redundancy and not adjustment.undetermined:
            direct = solve_directly(model, x0, rows[:count], sigma)
            history[count] = adjustment.solution, direct.solution, direct.sigma
    adjustment.refine()
    return history, adjustment


def show(history, refined, names, truth):
    """Prints the result, and plots its course if the command line names a file."""
    for name, value, error, true in zip(names, refined.solution, refined.sigma, truth, strict=True):
        print(f"{name:12} {value:12.6g} ± {error:<10.2g} (truly {true:g})")
    if len(sys.argv) < 2:
        return
    from matplotlib.figure import Figure

    counts, (sequential, direct, sigma) = list(history), np.array(list(history.values())).transpose(1, 2, 0)
    columns = min(len(names), 4 if len(names) > 6 else 3)
    figure = Figure(figsize=(max(3 * columns, 6), 2.6 * len(names) / columns + 0.4), layout="constrained")
    for index, axes in enumerate(figure.subplots(len(names) // columns, columns, squeeze=False).ravel()):
        axes.fill_between(counts, direct[index] - sigma[index], direct[index] + sigma[index], alpha=0.2, linewidth=0)
        axes.plot(counts, direct[index], label="direct ± σ")
        axes.plot(counts, sequential[index], ".", markersize=4, label="sequential")
        axes.plot(counts[-1], refined.solution[index], "k*", label="after refine()")
        axes.axhline(truth[index], color="grey", linestyle=":", label="truth")
        axes.set(title=names[index], xlabel="rows")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(sys.argv[1], dpi=80)
