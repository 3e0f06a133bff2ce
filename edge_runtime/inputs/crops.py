"""Cuts a square around one object out of a frame."""

import math

import numpy as np
from PIL import Image

from edge_runtime.inputs.blobs import Bounds
from edge_runtime.region import Region

MARGIN = 0.1
"""What a crop adds on each side, as a share of the object's longer side."""

Corners = tuple[int, int, int, int]
"""Left, top, right and bottom, in a frame's pixels."""


def cut_out(frame: Image.Image, region: Region, bounds: Bounds, *, is_centred: bool) -> tuple[Image.Image, Corners]:
    """A square with the object and a margin, and where it lies in the frame. It shows nothing outside the region.

    At the region's edge it is moved inwards, and it is narrower only where the region is. With `is_centred`, an object
    that is clear of the edges stays in the middle, and the square is plain beyond the margin. So a long part looks the
    same wherever it lies across the belt.
    """
    left, top, right, bottom = region.box(frame.size)
    width, height = (bounds.right - bounds.left) * (right - left), (bounds.bottom - bounds.top) * (bottom - top)
    x, y = left + bounds.centre[0] * (right - left), top + bounds.centre[1] * (bottom - top)
    longer, across, down = max(width, height), _pixels(left, right), _pixels(top, bottom)
    margins = 2 * MARGIN * longer
    if not is_centred or bounds.is_cut:
        (x0, x1), (y0, y1) = _span(x, longer + margins, across), _span(y, longer + margins, down)
        return frame.crop((x0, y0, x1, y1)), (x0, y0, x1, y1)
    (x0, x1), (y0, y1) = _span(x, width + margins), _span(y, height + margins)
    inside = max(x0, across[0]), max(y0, down[0]), min(x1, across[1]), min(y1, down[1])
    (x0, x1), (y0, y1), seen = _span(x, longer + margins), _span(y, longer + margins), frame.crop(inside)
    square = Image.new("RGB", (x1 - x0, y1 - y0), _border_colour(seen))
    square.paste(seen, (inside[0] - x0, inside[1] - y0))
    return square, (x0, y0, x1, y1)


def _pixels(low: float, high: float) -> tuple[int, int]:
    return math.floor(low + 1e-6), math.ceil(high - 1e-6)


def _span(centre: float, length: float, limits: tuple[int, int] | None = None) -> tuple[int, int]:
    pixels = max(1, min(round(length), limits[1] - limits[0]) if limits else round(length))
    start = round(centre - pixels / 2)
    if limits:
        start = max(limits[0], min(start, limits[1] - pixels))
    return start, start + pixels


def _border_colour(image: Image.Image) -> tuple[int, ...]:
    pixels = np.asarray(image.convert("RGB"))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return tuple(np.median(border, axis=0).astype(int).tolist())
