"""Public sets of good and defective parts, and seeded draws from them. It needs only NumPy and Pillow."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

TAUGHT, LABELLED = 50, 10

_GOOD, _BAD = 150, 80


@dataclass(frozen=True)
class Draw:
    """Places in a set's lists of pictures."""

    taught: list[int]
    fresh: list[int]
    labelled: list[int]
    unlabelled: list[int]


class Parts:
    """Up to 150 good and 80 defective pictures of one set. `mask_of` gives where a picture's defects are."""

    def __init__(self, name, good, bad, mask_of=None):
        rng = np.random.default_rng(0)
        self.name, self.mask_of = name, mask_of
        self.good, self.bad = (
            [paths[place] for place in rng.permutation(len(paths))[:most]]
            for paths, most in ((sorted(good), _GOOD), (sorted(bad), _BAD))
        )

    def draw(self, seed, taught=TAUGHT):
        rng = np.random.default_rng([1, seed])
        good, bad = (rng.permutation(len(paths)).tolist() for paths in (self.good, self.bad))
        return Draw(good[:taught], good[taught:], bad[:LABELLED], bad[LABELLED:])


def bottle(folder):
    """MVTec AD's `bottle` folder (Bergmann et al.)."""

    def mask_of(path):
        return np.asarray(Image.open(folder / "ground_truth" / path.parent.name / f"{path.stem}_mask.png")) > 0

    bad = [path for path in folder.glob("test/*/*.png") if path.parent.name != "good"]
    return Parts("bottle", folder.glob("*/good/*.png"), bad, mask_of)


def kolektor(folder):
    """KolektorSDD (Tabernik et al.), as `images` with polygons in `labels`."""

    def polygons(path):
        lines = (folder / "labels" / path.parent.name / f"{path.stem}.txt").read_text().splitlines()
        return [np.array(line.split()[1:], float).reshape(-1, 2) for line in lines if line.strip()]

    def mask_of(path):
        mask = Image.new("1", Image.open(path).size)
        for polygon in polygons(path):
            ImageDraw.Draw(mask).polygon((polygon * mask.size).ravel().tolist(), fill=1)
        return np.asarray(mask)

    paths = list(folder.glob("images/*/*.jpg"))
    bad = [path for path in paths if polygons(path)]
    return Parts("kolektor", set(paths) - set(bad), bad, mask_of)


def tiles(folder):
    """Magnetic tiles (Huang et al.)."""

    def mask_of(path):
        return np.asarray(Image.open(path.with_suffix(".png")).convert("L")) > 127

    good = list(folder.glob("MT_Free/Imgs/*.jpg"))
    return Parts("tiles", good, set(folder.glob("MT_*/Imgs/*.jpg")) - set(good), mask_of)


def boards(folder):
    """DeepPCB's `PCBData` folder (Tang et al.), of which the largest group is used."""

    def mask_of(path):
        mask = np.zeros(Image.open(path).size[::-1], bool)
        boxes = path.parent.with_name("20085_not") / path.name.replace("_test.jpg", ".txt")
        for left, top, right, bottom, _ in np.loadtxt(boxes, int, ndmin=2):
            mask[top:bottom, left:right] = True
        return mask

    group = folder / "group20085" / "20085"
    return Parts("boards", group.glob("*_temp.jpg"), group.glob("*_test.jpg"), mask_of)


def cells(folder):
    """The monocrystalline solar cells of ELPV (Buerhop-Lutz, Deitsch et al.) that are surely good or surely not."""
    rows = [line.split() for line in (folder / "labels.csv").read_text().splitlines()]
    good, bad = ([folder / path for path, *facts in rows if facts == [odds, "mono"]] for odds in ("0.0", "1.0"))
    return Parts("cells", good, bad)


READERS = {reader.__name__: reader for reader in (bottle, kolektor, tiles, boards, cells)}


def add_options(parser):
    for name, reader in READERS.items():
        parser.add_argument(f"--{name}", type=Path, help=reader.__doc__)
    parser.add_argument("--draws", type=int, default=5)


def chosen(options):
    return [reader(getattr(options, name)) for name, reader in READERS.items() if getattr(options, name)]


def auroc(good, bad):
    """The chance, in percent, that a defective picture scores above a good one."""
    above = np.sign(np.subtract.outer(bad, good))
    return float(50 + 50 * above.mean())
