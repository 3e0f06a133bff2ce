"""States that hold given features, made without running a backbone for each."""

import hashlib
import itertools
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from edge_runtime import Learner
from edge_runtime.backbones.embedding import Embedding
from edge_runtime.inputs.originals import Original
from edge_runtime.store.journal import Journal

_numbers = itertools.count()


def embedding_of(features, fingerprint, picture=b""):
    """Always a new example, even if a data set has the picture twice."""
    return Embedding(
        hashlib.sha256(b"%d" % next(_numbers)).digest()[:16], features, Original(b"", lambda: picture), fingerprint
    )


def fill(state, features, labels, backbone=None, picture=b""):
    """It can be called again, to add more."""
    Learner.open(state, backbone).close()
    with closing(Journal(Path(state), writable=True)) as journal:
        fingerprint, pairs = journal.settings.space().backbone, zip(features, labels, strict=True)
        lessons = ((embedding_of(row, fingerprint, picture), str(label)) for row, label in pairs)
        journal.teach(lessons, "teach")


@contextmanager
def taught(features, labels, backbone=None):
    with tempfile.TemporaryDirectory() as state:
        fill(state, features, labels, backbone)
        with Learner.open(state, threads=1) as learner:
            yield learner
