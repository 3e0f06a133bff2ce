"""Full pictures stay within their memory, and the frames that people label keep theirs."""

import numpy as np

from edge_runtime.backbones.embedding import Embedding
from edge_runtime.daemon.spot.modes.decider import Subject
from edge_runtime.daemon.spot.recent import RecentFrames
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
