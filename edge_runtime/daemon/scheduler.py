"""Gives memory back now and then, and starts a refit when one is due and the labels have paused."""

import logging
import threading

from edge_runtime import process
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.errors import EdgeRuntimeError, StateBusy

log = logging.getLogger(__name__)

_AFTER_A_FAILURE = 6 * 3600


class Scheduler:
    def __init__(self, spot: Spot) -> None:
        self._spot, self._stopped = spot, threading.Event()

    def run(self) -> None:
        learner, edition = self._spot.learner, self._spot.learner.model.edition
        while not self._stopped.wait(self._spot.settings.refit.after):
            process.give_back()
            try:
                paused = edition is (edition := learner.model.edition)
                if self._spot.settings.refit.automatic and paused and learner.refitter.is_due():
                    self._spot.refit(automatic=True)
            except StateBusy:  # Stopped by a command, or one is running. It stays due.
                pass
            except EdgeRuntimeError as error:
                log.warning("%s", error)
                self._stopped.wait(_AFTER_A_FAILURE)

    def stop(self) -> None:
        self._stopped.set()
        self._spot.learner.refitter.stop()
