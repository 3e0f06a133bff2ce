import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from edge_runtime.head import Head
from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.classifier import Sample, SampledExample
from edge_runtime.head.examples import unit_rows
from edge_runtime.head.prior import Prior
from edge_runtime.head.readiness import learning_curve
from testbed.scoring import calibration_error

DIGITS, TRUTH = load_digits(return_X_y=True)
TRUTH = TRUTH.astype(str)


def classifier_of(features, labels, head=None, earlier=None):
    if head is None:
        (head := Head(features.shape[1])).learn(features, labels)
    rows = unit_rows(features, features.shape[1]).astype(np.float32)
    examples = {id_: SampledExample(str(label), row) for id_, (label, row) in enumerate(zip(labels, rows, strict=True))}
    return head.classifier(Sample(examples, list(examples)), earlier)


def draw(names, count):
    rng = np.random.default_rng(0)
    taught = np.concatenate([rng.permutation(np.flatnonzero(name == TRUTH))[:count] for name in names])
    return taught, np.setdiff1d(np.flatnonzero(np.isin(TRUTH, list(names))), taught)


def unknown_rate(classifier, features):
    return np.mean([answer.label is None for answer in classifier.predict_all(features)])


@given(st.lists(st.integers(2, 9), min_size=1, max_size=5), st.integers(3, 40), st.integers(0, 999))
def test_leaving_one_out_equals_a_real_removal(sizes, dimensions, seed):
    own = np.repeat(range(len(sizes)), sizes)
    features, labels = np.random.default_rng(seed).normal(1, 1, (len(own), dimensions)), own.astype(str)
    held = classifier_of(features, labels).held_out(features, own)
    for index in (0, len(own) - 1):
        (rest := Head(dimensions)).learn(np.delete(features, index, axis=0), np.delete(labels, index))
        centred = unit_rows(features[index], dimensions)[0] - rest.readout.mean
        np.testing.assert_allclose(held.scores[index], rest.scores(features[index])[0], atol=1e-7)
        assert held.leverage[index] == pytest.approx(centred @ rest.cofactor @ centred)


@given(st.lists(st.integers(2, 4), min_size=2, max_size=4), st.integers(2, 30), st.integers(0, 999))
def test_leaving_out_a_hold_equals_a_real_removal_of_all_its_frames(holds, frames, seed):
    labels = np.repeat(range(len(holds)), holds)
    scenes = np.random.default_rng(seed).normal(1, 1, (len(labels), 30))
    features, own = np.repeat(scenes, frames, axis=0), np.repeat(labels, frames)
    classifier = classifier_of(features, own.astype(str))
    (rest := Head(30)).learn(features[frames:], own[frames:].astype(str))
    centred = unit_rows(scenes[0], 30)[0] - rest.readout.mean
    half = np.flatnonzero(np.arange(len(own)) % frames < max(frames // 2, 2))
    for sample in (np.arange(len(own)), half):
        held = classifier.cross_validated(features[sample], own[sample])
        assert len(held.own) == len(scenes)
        np.testing.assert_allclose(held.scores[0], rest.scores(scenes[0])[0], atol=1e-6)
        assert held.leverage[0] == pytest.approx(centred @ rest.cofactor @ centred, rel=1e-6)


@pytest.mark.parametrize("sampled", [20, 5])
def test_long_holds_do_not_flatter_the_confidence(sampled):
    rng, (taught, test) = np.random.default_rng(0), draw("0123456789", 4)
    scenes = DIGITS + rng.normal(0, 4, DIGITS.shape)
    frames = np.repeat(scenes[taught], 20, axis=0) + rng.normal(0, 0.1, (800, 64))
    labels, drawn = np.repeat(TRUTH[taught], 20), np.arange(800) % 20 < sampled
    (head := Head(64)).learn(frames, labels)
    answers = classifier_of(frames[drawn], labels[drawn], head).predict_all(scenes[test])
    known = [
        (each.confidence, each.label == truth) for each, truth in zip(answers, TRUTH[test], strict=True) if each.label
    ]
    assert len(known) > 0.9 * len(test)
    assert np.mean(known, axis=0)[0] == pytest.approx(np.mean(known, axis=0)[1], abs=0.12)


def test_leaving_one_out_of_an_adopted_head_equals_a_real_removal():
    rng = np.random.default_rng(0)
    head = AdoptedHead(Prior.from_data("ab", rng.normal(size=(7, 2)), [rng.normal(size=(9, 6))]))
    head.learn(features := rng.normal(size=(6, 6)), list("abcabc"))
    held = head.classifier(Sample({}, [])).held_out(features, np.arange(6) % 3)
    head.forget(features[2], ["c"])
    np.testing.assert_allclose(held.scores[2], head.scores(features[2])[0], atol=1e-10)


def test_unknown_needs_no_threshold():
    taught, test = draw("012345", 20)
    classifier = classifier_of(DIGITS[taught], TRUTH[taught])
    assert unknown_rate(classifier, DIGITS[test]) < 0.1
    assert unknown_rate(classifier, np.random.default_rng(0).uniform(0, 16, (200, 64))) > 0.95
    rest = np.setdiff1d(range(len(TRUTH)), taught)
    assert (
        roc_auc_score(~np.isin(rest, test), [answer.novelty for answer in classifier.predict_all(DIGITS[rest])]) > 0.85
    )


def test_one_class_is_an_anomaly_detector():
    taught, test = draw("0", 20)
    classifier = classifier_of(DIGITS[taught], TRUTH[taught])
    assert unknown_rate(classifier, DIGITS[test]) < 0.1
    assert unknown_rate(classifier, DIGITS[TRUTH != "0"]) > 0.95
    assert {answer.confidence for answer in classifier.predict_all(DIGITS)} == {0, 1}


@pytest.mark.parametrize("blur", [0, 6])
def test_confidence_means_what_it_says(blur):
    features = DIGITS + np.random.default_rng(0).normal(0, blur, DIGITS.shape)
    taught, test = draw("0123456789", 40)
    answers = classifier_of(features[taught], TRUTH[taught]).predict_all(features[test])
    pairs = [
        (each.confidence, each.label == truth) for each, truth in zip(answers, TRUTH[test], strict=True) if each.label
    ]
    assert calibration_error(*np.array(pairs).T) < 0.05


def test_one_label_is_enough_for_the_first_frame_at_night():
    rng = np.random.default_rng(0)
    closed, opened, night = rng.normal(size=(3, 50))

    def frames(scene, count):
        return scene + rng.normal(0, 0.02, (count, 50))

    features, labels = np.vstack([frames(closed, 100), frames(opened, 100)]), ["closed"] * 100 + ["open"] * 100
    before = classifier_of(features, labels)
    assert unknown_rate(before, frames(night, 20)) == 1
    assert unknown_rate(before, frames(closed + 0.2 * night, 20)) == 0  # A cloud is no reason to give up.
    after = classifier_of(np.vstack([features, frames(night, 1)]), [*labels, "closed"])
    assert {answer.label for answer in after.predict_all(frames(night, 20))} == {"closed"}


def test_a_judge_that_builds_on_the_last_one_answers_as_a_new_one_does():
    head, classifier, first = Head(64), None, None
    for count in range(1, 150):
        head.learn(DIGITS[count - 1], [TRUTH[count - 1]])
        classifier = classifier_of(DIGITS[:count], TRUTH[:count], head, classifier)
        answer = classifier.predict_all(DIGITS[-1])[0]
        first = (classifier, answer) if count == 40 else first
    afresh = classifier_of(DIGITS[:count], TRUTH[:count]).predict_all(DIGITS[-1])[0]
    assert (answer.confidence, answer.novelty) == pytest.approx((afresh.confidence, afresh.novelty), abs=1e-6)
    assert first[0].predict_all(DIGITS[-1]) == [first[1]]


def test_the_learning_curve_foretells_a_test_set():
    taught, test = draw("0123456789", 20)
    curve = dict(learning_curve(DIGITS[taught], TRUTH[taught].astype(int), 0.3))
    assert list(curve) == [20, 40, 80, 160]
    subset = taught.reshape(10, 20)[:, :16].ravel()
    best = [answer.best for answer in classifier_of(DIGITS[subset], TRUTH[subset]).predict_all(DIGITS[test])]
    assert curve[20] < curve[160] == pytest.approx(np.mean(best == TRUTH[test]), abs=0.05)
