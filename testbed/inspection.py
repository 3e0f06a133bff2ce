"""Drawn scenes that differ in one small place: parts on a belt, a garage door and a still yard."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

SIZE = 640, 480

_BELT = 52, 60, 58

HOLE = 38
"""The radius of a hole that covers 1.5% of the frame."""


def plate(seed, hole=0, scratch=False, at=None):
    """A machined plate, no two in quite the same place or light. A flaw is `at` a point, or else anywhere."""
    rng = np.random.default_rng([0, seed])
    image = _grained(_BELT, 0)
    left, top = np.array([140, 100]) + rng.integers(-12, 13, 2)
    grey = rng.integers(160, 185)
    image.paste(_grained((grey, grey + 3, grey + 8), seed + 1).crop((0, 0, 360, 280)), (left, top))
    draw = ImageDraw.Draw(image)
    for x, y in ((30, 30), (330, 30), (30, 250), (330, 250)):
        _disc(draw, left + x, top + y, 12, (95, 98, 105))
    x, y = np.multiply(at, SIZE) if at else (left + rng.uniform(90, 270), top + rng.uniform(70, 210))
    if hole:
        _disc(draw, x, y, hole, _BELT)
    if scratch:
        across, down = 35 * np.cos(angle := rng.uniform(0.2, 1.2)), 35 * np.sin(angle)
        draw.line([x - across, y - down, x + across, y + down], (grey - scratch,) * 3, 3)
    return photographed(image, rng, light=0.08)


def flange(seed):
    """A second type of part for the same belt."""
    rng = np.random.default_rng([1, seed])
    draw = ImageDraw.Draw(image := _grained(_BELT, 0))
    x, y = np.array([320, 240]) + rng.integers(-12, 13, 2)
    _disc(draw, x, y, 150, (190, 160, 90))
    _disc(draw, x, y, 45, _BELT)
    return photographed(image, rng, light=0.08)


def empty_belt(seed):
    return photographed(_grained(_BELT, 0), np.random.default_rng([2, seed]), light=0.08)


def garage(seed, up, light=0.35):
    """A door that is a share of the way `up`, in light that is brighter or darker, tinted and sloping."""
    draw = ImageDraw.Draw(image := _grained((170, 120, 100), 1))
    for y in range(0, 400, 20):
        draw.line([0, y, 640, y], (200, 190, 175), 2)
        for x in range(y % 40, 640, 40):
            draw.line([x, y, x, y + 20], (200, 190, 175), 2)
    draw.rectangle([0, 400, 640, 480], (120, 120, 118))
    draw.rectangle([120, 100, 520, 400], (38, 36, 40))
    draw.rounded_rectangle([200, 270, 440, 375], 25, (110, 30, 30))
    draw.rectangle([215, 370, 255, 398], (12, 12, 12))
    draw.rectangle([385, 370, 425, 398], (12, 12, 12))
    for bottom in np.arange(400 - 300 * up, 101, -60):
        draw.rectangle([120, max(bottom - 60, 100), 520, bottom], (225, 225, 220), (150, 150, 148), 2)
    return photographed(image, np.random.default_rng([3, seed]), light)


def yard(seed, thing=None, light=0.0):
    """A still scene, in which only the sensor's noise changes. `thing` is where a 16 px object lies."""
    image = garage(0, 0, light=0).copy()
    if thing:
        x, y = np.multiply(thing, SIZE)
        ImageDraw.Draw(image).rectangle([x - 8, y - 8, x + 7, y + 7], (40, 70, 160))
    return photographed(image, np.random.default_rng([4, seed]), light)


def mat(seed, spot=None, colour=(240, 240, 240)):
    """A small checked mat, which is quick to draw. `spot` is the middle of a fleck on it."""
    rng = np.random.default_rng([6, seed])
    checks = (np.indices((192, 192)) // 24).sum(axis=0) % 2
    pixels = np.where(checks[..., None], (150, 90, 40), (170, 150, 50)) + rng.normal(0, 25, (24, 24, 3)).repeat(
        8, 0
    ).repeat(8, 1)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if spot:
        _disc(ImageDraw.Draw(image), 192 * spot[0], 192 * spot[1], 14, colour)
    return image


def photographed(image, rng, light):
    """With a sensor's noise, and in light that differs by up to this share."""
    gain = 1 + light * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 3))
    slope = 1 + light * rng.uniform(-0.5, 0.5) * np.linspace(-1, 1, image.width)[:, None]
    noise = np.roll(_noise(), rng.integers(0, SIZE[::-1]), (0, 1))
    return Image.fromarray((np.asarray(image) * (gain * slope).astype("f4") + noise).clip(0, 255).astype(np.uint8))


@cache
def _noise():
    return np.random.default_rng(0).normal(0, 3, (*SIZE[::-1], 3)).astype("f4")


def _grained(colour, seed):
    grain = np.random.default_rng([5, seed]).normal(0, 4, (120, 40, 1))
    return Image.fromarray((grain + colour).clip(0, 255).astype(np.uint8)).resize(SIZE, Image.Resampling.BILINEAR)


def _disc(draw, x, y, radius, colour):
    draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
