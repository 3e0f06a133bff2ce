"""The head's arrays in one checksummed file, which is replaced whole or not at all."""

import logging
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.files import write_atomically
from edge_runtime.lsq.layout import Array
from edge_runtime.store import container
from edge_runtime.store.records import Edition

log = logging.getLogger(__name__)

_MAGIC, _FORMAT = b"EDGE-N-1", 2


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A checkpoint's header: which examples and classes its arrays stand for."""

    edition: Edition
    cutoffs: dict[str, int]
    """With a window, the least id of each class that is in the head."""
    classes: list[str]


def write(path: Path, checkpoint: Checkpoint, arrays: dict[str, Array]) -> None:
    """Replace the checkpoint's file, whole or not at all."""
    write_atomically(path, container.encode(_MAGIC, _FORMAT, checkpoint, arrays))


def read(path: Path) -> tuple[Checkpoint, dict[str, Array]] | None:
    """Read the header and the arrays, or None if there is no usable checkpoint, which costs time but loses nothing."""
    try:
        return container.decode(_MAGIC, [_FORMAT], Checkpoint, path.read_bytes())
    except (FileNotFoundError, container.OtherFormat):
        return None
    except (OSError, ValueError) as error:
        log.warning("%s is damaged (%s), and is rebuilt from the journal.", path, error)
        return None
