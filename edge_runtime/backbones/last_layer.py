"""Reads a classifier's last linear layer as one matrix, in whichever operators it was exported or quantised."""

from dataclasses import dataclass

import numpy as np
import onnx

from edge_runtime.backbones.wiring import Tap, Values, Wiring, attributes, operator, takes_integers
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


def last_layer(wiring: Wiring, output: str) -> LastLayer:
    """Find the layer behind one of the graph's outputs. Raises BackboneError with the reason if there is none."""
    logits, is_sigmoid, node = Tap(output), False, _maker(wiring, output)
    while operator(node) in _TRANSPARENT | _ACTIVATIONS:
        if operator(node) in _ACTIVATIONS or node.op_type == "QuantizeLinear":
            logits = Tap.of_input(node)
        is_sigmoid |= operator(node) == "Sigmoid"
        node = _maker(wiring, node.input[0])
    if operator(node) == "GlobalAveragePool":  # The mean of a map's logits is the logits of its mean.
        node = _maker(wiring, node.input[0], _TRANSPARENT)
    try:
        features, weights = _affine(wiring, node)
    except ValueError as error:
        raise BackboneError("its last layer has not one bias for each output") from error
    if is_sigmoid and weights.shape[1] > 1:
        raise BackboneError(f"it ends in {weights.shape[1]} Sigmoids, so its classes do not exclude each other")
    return LastLayer(weights, features, logits)


def _affine(wiring: Wiring, node: onnx.NodeProto) -> tuple[Tap, Values]:
    """A product with a matrix, and the constants that are added to it or scale it."""
    kind = operator(node)
    if kind in ("Gemm", "MatMul", "Conv", "MatMulNBits"):
        return _product(wiring, node)
    found = (wiring.operand(node) or _dynamic_scale(wiring, node)) if kind in ("Add", "Mul") else None
    if not found:
        raise BackboneError(f"its last layer is a {kind}")
    features, weights = _affine(wiring, _maker(wiring, found[0], _TRANSPARENT))
    constant = np.broadcast_to(found[1].ravel(), weights.shape[1])
    return features, weights * constant if kind == "Mul" else np.vstack([weights[:-1], weights[-1] + constant])


def _dynamic_scale(wiring: Wiring, node: onnx.NodeProto) -> tuple[str, Values] | None:
    """Dynamic quantisation multiplies an integer product by the features' scale times the weights' scale."""
    for product, scales in (node.input[:2], node.input[1::-1]):
        both = wiring.maker(scales)
        if node.op_type == "Mul" and both and both.op_type == "Mul" and (found := wiring.operand(both)):
            source = wiring.maker(found[0])
            if source and source.op_type == "DynamicQuantizeLinear":
                return product, found[1]
    return None


def _product(wiring: Wiring, node: onnx.NodeProto) -> tuple[Tap, Values]:
    kind, options, features = operator(node), attributes(node), Tap.of_input(node)
    if kind == "MatMulNBits":  # Its weights are packed in blocks. Unit vectors, and zeros for the bias, read them out.
        rows = wiring.evaluate(node.output[0], {features.name: np.eye(options["K"] + 1, options["K"], dtype="f4")})
        return features, np.vstack([rows[:-1] - rows[-1], rows[-1]])
    weights = _matrix(wiring.constant(node.input[3 if takes_integers(node) else 1]), node)
    if takes_integers(node):
        scale = wiring.optional(node, 4) * options.get("alpha", 1)
        weights = (weights - wiring.optional(node, 5)) * scale
        whole_bias = 0 if kind == "MatMul" else wiring.optional(node, 6 if kind == "Gemm" else 8)
        bias = whole_bias * scale * wiring.optional(node, 1)
    elif node.op_type.endswith("Integer"):
        weights, bias = weights - wiring.optional(node, 3), np.zeros(())
        features = Tap(_maker(wiring, features.name).input[0])
    else:
        weights, bias = options.get("alpha", 1) * weights, options.get("beta", 1) * wiring.optional(node, 2)
    return features, np.vstack([weights, np.broadcast_to(bias.ravel(), weights.shape[1])])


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


def _maker(wiring: Wiring, name: str, past: set[str] | None = None) -> onnx.NodeProto:
    if (node := wiring.maker(name, past or ())) is None:
        raise BackboneError("it has no linear layer")
    return node
