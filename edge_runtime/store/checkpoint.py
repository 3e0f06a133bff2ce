"""The head's arrays in one checksummed file, which is replaced whole or not at all."""

import logging
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.files import write_atomically
from edge_runtime.store.records import Position

log = logging.getLogger(__name__)

# The file is this prefix, a JSON header, and then the arrays as little-endian doubles.
_PREFIX = struct.Struct("<8sIII")  # magic, format, CRC-32 of all that follows, length of the header
_MAGIC = b"EDGE-N-1"
_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Checkpoint:
    fingerprint: str
    position: Position
    classes: list[str]
    arrays: dict[str, NDArray[np.float64]]


_Header = tuple[str, Position, list[str], dict[str, tuple[int, ...]]]


def write(path: Path, checkpoint: Checkpoint) -> None:
    shapes = {name: array.shape for name, array in checkpoint.arrays.items()}
    header = msgspec.json.encode((checkpoint.fingerprint, checkpoint.position, checkpoint.classes, shapes))
    blocks = [np.ascontiguousarray(array, "<f8").ravel().data for array in checkpoint.arrays.values()]
    checksum = zlib.crc32(header)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    write_atomically(path, [_PREFIX.pack(_MAGIC, _FORMAT, checksum, len(header)), header, *blocks])


def read(path: Path) -> Checkpoint | None:
    """None if there is no usable checkpoint, which costs time but loses nothing."""
    try:
        data = memoryview(path.read_bytes())
        magic, version, checksum, length = _PREFIX.unpack_from(data)
        body = data[_PREFIX.size :]
        if (magic, version, checksum) != (_MAGIC, _FORMAT, zlib.crc32(body)):
            raise ValueError("its format or checksum does not match")
        fingerprint, position, classes, shapes = msgspec.json.decode(body[:length], type=_Header)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, struct.error, msgspec.DecodeError) as error:
        log.warning("%s is damaged (%s), and is rebuilt from the journal.", path, error)
        return None
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    blocks = np.split(np.frombuffer(body[length:], "<f8"), ends[:-1])
    arrays = {name: block.reshape(shape) for (name, shape), block in zip(shapes.items(), blocks, strict=True)}
    return Checkpoint(fingerprint, position, classes, arrays)
