"""Keeps what a broker retains of this device equal to its latest contribution."""

import math
import time
from contextlib import suppress
from itertools import islice

from paho.mqtt.client import Client

from edge_runtime.daemon.adapters.mqtt.pieces import UPLOAD, WINDOW, Announcement, Progress, Upload
from edge_runtime.daemon.config.settings import Settings
from edge_runtime.learner.fleet import COPIED, Fleet
from edge_runtime.results.fleet import Export, FleetStatus, Meeting

# Every other device writes a contribution to its flash, so large ones go less often.
_BYTES_A_SECOND = 100_000


class Sender:
    """Uploads this device's contribution.

    On each connection it first asks what the broker still has, and goes on from there.
    """

    def __init__(self, sharer: Fleet, settings: Settings, meeting: Meeting, client: Client, base: str) -> None:
        self._sharer, self._settings, self._meeting, self._client, self._base = sharer, settings, meeting, client, base
        self._device: str | None = None
        self._question: int | None = None  # The id of the subscription whose acknowledgement ends the broker's answer.
        self._progress = Progress()
        self._upload: Upload | None = None
        self._unfinished: Export | None = None
        self._in_flight: set[int] = set()
        self._sent: int | None = None  # A revision.
        self._send_at = -math.inf
        self.has_withdrawn = False
        self.problem: str | None = None

    def start_afresh(self) -> None:
        """Forget what was sent, since the broker may have lost everything."""
        self._device, self._upload, self._sent, self._progress = None, None, None, Progress()
        self._in_flight.clear()

    def hear(self, device: str, payload: bytes, *, retained: bool) -> None:
        """Note how far this device's upload had come, if this retained message answers that question."""
        if retained and device == self._device and self._question:
            with suppress(ValueError):
                self._progress = Progress.parse(payload)

    def acknowledged(self, id_: int) -> bool:
        """Note that the broker has acknowledged a message. Returns whether `look` is due."""
        self._in_flight.discard(id_)
        if id_ != self._question:
            return False
        self._question = None
        self._client.unsubscribe(f"{self._base}/{self._device}/{UPLOAD}")
        return True

    def look(self, fleet: FleetStatus, announced: Announcement | None, now: float) -> None:
        """Start an upload if one is due. `announced` is what the broker says of this device."""
        if not fleet.device and fleet.has_left:
            self.has_withdrawn = True
        elif fleet.device != self._device or not fleet.device:
            self._ask(fleet.device or self._sharer.export(self._settings.name).device)
        elif self._question:
            return
        elif fleet.has_left:
            if not self.has_withdrawn and not (self._upload and self._upload.export is None):
                self._begin(None)
        else:
            self._offer(fleet, announced, now)

    def pump(self) -> None:
        """Send the upload's next messages.

        They go a few at a time, each acknowledged, so that neither side takes a slow link for a dead one.
        """
        if not (upload := self._upload):
            return
        for end, payload in islice(upload.messages, WINDOW - len(self._in_flight)):
            self._in_flight.add(self._client.publish(f"{self._base}/{self._device}/{end}", payload, 1, True).mid)
        self._progress = upload.progress
        if not self._in_flight:
            if upload.export is None and self._is_our_meeting(self._sharer.status().meeting):
                self._sharer.note_meeting(None)
            self._upload, self._unfinished, self.has_withdrawn = None, None, upload.export is None

    def _ask(self, device: str) -> None:
        if self._device:  # It has a new id.
            self.problem = None
        self.start_afresh()
        self._device, topic = device, f"{self._base}/{device}/{UPLOAD}"
        self._client.subscribe(topic)
        # A broker answers in order, so the retained messages have come when this one is acknowledged.
        self._question = self._client.subscribe(topic)[1]

    def _offer(self, fleet: FleetStatus, announced: Announcement | None, now: float) -> None:
        if announced and announced.revision > fleet.revision:
            if not self._sharer.hear_of(announced.revision):
                self.problem = f"Another device {COPIED}"
            fleet = self._sharer.status()
        self._sharer.note_meeting(self._meeting)
        if self._sent is None and announced and announced.revision == fleet.revision:
            self._sent = fleet.revision if announced.pieces == self._progress.done == self._progress.extent else None
        unfinished = self._unfinished
        if unfinished and (unfinished.device, unfinished.revision) == (fleet.device, fleet.revision):
            if not fleet.has_forgotten:  # Or a slow upload would never end while labels keep coming.
                self._upload = self._upload or Upload(unfinished, self._progress)
                self._sent = fleet.revision
                return
        elif self._sent == fleet.revision and not (fleet.has_forgotten or (fleet.has_news and now >= self._send_at)):
            return
        export = self._sharer.export(self._settings.name)
        pauses = self._settings.mqtt.share_every, len(export.data) / _BYTES_A_SECOND, 10 * (time.monotonic() - now)
        self._send_at = now + max(pauses)
        self._begin(export)

    def _begin(self, export: Export | None) -> None:
        self._upload, self._unfinished = Upload(export, self._progress), export
        self._sent, self.has_withdrawn = export.revision if export else None, False

    def _is_our_meeting(self, meeting: Meeting | None) -> bool:
        return meeting is not None and (meeting.fleet, meeting.url) == (self._meeting.fleet, self._meeting.url)
