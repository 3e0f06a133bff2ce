"""Picture files, shown as a camera would show a scene that stands still."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.source import CameraOptions, EncodedFrame, Render, Renders, SourceLost
from edge_runtime.inputs.pictures import read_file

log = logging.getLogger(__name__)

_INTERVAL = 0.1


def load(path: Path) -> Render:
    """Read a picture file as a still frame. Raises BadInput, naming the file, if it cannot be decoded."""
    try:
        render = EncodedFrame(read_file(path), still=True)
        render((1, 1))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    return render


def still(path: Path, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield one picture, read again whenever its file changes."""
    end = time.monotonic() + (options.picture_seconds if options.once else math.inf)
    version = None
    while time.monotonic() < end:
        try:
            status = path.stat()
            if version != (version := (status.st_ino, status.st_mtime_ns, status.st_size)):
                render = load(path)
        except (OSError, BadInput) as error:
            raise SourceLost(getattr(error, "strerror", error)) from error
        yield render
        stopped.wait(_INTERVAL)


def slideshow(paths: Sequence[Path], options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield each picture in turn, round and round."""
    while True:
        readable = []
        for path in paths:
            try:
                render = load(path)
            except BadInput as error:
                log.warning("%s", error)
                continue
            readable.append(path)
            end = time.monotonic() + options.picture_seconds
            while True:
                yield render
                stopped.wait(min(_INTERVAL, end - time.monotonic()))
                if time.monotonic() >= end:
                    break
        if options.once:
            return
        if not (paths := readable):
            raise SourceLost("none of its pictures can be read")
