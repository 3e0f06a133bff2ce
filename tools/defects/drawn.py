"""The close look on what is drawn: a door under varied light, and how small a speck is found."""

import numpy as np
from PIL import Image, ImageDraw

from testbed.inspection import garage
from tools.defects import data
from tools.defects.bench import bench, means

DIAMETERS = 4, 6, 9, 13, 20, 30, 45


def door(options):
    def one_draw(presses, seed):
        closed, opened = ([(garage, 1000 + 100 * seed + 50 * up + n, up) for n in range(presses)] for up in (0, 1))
        with state.taught(closed=closed, open=opened):
            return {
                f"closed at {up:.0%} up": state.share([(garage, light, up) for light in range(40)], "closed")
                for up in (0, 0.15, 0.5)
            }

    with bench(options, [garage(0, 0)]) as state:
        for presses in (1, 5, 20):
            yield f"{presses} a class", means(one_draw(presses, seed) for seed in range(options.draws))


def specked(path, diameter, seed):
    """A real picture with one black speck somewhere."""
    image = Image.open(path).convert("RGB")
    x, y = np.random.default_rng(seed).uniform(0.15, 0.85, 2) * image.size
    ImageDraw.Draw(image).ellipse([x, y, x + diameter - 1, y + diameter - 1], "black")
    return image


def sizes(options):
    """On the first set. Specks are drawn on 20 good pictures that are never taught."""
    parts = data.chosen(options)[0]
    hosts, pool = parts.good[:20], parts.good[20:100]

    def one_draw(seed):
        with state.taught(ok=np.random.default_rng(seed).permutation(pool)[: data.TAUGHT]):
            return {
                f"{size} px": state.share([(specked, path, size, n) for n, path in enumerate(hosts)], None)
                for size in DIAMETERS
            } | {"with no speck": state.share(hosts, None)}

    with bench(options, pool[:15]) as state:
        yield f"{parts.name} at {state.learner.model.encoder.size}", means(map(one_draw, range(options.draws)))
