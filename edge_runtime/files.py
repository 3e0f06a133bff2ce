"""Writes that a power cut leaves whole or absent, never partial."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from edge_runtime.errors import StorageError


def write_atomically(path: Path, parts: Iterable[bytes | memoryview], mode: int = 0o666) -> None:
    """Replace `path`. The caller makes sure that nobody else is writing it."""
    # One fixed name, so that drafts left by power cuts cannot pile up.
    draft = path.with_name(path.name + ".draft")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=mode)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def save_file(path: Path, data: bytes) -> None:
    """As `write_atomically`, for a file whose failure the user must hear of."""
    try:
        write_atomically(path, [data])
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from error


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Create `folder` and its parents so that they outlive a power cut."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode, parents=True, exist_ok=True)
    for path in missing:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    with opened_folder(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
