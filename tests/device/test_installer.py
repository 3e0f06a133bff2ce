"""The installer's package step for a Jetson: Python 3.10, and a CPU wheel of ONNX Runtime in the GPU one's place."""

import subprocess

import pytest

from testbed.rigs.debian import CLONE, call, conda_program

pytestmark = pytest.mark.device

# The installer's own functions, without the steps that change this machine.
STEP = """
source <(sed '/^read_options "$@"/,$d' "$0")
python=$1 home=$2 release=$2/release scratch=$2/scratch gpu_wheel=$3
mkdir "$scratch"
install_package
"""


def test_a_wheel_that_needs_numpy_1_leaves_a_working_installation(tmp_path, parts):
    python = conda_program("python3.10", "python=3.10")
    call(python, "-m", "pip", "download", "-q", "--no-deps", "-d", tmp_path, "onnxruntime==1.23.0")
    (wheel,) = tmp_path.glob("*.whl")
    call("bash", "-c", STEP, CLONE / "deploy/install.sh", python, tmp_path, wheel)
    programs, alone = tmp_path / "release/bin", {"cwd": tmp_path, "text": True}
    versions = "import numpy, onnx, onnxruntime; print(numpy.__version__[:4], onnxruntime.__version__)"
    assert subprocess.check_output([programs / "python", "-I", "-c", versions], **alone).split() == ["1.26", "1.23.0"]
    call(programs / "pip", "check")
    call(programs / "python", "-I", "-m", "edge_runtime", "run", "--check", "--source", parts / "test", **alone)
