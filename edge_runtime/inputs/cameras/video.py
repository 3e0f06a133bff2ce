"""USB cameras, network streams and video files, through PyAV."""

import errno
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.source import (
    OPEN_TIMEOUT,
    TIMEOUT,
    CameraOptions,
    EncodedFrame,
    Render,
    Renders,
    Scalable,
    SourceLost,
)

# FFmpeg's flag for a read that returns at once. A blocking read of a stalled device never returns.
_NONBLOCK = "4"

_ADVICE = {
    errno.ENOENT: "there is no such device or file",
    errno.EACCES: "you may not open it. For a camera, join the group `video`",
    errno.EBUSY: "another program is using it",
}


def device(path: Path, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield a V4L2 camera's frames, in MJPEG if it offers that. Raises SourceLost if it fails or falls silent."""
    mode = {"video_size": f"{options.width}x{options.height}", "framerate": str(options.fps), "fflags": _NONBLOCK}
    opening = partial(av.open, str(path), "r", format="v4l2", timeout=OPEN_TIMEOUT)
    with _explained():
        try:
            # Raw frames of this size would not fit through USB 2 at full rate.
            container = opening(container_options=mode | {"input_format": "mjpeg"})
        except av.FFmpegError:
            container = opening(container_options=mode)
        with container:
            last = time.monotonic()
            while time.monotonic() - last < TIMEOUT:
                try:
                    for _, render in _renders(container):
                        last = time.monotonic()
                        yield render
                    return
                except BlockingIOError:
                    stopped.wait(0.2 / options.fps)
            raise SourceLost("it sends no frames")


def stream(url: str, _stopped: threading.Event) -> Renders:
    """Yield a network stream's frames. Raises SourceLost if it fails or falls silent."""
    settings = {
        "rtsp_transport": "tcp",
        "allowed_media_types": "video",
        "analyzeduration": "100000",
        "fpsprobesize": "0",
    }
    with _explained(), av.open(url, "r", container_options=settings, timeout=(OPEN_TIMEOUT, TIMEOUT)) as container:
        last = math.inf
        for _, render in _renders(container):
            # When a read times out, FFmpeg first hands over the old frame that it still held.
            if time.monotonic() - last >= TIMEOUT:
                raise SourceLost("it sends no frames")
            last = time.monotonic()
            yield render


def file(path: Path, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield a video file's frames at its own speed."""
    while True:
        with _explained(), av.open(str(path.absolute()), "r") as container:
            start, first, count = time.monotonic(), None, 0
            for count, (seconds, render) in enumerate(_renders(container), 1):
                seconds = count / options.fps if seconds is None else seconds
                first = seconds if first is None else first
                stopped.wait(start + seconds - first - time.monotonic())
                yield render
        if not count:
            raise SourceLost("it has no frames")
        stopped.wait(1 / options.fps)
        if options.once:
            return


def check_file(path: Path) -> None:
    """Raise BadInput unless the file gives a first frame of video."""
    try:
        with closing(file(path, CameraOptions(), threading.Event())) as renders:
            next(renders)
    except SourceLost as error:
        raise BadInput(f"{path} is neither a picture nor a video that can be played: {error}.") from error


def _renders(container: InputContainer) -> Iterator[tuple[float | None, Render]]:
    """Each frame, with its time in the stream."""
    if not container.streams.video:
        raise SourceLost("it has no video")
    video = container.streams.video[0]
    for packet in container.demux(video):
        if video.codec_context.name == "mjpeg":
            # Each frame stands alone, so only those that are looked at get decoded, and at a small size.
            if packet.size:
                yield (
                    None if packet.pts is None else float(packet.pts * packet.time_base),
                    EncodedFrame(bytes(packet)),
                )
            continue
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # A stream that is joined between two key frames.
            continue
        for frame in frames:
            if isinstance(frame, av.VideoFrame) and not frame.is_corrupt:
                yield frame.time, DecodedFrame(frame)


class DecodedFrame(Scalable):
    """A frame of a video, still in its own colour space."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self._frame = frame

    def scale(self, least: tuple[int, int]) -> int:
        """The largest whole factor by which the frame can be reduced for this size."""
        return max(1, min(self._frame.width, self._frame.height) // max(least))

    def __call__(self, least: tuple[int, int]) -> Image.Image:
        """Convert the frame to upright RGB, reduced as far as `least` allows."""
        frame, factor = self._frame, self.scale(least)
        small = frame.reformat(frame.width // factor, frame.height // factor, "rgb24", interpolation="AREA")
        image = Image.fromarray(small.to_ndarray())
        return image.rotate(frame.rotation, expand=True) if frame.rotation else image  # A phone held upright.


@contextmanager
def _explained() -> Iterator[None]:
    """PyAV's own messages quote the whole address, with its password, so only the cause is passed on."""
    try:
        yield
    except av.ExitError:
        raise SourceLost("it sends no frames") from None
    except (av.FFmpegError, OSError) as error:
        raise SourceLost(_ADVICE.get(error.errno or 0, error.strerror)) from None
