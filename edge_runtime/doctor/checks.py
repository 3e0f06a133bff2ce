"""The checks that need no help from a person."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from edge_runtime.daemon.adapters.socket.client import RemoteLearner
from edge_runtime.daemon.config.loading import check_classes
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.doctor.finding import Finding, Person
from edge_runtime.doctor.wiring import examine_panels
from edge_runtime.errors import BadInput, EdgeRuntimeError, StorageError
from edge_runtime.inputs.cameras import choose_source
from edge_runtime.inputs.cameras.source import SourceLost
from edge_runtime.learner.learner import Learner
from edge_runtime.store.folder import locate, storage_problem

_FRAMES = 15


def examine(settings: Settings, person: Person | None) -> Iterator[Finding]:
    folder = locate(settings.state)
    yield _attempt("storage", partial(_storage, folder))
    if daemon := RemoteLearner.connect(folder):
        # It holds the camera and the buttons, so it is the one to ask.
        with closing(daemon):
            yield _attempt("state", partial(_state, daemon, settings))
            yield Finding("model", True, f"{daemon.status().backbone.name} runs on {daemon.status().provider}")
            for name, problem in daemon.summary().daemon.devices.items():
                yield Finding(name, not problem, problem or "works, says the running daemon")
        yield Finding("wiring", None, "stop the daemon to walk through it: sudo systemctl stop edge-runtime")
        return
    try:
        with Learner.open(
            folder, settings.backbone, models=settings.models, provider=settings.provider, read_only=True
        ) as learner:
            yield _attempt("state", partial(_state, learner, settings))
            yield _attempt("model", partial(_model, learner))
    except EdgeRuntimeError as error:
        yield Finding("state and model", False, str(error))
    if settings.source:
        yield _attempt("camera", partial(_camera, settings.source, settings))
    else:
        yield Finding("camera", None, "none is set; give --source or --config")
    yield from examine_panels(settings, person)


def _attempt(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except EdgeRuntimeError as error:
        return Finding(name, False, str(error))


def _storage(folder: Path) -> str:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if problem := storage_problem(existing):
        raise StorageError(problem)
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            start = time.perf_counter()
            file.write(bytes(50_000))
            os.fsync(file.fileno())
            taken = time.perf_counter() - start
    except OSError as error:
        raise StorageError(f"{existing} cannot be written: {error.strerror}. Labels will be refused.") from error
    free = shutil.disk_usage(existing).free
    return f"{folder} has {free / 1e9:.1f} GB free, and a durable write takes {1000 * taken:.0f} ms"


def _state(learner: Learner | RemoteLearner, settings: Settings) -> str:
    check_classes(settings, learner.class_names())
    if not (result := learner.verify()).ok:
        raise BadInput("The head differs from the journal. Run `edge-runtime repair`.")
    return f"the head matches the journal's {result.examples} example(s)"


def _model(learner: Learner) -> str:
    learner.warm_up()
    view, start = learner.backbone.blank(), time.perf_counter()
    learner.backbone.features(view)
    taken, status = time.perf_counter() - start, learner.status()
    return f"{status.backbone.name} takes {1000 * taken:.0f} ms on {status.provider}, and the kernels are compiled"


def _camera(text: str, settings: Settings) -> str:
    source = choose_source(text, settings.camera)
    try:
        with closing(source.open(threading.Event())) as renders:
            frames = [(time.monotonic(), render) for render in islice(renders, _FRAMES)]
    except SourceLost as error:
        raise BadInput(f"{source.name}: {error}. Check its cable, address and password.") from error
    if not frames:
        raise BadInput(f"{source.name} sends no frames.")
    image = frames[-1][1]((8192, 8192))
    if np.percentile(np.asarray(image.convert("L")), 99) < 16:
        raise BadInput(f"{source.name} shows only black. Take off the lens cap, or add light.")
    rate = (len(frames) - 1) / max(frames[-1][0] - frames[0][0], 1e-3)
    return f"{source.name} gives {image.width} × {image.height} at about {rate:.0f} frames a second"
