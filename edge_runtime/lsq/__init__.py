"""Sequential least squares: arrays in, arrays out."""

from edge_runtime.lsq.adjustment import Adjustment
from edge_runtime.lsq.linear import LeastSquares

__all__ = ["Adjustment", "LeastSquares"]
