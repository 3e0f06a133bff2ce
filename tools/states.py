"""States that hold given features, made without running a backbone for each."""

import hashlib
import itertools
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from edge_runtime import Learner
from edge_runtime.store.journal import Journal
from edge_runtime.store.records import Sight

_numbers = itertools.count()


def sight_of(features, fingerprint="", picture=b""):
    """Always a new example, even if a data set has the picture twice."""
    return Sight(hashlib.sha256(b"%d" % next(_numbers)).digest()[:16], features, picture, seen_by=fingerprint)


def fill(state, features, labels, backbone=None, picture=b""):
    """It can be called again, to add more."""
    Learner.open(state, backbone).close()
    with closing(Journal(Path(state), writable=True)) as journal:
        lessons = ((sight_of(row, picture=picture), str(label)) for row, label in zip(features, labels, strict=True))
        journal.teach(lessons, "teach")


@contextmanager
def taught(features, labels, backbone=None):
    with tempfile.TemporaryDirectory() as state:
        fill(state, features, labels, backbone)
        with Learner.open(state, threads=1) as learner:
            yield learner
