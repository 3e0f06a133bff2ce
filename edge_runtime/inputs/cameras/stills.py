"""Picture files, shown as a camera would show a scene that stands still."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.source import TIMEOUT, CameraOptions, EncodedFrame, Render, Renders, SourceLost
from edge_runtime.inputs.pictures import read_file

log = logging.getLogger(__name__)

_INTERVAL = 0.1

# A file that has changed within this many seconds may still be being written.
_SETTLING = 1.0


def load(path: Path) -> Render:
    """Read a picture file as a still frame. Raises BadInput, naming the file, if it cannot be decoded."""
    try:
        render = EncodedFrame(read_file(path), still=True)
        render((1, 1))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    return render


def load_settled(path: Path) -> Render:
    """As `load`, but wait for a file that is being written just now."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            return load(path)
        except BadInput:
            is_changing = path.exists() and abs(time.time() - path.stat().st_mtime) < _SETTLING
            if not is_changing or time.monotonic() > deadline:
                raise
        time.sleep(_INTERVAL)


def still(path: Path, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield one picture, read again whenever its file changes.

    A file that is rewritten in place is missing or incomplete for a moment. The picture before stands meanwhile.
    """
    end = time.monotonic() + (options.picture_seconds if options.once else math.inf)
    version, whole_at = None, -math.inf
    while time.monotonic() < end:
        try:
            status = path.stat()
            if version != (found := (status.st_ino, status.st_mtime_ns, status.st_size)):
                render, version = load(path), found
            whole_at = time.monotonic()
        except (OSError, BadInput) as error:
            if time.monotonic() - whole_at > (options.patience or TIMEOUT):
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
