"""The file format of checkpoints and contributions: a JSON header and arrays of doubles, under a checksum."""

import math
import struct
import zlib
from collections.abc import Mapping
from typing import TypeVar

import msgspec
import numpy as np

from edge_runtime.lsq.layout import Array

_PREFIX = struct.Struct("<8sIII")  # magic, format, CRC-32 of all that follows, length of the header

_Header = TypeVar("_Header")


class OtherFormat(ValueError):
    """The file is of the right kind, from another release."""


def encode(magic: bytes, version: int, header: object, arrays: Mapping[str, Array]) -> list[bytes | memoryview]:
    """The file's parts, in order. The arrays are not copied."""
    text = msgspec.json.encode((header, {name: array.shape for name, array in arrays.items()}))
    blocks = [np.ascontiguousarray(array, "<f8").ravel().data for array in arrays.values()]
    checksum = zlib.crc32(text)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    return [_PREFIX.pack(magic, version, checksum, len(text)), text, *blocks]


def decode(magic: bytes, version: int, kind: type[_Header], data: bytes) -> tuple[_Header, dict[str, Array]]:
    """Raises a ValueError that says what is wrong."""
    if len(data) < _PREFIX.size or not data.startswith(magic):
        raise ValueError("it does not begin as such a file does")
    _, found, checksum, length = _PREFIX.unpack_from(data)
    body = memoryview(data)[_PREFIX.size :]
    if checksum != zlib.crc32(body):
        raise ValueError("it fails its checksum")
    if found != version:
        raise OtherFormat(f"it has format {found}, from another release")
    try:
        text, shapes = msgspec.json.decode(body[:length], type=tuple[msgspec.Raw, dict[str, tuple[int, ...]]])
        header = msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its header cannot be read: {error}") from error
    numbers, arrays = np.frombuffer(body[length:], "<f8"), {}
    for name, shape in shapes.items():
        if min(shape, default=0) < 0 or (size := math.prod(shape)) > len(numbers):
            raise ValueError("it is shorter than its header says")
        arrays[name], numbers = numbers[:size].reshape(shape), numbers[size:]
    return header, arrays
