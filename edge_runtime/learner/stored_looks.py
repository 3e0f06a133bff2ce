"""Looks at one stored picture again, and decides how far the result can stand in for a live look."""

from collections.abc import Callable

import numpy as np

from edge_runtime.backbones.embedding import FeatureSpace, Look
from edge_runtime.backbones.encoder import Encoder
from edge_runtime.store.journal import Journal

# The cosine between an example's own features and those from a reduced copy. Below it, the copy's compression would
# show in the patches, and every live picture would stand out.
_FAITHFUL = 0.98


def look_again(journal: Journal, encoder: Encoder, space: FeatureSpace, id_: int) -> Callable[[], Look | None]:
    """Read what is needed of an example, and return the rest of the work, which needs no journal."""
    picture, region = journal.pictures.read(id_), space.region if journal.pictures.is_frame(id_) else None
    taught = None if picture.is_full else journal.contents.as_taught(id_, space)

    def look() -> Look | None:
        found, width = encoder.stored_look(picture, region), encoder.spec.dimensions
        if found and taught is not None:
            first, second = taught[:width], found.features[:width]
            if first @ second < _FAITHFUL * np.linalg.norm(first) * np.linalg.norm(second):
                return Look(found.features)
        return found

    return look
