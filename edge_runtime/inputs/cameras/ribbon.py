"""Ribbon cameras, which are not plain V4L2: the maker's own program pipes MJPEG to us."""

import select
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence

from edge_runtime.inputs.cameras.source import OPEN_TIMEOUT, TIMEOUT, CameraOptions, EncodedFrame, Renders, SourceLost

_MAX_FRAME = 32_000_000


def pi_command(camera: int, options: CameraOptions) -> list[str]:
    """The `rpicam-vid` command that writes a Raspberry Pi camera's frames to standard output as MJPEG."""
    return (
        f"rpicam-vid --camera {camera} --timeout 0 --nopreview --verbose 0 --codec mjpeg --quality 85 --flush "
        f"--width {options.width} --height {options.height} --framerate {options.fps} --output -"
    ).split()


def jetson_command(camera: int, options: CameraOptions) -> list[str]:
    """The GStreamer command that writes a Jetson camera's frames to standard output as MJPEG."""
    mode = f"width={options.width},height={options.height},framerate={options.fps}/1"
    return (
        f"gst-launch-1.0 --quiet nvarguscamerasrc sensor-id={camera} ! video/x-raw(memory:NVMM),{mode} "
        "! nvvidconv ! video/x-raw,format=I420 ! queue leaky=downstream max-size-buffers=1 ! jpegenc ! fdsink"
    ).split()


def frames(command: Sequence[str], _stopped: threading.Event) -> Renders:
    """Run a command, and yield each JPEG that it writes. Raises SourceLost if it ends or falls silent."""
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(command, 0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints)
        except OSError as error:
            raise SourceLost(f"{command[0]} cannot be started ({error.strerror}). Install it") from error
        with process:
            assert process.stdout
            splitter, patience = JpegSplitter(), OPEN_TIMEOUT
            try:
                while select.select([process.stdout], [], [], patience)[0]:
                    if not (data := process.stdout.read(1 << 20)):
                        complaints.seek(0)
                        last = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                        raise SourceLost(f"{command[0]} ended: {last or 'it gave no reason'}")
                    for picture in splitter.feed(data):
                        patience = TIMEOUT
                        yield EncodedFrame(picture)
                raise SourceLost("it sends no frames")
            finally:
                process.kill()


class JpegSplitter:
    """Finds whole JPEG pictures in a stream of bytes, and passes over any text between them."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Take more bytes, and yield each picture that they complete."""
        buffer = self._buffer
        buffer += data
        while (start := buffer.find(b"\xff\xd8\xff")) >= 0:
            # Tables in the header may hold any bytes, the end marker included, so step over them.
            at = start + 2
            while at + 4 <= len(buffer) and buffer[at] == 0xFF and buffer[at + 1] != 0xDA:
                at += 2 + int.from_bytes(buffer[at + 2 : at + 4], "big")
            if at + 4 > len(buffer) or (end := buffer.find(b"\xff\xd9", at)) < 0:
                break
            yield bytes(buffer[start : end + 2])
            del buffer[: end + 2]
        if len(buffer) > _MAX_FRAME:
            buffer.clear()
