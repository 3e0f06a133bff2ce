"""The classifier on top of a backbone's features."""

from edge_runtime.head.centred import Head
from edge_runtime.head.readout import Readout
from edge_runtime.results.answers import Prediction

__all__ = ["Head", "Prediction", "Readout"]
