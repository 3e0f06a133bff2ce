"""Writes the built-in backbones as ONNX graphs, straight from their published weights."""

import onnx

from edge_runtime.backbones.backbone import MAP, STAGES
from edge_runtime.backbones.networks import dinov2, mobilenet, resnet
from edge_runtime.backbones.networks.graph import Graph, Shape, Weights

_ARCHITECTURES = {"dinov2": dinov2.write, "mobilenetv3": mobilenet.write, "resnet18": resnet.write}


def build(architecture: str, weights: Weights, side: int, widths: tuple[int, int], *, int8: bool) -> onnx.ModelProto:
    """A graph from N × 3 × side × side normalised pictures to features, earlier stages of unit length, and maps."""
    graph = Graph(weights, side, int8=int8)
    features, stages, maps = _ARCHITECTURES[architecture](graph)
    joined = graph.unit(graph.op("Concat", *map(graph.unit, stages), axis=1))
    outputs: dict[str, tuple[str, Shape]] = {"features": (features, [widths[0]]), STAGES: (joined, [widths[1]])}
    return graph.model(outputs | {f"{MAP}_{place}": each for place, each in enumerate(maps)})
