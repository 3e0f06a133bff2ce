"""The classifier of one moment: from a picture to its features, and from those to an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from edge_runtime.binding import Binding
from edge_runtime.head import Prediction, Readout
from edge_runtime.head.judge import AdoptedJudge, Judge
from edge_runtime.head.readout import LogitReadout
from edge_runtime.lsq.layout import Array
from edge_runtime.store.records import Edition, Sight
from edge_runtime.store.selection import Cutoffs
from edge_runtime.vision.backbone import Backbone, Features
from edge_runtime.vision.pictures import Picture
from edge_runtime.vision.region import WHOLE, Region


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """It never changes, so any thread may use it."""

    binding: Binding
    judge: Judge | AdoptedJudge
    region: Region
    """The part of a camera's frames that it knows."""
    edition: Edition
    cutoffs: Cutoffs
    own_counts: dict[str, int]
    """The examples in the head that were taught on this device."""

    @property
    def readout(self) -> Readout | LogitReadout:
        return self.judge.readout

    @property
    def backbone(self) -> Backbone:
        return self.binding.backbone

    def sees_like(self, other: "Model") -> bool:
        """Whether both give a frame the same features."""
        return self.binding is other.binding and self.region == other.region

    def look(self, picture: Picture, source: str = "", region: Region | None = None) -> Sight:
        """`region` is for a camera's frame."""
        view = self.backbone.view(picture, region or WHOLE)
        return Sight.of(view, self.backbone.features(view), source, region)

    def current(self, sight: Sight) -> Sight:
        """Looks again at the kept picture, if the backbone or the region has changed since."""
        moved = sight.region is not None and sight.region != self.region
        if not moved and sight.seen_by == self.binding.spec.fingerprint:
            return sight
        again = self.look(sight.picture, sight.source, sight.region and self.region)
        return replace(again, picture=sight.picture, digest=again.digest if moved else sight.digest)

    def encode(self, features: ArrayLike) -> Array:
        """From the backbone's features to the head's."""
        return self.edition.recipe.apply(features, self.binding.spec.dimensions)

    def predict(self, features: Features) -> Prediction:
        return self.predict_all([features])[0]

    def predict_all(self, features: Sequence[Features]) -> list[Prediction]:
        return self.judge.predict_all(self.encode(features)) if len(features) else []
