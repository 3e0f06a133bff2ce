"""Pictures, networks and independent answers for the tests."""

import io
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images

from edge_runtime.daemon.spot.modes.decider import FrameClassifier
from edge_runtime.demo import belt
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.inputs.cameras.source import EncodedFrame


def washers(count, first=0):
    return [(belt.picture(part), belt.kind_of(part)) for part in range(first, first + count)]


@cache
def photographs():
    """A temple and a flower, which scikit-learn ships."""
    return [Image.fromarray(array) for array in load_sample_images().images]


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)


def save_network(path, shape=(1, 3, 4, 4), dtype=np.float32, operator="Flatten", **save):
    """A network whose features are its input, so that a test sees exactly what it was given."""
    one = numpy_helper.from_array(np.ones([1] * 4, np.float32), "one")
    nodes = [
        helper.make_node("Cast", ["x"], ["float"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", ["float", "one"], ["same"]),
        helper.make_node(operator, ["same"], ["y"]),
    ]
    source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
    result = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "own", [source], [result], [one])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path, **save)
    return path


def save_convolution(path, side=96, seed=0):
    """A network of one random layer. Its feature map lies inside, before the pooling, as in a real classifier."""
    kernel = np.random.default_rng(seed).normal(size=(24, 3, 12, 12)).astype(np.float32)
    nodes = [
        helper.make_node("Sub", ["x", "half"], ["centred"]),
        helper.make_node("Conv", ["centred", "kernel"], ["linear"], strides=[12, 12]),
        helper.make_node("Relu", ["linear"], ["map"]),
        helper.make_node("GlobalAveragePool", ["map"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["y"]),
    ]
    source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ("n", 3, side, side))
    result = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ("n", 24))
    weights = [numpy_helper.from_array(kernel, "kernel"), numpy_helper.from_array(np.float32(0.4), "half")]
    graph = helper.make_graph(nodes, "own", [source], [result], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def solved_scores(features, labels, queries, ridge=0.3):
    """The head's formulas, solved at once, with one column for each class in sorted order."""
    x, queries = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (features, queries))
    names, mean = sorted(set(labels)), x.mean(axis=0)
    normal = (x - mean).T @ (x - mean) + ridge * np.eye(x.shape[1])
    offsets = np.array([x[np.array(labels) == name].mean(axis=0) for name in names]) - mean
    if len(names) == 1:
        return np.zeros((len(queries), 1))
    directions = np.linalg.solve(normal, offsets.T)
    directions /= np.sqrt(np.diag(offsets @ directions))
    at_means = offsets @ directions
    rivals = (at_means.sum(axis=0) - np.diag(at_means)) / (len(names) - 1)
    return (queries - mean) @ directions - 0.4 * rivals


def look_at_frame(learner, frame):
    """As the daemon would at a camera's frame, which is an image, an array or a JPEG's bytes."""
    frame = Image.fromarray(frame) if isinstance(frame, np.ndarray) else frame
    render = EncodedFrame(frame) if isinstance(frame, bytes) else lambda _: frame
    return FrameClassifier(learner.model, FrameDecoder()).embed(Frame(0, render))


def press(learner, frame, label):
    return learner.teach_embeddings([look_at_frame(learner, frame)], label)[0][0]


def answer_to_frame(learner, frame):
    seen = look_at_frame(learner, frame)
    return learner.model.predict(seen.features, seen.patches, seen.region)


def files_with(trace, folder):
    """The files anywhere in a folder that hold these bytes."""
    return sorted(
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and trace in path.read_bytes()
    )


@cache
def digits():
    """scikit-learn's handwritten digits as 8 × 8 pictures, each with its label."""
    found = load_digits()
    return [
        ((15 * image).astype(np.uint8), str(label)) for image, label in zip(found.images, found.target, strict=True)
    ]


def save_digit_reader(path):
    return save_network(path, (1, 1, 8, 8))
