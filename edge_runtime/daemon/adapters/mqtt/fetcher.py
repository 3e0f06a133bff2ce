"""Fetches the contributions that are newer than this device's copies, and merges them."""

import logging
from collections.abc import Callable, Iterable

from paho.mqtt.client import Client

from edge_runtime.daemon.adapters.mqtt.pieces import Announcement, Download
from edge_runtime.learner.fleet import Fleet
from edge_runtime.limits import MAX_DEVICES
from edge_runtime.results.fleet import FleetStatus, Merged

log = logging.getLogger(__name__)

# With no piece from anyone for this long, other devices get their turn.
_PATIENCE = 60.0

# So many bytes are asked for at a time, of so many devices.
_BYTES_IN_FLIGHT, _DEVICES_IN_FLIGHT = 16_000_000, 32


class Fetcher:
    """Downloads and merges the other devices' contributions.

    A download goes on across reconnections, for as long as its revision is the one announced.
    """

    def __init__(self, sharer: Fleet, client: Client, base: str, merged: Callable[[Merged], None]) -> None:
        self._sharer, self._client, self._base, self._merged = sharer, client, base, merged
        self.announced: dict[str, Announcement] = {}
        self._downloads: dict[str, Download] = {}
        self._arrived: dict[str, tuple[int, bytes]] = {}  # A revision, and its contribution
        self._refused: dict[str, tuple[int, str]] = {}  # A revision, and why
        self._heard_at = 0.0

    @property
    def problem(self) -> str | None:
        """Why a device's contribution was refused, if any was."""
        return next((reason for _, reason in self._refused.copy().values()), None)

    def resume(self) -> None:
        """On a new connection, forget the announcements and ask again for the pieces that are awaited."""
        self.announced.clear()
        for device, download in self._downloads.items():
            self._subscribe(device, download.asked)

    def hear(self, device: str, payload: bytes) -> None:
        """Note the revision that a device announces. An empty payload withdraws it."""
        if not payload:  # It has left.
            self.announced.pop(device, None)
            self._refused.pop(device, None)
            self._cancel(device)
        elif len(self.announced.keys() | self._refused.keys() | {device}) <= MAX_DEVICES + 1:
            try:
                heard = Announcement.parse(payload)
            except ValueError:
                self._refused[device] = -1, f"The device {device[:12]} runs another release. Upgrade the whole fleet."
                return
            if heard.revision >= self.announced.get(device, heard).revision:
                self.announced[device] = heard
            if self._refused.get(device, (0, ""))[0] < 0:
                del self._refused[device]

    def take(self, device: str, end: str, payload: bytes, now: float) -> None:
        """Take one piece of a download and ask for the next. A finished download waits for `merge_arrivals`."""
        if not ((download := self._downloads.get(device)) and download.take(end, payload)):
            return
        self._heard_at = now
        self._client.unsubscribe(f"{self._base}/{device}/{end}")
        self._subscribe(device, download.ask())
        if (data := download.whole()) is not None:
            self._arrived[device] = self._downloads.pop(device).announcement.revision, data

    def look(self, fleet: FleetStatus, now: float) -> None:
        """Start the downloads that are due."""
        if fleet.has_left:
            self._refused.clear()
        is_stalled = now - self._heard_at > _PATIENCE
        for device, download in self._downloads.copy().items():
            if (
                fleet.has_left
                or is_stalled
                or self.announced.get(device, download.announcement) != download.announcement
            ):
                self._cancel(device)
                if is_stalled and device in self.announced:  # To the back of the line.
                    self.announced[device] = self.announced.pop(device)
        held = {each.device: each.revision for each in fleet.members}
        room = _BYTES_IN_FLIGHT - sum(each.announcement.size for each in self._downloads.values())
        for device, announcement in {} if fleet.has_left else self.announced.items():
            is_new = announcement.revision > max(held.get(device, -1), self._refused.get(device, (-1, ""))[0])
            fits = not self._downloads or (announcement.size <= room and len(self._downloads) < _DEVICES_IN_FLIGHT)
            if is_new and fits and device != fleet.device and device not in self._downloads:
                self._downloads[device] = download = Download(announcement)
                self._subscribe(device, download.ask())
                self._heard_at, room = now, room - announcement.size

    def merge_arrivals(self, fleet_name: str) -> bool:
        """Merge the finished downloads in one commit. Returns whether there were any."""
        arrived, self._arrived = self._arrived, {}
        outcomes = self._sharer.merge([data for _, data in arrived.values()], True) if arrived else []
        for (device, (revision, _)), outcome in zip(arrived.items(), outcomes, strict=True):
            if not isinstance(outcome, str) and (outcome.device != device or outcome.revision < revision):
                outcome = f"The contribution of {device} is not the one that it announced."
            if isinstance(outcome, str):
                self._refused[device] = revision, outcome
                log.warning("%s: %s", fleet_name, outcome)
                continue
            self._refused.pop(device, None)
            if outcome.result == "merged":
                self._merged(outcome)
        return bool(arrived)

    def _subscribe(self, device: str, ends: Iterable[str]) -> None:
        if topics := [(f"{self._base}/{device}/{end}", 0) for end in ends]:
            self._client.subscribe(topics)

    def _cancel(self, device: str) -> None:
        if (download := self._downloads.pop(device, None)) and download.asked:
            self._client.unsubscribe([f"{self._base}/{device}/{end}" for end in download.asked])
