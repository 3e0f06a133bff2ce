"""One camera in the daemon: a thread that drains it, and a thread that shows its frames to each of its spots."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Protocol

from edge_runtime.errors import BadInput, NotFound
from edge_runtime.inputs.cameras import Capture, Frame, Source
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.inputs.cameras.source import TIMEOUT
from edge_runtime.inputs.pictures import small_jpeg

log = logging.getLogger(__name__)

STALE = TIMEOUT
"""With no frame dealt with for this many seconds, a decision is withdrawn, unless its camera is a slow one."""

_PREVIEW = 360, 360


class Viewer(Protocol):
    """A spot's side of a camera."""

    backlog: int
    """How many frames may wait for it."""

    def take(self, frames: Sequence[Frame], decoder: FrameDecoder) -> None:
        """Deal with the frames since the last call, which may be none."""

    def tidy(self) -> None:
        """Clean up after a pass in which frames were looked at and encoded."""

    def lose(self, reason: str) -> None:
        """Hear that the camera has failed, and why."""


class Camera:
    """A source with its viewers. A slow or dead camera holds up no other."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self._capture, self._decoder = name, Capture(source), FrameDecoder()
        self._viewers: tuple[Viewer, ...] = ()
        self._awake, self._stopped = threading.Event(), False
        self._failure, self._lost_at = "no frame yet", 0.0
        self.busy_since: float | None = None

    @property
    def source(self) -> Source:
        """Where the frames come from. It can be replaced until the capture thread starts."""
        return self._capture.source

    @source.setter
    def source(self, source: Source) -> None:
        self._capture.source = source

    @property
    def patience(self) -> float:
        """For how many seconds a frame stands for the scene."""
        return self._capture.patience.seconds

    @property
    def problem(self) -> str | None:
        """Why no frames come, if none do."""
        if not (newest := self._capture.newest) or newest.at <= self._lost_at:
            return self._failure
        return "it sends no frames" if time.monotonic() - newest.at > self.patience else None

    def attach(self, viewer: Viewer) -> None:
        """Show the frames to one more viewer. Callers take turns."""
        self._viewers = (*self._viewers, viewer)
        self._capture.backlog = max(each.backlog for each in self._viewers)
        self.wake()

    def detach(self, viewer: Viewer) -> None:
        """Stop showing the frames to a viewer."""
        self._viewers = tuple(each for each in self._viewers if each is not viewer)

    def newest(self) -> Frame:
        """The newest frame, whether or not it was looked at. Raises NotFound if the camera is unavailable."""
        if self.problem or not (newest := self._capture.newest):
            raise NotFound("The camera is unavailable.")
        return newest

    def preview(self) -> bytes:
        """A small JPEG of the newest frame."""
        return small_jpeg(self.newest().render(_PREVIEW))

    def wake(self) -> None:
        """Give the viewers a turn, since a frame, a part or a model is new."""
        self._awake.set()

    def capture(self) -> None:
        """The capture thread. It returns after `stop`, or at the end of a finite source."""
        self._capture.run(self.wake, self._lose)

    def infer(self) -> None:
        """The inference thread."""
        while self._awake.wait() and not self._stopped:
            self._awake.clear()
            self.busy_since, frames, viewers = time.monotonic(), self._capture.take(), self._viewers
            for viewer in viewers:
                viewer.take(frames, self._decoder)
            try:
                for viewer in viewers if self._decoder.finish() else ():
                    viewer.tidy()
            except BadInput as error:  # A press on that frame is refused with the same reason.
                log.warning("%s: a frame cannot be kept: %s", self.source.name, error)
            self.busy_since = None

    def stop(self) -> None:
        """End both threads."""
        self._stopped = True
        self._capture.stop()
        self.wake()

    def _lose(self, reason: str) -> None:
        self._failure, self._lost_at = reason, time.monotonic()
        for viewer in self._viewers:
            viewer.lose(reason)
