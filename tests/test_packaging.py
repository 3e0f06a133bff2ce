import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", tmp_path / "site", source], check=True
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [tmp_path / "site" / "bin" / "edge-runtime", "demo", "--json"]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment)
    assert json.loads(output.splitlines()[-1])["examples"] == 30
    assert list((tmp_path / "site").rglob("kernels.step*.nbi")), "the installed copy was not the one that ran"
