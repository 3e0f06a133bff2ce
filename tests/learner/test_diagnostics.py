import numpy as np
import pytest

from edge_runtime import Learner
from testbed.samples import digits, save_digit_reader

DIGITS = digits()


def test_the_estimate_is_near_a_test_set_and_names_the_needy_class(reader):
    lessons = [each for each in DIGITS[::2] if each[1] != "8"] + [each for each in DIGITS if each[1] == "8"][:3]
    list(reader.teach_many(lessons))
    ready, test = reader.readiness(), [each for each in DIGITS[1::2] if each[1] != "8"]
    right = [
        answer.best == label for answer, (_, label) in zip(reader.predict_many(p for p, _ in test), test, strict=True)
    ]
    estimates = [each.accuracy for name, each in ready.classes.items() if name != "8"]
    assert np.mean(estimates) == pytest.approx(np.mean(right), abs=0.05)
    assert ready.needs_more[0] == "8"
    for name, count in reader.status().classes.items():  # Some ones are near twins.
        assert 0.75 * count < sum(ready.confusion[name].values()) == ready.classes[name].checked <= count
    assert ready.curve[-1] == (len(lessons), ready.accuracy)


def test_flipped_labels_are_the_top_suspects(reader):
    lessons = [
        (picture, str((int(label) + 3) % 10) if i % 10 == 0 else label)
        for i, (picture, label) in enumerate(DIGITS[:500])
    ]
    list(reader.teach_many(lessons))
    found = [each for each in reader.suspects(75) if each.id % 10 == 1]
    assert len(found) >= 45
    assert np.mean([each.suggested == DIGITS[each.id - 1][1] for each in found]) > 0.8


def test_unknown_and_confidence_do_not_depend_on_the_order(reader, tmp_path):
    list(reader.teach_many(DIGITS[:700]))
    with Learner.open(tmp_path / "other", save_digit_reader(tmp_path / "again.onnx")) as other:
        for picture, label in DIGITS[:701][::-1]:
            other.teach(picture, label)
            other.predict(picture)
        other.forget(1)
        for picture, _ in DIGITS[-20:]:
            ours, theirs = reader.predict(picture), other.predict(picture)
            assert (ours.confidence, ours.novelty) == pytest.approx((theirs.confidence, theirs.novelty), abs=1e-6)


def test_status_reads_the_note_of_the_last_writer_only_while_it_holds(reader, state, monkeypatch):
    list(reader.teach_many(DIGITS[:50]))
    expected = reader.readiness()
    reader.close()
    with monkeypatch.context() as patch, Learner.open(state, read_only=True) as again:
        patch.delattr("edge_runtime.learner.replay.Replica.catch_up")
        assert again.readiness() == expected
    with Learner.open(state) as writer:
        writer.teach(DIGITS[50][0], "new")
        with Learner.open(state, read_only=True) as again:
            assert "new" in again.readiness().classes


def test_a_kept_label_is_no_suspect_through_a_rename_and_a_backup_but_is_after_a_relabel(reader, tmp_path):
    list(reader.teach_many([(DIGITS[0][0], "1"), *DIGITS[1:200]]))

    def is_suspect():
        return 1 in [each.id for each in reader.suspects()]

    reader.keep_label(1)
    assert not is_suspect()
    assert reader.undo().description == "a confirmation of example 1 as '1'"
    assert is_suspect()
    reader.redo()
    reader.rename_class("1", "one")
    reader.backup(tmp_path / "backup")
    reader.relabel("7", 1)
    assert is_suspect()
    reader.restore(tmp_path / "backup")
    assert not is_suspect()


def test_a_slow_estimate_may_be_old_but_never_lists_a_removed_class(reader, monkeypatch):
    monkeypatch.setattr("edge_runtime.learner.diagnostics._SLOW", -1)
    list(reader.teach_many(DIGITS[:600]))
    before = reader.readiness()
    reader.remove_class("3")
    assert reader.readiness().classes.keys() == before.classes.keys() - {"3"}
    reader.teach(DIGITS[600][0], "0")
    assert reader.readiness(patient=True).classes["0"].examples == before.classes["0"].examples + 1
