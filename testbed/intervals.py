"""Measures how often the resection's 95% intervals hold the truth, over noisy trials."""

import numpy as np
from scipy import stats

from examples import resection
from examples.comparison import solve_directly


def coverage(trials):
    """For each of the six unknowns."""
    rng, hits = np.random.default_rng(0), []
    for _ in range(trials):
        fit = solve_directly(resection.model, resection.START, resection.measure(rng, 20), resection.SIGMA)
        hits.append(np.abs(fit.solution - resection.TRUTH) <= stats.t.ppf(0.975, fit.redundancy) * fit.sigma)
    return np.mean(hits, axis=0)
