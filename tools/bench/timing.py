"""Times rivals side by side, so that a ratio holds even when the machine's speed wanders."""

import os
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """Seconds for one unit of work, ours and the peer's."""

    work: str
    peer: str
    ours: float
    theirs: float

    def __str__(self):
        ratio = self.theirs / self.ours
        times = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.2f}×"
        return f"| {self.work} | {duration(self.ours)} | {self.peer} | {duration(self.theirs)} | {times} |"


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def race(*rivals, rounds=7, tidy=False):
    """The median time of each rival over rounds that alternate between them, after one to warm up.

    With `tidy`, the first rival returns a function that undoes its work, which is not timed.
    """
    times = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, taken in zip(rivals, times, strict=True):
            start = time.perf_counter()
            result = rival()
            taken.append(time.perf_counter() - start)
            if tidy and rival is rivals[0]:
                result()
    return [statistics.median(taken[1:]) for taken in times]


@contextmanager
def one_core():
    """So that work in bulk cannot win by using more of them."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def unit_rows(rng, count, width):
    rows = rng.standard_normal((count, width))
    return rows / (rows**2).sum(axis=1, keepdims=True) ** 0.5
