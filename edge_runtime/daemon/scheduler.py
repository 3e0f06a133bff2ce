"""The daemon's slow chores: it gives memory back, and starts a refit when one is due and the labels have paused."""

import logging
import threading
import time

from edge_runtime import process
from edge_runtime.daemon.spot.spot import Spot
from edge_runtime.daemon.station import Station
from edge_runtime.errors import EdgeRuntimeError, StateBusy
from edge_runtime.store.records import Edition

log = logging.getLogger(__name__)

_AFTER_A_FAILURE = 6 * 3600


class Scheduler:
    """Refits one spot at a time, so that there is never more than one such process."""

    def __init__(self, station: Station) -> None:
        self._station, self._stopped = station, threading.Event()
        self._editions = self._latest_editions()
        self._resting_until: dict[str, float] = {}

    def run(self) -> None:
        """The scheduler's thread."""
        settings = self._station.settings.refit
        while not self._stopped.wait(settings.after):
            process.give_back()
            before, self._editions = self._editions, self._latest_editions()
            for spot in self._station.spots if settings.automatic else ():
                has_paused = before.get(spot.name) is spot.learner.model.edition
                if (
                    has_paused
                    and time.monotonic() >= self._resting_until.get(spot.name, 0)
                    and not self._stopped.is_set()
                ):
                    self._refit(spot)

    def stop(self) -> None:
        """End the thread, and any refit that runs."""
        self._stopped.set()
        for spot in self._station.spots:
            spot.learner.refitter.stop()

    def _latest_editions(self) -> dict[str, Edition]:
        return {spot.name: spot.learner.model.edition for spot in self._station.spots}

    def _refit(self, spot: Spot) -> None:
        try:
            if spot.learner.refitter.is_due():
                spot.learner.refitter.refit(automatic=True)
        except StateBusy:  # Stopped by a command, or one is running. It stays due.
            pass
        except EdgeRuntimeError as error:
            log.warning("%s%s", spot.prefix, error)
            self._resting_until[spot.name] = time.monotonic() + _AFTER_A_FAILURE
