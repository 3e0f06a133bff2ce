"""A real RTSP server on loopback, fed by FFmpeg."""

import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing

import pytest

from edge_runtime.inputs.cameras import CameraOptions, choose_source, tls
from edge_runtime.inputs.cameras.source import SourceLost
from testbed.processes import Running, ask, eventually
from testbed.rigs.debian import conda_program, install
from testbed.webcam import make_certificate

pytestmark = pytest.mark.device


def mediamtx():
    return conda_program("mediamtx", "mediamtx=1.17.1")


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


def test_an_encrypted_stream_plays_only_with_its_own_certificate(tmp_path, monkeypatch):
    install("ffmpeg")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    address, own = f"rtsps://127.0.0.1:{port}/cam", make_certificate(tmp_path, "IP Camera")
    other = make_certificate(tmp_path, "other")
    feed = "ffmpeg -nostdin -v fatal -re -f lavfi -i testsrc=320x240:5 -pix_fmt yuv420p -c:v libx264 -g 5"
    feed += f" -preset ultrafast -tune zerolatency -f rtsp -rtsp_transport tcp {address}"
    (config := tmp_path / "mediamtx.yml").write_text(
        f"logLevel: error\nrtspsAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\nrtspEncryption: strict\n"
        f"rtspServerCert: {own}\nrtspServerKey: {own.with_suffix('.key')}\npaths: {{cam: {{runOnDemand: '{feed}'}}}}\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\n"
    )

    def first_frame(**options):
        try:
            with closing(choose_source(address, CameraOptions(**options)).open(threading.Event())) as renders:
                return str(next(renders)((999, 999)).size)
        except SourceLost as error:
            return str(error)

    with subprocess.Popen([mediamtx(), config]) as server:
        try:
            eventually(lambda: "not trusted (self-signed" in first_frame())
            assert "not the one in" in first_frame(certificate=str(other))
            eventually(lambda: first_frame(certificate=str(own)) == "(320, 240)")
            # FFmpeg's own connection is verified too, and not only the one before it.
            checked = tls.Trust(str(own)).ffmpeg_options("127.0.0.1", port)
            monkeypatch.setattr(tls.Trust, "ffmpeg_options", lambda *_: checked | {"ca_file": str(other)})
            assert first_frame(certificate=str(own)) == "Input/output error"
        finally:
            server.terminate()
