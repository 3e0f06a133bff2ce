"""Saves named arrays in one file, whole or not at all, and with no pickle."""

import io
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge_runtime.errors import BadInput
from edge_runtime.files import save_file
from edge_runtime.lsq.layout import Array

_FORMAT = 1

_Loaded = TypeVar("_Loaded")


def encode(arrays: Mapping[str, Array]) -> bytes:
    """Pack named arrays and the format's version into the bytes of an .npz file."""
    np.savez(buffer := io.BytesIO(), format=_FORMAT, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def decode(data: bytes) -> dict[str, Array]:
    """Unpack the arrays that `encode` packed. Another version of the format raises ValueError."""
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    if arrays.pop("format") != _FORMAT:
        raise ValueError("it is from a newer edge-runtime")
    return arrays


def save(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write named arrays to `path` atomically."""
    save_file(Path(path), encode(arrays))


def load(path: str | os.PathLike[str], restore: Callable[[Mapping[str, Array]], _Loaded]) -> _Loaded:
    """Read the arrays at `path` and build an object with `restore`. A missing or damaged file raises BadInput."""
    try:
        return restore(decode(Path(path).read_bytes()))
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise BadInput(f"{path} is damaged, or holds no such fit: {error}") from error
