"""Unknown, confidence, the estimate of accuracy, and drift."""

import numpy as np
from PIL import Image, ImageEnhance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from edge_runtime.daemon.spot.drift import DriftWatch
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.readout import log_odds
from testbed.scoring import calibration_error
from tools.features import features_of, load_backbone
from tools.trust.data import answers_of, balanced, mean_of


def noise(rng):
    side = rng.choice([32, 96, 240, 480])
    return rng.integers(0, 256, (side, side, 3), dtype=np.uint8)


def covered_lens(rng):
    """Dark, tinted as by a finger, lit from one side, and grainy."""
    tint = rng.uniform(0, 40) * np.array([1, *rng.uniform(0.3, 1, 2)])
    glow = np.linspace(1, rng.uniform(0.5, 1.5), 320)[:, None] * tint
    return (glow + rng.normal(0, rng.uniform(0, 6), (240, 320, 3))).clip(0, 255).astype(np.uint8)


def unknown(data, other):
    rng, backbone = np.random.default_rng(1), load_backbone(data.backbone)
    groups = {
        make.__name__: np.array([backbone.features(backbone.view(make(rng))) for _ in range(100)])
        for make in (noise, covered_lens)
    }
    groups[other.name] = other.features[rng.permutation(other.test)[:500]]

    def shares(classes):
        with data.learner(data.draw(rng, dict.fromkeys(classes, 20))) as learner:
            return {
                name: np.mean([answer.label is None for answer in answers_of(learner.model, rows)])
                for name, rows in (groups | {"known": data.features[data.test_of(classes)]}).items()
            }

    yield "20 a class", mean_of(shares(data.classes) for _ in range(data.draws))
    yield "20 of one class", mean_of(shares([rng.choice(data.classes)]) for _ in range(30))


def held_out_classes(data, _other):
    rng = np.random.default_rng(2)

    def areas(count):
        known = rng.permutation(data.classes)[: 2 * len(data.classes) // 3]
        chosen, test = data.draw(rng, dict.fromkeys(known, count)), data.test
        with data.learner(chosen) as learner:
            model = learner.model
            novelty = [answer.novelty for answer in answers_of(model, data.features[test])]
        width = model.encoder.spec.dimensions
        stored, asked = (unit_rows(data.features[each, :width], width) for each in (chosen, test))
        cosines = np.sort(asked @ stored.T)
        logistic = LogisticRegression(C=30, max_iter=200).fit(stored, data.labels[chosen])
        softmaxes = (
            logistic.predict_proba(asked).max(axis=1),
            log_odds(model.readout.scores(asked), model.classifier.sharpness),
        )
        signals = {"ours": novelty} | {f"{k}-NN": -cosines[:, -k] for k in (1, 3, 10)}
        signals |= {"softmax of logistic": -softmaxes[0], "softmax of ours": -softmaxes[1]}
        return {name: roc_auc_score(~np.isin(data.labels[test], known), signal) for name, signal in signals.items()}

    for count in (20, 200):
        yield f"AUROC at {count} a class", mean_of(areas(count) for _ in range(data.draws))


def confidence(data, _other):
    rng, truth = np.random.default_rng(3), data.labels[data.test]

    def errors(count):
        with data.learner(data.each(rng, count)) as learner:
            answers, ready = answers_of(learner.model, data.features[data.test]), learner.readiness()
        confidences, right = (
            np.array([each.confidence for each in answers]),
            np.array([a.best for a in answers]) == truth,
        )
        answered = np.array([each.label is not None for each in answers])
        by_class = [each.accuracy - right[truth == name].mean() for name, each in ready.classes.items()]
        return {
            "ECE": calibration_error(confidences[answered], right[answered]),
            "ECE with unknown as 0": calibration_error(confidences, right & answered),
            "estimate off by": abs(ready.accuracy - balanced(right, truth)),
            "a class's estimate off by": np.abs(by_class).mean(),
        }

    for count in (5, 20, 80):
        yield f"{count} a class", mean_of(errors(count) for _ in range(data.draws))


def night(image):
    dark = np.asarray(ImageEnhance.Brightness(ImageEnhance.Color(image).enhance(0.3)).enhance(0.15))
    return Image.fromarray((dark + np.random.default_rng(0).normal(0, 4, dark.shape)).clip(0, 255).astype(np.uint8))


def moved_camera(image):
    width, height = image.size
    return image.rotate(20, Image.Resampling.BILINEAR).crop((0.4 * width, 0.4 * height, width, height))


def drift(data, _other):
    """How many streams raise the alarm: 200 pictures as taught, then 100 others, changed or not."""
    rng = np.random.default_rng(4)
    shown = rng.permutation(data.test)[:500]
    streams = {"as taught": data.features[shown]}
    streams |= {
        each.__name__: features_of(data.paths[shown], data.backbone, each, True) for each in (night, moved_camera)
    }

    def alarms():
        with data.learner(data.each(rng, 20)) as learner:
            found = {name: [] for name in streams}
            for name, rows in streams.items():
                watch = DriftWatch(found[name].append)
                order = rng.permutation(len(rows))
                for answer in answers_of(learner.model, [*streams["as taught"][order[:200]], *rows[order[200:300]]]):
                    watch.look(answer)
        return {name: bool(changes) for name, changes in found.items()}

    yield "20 a class", mean_of(alarms() for _ in range(data.draws))
