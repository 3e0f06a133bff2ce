"""Looks things up in an ONNX graph: which node makes a tensor, and what a constant one holds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edge_runtime.backbones import runtime

Values = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Tap:
    """A tensor inside a graph that is to become an output."""

    name: str
    scaling: tuple[str, ...] = ()
    """For a quantised tensor, its scale and zero point."""

    @classmethod
    def of_input(cls, node: onnx.NodeProto) -> "Tap":
        """A node's first input."""
        return cls(node.input[0], tuple(node.input[1:3]) if takes_integers(node) else ())

    def as_float(self, name: str) -> onnx.NodeProto:
        """The node that gives the tensor in float32 under this name."""
        if self.scaling:
            return helper.make_node("DequantizeLinear", [self.name, *self.scaling], [name])
        return helper.make_node("Cast", [self.name], [name], to=onnx.TensorProto.FLOAT)


class GraphIndex:
    """An index of one model's nodes and tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, graph = model, model.graph
        self._makers = {name: node for node in graph.node for name in node.output if name}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = [each.name for each in graph.input if each.name not in self._stored]
        self._varying = set(self.inputs)
        for node in graph.node:
            # A branch or a loop reads tensors that are not among its inputs.
            if self._varying.intersection(node.input) or node.op_type in ("If", "Loop"):
                self._varying.update(filter(None, node.output))

    def maker(self, name: str, past: Collection[str] = ()) -> onnx.NodeProto | None:
        """The node that gives a tensor, looking past the operators in `past` to their first input."""
        while (node := self._makers.get(name)) and node.op_type in past:
            name = node.input[0]
        return node

    def takers(self, name: str) -> list[onnx.NodeProto]:
        """The nodes that read a tensor's values."""
        return [node for node in self._model.graph.node if name in node.input and node.op_type != "Shape"]

    def constant(self, name: str) -> Values | None:
        """The values of a tensor that does not depend on the picture, or else None."""
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name]).astype(np.float64)
        return self.evaluate(name, {}) if name in self._makers and name not in self._varying else None

    def operand(self, node: onnx.NodeProto) -> tuple[str, Values] | None:
        """For an operator on a tensor and a constant: the tensor's name, and the constant as real numbers."""
        step = 3 if takes_integers(node) else 1
        for varying, fixed in ((0, step), (step, 0)):
            if (values := self.constant(node.input[fixed])) is not None:
                if takes_integers(node):
                    values = (values - self.optional(node, fixed + 2)) * self.optional(node, fixed + 1)
                return node.input[varying], values
        return None

    def optional(self, node: onnx.NodeProto, index: int) -> Values:
        """A node's constant input, which is 0 if it is left out."""
        values = self.constant(node.input[index]) if index < len(node.input) else None
        return np.zeros(()) if values is None else values

    def evaluate(self, name: str, given: dict[str, NDArray[np.float32]]) -> Values:
        """Run the part of the graph that computes a tensor from constants and the `given` tensors."""
        needed, nodes = {name}, list[onnx.NodeProto]()
        for node in reversed(self._model.graph.node):
            if needed.intersection(node.output).difference(given):
                needed.update(filter(None, node.input))
                nodes.insert(0, node)
        stored = [tensor for key, tensor in self._stored.items() if key in needed]
        inputs = [helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, None) for key in given]
        graph = helper.make_graph(nodes, "part", inputs, [onnx.ValueInfoProto(name=name)], stored)
        part = helper.make_model(
            graph, opset_imports=self._model.opset_import, ir_version=max(self._model.ir_version, 4)
        )
        part.functions.extend(self._model.functions)
        return np.asarray(runtime.open_session(part.SerializeToString(), 1).run(None, given)[0], np.float64)


def takes_integers(node: onnx.NodeProto) -> bool:
    """Whether each of a node's operands comes as three inputs: integers, their scale and their zero point."""
    return node.op_type.startswith("QLinear") or node.op_type == "QGemm"


def operator(node: onnx.NodeProto) -> str:
    """What a node computes, whether in float or in integers.

    >>> [operator(onnx.NodeProto(op_type=each)) for each in ("QLinearAdd", "QGemm", "ConvInteger", "QuantizeLinear")]
    ['Add', 'Gemm', 'Conv', 'QuantizeLinear']
    """
    return "Gemm" if node.op_type == "QGemm" else str(node.op_type).removeprefix("QLinear").removesuffix("Integer")


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """A node's attributes by name."""
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
