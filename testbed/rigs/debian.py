"""Debian packages and root file systems for the rigs."""

import os
import shutil
import subprocess
from pathlib import Path

import platformdirs

CACHE = platformdirs.user_cache_path("edge-runtime") / "rigs"
CLONE = Path(__file__).parents[2]


def call(*command, **options):
    return subprocess.run([str(part) for part in command], check=True, **options)


def install(*packages):
    query = subprocess.run(["dpkg-query", "-Wf", "${db:Status-Abbrev}", *packages], capture_output=True, text=True)
    if query.stdout.split() != ["ii"] * len(packages):
        call("apt-get", "update", "-qq")
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        call("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages, env=quiet)


def conda_program(name, package):
    """A program that Debian lacks: from the PATH, or else from conda-forge."""
    if found := shutil.which(name, path=CACHE / name / "bin"):
        return found
    if (found := shutil.which(name)) and subprocess.run([found, "--version"], capture_output=True).returncode == 0:
        return found
    assert shutil.which("micromamba"), f"Put {name} on the PATH, or micromamba, which gets it from conda-forge."
    call("micromamba", "create", "-qy", "-p", CACHE / name, "-c", "conda-forge", package)
    return str(CACHE / name / "bin" / name)


def bootstrap(root, packages, *options):
    install("mmdebstrap")
    call("mmdebstrap", "--quiet", f"--include={','.join(packages)}", *options, "bookworm", root)


def cached(name, build):
    """The folder `name`, which `build` fills once."""
    folder, draft = CACHE / name, CACHE / f"{name}.draft"
    if not folder.exists():
        call("rm", "-rf", "--one-file-system", draft)
        draft.mkdir(parents=True)
        build(draft)
        draft.rename(folder)
    return folder


def copy_clone(target):
    """The files that git tracks or would, as they are now."""
    names = call("git", "ls-files", "-coz", "--exclude-standard", cwd=CLONE, capture_output=True, text=True).stdout
    target.mkdir(parents=True)
    call("cp", "-a", "--parents", *names.split("\0")[:-1], target, cwd=CLONE)
    return target
