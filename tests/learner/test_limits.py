import re
import shutil
import subprocess

import pytest

from edge_runtime.errors import BadInput
from testbed.processes import COMMAND
from testbed.samples import digits, photographs

DIGITS = digits()


def test_past_the_most_classes_or_examples_nothing_changes(reader, monkeypatch):
    monkeypatch.setattr("edge_runtime.learner.editor.MAX_CLASSES", 3)
    monkeypatch.setattr("edge_runtime.learner.editor.MAX_EXAMPLES", 4)
    list(reader.teach_many(DIGITS[:3]))
    with pytest.raises(BadInput, match="3 classes at most"):
        reader.teach(*DIGITS[3])
    with pytest.raises(BadInput, match="3 classes at most"):
        reader.relabel("new", 1)
    reader.teach(*DIGITS[10])
    with pytest.raises(BadInput, match="4 examples at most"):
        reader.teach(*DIGITS[11])
    assert reader.status().classes == {"0": 2, "1": 1, "2": 1}


def test_huge_pictures_are_refused_under_a_memory_cap(tmp_path):
    with (tmp_path / "long.jpg").open("wb") as file:
        file.truncate(8_000_000_000)
    (tmp_path / "wide.ppm").write_bytes(b"P6 60000 60000 255 ")
    (tmp_path / "large.ppm").write_bytes(b"P6 11000 11000 255 ")
    capped = ["prlimit", "--data=600000000", *COMMAND, "predict", tmp_path]
    done = subprocess.run(capped, capture_output=True, text=True)
    assert done.returncode == 1
    assert (done.stderr.count("128 MB"), done.stderr.count("100,000,000 pixels")) == (1, 2)


@pytest.mark.skipif(not shutil.which("strace"), reason="install strace")
def test_by_default_nothing_leaves_the_device(parts, tmp_path):
    photographs()[0].save(camera := tmp_path / "camera.jpg")
    calls = []
    for words in (["teach", parts / "train"], ["run", "--source", camera, "--once"], ["refit"], ["predict", camera]):
        trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=%network", "--output", tmp_path / "trace"]
        subprocess.run([*trace, *COMMAND, *words], check=True, capture_output=True)
        calls += (tmp_path / "trace").read_text().splitlines()
    addressed = [line for line in calls if "sa_family=AF_INET" in line]
    assert any("bind(" in line for line in addressed)
    assert all(re.search(r'(bind|getsockname)\(.*"(127\.0\.0\.1|::1)"', line) for line in addressed), addressed
