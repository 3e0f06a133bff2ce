import numpy as np

from edge_runtime.daemon.spot.drift import LOOKS, RECENT, DriftWatch
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.review import GROUPS, LOOK_ALIKES, ReviewQueue
from edge_runtime.head import Prediction
from testbed.samples import digits

DIGITS = digits()
KNOWN, STRANGE = Prediction("a", "a", 1, {}, 0), Prediction(None, "a", 0, {}, 3)


def offer(queue, learner, picture):
    subject = Subject(learner.embed(picture))
    queue.offer(subject, learner.model.predict(subject.features), learner.model)
    return subject


def test_the_queue_is_bounded_puts_an_untaught_class_first_and_learns_nothing(reader):
    list(reader.teach_many(each for each in DIGITS[:400] if each[1] != "4"))
    queue, model = ReviewQueue(), reader.model
    truths = {offer(queue, reader, picture): label for picture, label in DIGITS[400:]}
    groups = queue.groups(model)
    assert len(groups) == GROUPS
    assert np.mean([truths[group.subjects[0]] == "4" for group in groups]) > 0.4
    assert reader.model is model


def test_look_alikes_share_a_group_which_a_label_or_a_skip_ends_and_an_undo_brings_back(reader):
    queue, rng = ReviewQueue(), np.random.default_rng(0)
    for _ in range(30):
        for picture, _ in DIGITS[:2]:
            offer(queue, reader, picture + rng.integers(0, 16, (8, 8), dtype=np.uint8) // 15 * 15)
            offer(queue, reader, np.maximum(picture, rng.integers(0, 40, (8, 8), dtype=np.uint8)))
    zeros, ones = queue.groups(reader.model)
    assert (zeros.sightings, len(zeros.subjects)) == (60, LOOK_ALIKES)
    zeros.subjects[1].example = reader.teach_embeddings([zeros.subjects[1].embedding], "0")[0][0].id
    queue.dismiss(ones.subjects[1].id)
    offer(queue, reader, DIGITS[1][0])
    assert queue.groups(reader.model) == []
    reader.undo()
    queue.follow_undo({zeros.subjects[1].example})
    queue.recall(ones.subjects[0].id)
    assert [group.subjects for group in queue.groups(reader.model)] == [zeros.subjects, ones.subjects]


def test_a_change_of_input_is_told_once_and_ends_by_itself():
    watch, rng = DriftWatch((told := []).append), np.random.default_rng(0)
    for share, expected in ((0.03, []), (0.7, [True]), (0.03, [True, False])):
        for _ in range(50 * LOOKS):
            watch.look(STRANGE if rng.random() < share else KNOWN)
        assert [each.input for each in told] == expected


def test_a_slight_change_shows_in_separate_things_but_not_in_a_scene():
    for of_a_scene in (False, True):
        watch, rng = DriftWatch((told := []).append), np.random.default_rng(0)
        for novelty in [*rng.normal(0, 0.3, 2000), *rng.normal(0.4, 0.3, 100)]:
            watch.look(Prediction("a", "a", 1, {}, novelty), of_a_scene=of_a_scene)
        assert len(told) == (not of_a_scene)


def test_only_a_rise_in_corrections_is_told():
    watch, rng = DriftWatch((told := []).append), np.random.default_rng(0)
    for share, looks, expected in ((0.02, 20 * RECENT, []), (0.12, RECENT, [True]), (0.02, 2 * RECENT, [True, False])):
        for _ in range(looks):
            watch.look(KNOWN)
            if rng.random() < share:
                watch.corrected()
        assert [each.corrections for each in told] == expected
