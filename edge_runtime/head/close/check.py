"""One class's check of a picture, patch by patch. It depends on no other class, except to learn of its defects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.head.close.defects import OWN_SHARE, Defects, is_local
from edge_runtime.head.close.examples import ClassPatches, PatchExample
from edge_runtime.head.close.left_out import LEAST, LeftOut
from edge_runtime.head.close.model import Floats, Grid, PatchModel, peak, squares
from edge_runtime.head.close.tail import Tail

ENOUGH = 8
"""With fewer different examples, left-out scores say little, and each patch is also looked for among theirs."""

# The rest are squared distances between patches, as shares of a patch's energy.

# With n examples, a patch is odd this far from all of theirs: a + b / n + c · how far the whole picture is off.
_FAR, _FAR_OF_ONE, _FAR_GAIN = 0.48, 0.15, 1.2

# Noise and compression move a patch this far. Other light moves all patches, and some by this many times the rest,
# but none further than the last figure.
_NOISE, _LIGHT_GAIN, _MOST_BY_LIGHT = 0.035, 6.0, 0.4


@dataclass(frozen=True, slots=True, eq=False)
class Inspected:
    """What one class's check makes of one picture."""

    novelty: float
    heat: Floats
    """Rows × columns of squared distances, on a scale where the threshold is 1."""
    likeness: dict[str, float]
    """If one place stands out: how much it is like each class of defects, as a cosine."""


class ClassCheck:
    """A class's model with its thresholds. Immutable."""

    def __init__(self, patches: ClassPatches, rivals: Mapping[str, Sequence[PatchExample]]) -> None:
        """`rivals` are the classes that may turn out to be defects of this one."""
        sums, sample = patches.sums, patches.sample
        self.shape, self.mean, self.energy = sums.totals.shape, sums.mean, sums.energy
        self.different, self.model, self.defects = len(sample), None, None
        if len(sample) >= LEAST:
            left_out = LeftOut(patches)
            self.model, self.weights = left_out.model, left_out.weights
            self.different, self.tail = left_out.different, Tail(peak(left_out.maps))
            self.defects = Defects.learn(sums, left_out, self.tail, rivals)
            # An example is nearer to a mean that it is part of.
            offsets = [_offset(self._plain(grid)) for grid in left_out.grids[:16]]
            self._usual_offset = float(np.quantile(offsets, 0.9)) * (1 + 1 / (sums.count - 1)) ** 2
        self._few = np.array(sample[:ENOUGH]) if len(sample) < ENOUGH else None

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        few = 0 if self._few is None else self._few.nbytes
        return self.mean.nbytes + few + (self.model.means.nbytes + self.model.whitener.nbytes if self.model else 0)

    def inspect(self, grid: Grid, share: float, *, allow_noise: bool) -> Inspected:
        """Look at a picture, with a threshold that this share of the class's own pictures will exceed."""
        plain = self._plain(grid)
        findings = [self._by_model(self.model, grid, share, plain, _NOISE * allow_noise)] if self.model else []
        if self._few is not None:
            findings.append(self._by_neighbours(self._few, grid, plain))
        return max(findings, key=lambda each: each.novelty)

    def _by_model(self, model: PatchModel, grid: Grid, share: float, plain: Floats, noise: float) -> Inspected:
        (whitened,) = model.whitened(model.residuals([grid]))
        heat, scale, likeness = squares(whitened) * self.weights, self.tail.scale(share), {}
        novelty = float(scale(peak(heat)))
        if self.defects:
            taught, taught_scale = (
                self.defects.heat(whitened) * self.weights,
                self.defects.tail.scale(share * OWN_SHARE),
            )
            # What the plain check rejects stays rejected. Otherwise the taught one ranks better.
            if (by_defects := float(taught_scale(peak(taught)))) > novelty or novelty <= 1:
                novelty, heat, scale = by_defects, taught, taught_scale
            if novelty > 1 and is_local(heat):
                likeness = self.defects.likeness(whitened[heat.argmax()])
        heat /= scale.one
        # However unusual for this class, what light or noise can do is no defect.
        allowed = min(noise + _LIGHT_GAIN * max(_offset(plain) - self._usual_offset, 0), _MOST_BY_LIGHT)
        if peak(plain) < allowed and novelty > (ratio := float(peak(plain)) / allowed):
            novelty, heat = ratio, plain / allowed
        return Inspected(novelty, heat.reshape(self.shape[:2]), likeness)

    def _by_neighbours(self, examples: Grid, grid: Grid, plain: Floats) -> Inspected:
        """Look for the picture's patches among the examples', and for the nearest example's in the picture.

        The second finds what is missing. Positions do not count, since a few examples cannot tell how things move.
        """
        patches = grid.reshape(self.mean.shape).astype(np.float32)
        strange, missing = np.full(len(patches), np.inf, np.float32), []
        for example in examples:
            known = example.reshape(patches.shape).astype(np.float32)
            distances = squares(patches)[:, None] + squares(known) - 2 * patches @ known.T
            strange = np.minimum(strange, distances.min(axis=1))
            missing.append(distances.min(axis=0))
        heat = np.maximum(strange, min(missing, key=lambda each: float(peak(each))))
        heat /= self.energy * (_FAR + _FAR_OF_ONE / len(examples) + _FAR_GAIN * _offset(plain))
        return Inspected(2 * float(peak(heat)) - 1, heat.reshape(self.shape[:2]), {})

    def _plain(self, grid: Grid) -> Floats:
        return squares(grid.reshape(self.mean.shape) - self.mean) / np.float32(self.energy)


def _offset(plain: Floats) -> float:
    """How far the whole picture is off: the lower quartile, which a defect hardly moves."""
    return float(np.partition(plain, len(plain) // 4)[len(plain) // 4])
