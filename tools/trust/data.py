"""The data sets, each split once and for all."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.backbones.embedding import Look
from tools.features import features_of, labelled
from tools.states import taught


@dataclass(frozen=True)
class Data:
    name: str
    backbone: str
    paths: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray
    draws: int

    @property
    def classes(self):
        return np.unique(self.labels)

    def draw(self, rng, counts):
        """Training pictures, so many of each named class."""
        members = (self.train[self.labels[self.train] == name] for name in counts)
        return np.concatenate([rng.permutation(each)[:n] for each, n in zip(members, counts.values(), strict=True)])

    def each(self, rng, count):
        return self.draw(rng, dict.fromkeys(self.classes, count))

    def test_of(self, classes):
        return self.test[np.isin(self.labels[self.test], list(classes))]

    def learner(self, chosen):
        return taught(self.features[chosen], self.labels[chosen], self.backbone)

    def accuracy(self, model, test=None):
        """Balanced, of the best class."""
        test = self.test if test is None else test
        if not model.readout.classes:
            return 0.0
        best = [model.readout.scores(model.encode(self.features[part])).argmax(axis=1) for part in in_parts(test)]
        return balanced(np.array(model.readout.classes)[np.concatenate(best)] == self.labels[test], self.labels[test])


def in_parts(items):
    return [items[start : start + 1000] for start in range(0, len(items), 1000)]


def answers_of(model, features):
    """By the head alone, with no close look."""
    return [answer for part in in_parts(features) for answer in model.predict_all([Look(row) for row in part])]


def balanced(right, labels):
    return float(np.mean([right[labels == name].mean() for name in np.unique(labels)]))


def split(labels, among, share, seed=0):
    rng = np.random.default_rng(seed)
    groups = [rng.permutation(among[labels[among] == name]) for name in np.unique(labels)]
    cuts = [round(share * len(group)) for group in groups]
    first = np.concatenate([group[:cut] for group, cut in zip(groups, cuts, strict=True)])
    return first, np.setdiff1d(among, first)


def mean_of(rows):
    rows = list(rows)
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def trashnet(folder, backbone, develop):
    paths, labels = labelled(folder)
    parts = split(labels, np.arange(len(labels)), 0.7)
    parts = split(labels, parts[0], 0.7) if develop else parts
    return Data("TrashNet", backbone, np.array(paths), features_of(paths, backbone, stages=True), labels, *parts, 30)


def cifar(folder, backbone, develop):
    halves = [labelled(folder / part) for part in ("train", "test")]
    paths, labels = (np.concatenate(each) for each in zip(*halves, strict=True))
    features = np.concatenate([features_of(each, backbone, stages=True) for each, _ in halves])
    parts = np.split(np.arange(len(labels)), [len(halves[0][0])])
    parts = split(labels, parts[0], 0.85) if develop else parts
    return Data("CIFAR-100", backbone, paths, features, labels, *parts, 5)
