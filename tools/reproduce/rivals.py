"""Other ways to learn from a stream of features. Each has `learn`, `scores` and `memory`, in bytes."""

import numpy as np

from edge_runtime.head import Head
from edge_runtime.lsq import LeastSquares
from tools.reproduce.training import Softmax

CLASSES, BATCH = 100, 10


class Ours:
    def __init__(self, dimensions):
        self.head = Head(dimensions)

    def learn(self, features, labels):
        self.head.learn(features, [f"{label:02}" for label in labels])

    def scores(self, features):
        scores = np.full((len(features), CLASSES), -np.inf)
        scores[:, list(map(int, self.head.classes))] = self.head.scores(features)
        return scores

    def memory(self):
        return sum(array.nbytes for array in self.head.to_arrays().values())


class RecursiveRidge:
    """One-hot targets, with no centring and no readout. It runs on our kernels."""

    def __init__(self, dimensions, ridge=0.3):
        self._fit = LeastSquares(dimensions, CLASSES, ridge)

    def learn(self, features, labels):
        self._fit.add(features, np.eye(CLASSES)[labels])

    def scores(self, features):
        return features @ self._fit.solution

    def memory(self):
        return sum(array.nbytes for array in self._fit.to_arrays().values())


class Replay:
    """Softmax by gradient descent. Each batch of ten is joined by some from a reservoir, if there is one."""

    def __init__(self, dimensions, rate, replayed, size=2000):
        self._layer, self._replayed = Softmax(dimensions, CLASSES, rate, momentum=0), replayed
        self._features = np.zeros((size if replayed else 0, dimensions), np.float32)
        self._labels, self._seen, self._rng = np.zeros(len(self._features), int), 0, np.random.default_rng(0)

    def learn(self, features, labels):
        for start in range(0, len(labels), BATCH):
            new, names = features[start : start + BATCH], labels[start : start + BATCH]
            held = min(self._seen, len(self._labels))
            old = self._rng.choice(held, min(held, self._replayed), replace=False)
            self._layer.step(np.vstack([new, self._features[old]]), np.concatenate([names, self._labels[old]]))
            for row, label in zip(new, names, strict=True):
                place = self._seen if self._seen < len(self._labels) else self._rng.integers(self._seen + 1)
                if place < len(self._labels):
                    self._features[place], self._labels[place] = row, label
                self._seen += 1

    def scores(self, features):
        return self._layer.scores(features)

    def memory(self):
        return self._layer.weights.nbytes + self._features.nbytes


class NearestMean:
    def __init__(self, dimensions):
        self._sums, self._counts = np.zeros((CLASSES, dimensions)), np.zeros(CLASSES)

    def learn(self, features, labels):
        members = np.eye(CLASSES)[labels]
        self._sums, self._counts = self._sums + members.T @ features, self._counts + members.sum(axis=0)

    def scores(self, features):
        means = self._sums / np.maximum(self._counts, 1)[:, None]
        directions = self._whitened(means)
        return np.where(self._counts > 0, features @ directions.T - (directions * means).sum(axis=1) / 2, -np.inf)

    def memory(self):
        return self._sums.nbytes

    def _whitened(self, means):
        return means


class StreamingLda(NearestMean):
    def __init__(self, dimensions, shrinkage):
        super().__init__(dimensions)
        self._scatter, self._shrinkage = np.zeros((dimensions, dimensions)), shrinkage

    def learn(self, features, labels):
        super().learn(features, labels)
        self._scatter += features.T @ features

    def memory(self):
        return super().memory() + self._scatter.nbytes

    def _whitened(self, means):
        within = (self._scatter - self._sums.T @ means) / self._counts.sum()
        return np.linalg.solve(within + self._shrinkage * np.eye(len(within)), means.T).T


class NearestNeighbours:
    """It must be asked about the same features each time, since it keeps their best matches so far."""

    def __init__(self, _dimensions, count):
        self._count, self._waiting, self._bytes, self._best = count, [], 0, None

    def learn(self, features, labels):
        self._waiting.append((features, labels))
        self._bytes += features.nbytes

    def scores(self, features):
        cosines, labels = self._best or (np.zeros((len(features), 0), np.float32), np.zeros((len(features), 0), int))
        while self._waiting:
            new, names = self._waiting.pop()
            cosines = np.hstack([cosines, features @ new.T])
            labels = np.hstack([labels, np.broadcast_to(names, (len(features), len(names)))])
            kept = np.argpartition(cosines, -self._count, axis=1)[:, -self._count :]
            self._best = cosines, labels = [np.take_along_axis(each, kept, 1) for each in (cosines, labels)]
        votes = np.zeros((len(features), CLASSES))
        np.add.at(votes, (np.arange(len(features))[:, None], labels), np.exp(cosines / 0.07))
        return votes

    def memory(self):
        return self._bytes
