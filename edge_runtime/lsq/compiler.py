"""Compiles the kernels, with a cache on disk that is safe to damage."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Any more of fastmath and LLVM deletes the checks for NaN.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}


def inner(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def kernel(*signature: Any) -> Callable[[Function], Function]:
    """Compile a function for these argument types now, or load it from the cache."""

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, _cached(function, signature))
        except (OSError, RuntimeError) as error:  # RuntimeError: Numba found no folder to write to.
            log.warning("The compiled kernel cannot be cached, so every start compiles it: %s", error)
            return cast(Function, numba.njit(signature, **_OPTIONS)(function))

    return decorate


def _cached(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    # Numba neither syncs nor checks its files: after a power cut it may raise, or run garbage.
    # So a checksum seals them, and files that do not match it are compiled again.
    dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    folder = Path(dispatcher.stats.cache_path)
    stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
    seal = folder / f"{stem}.seal"

    def files() -> list[Path]:
        return sorted(folder.glob(f"{stem}-*.nb[ic]"))

    def checksum() -> bytes:
        return b"%08x" % zlib.crc32(b"".join(path.read_bytes() for path in files()))

    if not seal.exists() or seal.read_bytes() != checksum():
        for path in files():
            path.unlink(missing_ok=True)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    if dispatcher.stats.cache_misses:
        seal.write_bytes(checksum())
    return dispatcher
