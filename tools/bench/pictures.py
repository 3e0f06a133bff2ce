"""From a JPEG to a decision, beside the usual script on the same network."""

import io
import tempfile

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from edge_runtime import Learner
from edge_runtime.vision import catalogue
from edge_runtime.vision.backbone import Backbone
from tools.bench.timing import Result, race
from tools.features import load_backbone

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def photograph(size, seed=0):
    """A real photograph, enlarged, with a sensor's grain so that it compresses as a camera's frame does."""
    pixels = np.asarray(Image.fromarray(load_sample_images().images[0]).resize(size))
    grain = np.random.default_rng(seed).normal(0, 3, (*pixels.shape[:2], 1))
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


def usual(session, weights, data):
    pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB").resize((224, 224)), dtype=np.float32) / 255
    (features,) = session.run(None, {"pictures": ((pixels - MEAN) / STD).transpose(2, 0, 1)[None]})
    return (features @ weights.T).argmax()


def compare(learner, name, size):
    data, session, weights = photograph(size), learner.backbone.session, learner.model.readout.weights
    times = race(lambda: learner.predict(data), lambda: usual(session, weights, data), rounds=25)
    return Result(f"{name} JPEG to decision", "Pillow + ONNX Runtime script", *times)


def run():
    with tempfile.TemporaryDirectory() as state, Learner.open(state, threads=1, provider="cpu") as learner:
        list(learner.teach_many(zip(load_sample_images().images, "ab", strict=True)))
        for name, size in {"VGA": (640, 480), "1080p": (1920, 1080), "12-megapixel": (4032, 3024)}.items():
            yield compare(learner, name, size)
    int8 = load_backbone("accurate")
    exact = Backbone(catalogue.graph("accurate", catalogue.models_folder(), int8=False), int8.preprocessing, 1)
    view = int8.blank()
    times = race(lambda: int8.features(view), lambda: exact.features(view), rounds=25)
    yield Result("`accurate` in int8", "its float32 graph", *times)
