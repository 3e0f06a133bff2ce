"""The latest readiness, left beside the checkpoint for `status`. It can always be worked out again."""

from pathlib import Path

from edge_runtime.files import write_atomically
from edge_runtime.reports import Readiness
from edge_runtime.store import container
from edge_runtime.store.folder import READINESS
from edge_runtime.store.records import Edition

_MAGIC, _FORMAT = b"EDGENOTE", 1


def write(folder: Path, edition: Edition, readiness: Readiness) -> None:
    write_atomically(folder / READINESS, container.encode(_MAGIC, _FORMAT, (edition, readiness), {}))


def read(folder: Path) -> tuple[Edition, Readiness] | None:
    try:
        return container.decode(_MAGIC, _FORMAT, tuple[Edition, Readiness], (folder / READINESS).read_bytes())[0]
    except (OSError, ValueError):
        return None
