"""A real RTSP server on loopback, fed by FFmpeg."""

import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from testbed.processes import Running, ask, eventually
from testbed.rigs.debian import CACHE, call, install

pytestmark = pytest.mark.device


def mediamtx():
    if found := shutil.which("mediamtx") or shutil.which("mediamtx", path=CACHE / "mediamtx/bin"):
        return found
    if not shutil.which("micromamba"):
        pytest.fail("Put mediamtx on the PATH, or micromamba, which gets it from conda-forge.")
    call("micromamba", "create", "-qy", "-p", CACHE / "mediamtx", "-c", "conda-forge", "mediamtx=1.17.1")
    return mediamtx()


def test_a_frozen_or_killed_stream_is_unavailable_within_five_seconds_and_recovers(tmp_path):
    install("ffmpeg")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    address = f"rtsp://admin:SECRET@127.0.0.1:{port}/cam"
    (config := tmp_path / "mediamtx.yml").write_text(
        f"logLevel: error\nrtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths: {{cam: {{}}}}\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\n"
        "authInternalUsers: [{user: admin, pass: SECRET, permissions: [{action: read}, {action: publish}]}]\n"
    )
    feed = "ffmpeg -nostdin -v fatal -re -f lavfi -i testsrc=640x480:15 -pix_fmt yuv420p -c:v libx264 -g 15"
    feed += f" -preset ultrafast -tune zerolatency -f rtsp -rtsp_transport tcp {address}"

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack, Running("--source", address) as daemon:

        def spawn(*command):
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.kill)
            return process

        def start():
            server = spawn(mediamtx(), config)
            eventually(listening)
            return server, spawn(*feed.split())

        daemon.expect("unavailable")
        server, camera = start()
        daemon.expect("ready")
        for fault in ["freeze the server", "freeze the camera", "kill the server"] * 2:
            victim, began = camera if "camera" in fault else server, time.monotonic()
            victim.send_signal(signal.SIGKILL if "kill" in fault else signal.SIGSTOP)
            daemon.expect("unavailable", patience=5)
            noticed = time.monotonic() - began
            assert ask("status")[0]["daemon"]["decision"] is None
            began = time.monotonic()
            if "kill" in fault:
                camera.kill()
                server, camera = start()
            else:
                victim.send_signal(signal.SIGCONT)
            daemon.expect("available")
            daemon.expect("prediction")
            print(f"{fault}: unavailable after {noticed:.1f} s, back after {time.monotonic() - began:.1f} s")
        assert daemon.stop() == 0
    assert "SECRET" not in str([daemon.events, daemon.log])
