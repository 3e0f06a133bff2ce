import os
import subprocess

import pytest
from hypothesis import settings

from edge_runtime import Learner
from testbed.samples import save_digit_reader, washers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """No test ever reaches the user's own state."""
    monkeypatch.setenv("EDGE_RUNTIME_STATE", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def learner(state):
    with Learner.open(state) as opened:
        yield opened


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """`train` and `test`, each a folder of three classes with four pictures each."""
    root = tmp_path_factory.mktemp("parts")
    for index, (picture, kind) in enumerate(washers(24)):
        folder = root / ("train" if index < 12 else "test") / kind
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(folder / f"{index:02}.png")
    return root


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        subprocess.run(["dd", "if=/dev/zero", f"of={self.path}/filler", "bs=4k"], capture_output=True, check=False)

    def free(self):
        (self.path / "filler").unlink()

    def make_read_only(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)


@pytest.fixture
def disk(tmp_path):
    """A real file system of 40 MB."""
    path = tmp_path / "disk"
    path.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def reader(state, tmp_path):
    """A learner whose features are the pixels of a digit."""
    with Learner.open(state, save_digit_reader(tmp_path / "reader.onnx")) as opened:
        yield opened
