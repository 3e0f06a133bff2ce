"""Finds the parts on a belt in thumbnails, in which the belt runs from side to side."""

from collections import deque

import numpy as np
from PIL import Image, ImageFilter

from edge_runtime.inputs.blobs import Blob, Bounds, Mask, dilate, find_blobs
from edge_runtime.inputs.motion import Thumbnail, changed, relit

STRIPE = np.s_[:, 22:26]

FINER = 4
"""How many times finer the thumbnail for `Barrier.outline` is."""

_ADAPTATION = 0.05

# Blocked through this many seconds of movement, the barrier has a wrong idea of the empty belt.
_RELEARN = 3.0
_SAMPLES = 200

# Fewer pixels are dust.
_LEAST = 3


def lengthwise(thumbnail: Thumbnail, belt: str) -> Thumbnail:
    """A thumbnail of a `horizontal` or a `vertical` belt, turned so that the belt runs from side to side."""
    return thumbnail if belt == "horizontal" else thumbnail.swapaxes(0, 1)


class Barrier:
    """A light barrier in software: a stripe across the belt, in the middle of the region."""

    def __init__(self, motion: float, thumbnail: Thumbnail) -> None:
        """`motion` is the share of the stripe that a part covers. The thumbnail is taken for the empty belt."""
        self._motion, self._belt = motion, thumbnail.copy()
        self._blocked: deque[Thumbnail] = deque(maxlen=_SAMPLES)
        self._moved, self._last_at = 0.0, 0.0
        self._stuck: Mask = np.zeros(thumbnail.shape[:2], dtype=bool)

    @property
    def is_blocked(self) -> bool:
        """Whether something lies on the stripe."""
        return bool(self._blocked)

    def is_broken_by(self, thumbnail: Thumbnail, at: float) -> bool:
        """Whether a part's front edge has just reached the stripe. It is true once for each part."""
        elapsed, self._last_at = at - self._last_at, at
        differs = changed(thumbnail, self._belt, any_light=True)
        covered = differs[STRIPE].mean()
        # It takes less to keep the barrier blocked than to break it, so that an edge cannot count twice.
        if covered < self._motion / (2 if self._blocked else 1):
            self._belt[~differs] += _ADAPTATION * (thumbnail - self._belt)[~differs]
            if differs.any():
                self._mend(thumbnail, differs)
            self._blocked.clear()
            return False
        self._blocked.append(thumbnail)
        if len(self._blocked) == 1:
            self._moved = 0.0
            return True
        if changed(thumbnail, self._blocked[-2]).mean() >= self._motion / 10:  # A halted belt is no fault.
            self._moved += elapsed
        if self._moved > _RELEARN:
            self._belt, self._moved = np.median(np.array(self._blocked), axis=0), 0.0
        return False

    def parts(self, thumbnail: Thumbnail) -> list[Blob]:
        """Everything that lies on the belt, the largest first."""
        belt = self._lit(thumbnail)
        return find_blobs(changed(thumbnail, belt) & changed(thumbnail, _along(belt)), _LEAST)

    def outline(self, part: Blob, thumbnail: Thumbnail, fine: Thumbnail) -> Bounds:
        """The box around a part to a fraction of a pixel, so that its crop does not jump with the thumbnail's grid."""
        size = fine.shape[1], fine.shape[0]
        belt = _image(self._lit(thumbnail)).resize(size, Image.Resampling.BILINEAR)
        # As blurred as the belt's picture is, but alike wherever the part lies.
        blurred = _image(fine).filter(ImageFilter.BoxBlur((FINER - 1) / 2))
        mask = changed(np.asarray(blurred, dtype=np.float32), np.asarray(belt, dtype=np.float32))
        mask &= dilate(part.mask).repeat(FINER, axis=0).repeat(FINER, axis=1)
        return Bounds.of(mask) if mask.any() else part.bounds

    def _lit(self, thumbnail: Thumbnail) -> Thumbnail:
        """The empty belt in the thumbnail's light. A part that fills half of the picture must not pass for light."""
        return min(self._belt, relit(self._belt, thumbnail), key=lambda belt: int(changed(thumbnail, belt).sum()))

    def _mend(self, thumbnail: Thumbnail, differs: Mask) -> None:
        """With the stripe clear, put right the rest of the empty belt. The stripe itself is left as it is."""
        # A part that was in view at the start has left a ghost, where there is now the same belt as on the stripe.
        wrong = differs & ~changed(thumbnail, _along(thumbnail))
        if len(self._blocked) > 2:
            # What has not moved while two parts went by is not on the belt.
            stuck = differs & ~np.any([changed(each, thumbnail) for each in self._blocked], axis=0)
            wrong, self._stuck = wrong | (stuck & self._stuck), stuck
        wrong[STRIPE] = False
        self._belt[wrong] = thumbnail[wrong]


def _along(thumbnail: Thumbnail) -> Thumbnail:
    """The stripe's colour in each row, which a bare belt has along its whole length."""
    return np.asarray(thumbnail[STRIPE].mean(axis=1, keepdims=True))


def _image(thumbnail: Thumbnail) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(thumbnail.clip(0, 255).round(), dtype=np.uint8))
