"""Reads a classifier's last linear layer as one matrix, in whichever operators it was exported or quantised."""

from dataclasses import dataclass

import numpy as np
import onnx

from edge_runtime.backbones.graph_index import GraphIndex, Tap, Values, attributes, operator, takes_integers
from edge_runtime.errors import BackboneError

_REARRANGING = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Dropout", "Cast"}
_TRANSPARENT = _REARRANGING | {"QuantizeLinear", "DequantizeLinear"}
_ACTIVATIONS = {"Softmax", "LogSoftmax", "Sigmoid"}


@dataclass(frozen=True, slots=True, eq=False)
class LastLayer:
    """A linear layer, and where its input and its output lie in the graph."""

    weights: Values
    """(features + 1, outputs), with the biases last."""
    features: Tap
    logits: Tap
    may_be_features: bool
    """Whether it is a Conv with no activation after it, which is how many feature maps end too."""


def last_layer(index: GraphIndex, output: str) -> LastLayer:
    """Find the layer behind one of the graph's outputs. Raises BackboneError with the reason if there is none."""
    logits, endings, node = Tap(output), set(), _maker(index, output)
    while operator(node) in _TRANSPARENT | _ACTIVATIONS:
        if operator(node) in _ACTIVATIONS or node.op_type == "QuantizeLinear":
            logits = Tap.of_input(node)
        endings.add(operator(node))
        node = _maker(index, node.input[0])
    if operator(node) == "GlobalAveragePool":  # The mean of a map's logits is the logits of its mean.
        node = _maker(index, node.input[0], _TRANSPARENT)
    try:
        product, weights = _affine(index, node)
    except ValueError as error:
        raise BackboneError("its last layer has not one bias for each output") from error
    if "Sigmoid" in endings and weights.shape[1] > 1:
        raise BackboneError(f"it ends in {weights.shape[1]} Sigmoids, so its classes do not exclude each other")
    # An integer product takes its features from the node that quantises them.
    taker = _maker(index, product.input[0]) if product.op_type.endswith("Integer") else product
    return LastLayer(weights, Tap.of_input(taker), logits, operator(product) == "Conv" and not endings & _ACTIVATIONS)


def _affine(index: GraphIndex, node: onnx.NodeProto) -> tuple[onnx.NodeProto, Values]:
    """The node that multiplies by a matrix, and its weights with the constants that are added or scale them."""
    kind = operator(node)
    if kind in ("Gemm", "MatMul", "Conv", "MatMulNBits"):
        return node, _weights(index, node)
    found = (index.operand(node) or _dynamic_scale(index, node)) if kind in ("Add", "Mul") else None
    if not found:
        raise BackboneError(f"its last layer is a {kind}")
    product, weights = _affine(index, _maker(index, found[0], _TRANSPARENT))
    constant = np.broadcast_to(found[1].ravel(), weights.shape[1])
    return product, weights * constant if kind == "Mul" else np.vstack([weights[:-1], weights[-1] + constant])


def _dynamic_scale(index: GraphIndex, node: onnx.NodeProto) -> tuple[str, Values] | None:
    """Dynamic quantisation multiplies an integer product by the features' scale times the weights' scale."""
    for product, scales in (node.input[:2], node.input[1::-1]):
        both = index.maker(scales)
        if node.op_type == "Mul" and both and both.op_type == "Mul" and (found := index.operand(both)):
            source = index.maker(found[0])
            if source and source.op_type == "DynamicQuantizeLinear":
                return product, found[1]
    return None


def _weights(index: GraphIndex, node: onnx.NodeProto) -> Values:
    kind, options = operator(node), attributes(node)
    if kind == "MatMulNBits":  # Its weights are packed in blocks. Unit vectors, and zeros for the bias, read them out.
        rows = index.evaluate(node.output[0], {node.input[0]: np.eye(options["K"] + 1, options["K"], dtype="f4")})
        return np.vstack([rows[:-1] - rows[-1], rows[-1]])
    weights = _matrix(index.constant(node.input[3 if takes_integers(node) else 1]), node)
    if takes_integers(node):
        scale = index.optional(node, 4) * options.get("alpha", 1)
        weights = (weights - index.optional(node, 5)) * scale
        whole_bias = 0 if kind == "MatMul" else index.optional(node, 6 if kind == "Gemm" else 8)
        bias = whole_bias * scale * index.optional(node, 1)
    elif node.op_type.endswith("Integer"):
        weights, bias = weights - index.optional(node, 3), np.zeros(())
    else:
        weights, bias = options.get("alpha", 1) * weights, options.get("beta", 1) * index.optional(node, 2)
    return np.vstack([weights, np.broadcast_to(bias.ravel(), weights.shape[1])])


def _matrix(weights: Values | None, node: onnx.NodeProto) -> Values:
    """A node's weights as (features, outputs)."""
    kind, options = operator(node), attributes(node)
    if weights is None:
        raise BackboneError("its last layer has no fixed weights")
    if kind == "Conv":
        if set(weights.shape[2:]) != {1} or options.get("group", 1) != 1:
            raise BackboneError("its last Conv is not 1 × 1 over all channels")
        return weights.reshape(weights.shape[:2]).T
    if weights.ndim != 2 or options.get("transA"):
        raise BackboneError(f"its last {kind} does not multiply a row of features by a matrix")
    return weights.T if options.get("transB") else weights


def _maker(index: GraphIndex, name: str, past: set[str] | None = None) -> onnx.NodeProto:
    if (node := index.maker(name, past or ())) is None:
        raise BackboneError("it has no linear layer")
    return node
