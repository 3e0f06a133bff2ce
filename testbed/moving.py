"""Drawn scenes in which things move, a feeder and a belt, and a replay of them through a decider."""

import random
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edge_runtime.daemon import events
from edge_runtime.daemon.config.settings import Output, PartsMode, SpotSettings
from edge_runtime.daemon.sorter import Sorter
from edge_runtime.daemon.spot.modes.decider import FrameClassifier, Showing
from edge_runtime.daemon.spot.modes.parts import PartWatcher
from edge_runtime.daemon.spot.modes.passing import PartFollower
from edge_runtime.daemon.spot.routing import Routing
from edge_runtime.inputs.cameras import Frame
from edge_runtime.inputs.cameras.decoder import FrameDecoder
from edge_runtime.inputs.cameras.source import EncodedFrame
from testbed.samples import encoded

SIZE = 640, 480

# The colours of body, breast and head.
SPECIES = {
    "robin": ((120, 85, 50), (235, 100, 30), (130, 90, 55)),
    "tit": ((70, 110, 190), (240, 220, 50), (245, 245, 245)),
    "blackbird": ((25, 25, 30), (35, 35, 40), (20, 20, 22)),
}

LEFT, MIDDLE, RIGHT = (150, 300), (320, 300), (490, 300)
"""Places on the perch."""

_GRAIN = np.random.default_rng(0).normal(0, 4, (SIZE[1] + 32, SIZE[0] + 32, 3)).astype(np.float32)


@cache
def garden(seed=0):
    """Foliage behind a perch."""
    rng, image = random.Random(seed), Image.new("RGB", SIZE, (110, 150, 100))
    draw = ImageDraw.Draw(image)
    for _ in range(900):
        x, y, radius, shade = rng.uniform(0, 640), rng.uniform(0, 480), rng.uniform(6, 24), rng.randrange(-35, 45)
        draw.ellipse([x - radius, y - radius / 2, x + radius, y + radius / 2], (105 + shade, 150 + shade, 95 + shade))
    draw.rectangle([40, 335, 600, 350], (175, 160, 135))
    return image.filter(ImageFilter.GaussianBlur(1.5))


@cache
def bird(species, seed=0, width=120):
    """A bird with a clear ground. No two seeds give the same."""
    rng, image = random.Random(f"{species} {seed}"), Image.new("RGBA", (360, 270))
    body, breast, head = (tuple(level + rng.randrange(-10, 11) for level in each) for each in SPECIES[species])
    draw, nod = ImageDraw.Draw(image), rng.randrange(0, 30)
    draw.polygon([(0, 150 + nod), (0, 200 + nod), (120, 200), (120, 130)], body)
    draw.ellipse([70, 70, 300, 250], body)
    draw.pieslice([70, 70, 300, 250], -35, 110, breast)
    for feather in range(5):
        draw.line([90 + 8 * feather, 190 - 6 * feather, 190 + 8 * feather, 140 - 9 * feather], (60, 55, 50), 4)
    draw.ellipse([215, nod, 325, 110 + nod], head)
    draw.polygon([(318, 42 + nod), (360, 58 + nod), (318, 72 + nod)], (230, 170, 30))
    draw.ellipse([282, 34 + nod, 300, 52 + nod], "black", "white", 2)
    return image.resize((width, width * 3 // 4), Image.Resampling.LANCZOS)


def bird_photo(species, seed):
    """A close photograph from another garden, with a size, proportions and light of its own."""
    rng = random.Random(f"{species} {seed}")
    width, (x, y) = rng.randrange(100, 200), (rng.uniform(200, 440), rng.uniform(250, 330))
    scene = feeder((bird(species, 100 + seed, width), (x, y)), scene=garden(1 + seed % 4), light=rng.uniform(0.6, 1.2))
    across, down = (width * rng.uniform(0.55, 0.8) for _ in range(2))
    return filmed(scene, seed)(SIZE).crop((x - across, y - down, x + across, y + down))


def feeder(*things, scene=None, light=1.0):
    """The garden with each (picture, centre) in it. `light` is one factor, or one for each pixel."""
    image = (scene or garden()).copy()
    for sprite, (x, y) in things:
        corner = round(x - sprite.width / 2), round(y - sprite.height / 2)
        image.paste(sprite, corner, sprite if sprite.mode == "RGBA" else None)
    if np.any(light != 1):
        image = Image.fromarray((np.asarray(image) * np.atleast_3d(light)).clip(0, 255).astype(np.uint8))
    return image


def pecking(sprite, place, step):
    """A bird that stays at a place, and never keeps still."""
    return sprite, (place[0] + 9 * (step % 3 - 1), place[1] - 7 * (step % 2))


def filmed(image, step=0):
    """A picture as a camera sends it: with grain of its own, as a JPEG."""
    if image.size == SIZE:
        x, y = step * 7 % 32, step * 13 % 31
        pixels = np.asarray(image) + _GRAIN[y : y + SIZE[1], x : x + SIZE[0]]
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return EncodedFrame(encoded(image, "JPEG", quality=90))


def plate(width=400, height=240, *, hole=None, grey=200):
    """A part for the belt. `hole` is how far along it has one, from 0 at its front to 1 at its back."""
    image = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle([0, 0, width - 1, height - 1], height // 8, (grey, grey, grey + 8, 255))
    draw.rectangle([width * 0.35, height * 0.3, width * 0.65, height * 0.7], (grey - 50, grey - 45, grey - 30, 255))
    if hole is not None:
        x, radius = hole * width, height / 7
        draw.ellipse([x - radius, height / 2 - radius, x + radius, height / 2 + radius], (140, 60, 30, 255))
    return image


def conveyor(*things):
    """A dark belt with each (picture, centre) on it."""
    return feeder(*things, scene=Image.new("RGB", SIZE, (44, 62, 58)))


def carried(sprite, speed=20, across=240):
    """The frames of one part's way from the right to the left, at so many pixels a frame."""
    start = SIZE[0] + sprite.width // 2 + speed
    return [conveyor((sprite, (x, across))) for x in range(start, -sprite.width // 2 - 2 * speed, -speed)]


def holds(box, point):
    """Whether a point lies in a box of left, top, width and height."""
    return all(start <= at <= start + extent for start, extent, at in zip(box[:2], box[2:], point, strict=True))


class Replay:
    """Gives pictures to a decider as a camera's thread would, on a clock of its own."""

    def __init__(self, decider, learner, rate):
        self.decider, self.learner, self.rate, self.steps, self.results = decider, learner, rate, 0, []
        self._decoder = FrameDecoder()

    def play(self, pictures):
        for picture in pictures:
            self.step(filmed(picture, self.steps))
        return self

    def step(self, render):
        at, self.steps = self.steps / self.rate, self.steps + 1
        self.results += self.decider.step([Frame(at, render)], FrameClassifier(self.learner.model, self._decoder), at)
        self._decoder.finish()

    @property
    def visits(self):
        return [each for each in self.results if isinstance(each, events.Visit)]

    @property
    def subjects(self):
        """Each part or visit that was shown, in order."""
        return [each.subject for each in self.results if isinstance(each, Showing) and each.is_new]


class BeltReplay(Replay):
    """A belt with the motion trigger. With a `delay`, output 1 takes holes and output 2 is the safe one."""

    def __init__(self, learner, look, delay=1.0, rate=30, **parts):
        outputs = {1: Output(["hole"], delay), 2: Output([], delay)} if delay else {}
        mode = PartsMode(trigger="motion", **parts)
        settings = SpotSettings(buttons={1: "hole"}, outputs=outputs, safe_output=2 if delay else None, decide=mode)
        self.pulses, self.parts = [], []
        self.sorter = Sorter(self.pulses.append, self.parts.append, lambda: None)
        inspector = self.sorter.enrol("default", settings)
        inspector.routing = Routing(settings, learner.model)
        decider = PartWatcher(inspector) if look == "region" else PartFollower(inspector, crops=look == "object")
        super().__init__(decider, learner, rate)

    def step(self, render):
        self.sorter.expire(self.steps / self.rate, lambda _: "unavailable")
        super().step(render)

    @property
    def outcomes(self):
        return [each.label or each.outcome for each in self.parts]
