"""Keeps a Raspberry Pi's ribbon camera on the view that its spots were taught with."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from edge_runtime.daemon.config.settings import CameraSettings
from edge_runtime.errors import StorageError
from edge_runtime.inputs.cameras.sensor import FULL_VIEW, cropped_view
from edge_runtime.learner.learner import Learner

log = logging.getLogger(__name__)


class ViewKeeper:
    """One camera's view: the configured one, or else the one that its spots have, or else the whole sensor."""

    def __init__(self, camera: CameraSettings) -> None:
        self._camera, self._waiting = camera, dict[str, Learner]()
        self._view: str | None = None

    def admit(self, name: str, learner: Learner) -> None:
        """Take in a spot of this camera. Before `settle`, it has a say in the view."""
        if self._view:
            self._record(name, learner, self._view)
        else:
            self._waiting[name] = learner

    def settle(self) -> CameraSettings:
        """Choose the view, note it in the spots, and return the camera's settings with it."""
        taught = (view for learner in self._waiting.values() if (view := self._view_of(learner)))
        self._view = view = self._camera.view or next(taught, FULL_VIEW)
        for name, learner in self._waiting.items():
            self._record(name, learner, view)
        self._waiting = {}
        if view not in (FULL_VIEW, self._camera.view):
            log.warning(
                "%s stays at %s, as its examples were taken, which may be a crop. For the whole sensor, set the "
                "camera's view to 'full' and teach again.",
                self._camera.source,
                view,
            )
        return replace(self._camera, view=view)

    def _view_of(self, learner: Learner) -> str | None:
        """Examples from a camera with no view on record were taken with whatever `rpicam-vid` picked."""
        return learner.camera_view() or (cropped_view(self._camera) if learner.framing().looks else None)

    def _record(self, name: str, learner: Learner, view: str) -> None:
        if (own := self._view_of(learner)) not in (None, view) and learner.framing().looks:
            log.warning("The spot '%s' was taught with the view %s, and now gets %s. Teach it again.", name, own, view)
            if not self._camera.view:  # Nobody asked for the change, so a later start may yet take it back.
                view = str(own)
        with suppress(StorageError):  # A full disk takes no examples either.
            learner.set_camera_view(view)
