"""Debian's aarch64 Python under qemu-user, as a Raspberry Pi 4's Cortex-A72 or a Pi 5's Cortex-A76."""

import os
import sys

from testbed.rigs.debian import bootstrap, cached, call, copy_clone, install

CPUS = {
    "cortex-a72": ("0xd08", "fp asimd evtstrm crc32 cpuid"),
    "cortex-a76": ("0xd0b", "fp asimd evtstrm crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"),
}


def python(folder, cpu="cortex-a72"):
    """A program that acts as that Python, with the project and its test tools installed."""
    install("qemu-user-static")
    root = cached("arm", lambda draft: bootstrap(draft, ["python3", "libstdc++6"], "--variant=extract", "--arch=arm64"))
    # qemu-user tries each path below its prefix first, which is how the guest gets an Arm cpuinfo.
    prefix, (part, features) = folder / cpu, CPUS[cpu]
    for name in ("proc", "bin"):
        (prefix / name).mkdir(parents=True)
    for name in ("lib", "usr"):
        (prefix / name).symlink_to(root / name)
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {part}\n"
    (prefix / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{core}\n" for n in range(os.cpu_count())))
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", *(f"_2_{n}" for n in range(17, 37)))]
    target = ["--target", prefix / "site", "--python-version=3.11", "--only-binary=:all:", *platforms]
    call(sys.executable, "-m", "pip", "install", "-q", *target, f"{copy_clone(prefix / 'clone')}[test]")
    launcher = prefix / "bin/python"
    launcher.write_text(
        f"#!/bin/sh\nexport PYTHONHOME={root}/usr PYTHONPATH={prefix}/site NUMBA_CACHE_DIR={prefix}/numba\n"
        f'exec qemu-aarch64-static -cpu {cpu} -L {prefix} -0 {launcher} {root}/usr/bin/python3.11 "$@"\n'
    )
    launcher.chmod(0o755)
    return launcher
