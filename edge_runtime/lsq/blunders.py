"""Tests observations against a fit before they are absorbed."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.lsq.layout import Array
from edge_runtime.lsq.linear import LeastSquares

SIGNIFICANCE = 0.001


def are_blunders(
    fit: LeastSquares, design: Array, observed: Array, *, stated: bool, significance: float = SIGNIFICANCE
) -> NDArray[np.bool_]:
    """Flag the outliers among k rows of q whitened equations each. `design` is (k, q, unknowns).

    With `stated`, the weights are real inverse variances, unless the residuals show more scatter. Otherwise
    the scatter is estimated. Nothing is flagged while there is too little to judge by.
    """
    from scipy import special

    equations, factor = design.shape[1], float(fit.variance_factor[0])
    if fit.undetermined or not (stated or factor >= 0):
        return np.zeros(len(design), bool)
    # Wᵀ S⁻¹ W,  with  S = I + A N⁻¹ Aᵀ
    misclosures = observed - design @ fit.solution[:, 0]
    innovation = np.eye(equations) + fit.propagated(design)
    statistic = (misclosures * np.linalg.solve(innovation, misclosures[..., None])[..., 0]).sum(axis=1)
    # Exact data has a scatter of nothing but rounding, which must not count as a blunder.
    factor = float(np.fmax(factor, 1 if stated else 1e-20 * np.square(observed).max(initial=0) + 1e-300))
    if stated:
        chance = special.chdtrc(equations, statistic / factor)
    else:
        chance = special.fdtrc(equations, fit.redundancy, statistic / equations / factor)
    return np.asarray(chance < significance)
