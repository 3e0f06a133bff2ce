"""The cache of one backbone's TensorRT engines. ONNX Runtime refuses a bad one, and never builds it again."""

import fcntl
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edge_runtime.errors import BackboneError
from edge_runtime.files import make_shared_folder, opened_folder, write_atomically

log = logging.getLogger(__name__)

_Session = TypeVar("_Session")

# Written once the engines have run and are on flash. It holds the version that built them.
_STAMP = "built-by"


def load_with_cache(folder: Path, version: str, load: Callable[[], _Session]) -> _Session:
    """Call `load`, which uses the engines in `folder` or builds them there, and raises BackboneError if it cannot.

    Engines that were never finished, that another version built, or that fail to load are deleted and built again.
    """
    try:
        make_shared_folder(folder)
        with opened_folder(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # Another process's half-built engine is not a broken one.
            if (stamp := folder / _STAMP).exists() and stamp.read_bytes() == version.encode():
                try:
                    return load()
                except BackboneError as error:
                    log.warning("The cached TensorRT engine does not load: %s", error)
            for path in [stamp, *folder.iterdir()]:
                path.unlink(missing_ok=True)
            log.warning("Building a TensorRT engine, which may take minutes.")
            session = load()
            for path in folder.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            write_atomically(stamp, [version.encode()])
            return session
    except OSError as error:
        raise BackboneError(
            f"The folder {folder} of TensorRT's engines cannot be used: {error.strerror}. Choose another with --models."
        ) from error
