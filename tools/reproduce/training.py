"""A softmax layer trained by gradient descent, which is what the sequential step is compared with."""

import numpy as np


class Softmax:
    """Minibatch gradient descent with momentum, in float32."""

    def __init__(self, dimensions, classes, rate, momentum=0.9):
        self.weights = np.zeros((dimensions + 1, classes), np.float32)  # The last row is the bias.
        self._velocity, self._rate, self._momentum = np.zeros_like(self.weights), rate, momentum

    def scores(self, features):
        return features @ self.weights[:-1] + self.weights[-1]

    def step(self, features, labels, slowing=1.0):
        scores = self.scores(features)
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(labels)), labels] -= 1
        errors *= self._rate * slowing / len(labels)
        self._velocity *= self._momentum
        self._velocity[:-1] += features.T @ errors
        self._velocity[-1] += errors.sum(axis=0)
        self.weights -= self._velocity

    def train(self, features, labels, epochs, batch=256, seed=0):
        """The rate falls to zero along a cosine."""
        rng = np.random.default_rng(seed)
        for epoch in range(epochs):
            order, slowing = rng.permutation(len(labels)), float(1 + np.cos(np.pi * epoch / epochs)) / 2
            for start in range(0, len(labels), batch):
                chosen = order[start : start + batch]
                self.step(features[chosen], labels[chosen], slowing)
        return self


def accuracy(scores, labels):
    return 100 * np.mean(scores.argmax(axis=1) == labels)
