"""A second record of how far the journal has come. SQLite takes a damaged write-ahead log for a shorter one."""

import os
import struct
from contextlib import suppress
from pathlib import Path

from edge_runtime.store.folder import TALLY

_RECORD = struct.Struct("<qq")  # The number of the latest change, and its complement.


def write(folder: Path, number: int) -> None:
    """Record the number of the journal's latest change.

    It comes after the commit, and with no sync: it may lag behind the journal, but can never be ahead.
    """
    with suppress(OSError):
        descriptor = os.open(folder / TALLY, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, _RECORD.pack(number, ~number))
        finally:
            os.close(descriptor)


def read(folder: Path) -> int:
    """The recorded number of the latest change, or 0 if the tally is missing or damaged."""
    with suppress(OSError, struct.error):
        number, complement = _RECORD.unpack((folder / TALLY).read_bytes())
        if number == ~complement:
            return int(number)
    return 0
