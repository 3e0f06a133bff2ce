"""Finds what a user's network has inside: a classifier's last linear layer, or the map that it pools last."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edge_runtime.errors import BackboneError

# What may follow the layer without changing which class wins.
_HARMLESS = {"Softmax", "LogSoftmax", "Identity", "Flatten", "Reshape", "Squeeze", "Dropout", "Cast"}

INNER = "pooled_map"
"""The output that `with_feature_map` adds."""

Layer = NDArray[np.float64]
"""(features + 1, classes), with the biases last."""


def split(model: onnx.ModelProto) -> tuple[Layer, bytes, bytes]:
    """The layer, the graph up to its input, and the graph up to its output."""
    search, reasons = _Search(model.graph), []
    for output in model.graph.output:
        try:
            features, logits, layer = search.last_layer(output.name)
        except BackboneError as error:
            reasons.append(str(error))
        else:
            return layer, _ending_at(model, features), _ending_at(model, logits)
    raise BackboneError(
        f"This network cannot be adopted: {reasons[0] if reasons else 'it has no output'}. It must end in a Gemm, "
        "or a MatMul and an Add, with float weights and at most a Softmax after them. To use it as a feature "
        "extractor instead, give it to `teach --backbone`."
    )


def with_feature_map(graph: bytes) -> bytes:
    """The graph with one more output: what its last pooling takes in. With no pooling it stays as it is."""
    model = onnx.load_from_string(graph)
    pooled = [node.input[0] for node in model.graph.node if _pools(node)]
    if not pooled:
        return graph
    model.graph.node.append(helper.make_node("Cast", pooled[-1:], [INNER], to=onnx.TensorProto.FLOAT))
    model.graph.output.append(helper.make_tensor_value_info(INNER, onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def _pools(node: onnx.NodeProto) -> bool:
    """A mean over the last axis alone is part of a normalisation."""
    if node.op_type == "ReduceMean":
        return not any(each.name == "axes" and list(each.ints) == [-1] for each in node.attribute)
    return node.op_type in ("GlobalAveragePool", "GlobalMaxPool", "AveragePool")


class _Search:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._makers = {name: node for node in graph.node for name in node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}

    def last_layer(self, name: str) -> tuple[str, str, Layer]:
        while (node := self._maker(name)).op_type in _HARMLESS:
            name = node.input[0]
        bias: Layer | float = 0.0
        if node.op_type == "Add":
            product, constant = sorted(node.input, key=lambda each: self._constant(each) is not None)
            bias, node = self._required(constant, "bias").ravel(), self._maker(product)
        if node.op_type not in ("Gemm", "MatMul"):
            raise BackboneError(f"its last layer is a {node.op_type}")
        options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        weights = options.get("alpha", 1) * self._required(node.input[1], "weights")
        if weights.ndim != 2 or options.get("transA"):
            raise BackboneError(f"its last {node.op_type} does not multiply a row of features by a matrix")
        weights = weights.T if options.get("transB") else weights
        if len(node.input) > 2 and node.input[2]:
            bias = bias + options.get("beta", 1) * self._required(node.input[2], "bias").ravel()
        return node.input[0], name, np.vstack([weights, bias + np.zeros(weights.shape[1])])

    def _maker(self, name: str) -> onnx.NodeProto:
        if name not in self._makers:
            raise BackboneError("it has no linear layer")
        return self._makers[name]

    def _required(self, name: str, what: str) -> Layer:
        if (value := self._constant(name)) is None:
            raise BackboneError(f"its last layer has no fixed {what} in float, as when it is quantised")
        return value

    def _constant(self, name: str) -> Layer | None:
        node = self._makers.get(name)
        if node and node.op_type in ("Identity", "Transpose", "Cast"):
            value = self._constant(node.input[0])
            return value.T if value is not None and node.op_type == "Transpose" else value
        is_literal = node and node.op_type == "Constant" and node.attribute[0].name == "value"
        tensor = node.attribute[0].t if node and is_literal else self._stored.get(name)
        array = None if tensor is None else numpy_helper.to_array(tensor)
        return array.astype(np.float64) if array is not None and array.dtype.kind == "f" else None


def _ending_at(model: onnx.ModelProto, name: str) -> bytes:
    """Without all that is computed from `name`."""
    cut, later = onnx.ModelProto(), {name}
    cut.CopyFrom(model)
    for field in (cut.graph.node, cut.graph.output, cut.graph.value_info):
        del field[:]
    for node in model.graph.node:
        if later.intersection(node.input):
            later.update(node.output)
        else:
            cut.graph.node.append(node)
    cut.graph.node.append(helper.make_node("Cast", [name], [f"{name}.float"], to=onnx.TensorProto.FLOAT))
    cut.graph.output.append(helper.make_tensor_value_info(f"{name}.float", onnx.TensorProto.FLOAT, None))
    return bytes(cut.SerializeToString(deterministic=True))
