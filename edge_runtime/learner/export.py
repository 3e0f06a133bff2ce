"""Writes the backbone and the head as one standard ONNX model."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from edge_runtime.backbones.networks.graph import Graph
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.head.config import HeadConfig
from edge_runtime.inputs.preprocessing import Preprocessing
from edge_runtime.learner.export_maps import HeatMaps
from edge_runtime.learner.learner import Learner

_LEAST_OPSET = 11
_TYPES = {"float32": TensorProto.FLOAT, "float16": TensorProto.FLOAT16, "uint8": TensorProto.UINT8}


def export(learner: Learner, *, with_maps: bool = False) -> onnx.ModelProto:
    """Build one ONNX model from N × 3 × H × W RGB, 0 to 1, to N × classes scores, and perhaps to heat maps."""
    readout, backbone = learner.model.readout, learner.backbone
    if not readout.classes:
        raise BadInput(f"Nothing has been taught in {learner.folder}, so there is nothing to export.")
    heat_maps = HeatMaps(learner.model) if with_maps else None
    source, preprocessing = backbone.graph, backbone.preprocessing
    model = onnx.load_from_string(source if isinstance(source, bytes) else source.read_bytes())
    if (opset := next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))) < _LEAST_OPSET:
        try:
            model = onnx.version_converter.convert_version(model, _LEAST_OPSET)
        except (RuntimeError, onnx.version_converter.ConvertError) as error:
            raise BackboneError(
                f"The backbone's opset {opset} is too old. Export it again with 11 or later."
            ) from error
    inner = compose.add_prefix_graph(model.graph, "backbone/")
    stored = {tensor.name for tensor in inner.initializer}
    (entry,) = (each for each in inner.input if each.name not in stored)
    # In int8 a batch shares its scales, and some graphs take only one picture. Those go one at a time.
    quantised = any(node.op_type == "DynamicQuantizeLinear" for node in inner.node)
    singly = quantised or entry.type.tensor_type.shape.dim[0].dim_value == 1

    graph = Graph({}, 0, int8=False)
    pictures = graph.reshape("picture", 1, 3, preprocessing.height, preprocessing.width) if singly else graph.input
    graph.name(_preprocessed(graph, pictures, preprocessing, whole_levels=quantised), entry.name)
    graph.nodes.extend(inner.node)
    shape = backbone.outputs(backbone.blank().pixels)[0].shape
    features = _pooled(graph, graph.op("Cast", inner.output[0].name, to=TensorProto.FLOAT), shape, preprocessing)
    if readout.scales_features:
        features = _encoded(graph, features, inner, learner.model.edition.recipe, readout.weights.shape[1])
    outputs = {
        "scores": (graph.op("Gemm", features, readout.weights, readout.biases, transB=1), [len(readout.classes)])
    }
    if heat_maps:
        feature_maps = [f"backbone/{name}" for name in backbone.maps]
        outputs["maps"] = heat_maps.write(graph, pictures, feature_maps), heat_maps.shape

    size = [3, preprocessing.height, preprocessing.width]
    ends = [_value(graph.input, ["N", *size])], [_value(name, ["N", *shape]) for name, (_, shape) in outputs.items()]
    if singly:
        each = [_value("picture", size)], [_value(graph.reshape(x, *shape), shape) for x, shape in outputs.values()]
        # The weights go inside, where ONNX Runtime fuses their operators as it does in the product.
        body = helper.make_graph(graph.nodes, "one picture", *each, [*inner.initializer, *graph.constants])
        scan = helper.make_node("Scan", [graph.input], list(outputs), body=body, num_scan_inputs=1)
        model.graph.CopyFrom(helper.make_graph([scan], "edge-runtime", *ends))
    else:
        for name, (x, _) in outputs.items():
            graph.name(x, name)
        model.graph.CopyFrom(
            helper.make_graph(graph.nodes, "edge-runtime", *ends, [*inner.initializer, *graph.constants])
        )
    model.producer_name, model.ir_version = "edge-runtime", max(model.ir_version, 6)
    region = learner.model.region
    box = [region.left, region.top, region.width, region.height]
    facts = {"labels": json.dumps(readout.classes), "region": json.dumps(box), "enlarging": preprocessing.enlarging}
    helper.set_model_props(model, facts | ({"maps": json.dumps(heat_maps.classes)} if heat_maps else {}))
    return model


def _preprocessed(graph: Graph, x: str, preprocessing: Preprocessing, *, whole_levels: bool) -> str:
    """The steps of `Preprocessing.tensor`, in its order, so that both round alike."""
    x = graph.op("Mul", x, np.array(255.0))
    if preprocessing.channels == "L":
        x = graph.op("Conv", x, np.array([0.299, 0.587, 0.114]).reshape(1, 3, 1, 1))
    elif preprocessing.channels == "BGR":
        x = graph.op("Gather", x, np.array([2, 1, 0]), axis=1)
    if whole_levels or preprocessing.channels == "L" or preprocessing.dtype == "uint8":
        x = graph.op("Round", x)
    if preprocessing.dtype != "uint8":
        scale, shift = preprocessing.affine
        x = graph.op("Add", graph.op("Mul", x, scale), shift)
    if preprocessing.layout == "NHWC":
        x = graph.op("Transpose", x, perm=[0, 2, 3, 1])
    return graph.op("Cast", x, to=_TYPES[preprocessing.dtype])


def _encoded(graph: Graph, x: str, backbone: onnx.GraphProto, recipe: HeadConfig, width: int) -> str:
    """The steps of `HeadConfig.apply`, and the head's scaling to unit length."""
    x = graph.op("LpNormalization", x)
    if recipe.stages:
        x = graph.op("LpNormalization", graph.op("Concat", x, backbone.output[1].name, axis=1))
    if recipe.lift:
        lifted = graph.op("Relu", graph.op("MatMul", x, recipe.projected(np.eye(width - recipe.lift))))
        x = graph.op("LpNormalization", graph.op("Concat", x, graph.op("LpNormalization", lifted), axis=1))
    return x


def _pooled(graph: Graph, x: str, shape: tuple[int, ...], preprocessing: Preprocessing) -> str:
    axis = preprocessing.feature_axis(shape)
    if axis is None:
        return graph.reshape(x, -1, int(np.prod(shape)))
    others = [each for each in range(1, len(shape)) if each != axis]
    return graph.pooled(graph.op("Transpose", x, perm=[0, axis, *others]))


def _value(name: str, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
