"""Writes the built-in backbones as ONNX graphs, straight from their published weights."""

import onnx

from edge_runtime.vision.networks import dinov2, mobilenet, resnet
from edge_runtime.vision.networks.graph import Graph, Weights

_ARCHITECTURES = {"dinov2": dinov2.write, "mobilenetv3": mobilenet.write, "resnet18": resnet.write}


def build(architecture: str, weights: Weights, side: int, dimensions: int, *, int8: bool) -> onnx.ModelProto:
    """A graph from N × 3 × side × side normalised pictures to N × dimensions features."""
    graph = Graph(weights, side, int8=int8)
    return graph.model(_ARCHITECTURES[architecture](graph), dimensions)
