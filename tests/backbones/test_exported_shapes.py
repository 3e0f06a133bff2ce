"""Small graphs with the shapes that Optimum, Keras, Ultralytics and PyTorch export, and ONNX Runtime's quantiser."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from scipy.special import softmax

from edge_runtime import Learner
from edge_runtime.backbones import runtime, surgery
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.errors import BackboneError, BadInput
from edge_runtime.learner.adoption import prepare
from edge_runtime.learner.export import export
from testbed.samples import photographs

SHAPES = {
    "stem": (24, 3, 32, 32),
    "grey_stem": (24, 1, 32, 32),
    "matrix": (24, 3),
    "rows": (3, 24),
    "row": (1, 24),
    "kernel": (3, 24, 1, 1),
    "wide_kernel": (3, 24, 7, 7),
    "bias": (3,),
    "one_bias": (1,),
    "token": (1, 1, 24),
}

NCHW, NHWC = "batch, channels, height, width", "n, 224, 224, 3"
MAP = "c = Conv <strides = [32, 32]> (x, stem) map = Relu (c) "
FLAT = MAP + "pooled = GlobalAveragePool (map) f = Flatten (pooled) "
KERAS = """
    k = Constant <value = float {0.00784314}> () scaled = Mul (x, k) t = Transpose <perm = [0, 3, 1, 2]> (scaled)
    c = Conv <strides = [32, 32]> (t, stem) map = Relu (c) """
KERAS_TOP = """
    z = Conv (pooled, kernel, bias) back = Transpose <perm = [0, 2, 3, 1]> (z)
    shape = Constant <value = int64[2] {-1, 3}> () flat = Reshape (back, shape) y = Softmax (flat)"""
SEQUENCE = (
    MAP
    + "s = Constant <value = int64[3] {0, 24, -1}> () r = Reshape (map, s) tokens = Transpose <perm = [0, 2, 1]> (r) "
)
GEMM = "y = Gemm <transB = 1> (f, rows, bias)"

NETWORKS = {
    "optimum": (NCHW, FLAT + GEMM),
    "matmul": (NCHW, FLAT + "p = MatMul (f, matrix) y = Add (p, bias)"),
    "temperature": (NCHW, FLAT + "p = MatMul (f, matrix) k = Constant <value = float {0.5}> () y = Mul (k, p)"),
    "ultralytics": (NCHW, FLAT + "z = Gemm <transB = 1> (f, rows, bias) y = Softmax (z)"),
    "keras": (NHWC, KERAS + "pooled = GlobalAveragePool (map)" + KERAS_TOP),
    "keras, pooled last": (
        NHWC,
        KERAS + "m = Transpose <perm = [0, 2, 3, 1]> (map) mean = ReduceMean <axes = [1, 2]> (m) "
        "pooled = Transpose <perm = [0, 3, 1, 2]> (mean)" + KERAS_TOP,
    ),
    "conv, then pooled": (NCHW, MAP + "z = Conv (map, kernel, bias) m = GlobalAveragePool (z) y = Flatten (m)"),
    "class token": (
        "1, 3, 224, 224",
        SEQUENCE + "mean = ReduceMean <axes = [1]> (tokens) first = Add (mean, token) "
        "all = Concat <axis = 1> (first, tokens) i = Constant <value = int64 {0}> () f = Gather <axis = 1> (all, i) "
        + GEMM,
    ),
    "pooled tokens": (
        NCHW,
        SEQUENCE
        + "turned = Transpose <perm = [0, 2, 1]> (tokens) m = GlobalAveragePool (turned) f = Flatten (m) "
        + GEMM,
    ),
    "normalised after pooling": (
        NCHW,
        MAP
        + "m = ReduceMean <axes = [-2, -1], keepdims = 0> (map) mean = ReduceMean <axes = [1]> (m) f = Sub (m, mean) "
        + GEMM,
    ),
}


@pytest.fixture
def save(tmp_path):
    def write(shape, body, **metadata):
        model = parser.parse_model(
            f'<ir_version: 8, opset_import: ["" : 17]> net (float[{shape}] x) => (float[?, ?] y) {{ {body} }}'
        )
        rng, used = np.random.default_rng(0), {name for node in model.graph.node for name in node.input}
        for name, sides in SHAPES.items():
            values = rng.standard_normal(sides) / np.sqrt(np.prod(sides[1:]))
            model.graph.initializer.extend([numpy_helper.from_array(values.astype("f4"), name)] * (name in used))
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return write


def quantised(path, kind):
    from onnxruntime import quantization  # After `runtime`, which turns its telemetry off.

    spec, graph = OwnBackbone(path).read()
    views = map(Backbone(graph, spec.preprocessing).view, photographs())
    inputs = ({"x": spec.preprocessing.tensor(view.pixels)} for view in views)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(inputs, None)

    out, unsigned = path.with_name("quantised.onnx"), quantization.QuantType.QUInt8
    if kind == "dynamic":
        quantization.quantize_dynamic(path, out, weight_type=unsigned)
    else:
        form = quantization.QuantFormat[kind]
        quantization.quantize_static(
            path, out, Reader(), form, per_channel=kind == "QDQ", activation_type=unsigned, weight_type=unsigned
        )
    return out


def adopted_and_original(path, names=("a", "b", "c")):
    """The product's scores and the untouched network's outputs. An export must give the same scores."""
    (labels := path.with_name("labels.txt")).write_text("\n".join(names))
    with Learner.open(path.with_name("adopted"), prepare(OwnBackbone(path), labels)) as learner:
        original = Backbone(path, learner.backbone_spec().preprocessing)
        pixels = np.array([original.view(image).pixels for image in photographs()])
        scores = np.array([list(learner.predict(image).scores.values()) for image in photographs()])
        exported = runtime.open_session(export(learner).SerializeToString(), 1)
    pictures = pixels.transpose(0, 3, 1, 2).astype("f4") / 255
    assert exported.run(None, {"pictures": pictures})[0] == pytest.approx(scores, abs=0.01)
    return scores, np.array([original.outputs(each)[0].ravel() for each in pixels])


def maps_of(path):
    spec, graph = OwnBackbone(path).read()
    backbone = Backbone(surgery.with_feature_map(graph), spec.preprocessing)
    return [(each.rows, each.columns, each.depth) for each in backbone.maps.values()]


@pytest.mark.parametrize("name", NETWORKS)
def test_an_adopted_network_gives_its_own_answers(save, name):
    scores, expected = adopted_and_original(save(*NETWORKS[name]))
    found = softmax(scores, axis=1) if "Softmax" in NETWORKS[name][1] else scores
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", ["dynamic", "QDQ", "QOperator"])
@pytest.mark.parametrize("name", ["optimum", "matmul", "ultralytics", "keras"])
def test_a_quantised_network_is_adopted_and_has_its_map(save, name, kind):
    path = quantised(save(*NETWORKS[name]), kind)
    scores, expected = adopted_and_original(path)
    found = softmax(scores, axis=1) if "Softmax" in NETWORKS[name][1] else scores
    assert found == pytest.approx(expected, abs=0.02 * float(np.abs(expected).max()))
    assert maps_of(path) == [(7, 7, 24)]


def test_a_single_sigmoid_becomes_two_classes_that_learn(save, tmp_path):
    path = save(NCHW, FLAT + "z = Gemm <transB = 1> (f, row, one_bias) y = Sigmoid (z)")
    scores, expected = adopted_and_original(path, ["good", "bad"])
    assert softmax(scores, axis=1)[:, 1:] == pytest.approx(expected, abs=1e-6)
    with Learner.open(tmp_path / "adopted") as learner:
        before = learner.predict(picture := photographs()[0])
        other = "good" if before.best == "bad" else "bad"
        learner.teach(picture, other)
        assert learner.predict(picture).scores[other] > before.scores[other]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (MAP + "z = Conv (map, wide_kernel) y = Flatten (z)", "not 1 × 1"),
        (MAP + "z = Conv (map, kernel) y = Flatten (z)", "not applied to one row"),
        (MAP + "z = Conv (map, kernel) r = Relu (z) m = GlobalAveragePool (r) y = Flatten (m)", "is a Relu"),
    ],
)
def test_a_network_with_no_linear_end_is_refused(save, body, cause):
    with pytest.raises(BackboneError, match=cause):
        adopted_and_original(save(NCHW, body))


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "conv, then pooled"])
def test_the_inner_map_is_found_in_its_own_layout(save, name):
    assert maps_of(save(*NETWORKS[name])) == [(7, 7, 24)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (FLAT + GEMM, ("NCHW", "RGB")),
        (FLAT.replace("stem", "grey_stem") + GEMM, ("NCHW", "L")),
        (NETWORKS["keras"][1], ("NHWC", "RGB")),
    ],
)
def test_an_input_that_is_all_symbolic_gets_the_layout_that_runs(save, body, expected):
    found = OwnBackbone(save("a, b, d, e", body)).read()[0].preprocessing
    assert (found.layout, found.channels, found.size) == (*expected, (224, 224))


def test_a_network_that_needs_another_size_asks_for_it(save):
    path = save(NCHW, MAP + "z = Conv (map, wide_kernel) y = Flatten (z)")
    with pytest.raises(BackboneError, match="--size"):
        OwnBackbone(path, size=(64, 64)).read()


def test_a_network_that_scales_bytes_itself_gets_bytes(save):
    path = save(*NETWORKS["keras"])
    white = np.full((2, 2, 3), 255, np.uint8)
    assert OwnBackbone(path).read()[0].preprocessing.tensor(white).max() == pytest.approx(255)
    assert OwnBackbone(path, std=(1, 1, 1)).read()[0].preprocessing.tensor(white).max() == pytest.approx(1)


def test_the_names_and_the_size_that_ultralytics_embeds_are_used(save):
    spec = prepare(
        OwnBackbone(save(*NETWORKS["ultralytics"], names="{0: 'tin', 1: \"it's\", 2: 'b'}", imgsz="[96, 128]")), None
    ).spec
    assert (spec.adopted, spec.preprocessing.size) == (("tin", "it's", "b"), (128, 96))
    with pytest.raises(BadInput, match="--labels"):
        prepare(OwnBackbone(save(*NETWORKS["ultralytics"])), None)


def test_the_preprocessing_that_optimum_saves_beside_a_network_is_its_default(save, tmp_path):
    path, processor = save(*NETWORKS["optimum"]), tmp_path / "preprocessor_config.json"
    processor.write_text(json.dumps({"image_mean": [0.5, 0.4, 0.3], "image_std": 0.25, "size": {"shortest_edge": 96}}))
    found = OwnBackbone(path).read()[0].preprocessing
    assert (found.mean, found.std, found.size) == ((0.5, 0.4, 0.3), (0.25, 0.25, 0.25), (96, 96))
    assert OwnBackbone(path, std=(1, 1, 1)).read()[0].preprocessing.mean == (0, 0, 0)
    processor.write_text("{")
    with pytest.raises(BadInput, match="preprocessor_config"):
        OwnBackbone(path).read()


def test_of_several_outputs_the_classifier_is_adopted_and_not_a_map_that_ends_in_a_conv(save):
    model = onnx.load(
        path := save(NCHW, FLAT + "embedding = Conv (map, kernel) z = Gemm <transB = 1> (f, row) y = Sigmoid (z)")
    )
    model.graph.output.insert(0, onnx.ValueInfoProto(name="embedding"))
    onnx.save(model, path)
    assert surgery.split(OwnBackbone(path).load()).layer.shape == (25, 1)


def test_a_last_layer_in_four_bits_is_adopted(save):
    stem = "c = Conv <strides = [32, 32]> (x, stem) m = GlobalAveragePool (c) f = Flatten (m) "
    layer = "y = com.microsoft.MatMulNBits <K = 24, N = 3, bits = 4, block_size = 32> (f, packed, bias)"
    model = onnx.load(path := save(NCHW, stem + layer))
    packed = np.random.default_rng(0).integers(0, 256, (3, 1, 16), np.uint8)
    model.graph.initializer.append(numpy_helper.from_array(packed, "packed"))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
    scores, expected = adopted_and_original(path)
    assert scores == pytest.approx(expected, abs=1e-4)
