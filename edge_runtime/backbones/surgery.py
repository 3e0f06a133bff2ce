"""Finds what a user's network has inside: its last linear layer, the map that it pools last, and its own scaling."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from edge_runtime.backbones.backbone import POOLED_FIRST, POOLED_LAST
from edge_runtime.backbones.graph_index import GraphIndex, Tap, Values, attributes, operator
from edge_runtime.backbones.last_layer import last_layer
from edge_runtime.errors import BackboneError

_CONVERTING = {"Identity", "Cast", "QuantizeLinear", "DequantizeLinear"}

# A network that takes 0 to 1 shifts or divides its input by about 1, and one that takes 0 to 255 by 50 or more.
_BYTE_SIZED = 32


@dataclass(frozen=True, slots=True, eq=False)
class Split:
    """A classifier, cut at its last layer."""

    layer: Values
    """(features + 1, outputs), with the biases last."""
    front: bytes
    """The graph up to the layer's input."""
    whole: bytes
    """The graph up to the layer's output."""
    is_quantised: bool


def split(model: onnx.ModelProto) -> Split:
    """Cut a classifier at its last layer. Of several outputs, the first that is surely a classifier's counts."""
    index, layers, reasons = GraphIndex(model), [], []
    for position, output in enumerate(model.graph.output):
        try:
            layer = last_layer(index, output.name)
        except BackboneError as error:
            reasons.append(str(error))
        else:
            if position == 0 or not layer.may_be_features:
                layers.append(layer)
    if layers:
        layer = min(layers, key=lambda each: each.may_be_features)
        return Split(
            layer=layer.weights,
            front=_ending_at(model, layer.features),
            whole=_ending_at(model, layer.logits),
            is_quantised=any(node.op_type.endswith("QuantizeLinear") for node in model.graph.node),
        )
    raise BackboneError(
        f"This network cannot be adopted: {reasons[0] if reasons else 'it has no output'}. It must end in a Gemm, "
        "a MatMul or a 1 × 1 Conv, with at most a Softmax or one Sigmoid after it. To use it as a feature "
        "extractor instead, give it to `teach --backbone`."
    )


def takes_bytes(graph: bytes) -> bool:
    """Whether a network begins by scaling values of 0 to 255 itself, as Keras's do."""
    index = GraphIndex(onnx.load_from_string(graph))
    name = index.inputs[0]
    while len(takers := index.takers(name)) == 1:
        (node,) = takers
        if operator(node) in ("Mul", "Div", "Add", "Sub") and (found := index.operand(node)):
            size = float(np.abs(found[1]).max())
            return size * _BYTE_SIZED <= 1 if operator(node) == "Mul" else size >= _BYTE_SIZED
        if node.op_type not in _CONVERTING | {"Transpose"}:
            break
        name = node.output[0]
    return False


def with_feature_map(graph: bytes) -> bytes:
    """The graph with one more output: what its last pooling takes in. With no pooling it stays as it is."""
    model = onnx.load_from_string(graph)
    index = GraphIndex(model)
    found = next(filter(None, (_pooled(index, node) for node in reversed(model.graph.node))), None)
    if not found or found[0].name in (each.name for each in model.graph.output):
        return graph
    tap, name = found
    model.graph.node.append(tap.as_float(name))
    model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())


def _pooled(index: GraphIndex, node: onnx.NodeProto) -> tuple[Tap, str] | None:
    """What a node pools, and the output name that says where its channels are."""
    kind, options = operator(node), attributes(node)
    if kind == "Gather" and options.get("axis") == 1:  # A transformer's class token stands for the others.
        token = index.constant(node.input[1])
        return (
            (_real(index, node.input[0]), POOLED_LAST)
            if token is not None and token.shape == () and token == 0
            else None
        )
    if kind not in ("GlobalAveragePool", "GlobalMaxPool", "AveragePool", "ReduceMean", "ReduceMax"):
        return None
    source = index.maker(node.input[0], _CONVERTING | {"Unsqueeze"})
    # PyTorch pools a sequence along its last axis, and so turns it first.
    if source and source.op_type == "Transpose" and attributes(source).get("perm") == [0, 2, 1]:
        return _real(index, source.input[0]), POOLED_LAST
    if not kind.startswith("Reduce"):
        return Tap.of_input(node), POOLED_LAST if options.get("channels_last") else POOLED_FIRST
    axes = {int(axis) % 4 for axis in np.ravel(options.get("axes", index.optional(node, 1)))}
    if axes in ({2, 3}, {1, 2}):
        return Tap(node.input[0]), POOLED_FIRST if axes == {2, 3} else POOLED_LAST
    # A mean that keeps its axis is part of a normalisation.
    return (Tap(node.input[0]), POOLED_LAST) if axes == {1} and not options.get("keepdims", 1) else None


def _real(index: GraphIndex, name: str) -> Tap:
    """A tensor with its scaling, if it comes quantised from a node that says how."""
    maker = index.maker(name, {"Reshape", "Transpose"})
    if maker and maker.op_type == "QuantizeLinear":
        return Tap(name, tuple(maker.input[1:]))
    return Tap(name)


def _ending_at(model: onnx.ModelProto, tap: Tap) -> bytes:
    """Without all that is computed from the tensor."""
    cut, later, output = onnx.ModelProto(), {tap.name}, f"{tap.name}.float"
    cut.CopyFrom(model)
    for field in (cut.graph.node, cut.graph.output, cut.graph.value_info):
        del field[:]
    for node in model.graph.node:
        if later.intersection(node.input):
            later.update(node.output)
        else:
            cut.graph.node.append(node)
    cut.graph.node.append(tap.as_float(output))
    cut.graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
    return bytes(cut.SerializeToString(deterministic=True))
