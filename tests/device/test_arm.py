"""aarch64 wheels and Numba's NEON code, on an emulated Cortex-A72."""

import json
import re
import subprocess

import pytest

from testbed.processes import ask
from testbed.rigs import arm
from testbed.rigs.debian import CLONE

pytestmark = pytest.mark.device

CORE = [
    "lsq/test_linear.py",
    "head",
    "bridge",
    "inputs/test_pictures.py",
    "backbones/test_backbones.py",
    "learner/test_learner.py",
]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return arm.python(tmp_path_factory.mktemp("arm"))


def test_a_state_from_x86_gives_the_same_predictions(python, parts):
    def there(*arguments):
        output = subprocess.check_output([python, "-m", "edge_runtime", *arguments, "--json"])
        return [json.loads(line) for line in output.splitlines()]

    ask("teach", parts / "train")
    for ours, theirs in zip(ask("predict", parts / "test"), there("predict", parts / "test"), strict=True):
        assert (theirs["label"], theirs["scores"]) == (ours["label"], pytest.approx(ours["scores"], abs=1e-4))
    assert {each["result"] for each in there("teach", parts / "train" / "ok", "--label", "ok")} == {"unchanged"}
    there("teach", parts / "test" / "ok", "--label", "ok")
    assert ask("verify")[0]["relative_error"] < 1e-8


def test_the_core_tests_pass(python):
    subprocess.run([python, "-m", "pytest", "-q", "--timeout=1800", *CORE], cwd=CLONE / "tests", check=True)


ASSEMBLY = """
import numba
from edge_runtime.lsq import compiler, kernels
for kernel in (kernels.step, kernels.fold):  # A kernel from the cache has no assembly to show.
    print(numba.njit(kernel.signatures[0], **compiler._OPTIONS)(kernel.py_func).inspect_asm(kernel.signatures[0]))
"""


@pytest.mark.parametrize("cpu", arm.CPUS)
def test_the_hot_loops_are_neon_and_keep_their_sums_in_registers(cpu, python, tmp_path):
    launcher = python if cpu == "cortex-a72" else arm.python(tmp_path, cpu)
    assembly = subprocess.check_output([launcher, "-c", ASSEMBLY], text=True)
    (tmp_path / f"{cpu}.s").write_text(assembly)
    loops = [
        found[2] for found in re.finditer(r"^(\.LBB\w+):((?:\n\t.*)+?)\n\t(?:b\.\w+|cbnz\t\w+,)\s\1$", assembly, re.M)
    ]
    hot = [loop for loop in loops if len(re.findall(r"fml[as]\s+v\d+\.2d", loop)) >= 16]
    print(f"{cpu}: instructions and vector multiply-adds", [(each.count("\n"), each.count("fml")) for each in hot])
    assert len(hot) >= 5
    assert not any("[sp" in loop or re.search(r"fmadd\s+d", loop) for loop in hot)
