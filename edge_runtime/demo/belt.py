"""Draws a conveyor of washers, no two alike."""

import math
import random
from functools import lru_cache

from PIL import Image, ImageDraw

KINDS = ("ok", "cracked", "rusty")

SIZE = 320, 240

_SPRITE = 200
_OVERSAMPLING = 2


def kind_of(part: int) -> str:
    """The kind of washer with this number. Those before 0 are good, and each three from then on hold one of each."""
    return "ok" if part < 0 else random.Random(part // 3).sample(KINDS, 3)[part % 3]


def picture(position: float) -> Image.Image:
    """What the camera sees. At a whole `position`, the part of that number is in the middle."""
    width, height = SIZE
    image = Image.new("RGB", SIZE, (44, 62, 58))
    draw = ImageDraw.Draw(image)
    for x in range(-round(position * width) % 40 - 40, width, 40):
        draw.line([x, 0, x, height], fill=(38, 54, 50), width=3)
    for top in (0, height - 10):
        draw.rectangle([0, top, width, top + 10], fill=(110, 114, 120))
    for part in {math.floor(position), math.ceil(position)}:
        sprite = _washer(part)
        corner = round((part - position) * width + (width - _SPRITE) / 2), (height - _SPRITE) // 2
        image.paste(sprite, corner, sprite)
    return image


@lru_cache(maxsize=8)
def _washer(part: int) -> Image.Image:
    rng = random.Random(f"washer {part}")
    side = _SPRITE * _OVERSAMPLING
    image = Image.new("RGBA", (side, side))
    draw = ImageDraw.Draw(image)
    centre = complex(side / 2 + rng.uniform(-20, 20), side / 2 + rng.uniform(-20, 20))
    outer = rng.uniform(0.33, 0.44) * side
    inner, grey = rng.uniform(0.3, 0.48) * outer, rng.randrange(150, 225)

    def at(radius: float, angle: float) -> complex:
        return centre + radius * complex(math.cos(angle), math.sin(angle))

    def disc(point: complex, radius: float, colour: tuple[int, ...]) -> None:
        draw.ellipse([point.real - radius, point.imag - radius, point.real + radius, point.imag + radius], colour)

    for ring in range(8):  # Turning marks.
        shade = grey + rng.randrange(-14, 14)
        disc(centre, outer - ring * (outer - inner) / 8, (shade, shade + 3, shade + 8, 255))
    angle = rng.uniform(0, math.tau)
    if kind_of(part) == "cracked":
        points = (at(inner + step * (outer - inner) / 4, angle + rng.uniform(-0.12, 0.12)) for step in range(-1, 6))
        crack = Image.new("1", image.size)  # Through a mask, since Pillow 13 draws no line in a clear colour.
        ImageDraw.Draw(crack).line([(point.real, point.imag) for point in points], 1, rng.randrange(8, 16))
        image.paste((0, 0, 0, 0), mask=crack)
    elif kind_of(part) == "rusty":
        for _ in range(rng.randrange(15, 60)):
            spot = at(rng.uniform(inner + 12, outer - 14), rng.gauss(angle, 0.8))
            disc(spot, rng.uniform(4, 14), (rng.randrange(130, 185), rng.randrange(60, 100), 35, 255))
    disc(centre, inner, (0, 0, 0, 0))
    return image.reduce(_OVERSAMPLING)
