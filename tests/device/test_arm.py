"""aarch64 wheels and Numba's NEON code, on an emulated Cortex-A72."""

import json
import subprocess

import pytest

from tests.processes import ask
from tools.rigs import arm
from tools.rigs.debian import CLONE

pytestmark = pytest.mark.device

CORE = [
    "lsq/test_linear.py",
    "head",
    "bridge",
    "vision/test_pictures.py",
    "vision/test_backbones.py",
    "test_learner.py",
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
