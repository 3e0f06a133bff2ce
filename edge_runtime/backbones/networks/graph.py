"""The layers that the built-in backbones share, written as standard ONNX operators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Tensor = NDArray[Any]
Weights = Mapping[str, Tensor]
Shape = list[int]
"""Of one picture's output."""

Written = tuple[str, list[str], list[tuple[str, Shape]]]
"""The names of a network's features and of its earlier stages, and its feature maps."""


class Graph:
    """Collects nodes. A value in the graph is known by its name, and an array is a constant."""

    input = "pictures"

    def __init__(self, weights: Weights, side: int, *, int8: bool) -> None:
        self.weights, self.side, self.int8 = weights, side, int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        return self.ops(operator, 1, *inputs, **attributes)[0]

    def ops(self, operator: str, count: int, *inputs: str | Tensor, **attributes: Any) -> list[str]:
        """A node with `count` outputs."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{operator}_{len(self.nodes)}_{index}" for index in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def conv(self, x: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        """A padded convolution, with the batch normalisation that follows it folded in."""
        kernel = self.weights[f"{name}.weight"]
        if norm:
            gain, shift, mean, variance = (
                self.weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
            )
            scale = gain / np.sqrt(variance + 1e-5)
            kernel, bias = kernel * scale[:, None, None, None], shift - mean * scale
        else:
            bias = self.weights[f"{name}.bias"]
        group = len(kernel) if kernel.shape[1] == 1 else 1
        pads = [kernel.shape[2] // 2] * 4
        return self.op("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads, group=group)

    def linear(self, x: str, weight: Tensor, bias: Tensor, *, int8: bool) -> str:
        """Add a linear layer: x · weightᵀ + bias."""
        if not int8:
            # ONNX Runtime makes this Gemm by itself when the batch size is fixed. It must round alike either way.
            rows = self.op("Gemm", self.reshape(x, -1, weight.shape[1]), weight.T, bias)
            return self.op(
                "Reshape", rows, self.op("Concat", self.op("Shape", x, end=-1), np.array([len(bias)]), axis=0)
            )
        # Weights get one scale for each output, and activations one for each run.
        scales = np.abs(weight).max(axis=1) / 127
        levels = np.rint(weight.T / scales).astype(np.int8)
        quantised, scale, zero = self.ops("DynamicQuantizeLinear", 3, x)
        integers = self.op("MatMulInteger", quantised, levels, zero, np.zeros(len(scales), np.int8))
        product = self.op("Mul", self.op("Cast", integers, to=TensorProto.FLOAT), self.op("Mul", scale, scales))
        return self.op("Add", product, bias)

    def reshape(self, x: str, *shape: int) -> str:
        """Add a node that gives `x` this shape."""
        return self.op("Reshape", x, np.array(shape))

    def pooled(self, x: str) -> str:
        """Average each channel over the picture, giving N × channels."""
        return self.op("Flatten", self.op("GlobalAveragePool", x))

    def unit(self, x: str, length: float = 1.0) -> str:
        """Scale each row to this Euclidean length."""
        return self.op("Div", x, self.op("Mul", self.op("ReduceL2", x, axes=[1]), np.array(1 / length)))

    def name(self, x: str, name: str) -> None:
        """Give a value a second, chosen name."""
        self.nodes.append(helper.make_node("Identity", [x], [name]))

    def model(self, outputs: Mapping[str, tuple[str, Shape]]) -> onnx.ModelProto:
        """Finish the graph as an ONNX model. `outputs` gives each name its value and its shape."""
        results = []
        for name, (value, shape) in outputs.items():
            self.name(value, name)
            results.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", *shape]))
        source = helper.make_tensor_value_info(self.input, TensorProto.FLOAT, ["N", 3, self.side, self.side])
        graph = helper.make_graph(self.nodes, "backbone", [source], results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _constant(self, array: Tensor) -> str:
        name = f"constant_{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name
