"""What every source of frames is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Annotated

import msgspec
from PIL import Image

from edge_runtime.errors import BadInput
from edge_runtime.inputs.jpeg import open_jpeg
from edge_runtime.inputs.originals import FULL_SIZE, frame_jpeg
from edge_runtime.inputs.pictures import decode

# A fast source that is silent for this long has failed.
TIMEOUT = 3.0

# A network camera may be slow, so its connection is kept through this much silence.
LONGEST_SILENCE = 12.0

# Opening may include waiting for a stream's first key frame.
OPEN_TIMEOUT = 10.0

Render = Callable[[tuple[int, int]], Image.Image]
"""Gives a frame as RGB, no smaller than asked if it can. Most frames are never rendered, and cost nothing."""

Renders = Generator[Render, None, None]


class CameraOptions(msgspec.Struct, frozen=True):
    """The size and rate to ask of a camera, and how files are played."""

    width: Annotated[int, msgspec.Meta(ge=16, le=8192)] = 1280
    height: Annotated[int, msgspec.Meta(ge=16, le=8192)] = 720
    fps: Annotated[int, msgspec.Meta(ge=1, le=240)] = 30
    picture_seconds: Annotated[float, msgspec.Meta(gt=0, le=86400)] = 1.0
    """How long each picture of a folder is shown."""
    once: bool = False
    """Stop at the end of a folder or video file, instead of starting again."""
    patience: Annotated[float, msgspec.Meta(ge=TIMEOUT, le=86400)] | None = None
    """The seconds with no frame after which the camera is unavailable. None fits them to its rate."""
    certificate: str | None = None
    """A PEM file with the one certificate that an https:// or rtsps:// camera may show."""
    view: str | None = None
    """What a Raspberry Pi's ribbon camera shows: `full`, or a size and rate such as `1280x720@30`."""

    @property
    def silence(self) -> float:
        """The seconds with no frame after which a network connection is given up."""
        return max(LONGEST_SILENCE, self.patience or 0)


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One frame of a source, which is decoded only when it is rendered."""

    at: float
    """When it arrived, on the monotonic clock."""
    render: Render
    """The very same object for as long as a still picture is shown."""

    def jpeg(self) -> bytes:
        """The whole frame at its full resolution, as an example keeps it."""
        with decoding():
            return self.render.jpeg() if isinstance(self.render, EncodedFrame) else frame_jpeg(self.render(FULL_SIZE))


@dataclass(frozen=True, slots=True)
class Source:
    """A camera, stream or file that can be opened for frames, again after each failure."""

    name: str
    """Safe to show: it holds no password."""
    open: Callable[[threading.Event], Renders]
    """Yields frames as they come, until the event is set. It raises `SourceLost` rather than hang."""
    finite: bool = False
    """Whether running out of frames is the end, rather than a fault."""
    patience: float | None = None
    """As in `CameraOptions`."""
    closing: float = 0.0
    """The seconds that it may need to let go of its device."""


class SourceLost(Exception):
    """A source has failed or stopped sending frames. The message is safe to show."""


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever a decoder raises at a frame into BadInput, which every thread survives."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # Decoders raise almost any type at damaged data.
        raise BadInput(f"The picture is damaged: {error!r}.") from error


class Scalable(ABC):
    """A `Render` that can say beforehand how far it would reduce its frame."""

    @abstractmethod
    def scale(self, least: tuple[int, int]) -> int:
        """The factor by which it reduces for this size. The same factor gives the same pixels."""

    @abstractmethod
    def __call__(self, least: tuple[int, int]) -> Image.Image:
        """The frame as RGB."""


class EncodedFrame(Scalable):
    """A frame that came as a picture file's bytes. A `still` one remembers what it has decoded."""

    def __init__(self, data: bytes, *, still: bool = False) -> None:
        self._data, self._decoded = data, dict[int, Image.Image]() if still else None
        self.jpeg: Callable[[], bytes] = cache(partial(frame_jpeg, data)) if still else partial(frame_jpeg, data)

    def scale(self, least: tuple[int, int]) -> int:
        """The factor by which it reduces for this size: 2, 4 or 8 for a JPEG that is large enough, and otherwise 1."""
        return next(factor for factor in (8, 4, 2, 1) if factor == 1 or self._shorter_side // max(least) >= factor)

    @decoding()
    def __call__(self, least: tuple[int, int]) -> Image.Image:
        """Decode the frame as RGB, reduced as far as `least` allows."""
        if self._decoded is None:
            return decode(self._data, least)
        if (scale := self.scale(least)) not in self._decoded:
            self._decoded[scale] = decode(self._data, least)
        return self._decoded[scale]

    @cached_property
    def _shorter_side(self) -> int:
        with suppress(BadInput), decoding():  # Decoding says what is wrong with it.
            return min(open_jpeg(self._data).size)
        return 0
