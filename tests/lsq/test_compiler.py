import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
from edge_runtime.lsq import LeastSquares, kernels
fit = LeastSquares(1, ridge=1.0)
fit.add([[1.0]], [[4.0]])
print(round(fit.solution.item(), 9), len(kernels.step.stats.cache_hits))
"""


def start(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).strip()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    assert start(cache) == "2.0 0"
    return cache


@pytest.mark.parametrize(
    ("files", "damage"),
    [("*.nbi", lambda data: b""), ("*.nbc", lambda data: data[:2000] + bytes(4096) + data[6096:])],
    ids=["empty index", "hole in the machine code"],
)
def test_a_damaged_cache_is_compiled_again_and_then_serves(compiled, tmp_path, files, damage):
    cache = shutil.copytree(compiled, tmp_path / "cache")
    for path in cache.rglob(files):
        path.write_bytes(damage(path.read_bytes()))
    assert start(cache) == "2.0 0"
    assert start(cache) == "2.0 1"


def test_a_damaged_cache_that_cannot_be_mended_does_not_stop_a_start(compiled, disk):
    cache = shutil.copytree(compiled, disk.path / "cache")
    for path in cache.rglob("*.nbi"):
        path.write_bytes(b"")
    disk.make_read_only()
    assert start(cache).startswith("2.0")
