"""The review queue, and the list of suspect labels."""

import numpy as np

from edge_runtime.backbones.catalogue import manifest
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.review import ReviewQueue
from edge_runtime.head import Head
from tools.states import embedding_of, taught
from tools.trust.data import answers_of, balanced, mean_of

BUDGETS = 15, 30, 60


def lopsided(data, rng):
    """Six classes, each half as common as the one before, in a random order."""
    classes = rng.permutation(data.classes)[:6]
    most = np.count_nonzero(data.labels[data.train] == classes[0])
    return rng.permutation(data.draw(rng, {name: most >> rank for rank, name in enumerate(classes)})), classes


def from_the_queue(data, stream, budget, test):
    """The stream passes once. At even intervals, the first frame of the queue's first group gets its label."""
    with taught([], [], data.backbone) as learner:
        waiting, truths, fingerprint = ReviewQueue(), {}, learner.model.encoder.spec.fingerprint
        for part in np.array_split(stream, budget):
            model = learner.model
            for index, answer in zip(part, answers_of(model, data.features[part]), strict=True):
                truths[subject := Subject(embedding_of(data.features[index], fingerprint))] = str(data.labels[index])
                waiting.offer(subject, answer, model)
            if groups := waiting.groups(model):
                subject = groups[0].subjects[0]
                subject.example = learner.teach_embeddings([subject.embedding], truths[subject])[0][0].id
        return data.accuracy(learner.model, test)


def queue(data, _other):
    rng = np.random.default_rng(5)

    def at_random(stream, budget, classes):
        chosen, test, width = (
            rng.permutation(stream)[:budget],
            data.test_of(classes),
            manifest(data.backbone).dimensions,
        )
        (head := Head(width)).learn(data.features[chosen, :width], data.labels[chosen])
        best = np.array(head.classes)[head.scores(data.features[test, :width]).argmax(axis=1)]
        return balanced(best == data.labels[test], data.labels[test])

    def accuracies():
        (stream, classes), found = lopsided(data, rng), {}
        for budget in BUDGETS:
            found[f"queue {budget}"] = from_the_queue(data, stream, budget, data.test_of(classes))
            found[f"random {2 * budget}"] = np.mean([at_random(stream, 2 * budget, classes) for _ in range(4)])
        return found

    yield "balanced accuracy by labels", mean_of(accuracies() for _ in range(12))


def suspects(data, _other):
    rng = np.random.default_rng(6)

    def caught(count):
        chosen = data.each(rng, count)
        labels, flipped = data.labels[chosen], rng.permutation(len(chosen))[: len(chosen) // 10]
        labels[flipped] = [rng.choice(data.classes[data.classes != label]) for label in labels[flipped]]
        with taught(data.features[chosen], labels, data.backbone) as learner:
            listed = [suspect.id - 1 for suspect in learner.suspects(round(0.15 * len(chosen)))]
        return {"flipped labels in the top 15%": np.isin(flipped, listed).mean()}

    for count in (20, 100, 500):
        yield f"up to {count} a class", mean_of(caught(count) for _ in range(data.draws if count < 500 else 2))
