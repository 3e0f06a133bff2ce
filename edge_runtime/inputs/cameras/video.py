"""USB cameras, network streams and video files, through PyAV."""

import errno
import math
import struct
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

import av
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.video.stream import VideoStream
from PIL import Image, ImageOps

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
    decoding,
)
from edge_runtime.inputs.cameras.tls import Trust

# FFmpeg's flag for a read that returns at once. A blocking read of a stalled device never returns.
_NONBLOCK = "4"

_TLS_PORTS = {"rtsps": 322, "https": 443}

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
            video, last = _video(container), time.monotonic()
            while time.monotonic() - last < (options.patience or TIMEOUT) and not stopped.is_set():
                try:
                    with closing(cast("Generator[av.Packet[VideoStream]]", container.demux(video))) as packets:
                        # Through `map`, so that no variable or traceback holds a packet of the driver's.
                        for _, render in _renders(video, map(_copied, packets), lazily=True):
                            last = time.monotonic()
                            yield render
                    return
                except BlockingIOError:
                    stopped.wait(0.2 / options.fps)
            if not stopped.is_set():
                raise SourceLost("it sends no frames")


def stream(url: str, options: CameraOptions, _stopped: threading.Event) -> Renders:
    """Yield a network stream's frames. Raises SourceLost if it fails or falls silent."""
    parts, settings = urlsplit(url), {"analyzeduration": "100000", "fpsprobesize": "0"}
    if parts.scheme.startswith("rtsp"):
        settings |= {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    if parts.scheme in _TLS_PORTS:
        port = parts.port or _TLS_PORTS[parts.scheme]
        settings |= Trust(options.certificate).ffmpeg_options(parts.hostname or "", port)
    with _explained(), av.open(url, "r", container_options=settings, timeout=options.silence) as container:
        video, last = _video(container), math.inf
        for _, render in _renders(video, container.demux(video), lazily=True):
            # When a read times out, FFmpeg first hands over the old frame that it still held.
            if time.monotonic() - last >= options.silence:
                raise SourceLost("it sends no frames")
            last = time.monotonic()
            yield render


def file(path: Path, options: CameraOptions, stopped: threading.Event) -> Renders:
    """Yield a video file's frames at its own speed."""
    while True:
        with _explained(), av.open(str(path.absolute()), "r") as container:
            start, first, count = time.monotonic(), None, 0
            for count, (seconds, render) in enumerate(_recorded(container), 1):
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


def _video(container: InputContainer) -> VideoStream:
    if not container.streams.video:
        raise SourceLost("it has no video")
    return container.streams.video[0]


def _copied(packet: "av.Packet[VideoStream]") -> "av.Packet[VideoStream]":
    """A packet in memory of its own. A device's lies in the driver's memory map, which closing the device unmaps.

    A raw frame is decoded in place, so it would lie there too.
    """
    copy = cast("av.Packet[VideoStream]", av.Packet(packet.size))
    if packet.size:
        copy.update(bytes(packet))
    return copy


def _recorded(container: InputContainer) -> Iterator[tuple[float | None, Render]]:
    """A file's frames. Only the decoder tells how they are to be turned, so turned MJPEG has to go through it."""
    video = _video(container)
    packets, lazily = container.demux(video), False
    if video.codec_context.name == "mjpeg" and (first := next(packets, None)) is not None:
        lazily = not any(_display_matrix(frame) for frame in _decoded(video, first))
        packets = chain([first], packets)
    return _renders(video, packets, lazily=lazily)


def _renders(
    video: VideoStream, packets: Iterable["av.Packet[VideoStream]"], *, lazily: bool
) -> Iterator[tuple[float | None, Render]]:
    """Each frame, with its time in the stream. `lazily` leaves MJPEG undecoded."""
    # An empty packet is a USB frame that came short. The decoder would take it for the end of the stream.
    packets = (packet for packet in packets if packet.size)
    if lazily and video.codec_context.name == "mjpeg":
        # Each frame stands alone, so only those that are looked at get decoded, and at a small size.
        for packet in packets:
            yield None if packet.pts is None else float(packet.pts * packet.time_base), EncodedFrame(bytes(packet))
        return
    for each in chain(packets, [None]):
        for frame in _decoded(video, each):
            yield None if frame.pts is None else float(frame.pts * video.time_base), DecodedFrame(frame)


def _decoded(video: VideoStream, packet: "av.Packet[VideoStream] | None") -> list[av.VideoFrame]:
    """The sound frames that a packet completes, or with None those that the decoder still holds."""
    try:
        return [frame for frame in video.codec_context.decode(packet) if not frame.is_corrupt]
    except ValueError:  # A raw frame that is cut short, or a stream that is joined between two key frames.
        return []


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int] | None:
    """How a frame is to be turned or mirrored: (x, y) is shown at (a x + c y, b x + d y). None if it is upright."""
    # Not `frame.side_data`, whose reference cycle would keep each frame until the garbage is collected.
    if (matrix := SideDataContainer(frame).get("DISPLAYMATRIX")) is None:  # type: ignore[call-arg]
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return None if min(a, d) > abs(b) else (a, b, c, d)


def _upright(image: Image.Image, a: int, b: int, c: int, d: int) -> Image.Image:
    if abs(b) > abs(a):
        image, a, d = image.transpose(Image.Transpose.TRANSPOSE), c, b
    image = ImageOps.mirror(image) if a < 0 else image
    return ImageOps.flip(image) if d < 0 else image


class DecodedFrame(Scalable):
    """A frame of a video, still in its own colour space."""

    def __init__(self, frame: av.VideoFrame) -> None:
        self._frame = frame

    def scale(self, least: tuple[int, int]) -> int:
        """The largest whole factor by which the frame can be reduced for this size."""
        return max(1, min(self._frame.width, self._frame.height) // max(least))

    @decoding()
    def __call__(self, least: tuple[int, int]) -> Image.Image:
        """Convert the frame to upright RGB, reduced as far as `least` allows."""
        frame, factor = self._frame, self.scale(least)
        small = frame.reformat(frame.width // factor, frame.height // factor, "rgb24", interpolation="AREA")
        image = Image.fromarray(small.to_ndarray())
        return _upright(image, *matrix) if (matrix := _display_matrix(frame)) else image  # A phone held upright.


@contextmanager
def _explained() -> Iterator[None]:
    """PyAV's own messages quote the whole address, with its password, so only the cause is passed on."""
    try:
        yield
    except av.ExitError:
        raise SourceLost("it sends no frames") from None
    except (av.FFmpegError, OSError) as error:
        raise SourceLost(_ADVICE.get(error.errno or 0, error.strerror)) from None
