import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edge_runtime.backbones import catalogue, runtime
from edge_runtime.backbones.backbone import Backbone
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.errors import BackboneError, BadInput
from testbed.samples import photographs, save_network

# Written by tools/check_backbones.py, from timm and transformers.
REFERENCE = np.load(Path(__file__).with_name("reference.npz"))

ORANGE = np.full((9, 7, 3), (255, 102, 0), np.uint8)


@pytest.mark.parametrize(
    ("name", "int8", "least"),
    [("fast", False, 0.9999), ("resnet18", False, 0.9999), ("accurate", False, 0.9999), ("accurate", True, 0.99)],
)
def test_features_equal_those_of_the_publisher(name, int8, least):
    graph = catalogue.graph(name, catalogue.models_folder(), int8=int8)
    backbone = Backbone(graph, catalogue.manifest(name).preprocessing)
    for photograph, expected in zip(photographs(), REFERENCE[name], strict=True):
        features = backbone.features(backbone.view(photograph))
        for part in (slice(split := catalogue.manifest(name).dimensions), slice(split, None)):
            assert features[part] @ expected[part] / np.linalg.norm(features[part]) >= least


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    catalogue.graph("fast", catalogue.models_folder(), int8=False)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


def test_weights_in_a_chosen_folder_need_no_network_and_mend_a_damaged_graph(tmp_path, offline):
    shutil.copy(catalogue.models_folder() / "fast.safetensors", tmp_path)
    graph = catalogue.graph("fast", tmp_path, int8=False)
    whole = graph.read_bytes()
    graph.write_bytes(whole[:5000] + bytes(100) + whole[5100:])
    assert catalogue.graph("fast", tmp_path, int8=False).read_bytes() == whole


def test_with_no_network_the_error_says_what_to_fetch(tmp_path, offline):
    with pytest.raises(BackboneError, match=r"models pull fast.*huggingface\.co/timm"):
        catalogue.graph("fast", tmp_path, int8=False)


def test_a_download_with_the_wrong_checksum_is_refused(tmp_path, monkeypatch):
    (wrong := tmp_path / "wrong").write_bytes(b"something else")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: wrong)
    with pytest.raises(BackboneError, match="checksum"):
        catalogue.graph("fast", tmp_path, int8=False)
    assert not list(tmp_path.glob("fast*"))


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = """
import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime" and print(os.environ.get(NAME)))
NAME = "ORT_DISABLE_TELEMETRY"
from edge_runtime import Learner
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1\n"


def test_a_missing_provider_is_an_error(monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    assert runtime.providers("auto") == ["cpu"]
    with pytest.raises(BackboneError, match="'tensorrt' is missing"):
        runtime.providers("tensorrt")


def seen_by(own):
    spec, graph = own.read()
    backbone = Backbone(graph, spec.preprocessing)
    return backbone.features(backbone.view(ORANGE))


@pytest.mark.parametrize(
    ("shape", "dtype", "stated", "expected"),
    [
        ((1, 3, 4, 4), np.float32, {}, np.repeat([1, 0.4, 0], 16)),
        (("n", 4, 6, 3), np.float32, {"mean": (0.5,) * 3, "std": (0.5,) * 3}, np.tile([1, -0.2, -1], 24)),
        ((1, 4, 4, 3), np.uint8, {}, np.tile([255, 102, 0], 16)),
        ((1, 3, "h", "w"), np.uint8, {"bgr": True, "size": (5, 2)}, np.repeat([0, 102, 255], 10)),
        ((1, 1, 4, 4), np.float16, {}, np.full(16, 136 / 255)),
    ],
)
def test_an_own_network_gets_its_input_as_stated(tmp_path, shape, dtype, stated, expected):
    own = OwnBackbone(save_network(tmp_path / "own.onnx", shape, dtype), **stated)
    np.testing.assert_allclose(seen_by(own), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 3, 4, 5), (1, 4, 5, 3)])
def test_a_feature_map_is_pooled(tmp_path, shape):
    own = OwnBackbone(save_network(tmp_path / "own.onnx", shape, operator="Identity"))
    np.testing.assert_allclose(seen_by(own), [1, 0.4, 0], atol=1e-6)


def test_weights_in_a_second_file_are_gathered(tmp_path):
    path = save_network(tmp_path / "own.onnx", save_as_external_data=True, size_threshold=0, location="own.data")
    spec, graph = OwnBackbone(path).read()
    (tmp_path / "own.data").unlink()
    backbone = Backbone(graph, spec.preprocessing)
    assert backbone.features(backbone.view(ORANGE))[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("network", "stated", "cause"),
    [
        ({"shape": (1, 10)}, {}, "one input"),
        ({"dtype": np.int64}, {}, "float or uint8"),
        ({"shape": (1, 3, 99, 99)}, {}, "pooled features"),
        ({}, {"size": (8, 8)}, "only 4 × 4"),
        ({}, {"mean": (124, 116, 104)}, "0 to 1"),
    ],
)
def test_an_unsuitable_network_is_refused_with_the_cause(tmp_path, network, stated, cause):
    with pytest.raises((BackboneError, BadInput), match=cause):
        OwnBackbone(save_network(tmp_path / "own.onnx", **network), **stated).read()
