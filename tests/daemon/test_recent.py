"""What is kept of recent frames and decisions, under which ids, and in how much memory."""

import numpy as np
import pytest

from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.recent import FRAMES, RecentFrames
from edge_runtime.daemon.spot.stills import Still
from edge_runtime.errors import NotFound
from edge_runtime.head import Prediction
from edge_runtime.head.readout import NO_ANSWER
from edge_runtime.inputs.originals import Original
from edge_runtime.store.classes import Classes


def shown(recent, jpeg, age, *, is_news=False):
    subject = Subject(Embedding(b"", np.zeros(1), Original(b"preview", lambda: jpeg), ""))
    subject.at -= age
    recent.add(subject, NO_ANSWER, Classes(), is_news=is_news)
    subject.embedding.original.picture()
    recent.trim()
    return subject.embedding.original


def test_old_passing_frames_give_up_their_pictures_and_decisions_do_not():
    recent, jpeg = RecentFrames(), bytes(400_000)
    decision = shown(recent, jpeg, 3600, is_news=True)
    passing = [shown(recent, jpeg, age) for age in range(100, 0, -1)]
    assert decision.picture().is_full
    assert [each.picture().is_full for each in passing] == [False] * 86 + [True] * 14
    assert passing[0].picture().jpeg == b"preview"


def test_huge_frames_stay_within_the_limit():
    recent, jpeg = RecentFrames(), bytes(8_000_000)
    decisions = [shown(recent, jpeg, age, is_news=True) for age in range(50, 0, -1)]
    assert [each.picture().is_full for each in decisions] == [False] * 30 + [True] * 20


def embedding(digest):
    return Embedding(digest, np.zeros(1), Original(digest), "")


def answer(label):
    return Prediction(label, label, 1, {}, 0)


def test_an_id_names_one_picture_of_a_visit_for_good():
    recent, visit = RecentFrames(), Subject(embedding(b"robin"))
    recent.add(visit, answer("robin"), Classes(), is_news=True)
    recent.held.hold_briefly(robin := Still.of(visit))
    visit.embedding = embedding(b"wren")
    unheld = Still.of(visit).id
    assert recent.still(unheld).embedding.digest == b"wren"
    visit.embedding = embedding(b"tit")
    assert recent.still(robin.id).embedding.digest == b"robin"
    with pytest.raises(NotFound):
        recent.still(unheld)


def test_a_card_outlives_the_latest_frames_until_its_example_is_forgotten():
    recent, card = RecentFrames(), Still.of(Subject(embedding(b"card")))
    recent.held.hold([card])
    for _ in range(FRAMES + 1):
        recent.add(Subject(embedding(b"")), NO_ANSWER, Classes(), is_news=True)
    assert recent.still(card.id) == card
    card.subject.examples[b"card"] = 7
    recent.forget({7})
    with pytest.raises(NotFound):
        recent.still(card.id)


def test_the_list_keeps_what_was_answered_and_follows_only_more_looks():
    recent, visit, frame = RecentFrames(), Subject(embedding(b"visit")), Subject(embedding(b"frame"))

    def listed_after(subject, label, *, is_news=True):
        recent.add(subject, answer(label), Classes(), is_news=is_news)
        return [each.prediction.label for each in recent.decisions()]

    assert listed_after(visit, "first look") == listed_after(visit, "new head") == ["first look"]
    visit.features = np.ones(1)
    assert listed_after(visit, "second look") == ["second look"]
    listed_after(frame, "wrong", is_news=False)
    frame.to_label()
    assert listed_after(frame, "corrected") == ["wrong", "second look"]
