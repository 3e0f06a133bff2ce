"""DINOv2-small: its class token beside the mean of its patch tokens."""

import math

import numpy as np

from edge_runtime.backbones.networks.graph import Graph, Tensor, Written

_LAYERS, _HEADS, _WIDTH, _PATCH = 12, 6, 384, 14
_EPSILON = 1e-6


def write(graph: Graph) -> Written:
    """Add the network to `graph`, and return its outputs."""
    x, layers = _tokens(graph), []
    for layer in range(_LAYERS):
        name = f"encoder.layer.{layer}"
        # The first attention sees raw patches, and is the layer that int8 hurts most.
        x = graph.op("Add", x, _attention(graph, x, name, int8=graph.int8 and layer > 0))
        x = graph.op("Add", x, _perceptron(graph, x, name))
        layers.append(x)
    stages = [*_pooled(graph, layers[8]), _pooled(graph, layers[10])[0]]
    # The last layer's tokens say less about their own place than these do.
    middle = [graph.op("LayerNormalization", layers[layer], np.ones(_WIDTH)) for layer in (5, 7, 9, 10)]
    tokens = graph.op("Sum", *middle), [1 + (graph.side // _PATCH) ** 2, _WIDTH]
    return graph.op("Concat", *_pooled(graph, x), axis=1), stages, [tokens]


def _pooled(graph: Graph, x: str) -> list[str]:
    """The class token, and the mean of the patch tokens."""
    split = np.array([1, (graph.side // _PATCH) ** 2])
    x = graph.op("LayerNormalization", x, *_layer(graph, "layernorm"), epsilon=_EPSILON)
    parts = graph.ops("Split", 2, x, split, axis=1)
    return [graph.op("ReduceMean", part, axes=[1], keepdims=0) for part in parts]


def _tokens(graph: Graph) -> str:
    grid = graph.side // _PATCH
    projection = _layer(graph, "embeddings.patch_embeddings.projection")
    patches = graph.op("Conv", graph.input, *projection, strides=[_PATCH] * 2)
    # The positions were learned on a finer grid.
    positions = graph.weights["embeddings.position_embeddings"][0]
    learned = positions[1:].T.reshape(1, _WIDTH, math.isqrt(len(positions)), -1)
    resized = graph.op("Resize", learned, "", "", np.array([1, _WIDTH, grid, grid]), mode="cubic")
    tokens = graph.op("Transpose", graph.reshape(graph.op("Add", patches, resized), 0, _WIDTH, -1), perm=[0, 2, 1])
    # Padding, then adding, puts the class token in front whatever the batch size.
    front = np.zeros((1 + grid * grid, _WIDTH))
    front[0] = graph.weights["embeddings.cls_token"].ravel() + positions[0]
    return graph.op("Add", graph.op("Pad", tokens, np.array([0, 1, 0, 0, 0, 0])), front)


def _attention(graph: Graph, x: str, name: str, *, int8: bool) -> str:
    depth = _WIDTH // _HEADS
    scales = {"query": depth**-0.5, "key": 1.0, "value": 1.0}
    layers = [_layer(graph, f"{name}.attention.attention.{part}", scale) for part, scale in scales.items()]
    weight, bias = (np.concatenate(arrays) for arrays in zip(*layers, strict=True))
    x = graph.linear(*_normalised(graph, x, f"{name}.norm1", weight, bias), int8=int8)
    heads = graph.reshape(x, 0, 0, 3 * _HEADS, depth)
    query, key, value = graph.ops("Split", 3, graph.op("Transpose", heads, perm=[0, 2, 1, 3]), axis=1)
    shares = graph.op("Softmax", graph.op("MatMul", query, graph.op("Transpose", key, perm=[0, 1, 3, 2])))
    mixed = graph.op("Transpose", graph.op("MatMul", shares, value), perm=[0, 2, 1, 3])
    output = _layer(graph, f"{name}.attention.output.dense", graph.weights[f"{name}.layer_scale1.lambda1"])
    return graph.linear(graph.reshape(mixed, 0, 0, _WIDTH), *output, int8=int8)


def _perceptron(graph: Graph, x: str, name: str) -> str:
    x = graph.linear(*_normalised(graph, x, f"{name}.norm2", *_layer(graph, f"{name}.mlp.fc1")), int8=graph.int8)
    # GELU, in the pattern that ONNX Runtime fuses
    gate = graph.op("Add", graph.op("Erf", graph.op("Div", x, np.array(math.sqrt(2)))), np.array(1.0))
    x = graph.op("Mul", graph.op("Mul", x, gate), np.array(0.5))
    weight, bias = _layer(graph, f"{name}.mlp.fc2", graph.weights[f"{name}.layer_scale2.lambda1"])
    if not graph.int8:
        return graph.linear(x, weight, bias, int8=False)
    # A few tokens are far larger than the rest, and would take all 256 levels. So each is scaled alone.
    size = graph.op("Add", graph.op("ReduceMax", x, axes=[-1]), np.array(0.2))  # GELU stays above −0.2.
    x = graph.linear(graph.op("Mul", x, graph.op("Reciprocal", size)), weight, np.zeros_like(bias), int8=True)
    return graph.op("Add", graph.op("Mul", x, size), bias)


def _normalised(graph: Graph, x: str, name: str, weight: Tensor, bias: Tensor) -> tuple[str, Tensor, Tensor]:
    """Layer normalisation, and the linear layer after it with the shift and half of the gain moved in.

    The result is the same, but neither activations nor weights have outliers that waste int8's range.
    """
    gain, shift = _layer(graph, name)
    moved = np.sqrt(np.abs(gain) + 1e-3)
    x = graph.op("LayerNormalization", x, gain / moved, np.zeros_like(shift), epsilon=_EPSILON)
    return x, weight * moved, bias + weight @ shift


def _layer(graph: Graph, name: str, scale: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
    """A layer's weight and bias, with its outputs scaled."""
    return (graph.weights[f"{name}.weight"].T * scale).T, graph.weights[f"{name}.bias"] * scale
