"""Gives memory back now and then, and starts a refit when one is due and the labels have paused."""

import logging
import threading

from edge_runtime import process
from edge_runtime.daemon.spot.spot import Desk
from edge_runtime.errors import EdgeRuntimeError, StateBusy

log = logging.getLogger(__name__)

_AFTER_A_FAILURE = 6 * 3600


class Upkeep:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._stopped = desk, threading.Event()

    def run(self) -> None:
        learner, edition = self._desk.learner, self._desk.learner.model.edition
        while not self._stopped.wait(self._desk.settings.refit.after):
            process.give_back()
            try:
                paused = edition is (edition := learner.model.edition)
                if self._desk.settings.refit.automatic and paused and learner.refitter.is_due():
                    self._desk.refit(automatic=True)
            except StateBusy:  # Stopped by a command, or one is running. It stays due.
                pass
            except EdgeRuntimeError as error:
                log.warning("%s", error)
                self._stopped.wait(_AFTER_A_FAILURE)

    def stop(self) -> None:
        self._stopped.set()
        self._desk.learner.refitter.stop()
