"""The file format of checkpoints and contributions: a JSON header and arrays of numbers, under a checksum."""

import math
import struct
import zlib
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

_PREFIX = struct.Struct("<8sIII")  # magic, format, CRC-32 of all that follows, length of the header

_Header = TypeVar("_Header")


class _Contents(msgspec.Struct, array_like=True, omit_defaults=True):
    header: msgspec.Raw
    shapes: dict[str, tuple[int, ...]]
    singles: list[str] = []
    """The arrays of float32."""
    octets: list[str] = []
    """The arrays of int8. All others are doubles."""

    def type_of(self, name: str) -> np.dtype[Any]:
        return np.dtype("<f4" if name in self.singles else "i1" if name in self.octets else "<f8")


class OtherFormat(ValueError):
    """The file is of the right kind, from another release."""


def encode(magic: bytes, version: int, header: object, arrays: Mapping[str, NDArray[Any]]) -> list[bytes | memoryview]:
    """The file's parts, in order. The arrays are not copied."""
    contents = _Contents(
        header=msgspec.Raw(msgspec.json.encode(header)),
        shapes={name: array.shape for name, array in arrays.items()},
        singles=[name for name, array in arrays.items() if array.dtype == np.float32],
        octets=[name for name, array in arrays.items() if array.dtype == np.int8],
    )
    text = msgspec.json.encode(contents)
    blocks = [np.ascontiguousarray(array, contents.type_of(name)).ravel().data for name, array in arrays.items()]
    checksum = zlib.crc32(text)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    return [_PREFIX.pack(magic, version, checksum, len(text)), text, *blocks]


def decode(
    magic: bytes, versions: Collection[int], kind: type[_Header], data: bytes
) -> tuple[_Header, dict[str, NDArray[Any]]]:
    """Read a file's header and arrays. Raises a ValueError that says what is wrong."""
    if len(data) < _PREFIX.size or not data.startswith(magic):
        raise ValueError("it does not begin as such a file does")
    _, found, checksum, length = _PREFIX.unpack_from(data)
    body = memoryview(data)[_PREFIX.size :]
    if checksum != zlib.crc32(body):
        raise ValueError("it fails its checksum")
    if found not in versions:
        raise OtherFormat(f"it has format {found}, from another release")
    try:
        contents = msgspec.json.decode(body[:length], type=_Contents)
        header = msgspec.json.decode(contents.header, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its header cannot be read: {error}") from error
    rest, arrays = body[length:], {}
    for name, shape in contents.shapes.items():
        dtype = contents.type_of(name)
        if min(shape, default=0) < 0 or (size := math.prod(shape) * dtype.itemsize) > len(rest):
            raise ValueError("it is shorter than its header says")
        arrays[name], rest = np.frombuffer(rest[:size], dtype).reshape(shape), rest[size:]
    return header, arrays
