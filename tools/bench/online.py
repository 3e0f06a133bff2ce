"""The online learners that people would otherwise use, each scored on an example before it learns it."""

import numpy as np
from river import linear_model, optim
from scipy.linalg import blas, cho_factor, cho_solve
from sklearn.linear_model import SGDClassifier

from edge_runtime.head import Head


class Ours:
    SETTINGS = (None,)

    def __init__(self, dimensions, _classes, _setting):
        self._head = Head(dimensions)

    def prepare(self, row):
        return row[None]

    def learn(self, row, label):
        self._head.learn(row, [label])

    def predict(self, row):
        return self._head.classes[self._head.scores(row).argmax()]


class PartialFit(Ours):
    SETTINGS = 0.3, 1, 3, 10

    def __init__(self, _dimensions, classes, rate):
        self._classes, self._model = classes, SGDClassifier("log_loss", alpha=1e-6, learning_rate="constant", eta0=rate)

    def learn(self, row, label):
        self._model.partial_fit(row, [label], classes=self._classes)

    def predict(self, row):
        return self._model.predict(row)[0]


class River:
    SETTINGS = 0.3, 1, 3, 10

    def __init__(self, _dimensions, _classes, rate):
        model = linear_model.SoftmaxRegression(optim.SGD(rate))
        self.learn, self.predict = model.learn_one, model.predict_one

    def prepare(self, row):
        return dict(enumerate(row.tolist()))


class StreamingLda:
    """Hayes and Kanan's, with a Cholesky solve where their code inverts. The setting is its shrinkage."""

    SETTINGS = 1e-4, 1e-3, 1e-2

    def __init__(self, dimensions, classes, shrinkage):
        self._classes, self._shrinkage = list(classes), shrinkage
        self._means, self._counts = np.zeros((len(classes), dimensions)), np.zeros(len(classes))
        self._scatter = np.zeros((dimensions, dimensions), order="F")

    def prepare(self, row):
        return row.astype(float)

    def learn(self, row, label):
        own, seen = self._classes.index(label), self._counts.sum()
        offset = row - self._means[own]
        blas.dsyr(seen / (seen + 1), offset, a=self._scatter, lower=1, overwrite_a=1)
        self._counts[own] += 1
        self._means[own] += offset / self._counts[own]

    def predict(self, row):
        covariance = self._scatter * ((1 - self._shrinkage) / self._counts.sum())
        covariance[np.diag_indices(len(row))] += self._shrinkage
        weights = cho_solve(cho_factor(covariance, True, True, False), self._means.T, check_finite=False)
        scores = row @ weights - np.einsum("cd,dc->c", self._means, weights) / 2
        return self._classes[np.where(self._counts > 0, scores, -np.inf).argmax()]


PEERS = {"scikit-learn's `partial_fit`": PartialFit, "River's softmax regression": River, "streaming LDA": StreamingLda}


def stream(kind, setting, features, labels):
    """A function that runs a new learner over the examples, and gives its answers from the second on."""
    classes = sorted(set(labels))
    rows = list(map(kind(features.shape[1], classes, setting).prepare, features))

    def run():
        learner, answers = kind(features.shape[1], classes, setting), []
        for row, label, following in zip(rows, labels, rows[1:], strict=False):
            learner.learn(row, label)
            answers.append(learner.predict(following))
        return np.array(answers)

    return run


def accuracies(features, labels, draws=3, length=400):
    """Each learner's share of right answers over a stream, with the best of its settings for these very streams."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(labels))[:length] for _ in range(draws)]
    for name, kind in ({"ours": Ours} | PEERS).items():
        yield (
            name,
            max(
                np.mean(
                    [
                        stream(kind, setting, features[order], labels[order].tolist())() == labels[order[1:]]
                        for order in orders
                    ]
                )
                for setting in kind.SETTINGS
            ),
        )
