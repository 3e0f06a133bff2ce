"""Varied classes with the close look on: their accuracy, and how many known and unrelated pictures are unknown."""

import numpy as np

from edge_runtime.backbones.embedding import Look
from tools.defects import data
from tools.defects.bench import bench, means, percent
from tools.features import labelled

TAUGHT, POOL, TESTED, UNRELATED = 20, 40, 1000, 200


def strangers(options):
    rng = np.random.default_rng(0)
    folders = {"TrashNet": options.trashnet, "CIFAR-100": options.cifar / "test", "birds": options.birds}
    sets = {name: labelled(folder) for name, folder in folders.items()}
    others = {name: rng.permutation(paths)[:UNRELATED] for name, (paths, _) in sets.items()}
    others |= {parts.name: [*parts.good[:100], *parts.bad[:50]] for parts in data.chosen(options)}
    for name in ("TrashNet", "CIFAR-100"):
        paths, labels = np.array(sets[name][0]), sets[name][1]
        pools = {str(each): rng.permutation(np.flatnonzero(labels == each))[:POOL] for each in np.unique(labels)}
        test = rng.permutation(np.setdiff1d(np.arange(len(paths)), np.concatenate(list(pools.values()))))[:TESTED]
        unrelated = {other: pictures for other, pictures in others.items() if other != name}
        with bench(options) as state:
            draws = (
                one_draw(
                    state,
                    {c: paths[rng.permutation(pool)[:TAUGHT]] for c, pool in pools.items()},
                    paths[test],
                    labels[test],
                    unrelated,
                )
                for _ in range(options.draws)
            )
            yield name, means(draws)


def one_draw(state, classes, test, truth, unrelated):
    with state.taught(**classes):
        answers = state.answers(test)
        alone = state.learner.model.predict_all([Look(state.embedding(each).features) for each in test])
        return {
            "accuracy": percent(np.array([each.best for each in answers]) == truth),
            "accuracy of the head alone": percent(np.array([each.best for each in alone]) == truth),
            "unknown: known pictures": percent(each.label is None for each in answers),
        } | {name: state.share(pictures, None) for name, pictures in unrelated.items()}
