"""Measures looking at the moving object against looking at the whole region. docs/figures.md has the results.

python -m tools.moving species TRAIN TEST   # two folders with a folder of bird photographs for each species
python -m tools.moving videos FILE...       # fixed-camera videos. --crops FOLDER keeps what was judged.
python -m tools.moving cost
python -m tools.moving memory
"""

import argparse
import random
import re
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from edge_runtime import Learner
from edge_runtime.daemon.config.settings import VisitsMode
from edge_runtime.daemon.spot.modes.visitors import VisitorWatcher
from edge_runtime.daemon.spot.modes.visits import VisitWatcher
from edge_runtime.inputs.blobs import find_blobs
from edge_runtime.inputs.cameras.source import EncodedFrame
from edge_runtime.inputs.cameras.video import DecodedFrame
from testbed import moving
from testbed.processes import Running
from testbed.samples import encoded, photographs

WATCHERS = {"region": VisitWatcher, "object": VisitorWatcher}
DRAWS, TAUGHT, PRESSES, WIDTH = 5, 20, 5, 120


@contextmanager
def new_learner():
    with tempfile.TemporaryDirectory() as state, Learner.open(state, threads=1) as learner:
        yield learner


def teach_birds(learner):
    """Enough examples that each decision pays for the close look."""
    list(learner.teach_many((moving.bird_photo("tit", seed), "tit") for seed in range(12)))


def watch(learner, look):
    return moving.Replay(WATCHERS[look](VisitsMode()), learner, 4)


@cache
def cut_out(path):
    """The largest thing that GrabCut finds in a photograph, at the size of a distant bird. None if it finds nothing."""
    photo = Image.open(path).convert("RGB")
    (small := photo.copy()).thumbnail((200, 200))
    marks, (width, height) = np.zeros((small.height, small.width), np.uint8), small.size
    inside = width // 12, height // 12, width - width // 6, height - height // 6
    cv2.setRNGSeed(0)
    cv2.grabCut(np.asarray(small), marks, inside, None, None, 3, cv2.GC_INIT_WITH_RECT)
    if not (blobs := find_blobs(marks % 2 == 1)):
        return None
    photo.putalpha(Image.fromarray(blobs[0].mask).convert("L").resize(photo.size, Image.Resampling.BILINEAR))
    (sprite := photo.crop(photo.getbbox())).thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    return sprite


def visit(learner, look, path, scene, draw):
    """What is shown while a photograph's bird stays for three frames somewhere in the scene."""
    rng = random.Random(f"{draw} {path.name}")
    place = rng.uniform(100, 540), rng.uniform(120, 360)
    stay = (moving.feeder(moving.pecking(cut_out(path), place, step), scene=scene) for step in range(3))
    return watch(learner, look).play([scene, *stay]).subjects


def answers(train, test, scene, draw):
    """Yield how a state was taught and what it judged, with the true species and its answer for each visit."""
    rng, tests = random.Random(draw), [path for path in sorted(test.glob("*/*")) if cut_out(path)]
    with new_learner() as learner:
        for folder in sorted(train.iterdir()):
            list(learner.teach_many((path, folder.name) for path in rng.sample(sorted(folder.iterdir()), TAUGHT)))
        list(learner.teach_many((moving.feeder(scene=scene, light=0.8 + n / 20), "no bird") for n in range(8)))
        shown = {look: [visit(learner, look, path, scene, draw) for path in tests] for look in WATCHERS}

        def judged(name, look):
            for path, subjects in zip(tests, shown[look], strict=True):
                found = [learner.model.predict_all([each.look])[0] for each in subjects]
                yield name, path.parent.name, found

        yield from (("the photograph itself", path.parent.name, [learner.predict(path)]) for path in tests)
        for look in WATCHERS:
            yield from judged(look, look)
        for folder in sorted(train.iterdir()):
            for path in filter(cut_out, sorted(folder.iterdir())[:PRESSES]):
                for subject in visit(learner, "object", path, scene, draw)[:1]:
                    learner.teach_embeddings([subject.to_label()], folder.name)
        yield from judged("object, after presses", "object")


def species(train, test):
    print("| judged | n | one visit | right | right as best | no bird | unknown |\n|---|" + "---:|" * 6)
    rows, scene = {}, photographs()[0].resize(moving.SIZE)
    for draw in range(DRAWS):
        for name, truth, found in answers(train, test, scene, draw):
            labels, best = [each.label for each in found], [each.best for each in found]
            row = len(found) == 1, labels == [truth], best == [truth], labels == ["no bird"], labels == [None]
            rows.setdefault(name, []).append(row)
    for name, row in rows.items():
        print(f"| {name} | {len(row)} |", *(f"{100 * share:.0f}% |" for share in np.mean(row, axis=0)))


def videos(files, crops):
    print("| video | look | visits | most at once | CPU a frame | seconds of those that ended |")
    print("|---|---|---:|---:|---:|---|")
    with new_learner() as learner:
        teach_birds(learner)
        learner.warm_up()
        for file in files:
            for look in WATCHERS:
                with av.open(file) as container:
                    replay = watch(learner, look)
                    replay.rate = float(container.streams.video[0].average_rate)
                    spent = 0.0
                    for frame in container.decode(video=0):
                        start = time.thread_time()  # The video's decoding is the same for both, and is left out.
                        replay.step(DecodedFrame(frame))
                        spent += time.thread_time() - start
                cpu = 1000 * spent / (replay.steps / replay.rate * VisitsMode().rate)
                most = max((each.visitors for each in replay.visits), default=0)
                seconds = " ".join(f"{each.seconds:.0f}" for each in replay.visits)
                print(
                    f"| {file.name} | {look} | {len(replay.subjects)} | {most} | {cpu:.1f} ms | {seconds} |", flush=True
                )
                for number, subject in enumerate(replay.subjects if crops else ()):
                    (crops / f"{file.stem}-{look}-{number:02}.jpg").write_bytes(subject.embedding.original.preview)


def milliseconds(new_replay, pictures):
    """CPU time for each frame of 1280 × 720 MJPEG: the least of five runs, which leaves out the first one's imports."""
    frames = [
        encoded(moving.filmed(each, n)(moving.SIZE).resize((1280, 720)), "JPEG", quality=85)
        for n, each in enumerate(pictures)
    ]
    times = []
    for _ in range(5):
        replay, start = new_replay(), time.process_time()
        for frame in frames:
            replay.step(EncodedFrame(frame))
        times.append((time.process_time() - start) / len(frames))
    return 1000 * min(times)


def cost():
    def birds(*places):
        return [
            moving.feeder(),
            *(moving.feeder(*(moving.pecking(moving.bird("tit"), each, n) for each in places)) for n in range(40)),
        ]

    feeders = {
        "empty feeder": [moving.feeder()] * 200,
        "one bird": birds(moving.LEFT),
        "three birds": birds(moving.LEFT, moving.MIDDLE, moving.RIGHT),
    }
    belts = {"empty belt": [moving.conveyor()] * 200, "parts passing": moving.carried(moving.plate()) * 3}
    print("| scene | region | object |\n|---|---:|---:|")
    with new_learner() as learner:
        teach_birds(learner)
        for scenes, replay in ((feeders, watch), (belts, moving.BeltReplay)):
            for name, pictures in scenes.items():
                times = (milliseconds(lambda: replay(learner, look), pictures) for look in WATCHERS)  # noqa: B023
                print(f"| {name} |", *(f"{each:.2f} ms |" for each in times), flush=True)


def memory():
    """The daemon with its page, through 20 s in which three birds come and go before a camera of 1280 × 720."""
    print("| look | resident | at its peak |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        (frames := Path(name, "frames")).mkdir()
        for step in range(20):
            places = (moving.LEFT, moving.MIDDLE, moving.RIGHT) if step >= 14 else ()
            scene = moving.feeder(*(moving.pecking(moving.bird("tit"), each, step) for each in places))
            scene.resize((1280, 720)).save(frames / f"{step:02}.jpg")
        for look in WATCHERS:
            settings = f'camera.picture_seconds = 0.25\ndecide = {{ mode = "visits", look = "{look}" }}'
            (config := Path(name, "config.toml")).write_text(f'source = "frames"\nstate = "{look}"\n{settings}')
            with Learner.open(Path(name, look)) as learner:
                teach_birds(learner)
            with Running("--config", config, "--http", "127.0.0.1:0") as daemon:
                daemon.expect("visit")
                time.sleep(20)
                status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            sizes = (int(re.search(rf"{key}:\s*(\d+)", status)[1]) * 1024 / 1e6 for key in ("VmRSS", "VmHWM"))
            print(f"| {look} |", *(f"{each:.0f} MB |" for each in sizes), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["species", "videos", "cost", "memory"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--crops", type=Path)
    given = parser.parse_args()
    if given.what == "videos":
        videos(given.paths, given.crops)
    else:
        {"species": species, "cost": cost, "memory": memory}[given.what](*given.paths)
