"""Joins what each spot wants of the lights and held outputs into the one display that a panel has."""

import threading
from collections.abc import Callable

from firmware_bridge.panel import Display, Mood

# A panel blinks all its lights for the last two. That must not hide a spot that works.
_MOODS = Mood.SURE, Mood.UNKNOWN, Mood.UNAVAILABLE


class Displays:
    """Combines the spots' wishes into one display. A light or an output is on if any spot asks for it. Thread-safe."""

    def __init__(self, show: Callable[[Display], None]) -> None:
        self._show, self._lock = show, threading.Lock()
        self._wanted: dict[str, tuple[Display, bool]] = {}
        self._job_lights: frozenset[int] = frozenset()
        self._shown: Display | None = None

    def set(self, spot: str, has_buttons: bool, display: Display | None) -> None:
        """Give a spot's wish, or None while it has no say. Spots with buttons decide the mood, if there are any."""
        with self._lock:
            if display:
                self._wanted[spot] = display, has_buttons
            else:
                self._wanted.pop(spot, None)
            self._update()

    def set_job_lights(self, lights: frozenset[int]) -> None:
        """Light the buttons of the job that is chosen."""
        with self._lock:
            self._job_lights = lights
            self._update()

    def _update(self) -> None:
        displays = [display for display, _ in self._wanted.values()]
        deciding = [display for display, has_buttons in self._wanted.values() if has_buttons] or displays
        joined = Display(
            min((each.mood for each in deciding), key=_MOODS.index, default=Mood.UNAVAILABLE),
            self._job_lights.union(*(each.lights for each in displays)),
            frozenset[int]().union(*(each.outputs for each in displays)),
        )
        if joined != self._shown:
            self._shown = joined
            self._show(joined)
