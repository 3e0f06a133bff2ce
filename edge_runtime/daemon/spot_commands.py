"""The commands on spots and jobs as a running daemon carries them out: at once, and with what it sees now."""

from dataclasses import replace

from edge_runtime.daemon.station import Station
from edge_runtime.learner.spots import Spots
from edge_runtime.learner.state import State
from edge_runtime.results.spots import DEFAULT_SPOT, SpotInfo


class LiveSpots(Spots):
    """`Spots` for a station."""

    def __init__(self, station: Station) -> None:
        super().__init__(station.root, None)
        self._station = station

    def all(self) -> list[SpotInfo]:
        """Each spot at a glance, with its decision or its problem."""
        return [self._live(each) for each in super().all()]

    def _history(self) -> State | None:
        default = self._station.find(DEFAULT_SPOT)
        return default.learner.spots.history if default else None

    def _changed(self) -> None:
        self._station.follow()

    def _live(self, info: SpotInfo) -> SpotInfo:
        if not (spot := self._station.find(info.name)):
            return replace(info, problem=self._station.problems.get(info.name, info.problem))
        if info.camera and not spot.camera:
            return replace(info, problem=f"The configuration has no camera '{info.camera}'.")
        shown = spot.current.showing.prediction
        label, confidence = (shown.label, shown.confidence) if shown else (None, None)
        return replace(info, problem=spot.problem, label=label, confidence=confidence)
