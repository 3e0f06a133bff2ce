"""The real installer and unit, on a real kernel and systemd in QEMU. The tests build on each other."""

import base64
import json

import pytest

from testbed.processes import eventually
from testbed.rigs.guest import Guest
from testbed.samples import save_network

pytestmark = pytest.mark.device

SLOW = 600
INSTALL = "/mnt/clone/deploy/install.sh --wheels /mnt/wheels --models /mnt/models"

# Sets vivid's own control for the text in its picture to "none", with VIDIOC_S_CTRL.
NO_CLOCK = (
    'python3 -c \'import fcntl, struct; fcntl.ioctl(open("/dev/video0"), 0xC008561C, struct.pack("Ii", 0xF0F001, 2))\''
)

# It has raw formats only. Without its clock in the picture, the scene stands still.
CAMERA = f"modprobe vivid node_types=1 num_inputs=1 input_types=0; udevadm settle; {NO_CLOCK}"

# Listens where a Jetson's Argus does, and gives its argument to each client.
ARGUS = """
import os, socket, sys
os.umask(0)
server = socket.create_server("/tmp/argus_socket", family=socket.AF_UNIX)
while True:
    server.accept()[0].sendall(sys.argv[1].encode())
"""

# Stands in for GStreamer, and ends with what Argus has said.
GSTREAMER = """#!/usr/bin/python3
import socket, sys
client = socket.socket(socket.AF_UNIX)
client.connect("/tmp/argus_socket")
sys.exit(client.recv(99).decode())
"""

# Makes the network hang for as long as a file exists.
HANG = """
import os, time
from edge_runtime.backbones.backbone import Backbone
look = Backbone.look
def hanging(*arguments):
    while os.path.exists("/run/hang"):
        time.sleep(1)
    return look(*arguments)
Backbone.look = hanging
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    try:
        guest.boot()
        guest.run("printf '[Service]\\nExecStart=true' >/etc/systemd/system/nvargus-daemon.service")  # As on a Jetson
        guest.run(f"useradd --create-home pi; SUDO_USER=pi {INSTALL}")
        yield guest
    finally:
        guest.cut_power()


def status(guest):
    return json.loads(guest.run("runuser -u pi -- /usr/local/bin/edge-runtime status --json"))


def log(guest):
    return guest.run("journalctl -b -u edge-runtime -o cat")


def restart(guest, script=""):
    guest.run(f"{script}\nsystemctl restart edge-runtime")
    eventually(lambda: status(guest)["daemon"]["decision"], SLOW)


def test_a_32_bit_system_is_told_so(guest):
    fake = "mkdir /tmp/32; printf '#!/bin/sh\\necho 32' >/tmp/32/getconf; chmod +x /tmp/32/getconf"
    code, output = guest.attempt(f"{fake}; PATH=/tmp/32:$PATH {INSTALL}")
    assert (code, "32-bit" in output) == (1, True)


def test_the_unit_is_hardened_and_a_stranger_is_kept_out(guest):
    print(guest.run("systemd-analyze security --threshold=25 edge-runtime | tail -1; exit ${PIPESTATUS[0]}"))
    code, output = guest.attempt("runuser -u nobody -- /usr/local/bin/edge-runtime status")
    assert (code, "Join its group" in output) == (1, True)


def test_it_waits_for_the_camera_and_then_a_press_teaches_and_the_light_follows(guest):
    assert "no such device" in status(guest)["daemon"]["devices"]["/dev/video0"]
    guest.press(17)
    eventually(lambda: "camera is unavailable" in log(guest))
    guest.run(CAMERA)
    eventually(lambda: "Ready" in log(guest), SLOW)
    guest.press(27)
    eventually(lambda: guest.is_high(6) and not guest.is_high(5))
    assert status(guest)["classes"] == {"second": 1}
    assert log(guest).count("Learned") == 1


def test_a_boot_after_a_power_cut_remembers(guest):
    guest.cut_power()
    guest.boot()
    guest.run(CAMERA)
    eventually(lambda: guest.is_high(6) and not guest.is_high(5), SLOW)
    assert status(guest)["classes"] == {"second": 1}


def test_a_raw_camera_that_is_unplugged_crashes_nothing(guest):
    def problem():
        return status(guest)["daemon"]["devices"]["/dev/video0"]

    guest.run(f"{CAMERA}; systemctl stop edge-runtime")
    assert "/dev/video0 gives 1280 × 720" in guest.attempt("edge-runtime doctor --source /dev/video0")[1]
    restart(guest)
    process = guest.run("systemctl show -P MainPID edge-runtime")
    for _ in range(2):
        guest.run("echo vivid.0 >/sys/bus/platform/drivers/vivid/unbind")
        eventually(lambda: "no such device" in (problem() or ""), SLOW)
        guest.run(f"modprobe -r vivid; {CAMERA}")
        eventually(lambda: status(guest)["daemon"]["decision"], SLOW)
    assert guest.run("systemctl show -P MainPID edge-runtime") == process


def test_the_unit_reaches_an_argus_that_starts_late_or_again(guest):
    config = "/etc/edge-runtime/config.toml"
    guest.run(f"cat >/argus.py <<'END'\n{ARGUS}\nEND")
    guest.run(f"install /dev/stdin /usr/local/bin/gst-launch-1.0 <<'END'\n{GSTREAMER}\nEND")
    guest.run(f"sed -i.usb 's|/dev/video0|jetson|' {config}; systemctl restart edge-runtime")
    for word in ("late", "restarted"):
        guest.run(f"rm -f /tmp/argus_socket; systemd-run --unit argus python3 /argus.py {word}")
        eventually(lambda word=word: f"ended: {word}" in status(guest)["daemon"]["devices"]["jetson"], SLOW)
        guest.run("systemctl stop argus")
    restart(guest, f"mv {config}.usb {config}")


def test_a_usb_serial_port_comes_late_is_unplugged_and_comes_back(guest):
    port = "/dev/serial/by-id/usb-QEMU_QEMU_USB_SERIAL_A1-if00-port0"
    restart(guest, f"sed -i '1i serial = \"{port}\"' /etc/edge-runtime/config.toml")
    answers = guest.serial.makefile("rb")

    def press():
        """On a busy host the emulated camera stalls, and a press is then rightly refused."""
        guest.serial.sendall(b"PRESS 2\n")
        return answers.readline().startswith(b"ACK")

    for _ in range(2):
        guest.plug_serial()
        eventually(lambda: status(guest)["daemon"]["devices"][port] is None, SLOW)
        eventually(press)
        guest.unplug_serial()
        eventually(lambda: status(guest)["daemon"]["devices"][port], SLOW)


def test_a_hung_inference_thread_gets_the_service_restarted(guest):
    hook = "/opt/edge-runtime/current/lib/python3.11/site-packages/hang"
    restart(guest, f"cat >{hook}.py <<'END'\n{HANG}\nEND\necho 'import hang' >{hook}.pth")
    guest.run("touch /run/hang")
    eventually(lambda: guest.attempt("journalctl -b -u edge-runtime | grep 'Watchdog timeout'")[0] == 0, SLOW)
    guest.run(f"rm /run/hang {hook}.pth")
    eventually(lambda: guest.attempt("systemctl is-active edge-runtime")[0] == 0, SLOW)
    assert guest.run("systemctl show -P NRestarts edge-runtime") == "1"


def test_a_refit_runs_at_idle_priority_inside_the_unit(guest, tmp_path):
    network = base64.b64encode(save_network(tmp_path / "own.onnx").read_bytes()).decode()
    guest.run(
        f"echo {network} | base64 -d >/tmp/own.onnx; edge-runtime refit --backbone /tmp/own.onnx >/tmp/refit 2>&1 &"
    )
    policies = "for id in $(grep -la 'refit.worke[r]' /proc/*/cmdline | cut -d/ -f3); do chrt -p $id; done"
    eventually(lambda: "SCHED_IDLE" in guest.attempt(policies)[1], SLOW)
    eventually(lambda: "Moved every example" in guest.run("cat /tmp/refit"), SLOW)
    guest.run("edge-runtime backup /tmp/copy; edge-runtime restore /tmp/copy; edge-runtime refit --rollback")
    assert (status(guest)["backbone"], status(guest)["classes"].keys()) == ("fast", {"second"})


def test_an_upgrade_keeps_the_state_and_a_gpio_trigger_pulses_an_output(guest):
    before = status(guest)["classes"]
    slow = "-e 's/^delay = .*/delay = 4.0/' -e 's/^length = .*/length = 3.0/'"
    guest.run(f"sed {slow} /mnt/clone/deploy/recipes/belt.toml >/tmp/belt.toml; {INSTALL} --config /tmp/belt.toml")
    assert status(guest)["classes"] == before
    assert guest.run("ls -d /opt/edge-runtime/release.* | wc -l") == "1"
    guest.run("systemctl stop edge-runtime; runuser -u pi -- /usr/local/bin/edge-runtime classes remove second")
    guest.run("systemctl start edge-runtime")
    guest.press(4)
    assert not guest.is_high(24)
    eventually(lambda: guest.is_high(24))  # With no class the part is unknown.
    eventually(lambda: not guest.is_high(24))


def test_the_uninstaller_keeps_the_state_unless_told(guest):
    guest.run(
        "/mnt/clone/deploy/uninstall.sh; test -f /var/lib/edge-runtime/journal.sqlite; test ! -e /opt/edge-runtime"
    )
    guest.run("/mnt/clone/deploy/uninstall.sh --purge; test ! -e /var/lib/edge-runtime; ! id edge-runtime")
