"""Drains a source as fast as it delivers, so that the newest frame is always at hand."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing

from edge_runtime.errors import BadInput
from edge_runtime.inputs.cameras.patience import Patience
from edge_runtime.inputs.cameras.source import Frame, Source, SourceLost

_RETRY = 0.5


class Capture:
    """Reads a source on the thread that calls `run`. It keeps the newest `backlog` frames and drops the rest."""

    def __init__(self, source: Source, backlog: int = 1) -> None:
        self.source, self.backlog = source, backlog
        self.newest: Frame | None = None
        self.patience = Patience(source.patience)
        self._frames: deque[Frame] = deque()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def run(self, arrived: Callable[[], None], lost: Callable[[str], None]) -> None:
        """Read frames, reconnecting after a failure, until `stop` or until a finite source ends."""
        while not self._stopped.is_set():
            try:
                with closing(self.source.open(self._stopped)) as renders:
                    for render in renders:
                        self.newest = Frame(time.monotonic(), render)
                        self.patience.note(self.newest.at)
                        with self._lock:
                            self._frames.append(self.newest)
                            while len(self._frames) > self.backlog:
                                self._frames.popleft()
                        arrived()
                        if self._stopped.is_set():
                            return
                if self.source.finite or self._stopped.is_set():
                    return
                raise SourceLost("the stream ended")
            except (SourceLost, BadInput) as error:
                reason = str(error).rstrip(".")
            except Exception as error:  # noqa: BLE001  Nothing that a camera sends may end the daemon.
                # Only the type is shown, since a library's message may quote the password.
                reason = f"it cannot be read ({type(error).__name__})"
            self.patience.interrupt()
            lost(f"{self.source.name}: {reason}")
            self._stopped.wait(_RETRY)

    def take(self) -> list[Frame]:
        """The frames since the last call, oldest first."""
        with self._lock:
            frames, self._frames = list(self._frames), deque()
        return frames

    def stop(self) -> None:
        """Make `run` return."""
        self._stopped.set()
