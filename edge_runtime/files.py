"""Writes that a power cut leaves whole or absent, never partial."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from edge_runtime.errors import StorageError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. Nobody else may be writing that path."""
    # One fixed name, so that drafts left by power cuts cannot pile up.
    draft = path.with_name(path.name + ".draft")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_atomically(path: Path, parts: Iterable[bytes | memoryview], mode: int = 0o666) -> None:
    """Replace `path` by these bytes, as `replacing` does."""
    with replacing(path, mode) as file:
        file.writelines(parts)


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


def make_shared_folder(folder: Path) -> None:
    """As `make_folder`, with its parent's permissions: a daemon may run as another user of the folder's group."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _share(folder, 0o7777)
        sync_folder(folder.parent)


def write_shared(path: Path, parts: Iterable[bytes]) -> None:
    """A new file with its folder's permissions, whatever the umask. It is not synced."""
    make_shared_folder(path.parent)
    with path.open("wb") as file:
        file.writelines(parts)
    _share(path, 0o666)


def sync_folder(folder: Path) -> None:
    """Flush a folder's entries to the disk, so that new, renamed and removed files outlive a power cut."""
    with opened_folder(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    """A folder's file descriptor, for the length of a block."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _share(path: Path, bits: int) -> None:
    if path.stat().st_mode & 0o7777 != (mode := path.parent.stat().st_mode & bits):
        with suppress(PermissionError):  # FAT has no permissions.
            path.chmod(mode)
