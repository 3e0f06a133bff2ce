"""The daemon's threads: each starts when the daemon runs, and a failure in any ends the daemon."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack

log = logging.getLogger(__name__)


class Threads:
    """Starts threads, and remembers the first that crashed. Thread-safe."""

    def __init__(self, crashed: Callable[[], None]) -> None:
        self._crashed, self._lock = crashed, threading.Lock()
        self._waiting: list[threading.Thread] | None = []
        self.crash: str | None = None

    def add(
        self, stack: ExitStack, name: str, run: Callable[[], None], stop: Callable[[], None], patience: float = 1
    ) -> None:
        """Run this from `begin` on. Closing `stack` calls `stop`, and waits `patience` seconds for the thread."""

        def guarded() -> None:
            try:
                run()
            except Exception as error:
                log.exception("The %s thread failed.", name)
                self.crash = self.crash or f"{name} thread failed: {error}"
                self._crashed()

        # A thread that is stuck in a driver must not keep the process alive.
        thread = threading.Thread(target=guarded, name=name, daemon=True)
        stack.callback(lambda: thread.join(patience) if thread.ident else None)
        stack.callback(stop)
        with self._lock:
            thread.start() if self._waiting is None else self._waiting.append(thread)

    def begin(self) -> None:
        """Start those that wait, and from now on each as it is added."""
        with self._lock:
            waiting, self._waiting = self._waiting or [], None
        for thread in waiting:
            thread.start()
