"""The checks that need no help from a person."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from edge_runtime.daemon.adapters.socket.channel import Channel
from edge_runtime.daemon.adapters.socket.client import remote, remote_learner
from edge_runtime.daemon.adapters.socket.queries import Queries
from edge_runtime.daemon.config.checks import check_classes
from edge_runtime.daemon.config.settings import CameraSettings, Settings, SpotSettings
from edge_runtime.doctor.finding import Finding, Person
from edge_runtime.doctor.wiring import examine_panels
from edge_runtime.errors import BadInput, EdgeRuntimeError, StateDamaged, StorageError
from edge_runtime.inputs.cameras import choose_source
from edge_runtime.inputs.cameras.source import Render, SourceLost
from edge_runtime.learner.commands import Commands
from edge_runtime.learner.learner import Learner
from edge_runtime.results.spots import DEFAULT_SPOT
from edge_runtime.store.folder import command_for, locate, storage_problem
from edge_runtime.store.spots import SpotList

# A camera is watched for so many frames, or a slow one for so many seconds.
_FRAMES, _SECONDS = 15, 3.0


def examine(settings: Settings, person: Person | None, spot: str | None = None) -> Iterator[Finding]:
    """Check each part, for one spot or for all. `person` helps with the wiring."""
    spots, configured = SpotList(locate(settings.state)), settings.all_spots()
    yield _attempt("storage", partial(_storage, spots.root))
    names = list(configured)
    try:
        names = list(dict.fromkeys([*names, *spots.names()]))
    except StateDamaged as error:
        yield Finding("spots", False, str(error))
    if spot is not None:
        names = [spot if spot in names else spots.existing(spot)]
    if channel := Channel.connect(spots.root):
        # It holds the cameras and the buttons, so it is the one to ask.
        with closing(channel):
            for name in names:
                yield from _about(name, _ask_daemon(channel, name, configured.get(name, SpotSettings())))
        yield Finding("wiring", None, "stop the daemon to walk through it: sudo systemctl stop edge-runtime")
        return
    for name in names:
        yield from _about(name, _open(spots.folder(name), settings, configured.get(name, SpotSettings())))
    for name, camera in settings.all_cameras.items():
        if spot not in configured or configured[spot].camera == name:
            yield from _about(name, [_attempt("camera", partial(_camera, camera))])
    if not settings.all_cameras:
        yield Finding("camera", None, "none is set; give --source or --config")
    yield from examine_panels(settings, person)


def _about(name: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    for each in findings:
        yield each if name == DEFAULT_SPOT else Finding(f"{each.check} ({name})", each.ok, each.detail)


def _ask_daemon(channel: Channel, name: str, spot: SpotSettings) -> Iterator[Finding]:
    try:
        status = remote(Queries, channel, name).status()
    except EdgeRuntimeError as error:
        yield Finding("state", False, str(error))
        return
    yield _attempt("state", partial(_state, remote_learner(channel, name), spot))
    yield Finding("model", True, f"{status.backbone} runs on {status.provider}")
    for device, problem in status.daemon.devices.items() if status.daemon else ():
        yield Finding(device, not problem, problem or "works, says the running daemon")


def _open(folder: Path, settings: Settings, spot: SpotSettings) -> Iterator[Finding]:
    try:
        with Learner.open(
            folder,
            spot.backbone or settings.backbone,
            models=settings.models,
            provider=settings.provider,
            read_only=True,
        ) as learner:
            yield _attempt("state", partial(_state, learner, spot))
            yield _attempt("model", partial(_model, learner))
    except EdgeRuntimeError as error:
        yield Finding("state and model", False, str(error))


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


def _state(learner: Commands, spot: SpotSettings) -> str:
    check_classes(spot, learner.class_names())
    if not (result := learner.verify()).ok:
        raise BadInput(f"The head differs from the journal. Run {command_for(Path(learner.status().state), 'repair')}.")
    return f"the head matches the journal's {result.examples} example(s)"


def _model(learner: Learner) -> str:
    learner.warm_up()
    view, start = learner.backbone.blank(), time.perf_counter()
    learner.backbone.features(view)
    taken, status = time.perf_counter() - start, learner.status()
    return f"{status.backbone} takes {1000 * taken:.0f} ms on {status.provider}, and the kernels are compiled"


def _camera(camera: CameraSettings) -> str:
    source, frames = choose_source(camera.source, camera), list[tuple[float, Render]]()
    try:
        with closing(source.open(threading.Event())) as renders:
            for render in renders:
                frames.append((time.monotonic(), render))
                if len(frames) == _FRAMES or frames[-1][0] - frames[0][0] > _SECONDS:
                    break
    except SourceLost as error:
        advice = "" if ". " in str(error) else " Check its cable, address and password."
        raise BadInput(f"{source.name}: {error}.{advice}") from error
    if not frames:
        raise BadInput(f"{source.name} sends no frames.")
    image = _newest_whole([render for _, render in frames])
    if np.percentile(np.asarray(image.convert("L")), 99) < 16:
        raise BadInput(f"{source.name} shows only black. Take off the lens cap, or add light.")
    rate = (len(frames) - 1) / max(frames[-1][0] - frames[0][0], 1e-3)
    return f"{source.name} gives {image.width} × {image.height} at about {rate:.{int(rate < 1)}f} frames a second"


def _newest_whole(renders: list[Render]) -> Image.Image:
    """A frame that is cut short now and then is no fault of the camera."""
    for render in reversed(renders[1:]):
        with suppress(BadInput):
            return render((8192, 8192))
    return renders[0]((8192, 8192))
