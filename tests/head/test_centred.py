import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from edge_runtime.errors import BadInput
from edge_runtime.head import Head
from testbed.samples import solved_scores
from testbed.scoring import evaluate

NAMES = st.sampled_from("abcde")


@given(
    script=st.lists(st.tuples(st.sampled_from("++-mr"), st.sampled_from([1, 2, 9, 40]), NAMES, NAMES), max_size=20),
    seed=st.integers(0, 2**32),
)
def test_any_history_gives_the_scores_of_solving_at_once(script, seed):
    rng = np.random.default_rng(seed)
    head, features, labels = Head(37), np.zeros((0, 37)), []
    for action, count, first, second in script:
        if action == "+":
            new, names = rng.standard_normal((count, 37)) + 1, rng.choice([first, second], count).tolist()
            head.learn(new, names)
            order = rng.permutation(len(labels) + count)
            features, labels = np.vstack([features, new])[order], np.array(labels + names)[order].tolist()
        elif action == "-":
            head.forget(features[:count], labels[:count])
            features, labels = features[count:], labels[count:]
        elif action == "m" and first in labels:
            head.merge(first, second)
            labels = [second if label == first else label for label in labels]
        elif action == "r":
            head = Head.from_arrays(head.classes, head.to_arrays())
    assert list(head.counts.items()) == [(name, labels.count(name)) for name in sorted(set(labels))]
    assert head.rounding_error() < 1e-10
    if labels:
        queries = rng.standard_normal((5, 37))
        np.testing.assert_allclose(head.scores(queries), solved_scores(features, labels, queries), atol=1e-8)


def test_with_no_class_everything_is_unknown():
    head = Head(3)
    assert head.scores(np.ones((2, 3))).shape == (2, 0)
    assert head.readout.predict([1, 2, 3]).best is None


def test_with_one_class_the_answer_is_known_or_unknown():
    head = Head(3)
    head.learn([[1, 0.1, 0], [1, 0, 0.1]], ["good", "good"])
    assert head.readout.predict([1, 0.05, 0.05]).label == "good"
    stranger = head.readout.predict([0, 1, 0])
    assert (stranger.label, stranger.best, stranger.scores) == (None, "good", {"good": 0})


def test_one_example_a_class_is_enough():
    head = Head(4)
    head.learn(np.eye(4), list("dcba"))
    assert [head.readout.predict(row).label for row in np.eye(4) + 0.1] == list("dcba")


def test_classes_that_look_the_same_give_unknown():
    head = Head(3)
    head.learn([[1, 2, 3], [1, 2, 3]], ["a", "b"])
    answer = head.readout.predict([1, 2, 3])
    assert (answer.label, answer.scores) == (None, {"a": 0, "b": 0})


def test_three_examples_hold_their_own_against_many():
    features, digits = load_digits(return_X_y=True)
    balanced, of_the_many = evaluate(features, digits.astype(str), [120, 3])
    assert balanced > 0.9
    assert of_the_many > 0.95


def test_a_published_readout_does_not_change():
    head = Head(2)
    head.learn(np.eye(2), ["a", "b"])
    readout = head.readout
    before = readout.predict([1, 0.2])
    head.learn([[1, 0.3]], ["b"])
    assert readout.predict([1, 0.2]) == before != head.readout.predict([1, 0.2])


def test_drift_notices_a_wrong_inverse():
    head = Head(8)
    head.learn(np.eye(8), list("abababab"))
    arrays = head.to_arrays()
    arrays["triangle"][0] *= 1 + 1e-6
    assert Head.from_arrays(head.classes, arrays).rounding_error() > 1e-8


@pytest.mark.parametrize(
    "mistake",
    [
        lambda head: head.learn([[np.nan, 0]], ["new"]),
        lambda head: head.learn([[1, 0, 0]], ["new"]),
        lambda head: head.learn([[1, 0]], ["new", "newer"]),
        lambda head: head.learn([[1, 0]], [7]),
        lambda head: head.forget([[1, 0]], ["never"]),
        lambda head: head.forget([[-1, 0]], ["a"]),
        lambda head: head.merge("never", "a"),
    ],
)
def test_a_mistake_changes_nothing(mistake):
    head = Head(2)
    head.learn([[1, 0], [1, 0.1], [1, 0.3]], ["a", "a", "b"])
    before = head.weights
    with pytest.raises(BadInput):
        mistake(head)
    assert head.counts == {"a": 2, "b": 1}
    np.testing.assert_array_equal(head.weights, before)
