"""Camera frames of 1080p with a fine texture in one small place, which only the full resolution shows."""

import io

import numpy as np
from PIL import Image

TEXTURES = "across", "down", "rising", "falling"

SPOT = 0.5, 0.4, 0.1, 0.18
"""The region, as left, top, width and height: 192 × 194 pixels."""

NUDGED = 0.5 + 2 / 1920, *SPOT[1:]

FAINT = {"contrast": 6, "grain": 20, "apart": 24}
"""Stripes that grain hides, so that a reduced copy shows them better than the camera does."""


def texture_frame(seed, contrast=40, grain=6, apart=3):
    """A frame and its label. With stripes 3 pixels apart, a third of the resolution shows none."""
    rng, kind = np.random.default_rng(seed), seed % len(TEXTURES)
    y, x = np.mgrid[:230, :230]
    angle = np.radians([90, 0, 45, 135][kind] + rng.normal(0, 6))
    wave = np.sin(
        2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / (apart * rng.uniform(1, 1.5)) + rng.uniform(0, 7)
    )
    shade = contrast * rng.uniform(0.5, 1) * wave + rng.normal(0, grain, wave.shape)
    patch = (rng.uniform(100, 150, 3) + shade[..., None]).clip(0, 255).astype(np.uint8)
    frame = Image.new("RGB", (1920, 1080), (70, 80, 90))
    frame.paste(Image.fromarray(patch), (941, 414))
    return frame, TEXTURES[kind]


def as_mjpeg(frame):
    frame.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
