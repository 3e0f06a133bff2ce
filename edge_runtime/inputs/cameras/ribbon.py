"""Ribbon cameras, which are not plain V4L2: the maker's own program pipes MJPEG to us."""

import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence

from edge_runtime.inputs.cameras import sensor
from edge_runtime.inputs.cameras.source import OPEN_TIMEOUT, TIMEOUT, CameraOptions, EncodedFrame, Renders, SourceLost
from edge_runtime.inputs.cameras.splitter import JpegSplitter

CLOSING = 4.0
"""The seconds that the program gets to hand the camera back."""

_TICK = 0.2


def pi(camera: int, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield a Raspberry Pi camera's frames, with the whole sensor in view unless the options name another view."""
    if options.view in (None, sensor.FULL_VIEW):
        view = sensor.full_arguments(_pi_cameras(), camera, options)
    else:
        view = sensor.cropped_arguments(str(options.view))
    command = f"rpicam-vid --camera {camera} --timeout 0 --nopreview --verbose 0 --codec mjpeg --quality 85 --flush"
    yield from _frames(f"{command} {view} --output -".split(), options, stopped)


def jetson(camera: int, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield a Jetson camera's frames."""
    mode = f"width={options.width},height={options.height},framerate={options.fps}/1"
    command = (
        f"gst-launch-1.0 --quiet nvarguscamerasrc sensor-id={camera} ! video/x-raw(memory:NVMM),{mode} "
        "! nvvidconv ! video/x-raw,format=I420 ! queue leaky=downstream max-size-buffers=1 ! jpegenc ! fdsink"
    )
    try:
        yield from _frames(command.split(), options, stopped)
    except SourceLost as error:
        raise SourceLost(f"{error}. If that lasts, run `sudo systemctl restart nvargus-daemon`") from error


def _pi_cameras() -> str:
    try:
        command = ["rpicam-vid", "--list-cameras"]
        return subprocess.run(command, capture_output=True, timeout=OPEN_TIMEOUT).stdout.decode(errors="replace")
    except subprocess.TimeoutExpired as error:
        raise SourceLost("`rpicam-vid --list-cameras` hangs. Check the ribbon cable") from error
    except OSError as error:
        raise SourceLost(f"rpicam-vid cannot be started ({error.strerror}). Install it") from error


def _frames(command: Sequence[str], options: CameraOptions, stopped: threading.Event) -> Renders:
    """Run a command, and yield each JPEG that it writes. Raises SourceLost if it ends or falls silent."""
    with tempfile.TemporaryFile() as complaints:
        try:
            # In a session of its own, or Ctrl-C would be a second interrupt, at which GStreamer quits on the spot.
            process = subprocess.Popen(
                command, 0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints, start_new_session=True
            )
        except OSError as error:
            raise SourceLost(f"{command[0]} cannot be started ({error.strerror}). Install it") from error
        with process:
            assert process.stdout
            splitter, deadline = JpegSplitter(), time.monotonic() + OPEN_TIMEOUT
            try:
                while not stopped.is_set():
                    if select.select([process.stdout], [], [], _TICK)[0]:
                        if not (data := process.stdout.read(1 << 20)):
                            complaints.seek(0)
                            last = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                            raise SourceLost(f"{command[0]} ended: {last or 'it gave no reason'}")
                        for picture in splitter.feed(data):
                            yield EncodedFrame(picture)
                            deadline = time.monotonic() + (options.patience or TIMEOUT)
                    if time.monotonic() > deadline:
                        raise SourceLost("it sends no frames")
            finally:
                _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Interrupt the program, so that it closes the camera. Argus may refuse the next client after a killed one."""
    process.send_signal(signal.SIGINT)
    try:
        process.communicate(timeout=CLOSING)  # Reading on, since it cannot stop while its pipe is full.
    except subprocess.TimeoutExpired:
        process.kill()
