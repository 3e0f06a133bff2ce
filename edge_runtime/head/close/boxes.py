"""Turns a heat map into boxes around the places that stand out."""

import numpy as np

from edge_runtime.head.close.model import Floats
from edge_runtime.inputs.blobs import Bounds, label
from edge_runtime.region import WHOLE
from edge_runtime.results.answers import Box

_MOST = 5

# A network spreads a defect over the cells around it. The box ends where the heat has fallen to this share.
_EDGE = 0.5

# Beside the hottest place, one that is this much cooler is only its glow.
_GLOW = 0.2


def boxes(heat: Floats) -> list[Box]:
    """The hottest place, and any others above 1, in fractions of the map."""
    left, found = np.ones(heat.shape, bool), list[Box]()
    least = min(max(1.0, _GLOW * heat.max()), heat.max())
    while len(found) < _MOST and (heat[left] >= least).any():
        hottest = np.where(left, heat, -np.inf).argmax()
        regions = label(heat >= _EDGE * heat.flat[hottest])
        place = regions == regions.flat[hottest]
        if left[place].all():  # Otherwise it is the slope of a hotter place.
            found.append(Bounds.of(place).in_frame(WHOLE))
        left &= ~place
    return found
