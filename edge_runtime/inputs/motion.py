"""Tells where two thumbnails differ."""

import numpy as np
from numpy.typing import NDArray

Thumbnail = NDArray[np.float32]
"""A region in a few pixels of colour."""

THRESHOLD = 20
"""Of 255 levels. A thumbnail's pixel is the mean of many, so sensor noise stays far below this."""


def difference(thumbnail: Thumbnail, reference: Thumbnail) -> NDArray[np.float32]:
    """For each pixel, the largest difference in any colour."""
    each = np.abs(thumbnail - reference)
    return np.asarray(np.maximum(np.maximum(each[..., 0], each[..., 1]), each[..., 2]))  # Faster than `max`.


def relit(reference: Thumbnail, thumbnail: Thumbnail) -> Thumbnail:
    """The reference, made as much brighter or darker as most of the thumbnail is."""
    gain = np.median((thumbnail.sum(axis=-1) + 3) / (reference.sum(axis=-1) + 3))
    # Beyond these bounds it is more likely something that fills the picture.
    return reference * np.float32(np.clip(gain, 0.6, 1.6))


def changed(thumbnail: Thumbnail, reference: Thumbnail, *, any_light: bool = False) -> NDArray[np.bool_]:
    """A mask of the pixels that differ from the reference.

    With `any_light`, a cloud or the camera's exposure that dims or lifts everything is no change.
    """
    return difference(thumbnail, relit(reference, thumbnail) if any_light else reference) > THRESHOLD
