"""States that hold given features, made without running a backbone for each."""

import hashlib
import itertools
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edge_runtime import Learner
from edge_runtime.backbones.embedding import Embedding
from edge_runtime.inputs.originals import Original
from edge_runtime.store.journal import Journal

_numbers = itertools.count()


def embedding_of(features, fingerprint, picture=b"", patches=None):
    """Always a new example, even if a data set has the picture twice."""
    digest = hashlib.sha256(b"%d" % next(_numbers)).digest()[:16]
    return Embedding(digest, features, Original(b"", lambda: picture), fingerprint, patches=patches)


def made_up_patches():
    """For `fast`, and no two of them near twins."""
    return np.random.default_rng(0).integers(-50, 50, (509, 14, 14, 256), dtype=np.int8)


def fill(state, features, labels, backbone=None, picture=b"", patches=(None,)):
    """It can be called again, to add more. `patches` are used in turn."""
    Learner.open(state, backbone).close()
    with closing(Journal(Path(state), writable=True)) as journal:
        fingerprint, pairs = journal.settings.space().backbone, zip(features, labels, strict=True)
        grids = itertools.cycle(patches)
        lessons = ((embedding_of(row, fingerprint, picture, next(grids)), str(label)) for row, label in pairs)
        journal.teach(lessons, "teach")


@contextmanager
def taught(features, labels, backbone=None, patches=(None,)):
    with tempfile.TemporaryDirectory() as state:
        fill(state, features, labels, backbone, patches=patches)
        with Learner.open(state, threads=1) as learner:
            yield learner
