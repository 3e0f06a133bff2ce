"""The classifier of one moment: from a picture to its features, and from those to an answer."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from numpy.typing import ArrayLike

from edge_runtime.backbones.embedding import Embedding, Features, FeatureSpace, Look, Patches
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.head import Prediction, Readout
from edge_runtime.head.classifier import AnyClassifier, Classifier
from edge_runtime.head.close.judge import Judge, Judgement
from edge_runtime.head.readout import LogitReadout
from edge_runtime.learner.library import Shelf
from edge_runtime.lsq.layout import Array
from edge_runtime.region import WHOLE, Region
from edge_runtime.store.classes import Classes, Reference
from edge_runtime.store.records import Edition
from edge_runtime.store.selection import Cutoffs


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The classifier of one moment, with its encoder, region and classes. Immutable, so any thread may use it."""

    encoder: Encoder
    classifier: AnyClassifier
    region: Region
    """The part of a camera's frames that it knows."""
    edition: Edition
    cutoffs: Cutoffs
    own_counts: dict[str, int]
    """The examples in the head that were taught on this device."""
    sitting_out: dict[str, int]
    classes: Classes
    former_names: Mapping[str, Set[str]]
    """What other devices of the fleet called a class before they renamed or merged it."""
    shelf: Shelf
    strictness: float | None

    @property
    def readout(self) -> Readout | LogitReadout:
        """The classifier's linear layer, with its classes and counts."""
        return self.classifier.readout

    @property
    def space(self) -> FeatureSpace:
        """Its feature space. Two snapshots share one exactly if frames and examples have the same features in both."""
        return FeatureSpace(self.encoder.spec.fingerprint, self.region, self.encoder.serial, self.encoder.detail)

    def follow(self, reference: Reference) -> str:
        """The name that a class has now, after any renames and merges, here or on the devices that taught it."""
        name = self.classes.follow(reference)
        if name in self.readout.counts or name in self.sitting_out:
            return name
        return next((heir for heir, former in self.former_names.items() if name in former), name)

    @cached_property
    def judge(self) -> Judge | None:
        """The head together with the close look. An adopted classifier has none."""
        return Judge(self.classifier, self.shelf, self.strictness) if isinstance(self.classifier, Classifier) else None

    def look_of(self, embedding: Embedding) -> Look | None:
        """An embedding's features and patches for this snapshot, or None if the picture has too little detail.

        It runs the backbone again if that, the region or the detail has changed since.
        """
        if self.space.gave(embedding) and embedding.detail == self.encoder.detail:
            return Look(embedding.features, embedding.patches)
        look = self.encoder.stored_look(embedding.original.picture(), embedding.region and self.region)
        return Look(embedding.features, look.patches if look else None) if self.space.gave(embedding) else look

    def encode(self, features: ArrayLike) -> Array:
        """Turn the backbone's features into the head's."""
        return self.edition.recipe.apply(features, self.encoder.spec.dimensions)

    def predict(self, features: Features, patches: Patches | None = None, region: Region | None = None) -> Prediction:
        """Classify one look at a picture, or at this region of a frame. `label` is None when it is unknown."""
        return self.judge_all([Look(features, patches)], region)[0].prediction

    def predict_all(self, looks: Sequence[Look], region: Region | None = None) -> list[Prediction]:
        """Classify several looks at once."""
        return [each.prediction for each in self.judge_all(looks, region)]

    def judge_all(self, looks: Sequence[Look], region: Region | None = None) -> list[Judgement]:
        """As `predict_all`, with the heat maps. Those cover the region, while the boxes are of the whole frame."""
        if not looks:
            return []
        rows = self.encode([each.features for each in looks])
        if not self.judge:
            return [Judgement(each) for each in self.classifier.predict_all(rows)]
        grids = [
            None if each.patches is None or each.patches.shape != self.encoder.grid_shape else each.patches
            for each in looks
        ]
        return [
            replace(
                each,
                prediction=replace(each.prediction, where=list(map((region or WHOLE).in_frame, each.prediction.where))),
            )
            for each in self.judge.judge_all(rows, grids)
        ]
