"""Tells where two thumbnails differ."""

import numpy as np
from numpy.typing import NDArray

Thumbnail = NDArray[np.float32]
"""A region in a few pixels of colour."""

# Of 255 levels. A thumbnail's pixel is the mean of many, so sensor noise stays far below this.
_THRESHOLD = 20


def changed(thumbnail: Thumbnail, reference: Thumbnail, *, any_light: bool = False) -> NDArray[np.bool_]:
    """A mask of the pixels that differ from the reference.

    With `any_light`, a cloud or the camera's exposure that dims or lifts everything is no change.
    """
    if any_light:
        # Beyond these bounds it is more likely something that fills the picture.
        gain = np.median((thumbnail.sum(axis=2) + 3) / (reference.sum(axis=2) + 3))
        reference = reference * np.float32(np.clip(gain, 0.6, 1.6))
    return np.asarray(np.abs(thumbnail - reference).max(axis=2) > _THRESHOLD)
