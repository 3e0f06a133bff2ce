"""One state in which draw after draw is taught, while the backbone sees each picture only once."""

import tempfile
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from edge_runtime import Learner
from edge_runtime.backbones.embedding import Look


class Bench:
    """A picture is a path, or a function with its arguments."""

    def __init__(self, learner):
        self.learner, self._seen = learner, {}

    def embedding(self, picture):
        if picture not in self._seen:
            self._seen[picture] = self.learner.embed(
                picture[0](*picture[1:]) if isinstance(picture, tuple) else picture
            )
        return self._seen[picture]

    @contextmanager
    def taught(self, **classes):
        """With these classes added, for the length of a block."""
        step = None
        for name, pictures in classes.items():
            _, step = self.learner.teach_embeddings(list(map(self.embedding, pictures)), name, "teach", step)
        yield
        self.learner.undo()

    @contextmanager
    def at_strictness(self, percent):
        self.learner.set_strictness(percent)
        yield
        self.learner.undo()

    def answers(self, pictures):
        return self.learner.model.predict_all([Look(e.features, e.patches) for e in map(self.embedding, pictures)])

    def share(self, pictures, label):
        """The percentage of these pictures that get this label."""
        return percent(each.label == label for each in self.answers(pictures))


@contextmanager
def bench(options, typical=()):
    """With --detail, the `typical` pictures give the proportions."""
    with tempfile.TemporaryDirectory() as state, Learner.open(state, options.backbone, threads=1) as learner:
        if options.detail:
            taught = list(learner.teach_many((picture, "typical") for picture in typical))
            learner.set_detail(options.detail)
            learner.forget(*(each.id for each in taught))
        yield Bench(learner)


def percent(flags):
    return 100 * float(np.mean(list(flags)))


def means(rows):
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}
