"""The classifier of one moment: from a picture to its features, and from those to an answer."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from numpy.typing import ArrayLike

from edge_runtime.backbones.embedding import Embedding, Features, FeatureSpace, Patches
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.head import Prediction, Readout
from edge_runtime.head.classifier import AnyClassifier
from edge_runtime.head.readout import LogitReadout
from edge_runtime.lsq.layout import Array
from edge_runtime.region import Region
from edge_runtime.store.classes import Classes, Reference
from edge_runtime.store.records import Edition
from edge_runtime.store.selection import Cutoffs


@dataclass(frozen=True, slots=True, eq=False)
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

    @property
    def readout(self) -> Readout | LogitReadout:
        """The classifier's linear layer, with its classes and counts."""
        return self.classifier.readout

    @property
    def space(self) -> FeatureSpace:
        """Its feature space. Two snapshots share one exactly if frames and examples have the same features in both."""
        return FeatureSpace(self.encoder.spec.fingerprint, self.region, self.encoder.serial)

    def follow(self, reference: Reference) -> str:
        """The name that a class has now, after any renames and merges, here or on the devices that taught it."""
        name = self.classes.follow(reference)
        if name in self.readout.counts or name in self.sitting_out:
            return name
        return next((heir for heir, former in self.former_names.items() if name in former), name)

    def features_of(self, embedding: Embedding) -> Features | None:
        """An embedding's features for this snapshot, or None if the picture has too little detail.

        It runs the backbone again if that or the region has changed since.
        """
        if self.space.gave(embedding):
            return embedding.features
        return self.encoder.stored_features(embedding.original.picture(), embedding.region and self.region)

    def encode(self, features: ArrayLike) -> Array:
        """Turn the backbone's features into the head's."""
        return self.edition.recipe.apply(features, self.encoder.spec.dimensions)

    def predict(self, features: Features, patches: Patches | None = None) -> Prediction:
        """Classify one vector of the backbone's features. `label` is None when it is unknown."""
        return self.predict_all([features])[0]

    def predict_all(self, features: Sequence[Features]) -> list[Prediction]:
        """Classify several vectors of the backbone's features at once."""
        return self.classifier.predict_all(self.encode(features)) if len(features) else []
