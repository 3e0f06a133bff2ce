"""Draws a heat map and boxes over a picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edge_runtime.region import WHOLE, Region
from edge_runtime.results.answers import Box

# From clear, through yellow at the threshold, to red. The order shows in brightness too, for people who see no red.
_HEATS = [0.0, 0.6, 1.0, 2.0]
_COLOURS = np.array([[255, 240, 80, 0], [255, 240, 80, 0], [255, 190, 0, 110], [230, 20, 20, 150]])


def with_heat(
    image: Image.Image, heat: NDArray[np.float32] | None, where: Sequence[Box], region: Region = WHOLE
) -> Image.Image:
    """A copy of a picture with a heat map over its region, and with boxes that are in fractions of the picture."""
    image = image.copy()
    if heat is not None:
        left, top, right, bottom = map(round, region.box(image.size))
        # A glaring defect would otherwise turn the whole picture red.
        heat = heat / max(float(heat.max()) / _HEATS[-1], 1)
        smooth = np.asarray(
            Image.fromarray(heat).resize((4 * heat.shape[1], 4 * heat.shape[0]), Image.Resampling.BICUBIC)
        )
        layer = Image.fromarray(np.dstack([np.interp(smooth, _HEATS, each) for each in _COLOURS.T]).astype(np.uint8))
        layer = layer.resize((max(right - left, 1), max(bottom - top, 1)), Image.Resampling.BILINEAR)
        image.paste(layer, (left, top), layer)
    draw, line = ImageDraw.Draw(image), max(max(image.size) // 320, 1)
    for x, y, width, height in where:
        corners = np.array([x, y, x + width, y + height]) * (*image.size, *image.size)
        draw.rectangle(corners.tolist(), outline="black", width=2 * line)
        draw.rectangle(corners.tolist(), outline="white", width=line)
    return image
