"""From a JPEG to a decision, beside the usual script on the same network."""

import io
from functools import cache

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from edge_runtime import Learner
from tools.bench.station import scratch, stocked
from tools.bench.timing import Result, one_core, race
from tools.features import load_backbone

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@cache
def _enlarged(size):
    return np.asarray(Image.fromarray(load_sample_images().images[0]).resize(size))


def photograph(size, seed=0, grain=3):
    """A real photograph, enlarged, with a sensor's grain so that it compresses as a camera's frame does."""
    pixels = _enlarged(size)
    grain = np.random.default_rng(seed).normal(0, grain, (*pixels.shape[:2], 1))
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


def usual(session, weights, data):
    pixels = np.asarray(Image.open(io.BytesIO(data)).convert("RGB").resize((224, 224)), dtype=np.float32) / 255
    (features,) = session.run(["features"], {"pictures": ((pixels - MEAN) / STD).transpose(2, 0, 1)[None]})
    return (features @ weights.T).argmax()


def compare(learner, name, size, grain=3):
    data, session, weights = photograph(size, grain=grain), learner.backbone.session, learner.model.readout.weights
    times = race(lambda: learner.predict(data), lambda: usual(session, weights, data), rounds=25)
    return Result(f"{name} JPEG of {len(data) / 1e3:,.0f} KB to decision", "Pillow + ONNX Runtime script", *times)


def teach_photos(learner, folder, count=8):
    """Files, with one worker on either side."""
    paths = [folder / f"{seed}.jpg" for seed in range(count)]
    for seed, path in enumerate(paths):
        path.write_bytes(photograph((4032, 3024), seed))
    session, weights = learner.backbone.session, learner.model.readout.weights

    def teach():
        taught = list(learner.teach_many((path, "a") for path in paths))
        return lambda: learner.forget(*(each.id for each in taught))

    times = race(teach, lambda: [usual(session, weights, path.read_bytes()) for path in paths], rounds=5, tidy=True)
    return Result("12-megapixel photos through `teach`", "Pillow + ONNX Runtime script", *(t / count for t in times))


def predict_in_bulk(learner, folder, count=256):
    paths = [folder / f"{seed}.png" for seed in range(count)]
    for seed, path in enumerate(paths):
        Image.open(io.BytesIO(photograph((64, 64), seed))).save(path)
    session, tensor = learner.backbone.session, learner.backbone.preprocessing.tensor(learner.backbone.blank().pixels)
    times = race(
        lambda: list(learner.predict_many(paths)),
        lambda: [session.run(["features"], {"pictures": tensor}) for _ in paths],
        rounds=5,
    )
    return Result("64 × 64 files through `predict`, in bulk", "bare `session.run`", *(t / count for t in times))


def run():
    with one_core(), scratch() as state, Learner.open(stocked(state, 200), threads=1, provider="cpu") as learner:
        for name, size in {"VGA": (640, 480), "1080p": (1920, 1080), "12-megapixel": (4032, 3024)}.items():
            yield compare(learner, name, size)
        yield compare(learner, "1080p", (1920, 1080), grain=0)
        yield teach_photos(learner, state)
        yield predict_in_bulk(learner, state)
    int8 = load_backbone("accurate")
    exact = load_backbone("accurate", exact=True)
    view = int8.blank()
    times = race(lambda: int8.features(view), lambda: exact.features(view), rounds=25)
    yield Result("`accurate` in int8", "its float32 graph", *times)
