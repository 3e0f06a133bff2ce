"""What a fixed camera sees when nothing is there, and so what stands out from that."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edge_runtime.inputs.blobs import Blob, Mask, dilate, erode, find_blobs
from edge_runtime.inputs.motion import THRESHOLD, Thumbnail, changed, difference

# The seconds in which the background follows the daylight, and learns how restless each pixel is.
_MEMORY = 5.0

# A restless pixel must differ by this many times its usual difference.
_SWINGS = 3.0

# An object that had joined the background has moved once it lays bare this share of what it covered.
_UNCOVERED = 0.15

_WHITE = 245


class Background:
    """The empty scene. It follows the light, tolerates what sways, and remembers what lies under a still object."""

    def __init__(self, thumbnail: Thumbnail, least: float) -> None:
        """`least` is the number of pixels of the smallest object."""
        self._least = least
        self._scene, self._under = thumbnail.copy(), thumbnail.copy()
        self._covered = np.zeros(thumbnail.shape[:2], dtype=bool)
        self._swing = np.zeros(thumbnail.shape[:2], dtype=np.float32)
        self._occupied = self._covered.copy()

    def subtract(self, thumbnail: Thumbnail, elapsed: float) -> list[Blob]:
        """The objects in a thumbnail, the largest first. The rest of it goes into the background."""
        gain = self._gain(thumbnail)
        self._uncover(thumbnail, gain)
        blobs = self._blobs(thumbnail, self._expected(thumbnail, gain))
        if lit := [each for each in blobs if is_light(each, thumbnail, self._scene)]:
            for blob in lit:
                self._relight(blob, thumbnail, gain)
            blobs = self._blobs(thumbnail, self._expected(thumbnail, gain))
        expected, objects = self._expected(thumbnail, gain), []
        for blob in blobs:
            if is_light(blob, thumbnail, expected) or is_swaying(blob, thumbnail, expected):
                continue
            if is_ghost(blob, thumbnail, expected):
                around = dilate(blob.mask)
                self._scene[around], expected[around] = thumbnail[around] / gain, thumbnail[around]
                self._covered[around] = False
            elif has_edges(blob, thumbnail, expected):
                objects.append(blob)
        self._learn(thumbnail, expected, gain, objects, elapsed)
        return objects

    def absorb(self, blob: Blob, thumbnail: Thumbnail) -> None:
        """Let an object of the latest thumbnail join the background, until it moves again."""
        gain, around = self._gain(thumbnail), dilate(blob.mask)
        fresh = around & ~self._covered
        self._under[fresh] = self._scene[fresh]
        self._scene[around] = thumbnail[around] / gain
        self._covered |= around

    def _gain(self, thumbnail: Thumbnail) -> NDArray[np.float32]:
        """How much brighter each colour is than in the background, by a cloud, exposure or white balance."""
        free = ~self._occupied[::2, ::2]
        if free.mean() < 0.1:
            return np.ones(3, dtype=np.float32)
        gain = _ratio(thumbnail[::2, ::2][free], self._scene[::2, ::2][free])
        likely = gain.clip(0.6, 1.6)
        # Beyond these bounds it is something that fills the picture, unless the scene still shows.
        return gain if (gain == likely).all() or is_light(Blob(~self._occupied), thumbnail, self._scene) else likely

    def _expected(self, thumbnail: Thumbnail, gain: NDArray[np.float32]) -> Thumbnail:
        expected = np.minimum(self._scene * gain, 255)
        # What was burnt out, such as the sky, may stay so in less light.
        return np.asarray(np.where(self._scene > _WHITE, np.maximum(expected, thumbnail), expected))

    def _relight(self, blob: Blob, thumbnail: Thumbnail, gain: NDArray[np.float32]) -> None:
        """Give the background a patch of sun or shade, with its soft edge, and without a bird that sits in it."""
        middle = _ratio(thumbnail[blob.mask], self._scene[blob.mask] * gain)
        around, depth = dilate(dilate(blob.mask)), float(middle.mean())
        now, before = thumbnail[around], self._scene[around] * gain
        own = (now.sum(axis=1) + 3) / (before.sum(axis=1) + 3)
        each = own.clip(min(depth**2, 0.9), max(depth**2, 1.1))[:, None]
        is_same_colour = difference(now, before * each) < THRESHOLD / 2
        self._scene[around] *= np.where(is_same_colour[:, None], each, np.where(blob.mask[around, None], middle, 1))

    def _blobs(self, thumbnail: Thumbnail, expected: Thumbnail) -> list[Blob]:
        mask = difference(thumbnail, expected) > np.maximum(THRESHOLD, _SWINGS * self._swing)
        # Specks and threads are noise, rain or twigs, except next to something solid, where they are a tail or a leg.
        solid = dilate(erode(mask))
        return _joined(find_blobs(mask & dilate(dilate(solid)), self._least / 4), self._least)

    def _uncover(self, thumbnail: Thumbnail, gain: NDArray[np.float32]) -> None:
        if not self._covered.any():
            return
        bare = changed(thumbnail, self._scene * gain) & ~changed(thumbnail, self._under * gain)
        for blob in find_blobs(self._covered):
            if bare[blob.mask].mean() >= _UNCOVERED:
                self._scene[blob.mask], self._covered[blob.mask] = self._under[blob.mask], False

    def _learn(
        self, thumbnail: Thumbnail, expected: Thumbnail, gain: NDArray[np.float32], objects: list[Blob], elapsed: float
    ) -> None:
        self._occupied = np.zeros_like(self._occupied)
        for blob in objects:
            self._occupied |= blob.mask
        self._occupied = dilate(dilate(self._occupied))
        share = 1 - math.exp(-elapsed / _MEMORY)
        # One thumbnail after a long calm says little about how restless a pixel is, or about what has just flown in.
        step, differences = min(share, 0.1), difference(thumbnail, expected)
        self._swing *= 1 - share
        self._swing += step * differences * ~self._occupied
        shares = np.where(self._occupied, 0, np.where(differences > THRESHOLD, step, share)).astype(np.float32)
        self._scene += share * (expected - self._scene) + shares[..., None] * (thumbnail - expected)
        self._under *= 1 + share * (gain - 1)


def is_light(blob: Blob, thumbnail: Thumbnail, scene: Thumbnail) -> bool:
    """Whether a blob is a shadow or a patch of sun: the scene's own texture shows through it."""
    inside = erode(blob.mask)
    now, before = (_steps(np.log(each.sum(axis=2) + 30), inside, inside) for each in (thumbnail, scene))
    if len(now) < 20:
        return False
    # Clipped, so that the outline of one bird does not outweigh the texture all around it.
    now, before = now.clip(-0.1, 0.1), before.clip(-0.1, 0.1)
    return bool(now @ before > 0.75 * np.linalg.norm(now) * np.linalg.norm(before) + 1e-4 * len(now))


def is_swaying(blob: Blob, thumbnail: Thumbnail, scene: Thumbnail) -> bool:
    """Whether a blob is a piece of the scene that has shifted a little: nearly all its colours were close by."""
    rows, columns = np.nonzero(blob.mask)
    stride = 1 + len(rows) // 200
    rows, columns = rows[::stride], columns[::stride]
    colours, (height, width) = thumbnail[rows, columns], blob.mask.shape
    shifts = np.array(list(product(range(-2, 3), repeat=2)))
    nearby = scene[(rows + shifts[:, :1]).clip(0, height - 1), (columns + shifts[:, 1:]).clip(0, width - 1)]
    return bool((difference(nearby, colours).min(axis=0) > THRESHOLD).mean() < 0.25)


def is_ghost(blob: Blob, thumbnail: Thumbnail, scene: Thumbnail) -> bool:
    """Whether a blob is the place that something has left: its outline is in the scene, and not in the thumbnail."""
    now, before = (np.abs(_steps(each, blob.mask, ~blob.mask)).sum() for each in (thumbnail, scene))
    return bool(now < 0.6 * before)


def has_edges(blob: Blob, thumbnail: Thumbnail, scene: Thumbnail) -> bool:
    """Whether a blob brings sharp edges of its own, as a thing does and a soft shadow on a bare wall does not."""
    around = dilate(blob.mask)
    now, before = (np.abs(_steps(each, around, around)).max(axis=1) for each in (thumbnail, scene))
    return bool((now > 1.5 * before + THRESHOLD).sum() >= min(2 * math.sqrt(blob.area), 40))


def _steps(values: NDArray[np.float32], one: Mask, other: Mask) -> NDArray[np.float32]:
    """The differences between pixels that are two apart, with one in each mask. An edge is blurred over two pixels."""
    found = []
    for first, second in ((np.s_[:-2, :], np.s_[2:, :]), (np.s_[:, :-2], np.s_[:, 2:])):
        pairs = (one[first] & other[second]) | (other[first] & one[second])
        found.append(values[first][pairs] - values[second][pairs])
    return np.concatenate(found)


def _ratio(colours: NDArray[np.float32], reference: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.median((colours + 1) / (reference + 1), axis=0), dtype=np.float32)


def _joined(blobs: list[Blob], least: float) -> list[Blob]:
    """The blobs, with each scrap joined to a much larger one beside it: part of a bird may look like the scene."""
    wholes: list[Blob] = []
    for blob in blobs:
        for place, whole in enumerate(wholes):
            if blob.area < whole.area / 3 and blob.bounds.gap(whole.bounds) < 0.03:
                wholes[place] = Blob(whole.mask | blob.mask)
                break
        else:
            wholes.append(blob)
    return [each for each in wholes if each.area >= least]
