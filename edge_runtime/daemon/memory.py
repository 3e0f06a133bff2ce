"""Makes glibc give freed memory back, which it otherwise keeps for each thread for ever."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_LIBC = ctypes.CDLL(None)


def be_frugal() -> None:
    """Before the large allocations. Those of a frame stay below the thresholds, and so cost no page faults."""
    _LIBC.mallopt(_M_MMAP_THRESHOLD, 2 << 20)
    _LIBC.mallopt(_M_TRIM_THRESHOLD, 4 << 20)
    _LIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    _LIBC.malloc_trim(0)
