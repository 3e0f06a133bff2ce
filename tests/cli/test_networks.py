import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from edge_runtime import Learner
from edge_runtime.backbones import catalogue
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.backbones.runtime import onnxruntime
from testbed.processes import Monitor, Running
from testbed.samples import photographs, save_network, washers

NAMES = ["zebra", "apple", "mango"]
STATED = ["--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]

ENDINGS = {
    "gemm": [("Gemm", ["features", "transposed", "bias"], {"transB": 1})],
    "matmul, add, softmax": [
        ("MatMul", ["features", "weights"], {}),
        ("Add", ["bias", "0"], {}),
        ("Softmax", ["1"], {}),
    ],
    "sigmoid": [("Gemm", ["features", "weights", "bias"], {}), ("Sigmoid", ["0"], {})],
}


def save_classifier(path, ending):
    """The real `fast` network, with a random last layer."""
    model, rng = onnx.load(catalogue.graph("fast", catalogue.models_folder(), int8=False)), np.random.default_rng(0)
    weights = rng.standard_normal((1432, 3))
    for name, array in {"weights": weights, "transposed": weights.T, "bias": rng.standard_normal(3) / 9}.items():
        model.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    for index, (operator, inputs, attributes) in enumerate(ENDINGS[ending]):
        model.graph.node.append(helper.make_node(operator, inputs, [str(index)], **attributes))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(str(index), onnx.TensorProto.FLOAT, ["N", 3]))
    onnx.save(model, path)
    return path


@pytest.fixture
def adopt(cli, tmp_path):
    (labels := tmp_path / "labels.txt").write_text("\n".join(NAMES))
    return lambda ending="gemm", *more: cli(
        "adopt", save_classifier(tmp_path / "net.onnx", ending), "--labels", labels, *STATED, *more
    )


def run_plainly(path, images, normalise=False):
    session = onnxruntime.InferenceSession(path)
    height, width = session.get_inputs()[0].shape[2:]
    pixels = (
        np.array([image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2.0) for image in images]) / 255
    )
    if normalise:
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    scores = session.run(None, {session.get_inputs()[0].name: pixels.astype(np.float32).transpose(0, 3, 1, 2)})[0]
    return scores, json.loads(session.get_modelmeta().custom_metadata_map.get("labels", "null"))


@pytest.mark.parametrize("ending", list(ENDINGS)[:2])
def test_until_a_label_comes_the_scores_are_the_original_logits(adopt, state, tmp_path, ending):
    assert adopt(ending).status == 0
    logits, _ = run_plainly(save_classifier(tmp_path / "logits.onnx", "gemm"), photographs(), normalise=True)
    with Learner.open(state) as learner:
        for image, expected in zip(photographs(), logits, strict=True):
            answer = learner.predict(image)
            assert answer.scores == pytest.approx(dict(zip(NAMES, expected, strict=True)), abs=1e-4)
            assert answer.best == NAMES[expected.argmax()]


def test_an_adopted_classifier_learns_new_classes_in_any_order_and_undoes_exactly(adopt, cli, parts, state):
    assert adopt("gemm", "--data", parts / "test", "--json").lines[0]["pictures"] == 12
    lessons, (probe, _) = [(image, "apple" if kind == "ok" else kind) for image, kind in washers(30, 50)], washers(1)[0]
    results = []
    for order in (lessons, lessons[::-1]):
        with Learner.open(state) as learner:
            original = learner.predict(probe).scores
            list(learner.teach_many(order))
        with Learner.open(state) as learner:
            results.append(learner.predict(probe).scores)
            assert np.mean([learner.predict(image).label == label for image, label in lessons]) > 0.6
            learner.rename_class("rusty", "brown")
            learner.merge_classes("cracked", "zebra")
            assert learner.verify().relative_error < 1e-8
            for _ in range(3):
                learner.undo()
            assert learner.predict(probe).scores == pytest.approx(original, abs=1e-9)
    assert list(results[0]) == [*NAMES, "cracked", "rusty"]
    assert results[0] == pytest.approx(results[1], abs=1e-9)
    assert "own classes" in cli("classes", "remove", "zebra").err
    assert "not 'fast'" in cli("teach", parts / "train", "--backbone", "fast").err


def test_the_daemon_corrects_an_adopted_classifier(adopt, tmp_path):
    adopt()
    photographs()[0].save(camera := tmp_path / "camera.png")
    with (
        Monitor(tmp_path / "port") as monitor,
        Running("--source", camera, "--serial", monitor.link, "--button", "1=temple", "--button", "2=:undo") as daemon,
    ):
        first = daemon.expect("prediction")["label"]
        assert monitor.press(1).startswith("ACK")
        daemon.expect("prediction", label="temple")
        assert monitor.press(2).startswith("ACK")
        daemon.expect("prediction", label=first)


def test_what_cannot_be_adopted_is_refused_with_the_reason(adopt, cli, parts, tmp_path):
    assert "3 Sigmoids" in adopt("sigmoid").err
    (short := tmp_path / "short.txt").write_text("a\nb")
    assert "names 2 classes" in cli("adopt", save_classifier(tmp_path / "n.onnx", "gemm"), "--labels", short).err
    cli("teach", parts / "train")
    assert "holds examples already" in adopt().err


@pytest.mark.parametrize("kind", ["fast", "accurate", "adopted", "bytes", "map", "grey"])
def test_an_export_gives_the_products_scores_in_plain_onnx_runtime(cli, adopt, state, tmp_path, kind):
    own = {"bytes": ((1, 6, 9, 3), np.uint8), "map": (("n", 3, 8, 8), np.float32, "Identity"), "grey": ((1, 1, 9, 6),)}
    backbone = OwnBackbone(save_network(tmp_path / "own.onnx", *own[kind]), bgr=True) if kind in own else kind
    if kind == "adopted":
        adopt()
        backbone = None
    if kind == "accurate" and "vnni" not in (cpu := Path("/proc/cpuinfo").read_text()) and "avx2" in cpu:
        pytest.skip("on this CPU, int8 needs the session option that the docs name")
    images = [*photographs(), *(image for image, _ in washers(3, 9))]
    with Learner.open(state, backbone) as learner:
        list(learner.teach_many([*washers(6), (images[0].rotate(5), "temple")]))
        expected = [learner.predict(image).scores for image in images]
    assert cli("export", tmp_path / "out.onnx").status == 0
    onnx.checker.check_model(tmp_path / "out.onnx")
    scores, labels = run_plainly(tmp_path / "out.onnx", images)
    for row, each in zip(scores, expected, strict=True):
        assert dict(zip(labels, row, strict=True)) == pytest.approx(each, abs=1e-4)


@pytest.mark.parametrize("size", [(900, 2000), (90, 60)])
def test_the_lines_in_the_docs_reproduce_the_label_of_a_photo_that_is_not_square(
    cli, tmp_path, monkeypatch, capsys, size
):
    monkeypatch.chdir(tmp_path)
    for name, image in zip(("temple", "flower"), photographs(), strict=True):
        image.resize((2000, 900)).save("part.jpg")
        cli("teach", "--label", name, "part.jpg")
    photographs()[1].resize(size).save("part.jpg")
    (answer,), _ = cli("predict", "part.jpg", "--json").lines, cli("export", "model.onnx")
    page, names = (Path(__file__).parents[2] / "docs/adopting.md").read_text(), {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert capsys.readouterr().out.strip() == answer["best"] == "flower"
    scores = names["session"].run(None, {"pictures": names["pixels"]})[0][0]
    assert scores == pytest.approx(list(answer["scores"].values()), abs=1e-4)
