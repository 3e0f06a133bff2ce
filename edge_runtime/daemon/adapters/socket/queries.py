"""The commands that only a running daemon can answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from edge_runtime.results.status import SignInLink, Status

if TYPE_CHECKING:  # A command imports this class, and must start quickly.
    from edge_runtime.daemon.station import Station


class Queries:
    """What the daemon itself knows about one spot."""

    def __init__(self, station: "Station", spot: str | None, link: Callable[[], SignInLink]) -> None:
        self._station, self._spot, self._link = station, spot, link

    def reach(self) -> None:
        """Raise SpotNotOpen unless the daemon has the spot's state open."""
        self._station.spot(self._spot)

    def status(self) -> Status:
        """All that `status` shows, with the daemon's health."""
        return self._station.spot(self._spot).status()

    def follow_spots(self) -> None:
        """Take up the list of spots and the job, which a restore has changed."""
        self._station.follow()

    def link(self) -> SignInLink:
        """A new link that signs a browser in to the page."""
        return self._link()
