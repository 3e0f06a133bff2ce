"""How often the resection's 95% intervals hold the truth, over noisy trials.

python -m tools.coverage_of_intervals
"""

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


if __name__ == "__main__":
    print(*(f"{name} {share:.1%}" for name, share in zip(resection.NAMES, coverage(1000), strict=True)), sep="\n")
