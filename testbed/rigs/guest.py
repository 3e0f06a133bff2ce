"""Debian with systemd in QEMU: a GPIO chip named as a Pi 5's, a USB serial adapter, a camera, no network."""

import json
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

from edge_runtime.backbones import catalogue
from testbed.rigs.debian import bootstrap, cached, call, copy_clone, install

# It runs each line that it reads as a shell command, and answers with a line of JSON.
AGENT = """
import json, subprocess
with open("/dev/ttyS1", "r+b", buffering=0) as port:
    subprocess.run(["stty", "raw", "-echo"], stdin=port)
    port.write(b"{}\\n")
    for line in port:
        done = subprocess.run(["bash", "-ec", json.loads(line)], stdout=-1, stderr=-2, text=True)
        port.write(json.dumps([done.returncode, done.stdout[-4000:]]).encode() + b"\\n")
"""

UNIT = """
[Service]
Environment=HOME=/root LANG=C.UTF-8
ExecStartPre=sh -c 'modprobe gpio-sim && mkdir -p $$CHIP/bank && cd $$CHIP && printf pinctrl-rp1 >bank/label && \\
    echo 28 >bank/num_lines && for n in $$(seq 0 27); do mkdir bank/line$$n; printf GPIO$$n >bank/line$$n/name; done \\
    && echo 1 >live'
Environment=CHIP=/sys/kernel/config/gpio-sim/header
ExecStart=python3 /agent.py
"""


def build_system(folder):
    root = folder / "root"
    packages = ["linux-image-amd64", "systemd-sysv", "udev", "dbus", "kmod", "python3-venv"]
    bootstrap(root, packages, "--variant=apt")
    (release,) = (path.name for path in (root / "lib/modules").iterdir())
    build_gpio_sim(folder / "gpio-sim", root, release)
    (root / "agent.py").write_text(AGENT)
    (root / "etc/systemd/system/agent.service").write_text(UNIT)
    call("chroot", root, "systemctl", "--quiet", "add-wants", "multi-user.target", "agent.service")
    for name in ("vmlinuz", "initrd.img"):
        call("cp", root / f"boot/{name}-{release}", folder / name)
    call("mkfs.ext4", "-q", "-d", root, folder / "disk", "6G")
    call("rm", "-rf", "--one-file-system", root)


def build_gpio_sim(folder, root, release):
    """Debian's kernel leaves out gpio-sim, and the simulated interrupts under it."""
    install(f"linux-headers-{release}", "linux-source-6.1", "make")
    folder.mkdir()
    wanted = {"drivers/gpio/gpio-sim.c", "drivers/gpio/gpiolib.h", "kernel/irq/irq_sim.c"}
    with tarfile.open("/usr/src/linux-source-6.1.tar.xz", "r|xz") as source:
        for member in source:
            if member.name.partition("/")[2] in wanted:
                (folder / Path(member.name).name).write_bytes(source.extractfile(member).read())
    # A module may not look up an interrupt's descriptor.
    preamble = '#include <linux/module.h>\n#include <linux/irq.h>\nMODULE_LICENSE("GPL");\n'
    preamble += "#define irq_to_desc(number) irq_data_to_desc(irq_get_irq_data(number))\n"
    (folder / "irq_sim.c").write_text(preamble + (folder / "irq_sim.c").read_text())
    (folder / "Makefile").write_text("obj-m += irq_sim.o gpio-sim.o\n")
    call("make", "-s", "-C", f"/usr/src/linux-headers-{release}", f"M={folder}")
    call("cp", *folder.glob("*.ko"), root / "lib/modules" / release)
    call("chroot", root, "depmod", release)


class Guest:
    """Its disk lasts from boot to boot. /mnt holds the clone, its wheels and the default model."""

    def __init__(self, folder):
        install("qemu-system-x86", "e2fsprogs")
        self._system, self._folder, self._process = cached("guest", build_system), folder, None
        stick = folder / "stick"
        clone = copy_clone(stick / "clone")
        target = ["--python-version=3.11", "--only-binary=:all:"]
        call(
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            *target,
            "-d",
            stick / "wheels",
            f"{clone}[all]",
            "setuptools",
        )
        (stick / "models").mkdir()
        call("cp", catalogue.graph("fast", catalogue.models_folder(), int8=False), stick / "models")
        call("mkfs.ext4", "-q", "-d", stick, folder / "stick.img", "1G")
        call("cp", "--sparse=always", self._system / "disk", folder / "disk.img")

    def boot(self):
        self._channel, far = socket.socketpair()
        self.serial, adapter = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        ends = {"agent": far, "adapter": adapter, "monitor": monitor}
        command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-cpu", "max", "-smp", "2", "-m", "3G"]
        command += ["-kernel", self._system / "vmlinuz", "-initrd", self._system / "initrd.img"]
        command += ["-append", "root=/dev/vda rw console=ttyS0 mitigations=off"]
        for name in ("disk.img", "stick.img"):
            command += ["-drive", f"file={self._folder / name},format=raw,if=virtio"]
        for name, end in ends.items():
            command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        command += ["-serial", f"file:{self._folder / 'console'}", "-serial", "chardev:agent", "-mon", "monitor"]
        command += ["-device", "qemu-xhci", "-device", "virtio-rng-pci"]
        self._process = subprocess.Popen(command, pass_fds=[end.fileno() for end in ends.values()])
        for end in ends.values():
            end.close()
        self._answers = self._channel.makefile("rb")
        assert self._answers.readline(), f"the guest did not boot; see {self._folder / 'console'}"
        self.run("mount -o ro /dev/vdb /mnt")

    def cut_power(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def attempt(self, script):
        """The status and the end of the output."""
        self._channel.sendall(json.dumps(script).encode() + b"\n")
        return json.loads(self._answers.readline())

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, f"{script}\n{output}"
        return output.strip()

    def plug_serial(self):
        """The adapter's far end is `serial`."""
        self._monitor.sendall(b"device_add usb-serial,id=usb,chardev=adapter,serial=A1,always-plugged=on\n")

    def unplug_serial(self):
        self._monitor.sendall(b"device_del usb\n")

    def press(self, line):
        path = f"/sys/devices/platform/gpio-sim.0/gpiochip*/sim_gpio{line}/pull"
        self.run(f"for pull in down up down; do echo pull-$pull >{path}; done; sleep 0.2; echo pull-up >{path}")

    def is_high(self, line):
        return self.run(f"cat /sys/devices/platform/gpio-sim.0/gpiochip*/sim_gpio{line}/value") == "1"
