"""Keeps the process small. Left alone, glibc holds freed memory for each thread for ever."""

import atexit
import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_LIBC = ctypes.CDLL(None)


def start_quickly() -> None:
    """Put off garbage collection for a short command.

    A command is mostly imports, whose objects all stay. Looking for garbage among them takes a fifth of it.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def settle() -> None:
    """Tune garbage collection for a process that has started, and will run for months."""
    gc.freeze()
    gc.set_threshold(2000)


def be_frugal() -> None:
    """Make glibc give large freed blocks back, and use one arena. Call it before the large allocations.

    Those of a frame stay below the thresholds, and so cost no page faults.
    """
    _LIBC.mallopt(_M_MMAP_THRESHOLD, 2 << 20)
    _LIBC.mallopt(_M_TRIM_THRESHOLD, 4 << 20)
    _LIBC.mallopt(_M_ARENA_MAX, 1)


@contextmanager
def without_lapack() -> Iterator[None]:
    """Hide `scipy.linalg` from imports for the length of a block.

    Numba imports it only to see whether it is there. That takes 17 MB, and no kernel uses it.
    """
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["scipy.linalg"] is None:
            del sys.modules["scipy.linalg"]


def give_back() -> None:
    """Return freed memory to the operating system."""
    _LIBC.malloc_trim(0)
