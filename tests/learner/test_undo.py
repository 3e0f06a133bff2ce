"""Undo takes back what the person means, and redo brings it back."""

import random
from contextlib import suppress

import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.errors import BadInput, StorageError, WrongStep
from edge_runtime.region import Region
from edge_runtime.store.steps import steps_made
from testbed.processes import ask
from testbed.samples import answer_to_frame, digits, encoded, press, save_digit_reader, save_network

DIGITS = digits()


def observed(learner):
    status, answer = learner.status(), answer_to_frame(learner, DIGITS[-1][0])
    members = [(each.revision, each.dropped) for each in learner.fleet.status().members]
    settings = status.classes, status.region, status.window, status.budget, status.backbone, members
    return settings, answer.label, [round(each, 6) for each in (*answer.scores.values(), answer.novelty)]


def contribution(folder, lessons):
    with Learner.open(folder / "peer", save_digit_reader(folder / "peer.onnx")) as peer:
        list(peer.teach_many(lessons))
        return [peer.fleet.export("peer").data]


CHANGES = {
    "region": lambda learner, _: learner.set_region(Region(0, 0, 0.5, 1)),
    "window": lambda learner, _: learner.set_window(2),
    "budget": lambda learner, _: learner.set_budget(10**9),
    "refit": lambda learner, folder: learner.refit(save_network(folder / "other.onnx")),
    "restore": lambda learner, folder: learner.restore(folder / "early"),
    "fleet merge": lambda learner, folder: learner.fleet.merge(contribution(folder, DIGITS[50:70])),
    "rename": lambda learner, _: learner.rename_class("1", "one"),
    "merge": lambda learner, _: learner.merge_classes("1", "7"),
    "remove": lambda learner, _: learner.remove_class("1"),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_every_change_is_a_step_of_its_own_across_restarts(reader, state, tmp_path, kind):
    for lesson in DIGITS[30:40]:
        press(reader, *lesson)
    reader.backup(tmp_path / "early")
    list(reader.teach_many(DIGITS[:30]))
    before = observed(reader)
    CHANGES[kind](reader, tmp_path)
    after = observed(reader)
    assert after != before
    reader.close()
    for _ in range(2):
        with Learner.open(state) as learner:
            assert (learner.undo().kind, observed(learner)) == (kind, before)
        with Learner.open(state) as learner:
            assert (learner.redo().kind, observed(learner)) == (kind, after)
    with Learner.open(state) as learner:
        learner.undo()
        assert (learner.undo().examples, learner.verify().ok) == (30, True)


def test_an_undo_that_names_its_step_takes_back_no_other(reader):
    list(reader.teach_many(DIGITS[:10]))
    reader.rename_class("1", "one")
    (rename,) = reader.steps(1)
    list(reader.teach_many(DIGITS[10:30]))
    with pytest.raises(WrongStep, match="a teach of 20 examples"):
        reader.undo(rename.step)
    assert len(reader.examples()) == 30
    upload = reader.undo()
    assert reader.undo(rename.step).description == "a rename of '1' to 'one' with 1 example"
    with pytest.raises(WrongStep, match="rename"):
        reader.redo(upload.step)


def test_the_commands_say_which_class_and_how_many(reader):
    list(reader.teach_many([(DIGITS[0][0], "ok"), (DIGITS[1][0], "ok"), (DIGITS[2][0], "rust")]))
    reader.relabel("dent", 1, 3)
    reader.close()
    (undone,) = ask("undo")
    assert (undone["examples"], undone["classes"], undone["previous"]) == (2, {"dent": 2}, {"ok": 1, "rust": 1})
    assert [(each["description"], each["undone"]) for each in ask("steps")] == [
        ("a relabel of 2 examples as 'dent', moved from 'ok' (1) and 'rust' (1)", True),
        ("a teach of 3 examples as 'ok' (2) and 'rust' (1)", False),
    ]
    assert ask("redo", "--step", undone["step"])[0]["classes"] == {"dent": 2}


def test_a_new_change_ends_the_chance_to_redo_and_frees_its_room(reader):
    reader.set_budget(reader.status().stored_bytes + 40_000)
    with pytest.raises(StorageError):
        list(reader.teach_many(DIGITS))
    taught = reader.undo().examples
    assert len(list(reader.teach_many(DIGITS[-taught // 2 :]))) > 10
    with pytest.raises(BadInput, match="nothing to redo"):
        reader.redo()
    assert reader.verify().ok


def test_a_second_rollback_is_refused_and_an_undo_takes_the_first_back(reader):
    list(reader.teach_many(DIGITS[:600]))
    refitted = reader.refit().recipe
    assert reader.roll_back().recipe == "λ = 0.3" != refitted
    with pytest.raises(BadInput, match="nothing to roll back"):
        reader.roll_back()
    assert (reader.undo().kind, reader.status().recipe) == ("rollback", refitted)


def test_what_the_daemon_does_by_itself_does_not_stand_in_the_undo_buttons_way(reader, tmp_path):
    list(reader.teach_many(DIGITS[:700]))
    press(reader, *DIGITS[700])
    assert reader.refitter.refit(automatic=True).swapped
    reader.fleet.merge(contribution(tmp_path, DIGITS[800:820]), automatic=True)
    assert reader.undo(presses_only=True).classes == {DIGITS[700][1]: 1}


def test_a_setting_that_stays_the_same_is_no_step(reader):
    reader.teach(*DIGITS[0])
    reader.set_window(None), reader.set_region(Region()), reader.rename_class("0", "0"), reader.refit()
    assert [each.kind for each in reader.steps()] == ["teach"]


def test_a_state_whose_teach_was_undone_can_take_another_backbone(reader, state, tmp_path):
    reader.teach(*DIGITS[0])
    reader.undo()
    reader.close()
    with Learner.open(state, save_network(tmp_path / "other.onnx")) as learner:
        assert (learner.steps(), learner.teach(*DIGITS[0]).id, learner.verify().ok) == ([], 2, True)


def test_one_persons_step_is_taken_back_from_under_anothers_unless_they_share_an_example(reader):
    with steps_made() as phone:
        first = reader.teach(DIGITS[0][0], "zero")
    reader.teach(DIGITS[1][0], "one")
    reader.set_window(5)
    assert reader.undo_only(*phone).classes == {"zero": 1}
    assert (reader.status().classes, reader.status().window) == ({"one": 1}, 5)
    with pytest.raises(WrongStep, match="undone already"):
        reader.undo_only(*phone)
    reader.redo_only(*phone)
    reader.relabel("one", first.id)
    with pytest.raises(WrongStep, match="Since then a relabel of 1 example"):
        reader.undo_only(*phone)


def test_nothing_is_taken_back_from_under_a_restore(reader, tmp_path):
    with steps_made() as made:
        reader.teach(*DIGITS[0])
    reader.backup(tmp_path / "backup")
    reader.restore(tmp_path / "backup")
    with pytest.raises(WrongStep, match="a restore"):
        reader.undo_only(*made)


def random_change(rng):
    """A change that can be made on any learner, since it names examples by their pictures."""
    # A JPEG is stored as it came, so a second look for another region is exact.
    picture, (name, other) = encoded(Image.fromarray(DIGITS[rng.randrange(14)][0]), "JPEG"), rng.sample("abcdef", 2)
    region, window = Region(0, 0, rng.choice([0.5, 0.75, 1]), 1), rng.choice([None, 2, 3])
    return rng.choice(
        [
            *[lambda learner: press(learner, picture, name)] * 8,
            lambda learner: learner.rename_class(name, other),
            lambda learner: learner.merge_classes(name, other),
            lambda learner: learner.remove_class(name),
            lambda learner: learner.add_class(name),
            lambda learner: learner.set_region(region),
            lambda learner: learner.set_window(window),
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_steps_taken_back_in_any_order_leave_what_the_rest_alone_would_give(reader, tmp_path, seed):
    rng, changes, undone = random.Random(seed), {}, set()
    while len(changes) < 20:
        with steps_made() as made, suppress(BadInput):
            (change := random_change(rng))(reader)
            changes |= dict.fromkeys(made, change)
    for step in rng.choices(list(changes), k=40):
        with suppress(WrongStep):
            (reader.redo_only if step in undone else reader.undo_only)(step)
            undone ^= {step}
    assert any(step < max(changes.keys() - undone) for step in undone)
    with Learner.open(tmp_path / "rest", save_digit_reader(tmp_path / "reader.onnx")) as rest:
        for step in sorted(changes.keys() - undone):
            changes[step](rest)
        assert observed(reader) == observed(rest)
    assert reader.verify().ok


def test_a_class_added_by_name_lasts_and_is_edited_like_any_other(reader, state):
    for name in ("ok", "rust", "ok"):
        reader.add_class(name)
    reader.teach(DIGITS[0][0], "rust")
    reader.undo()
    reader.rename_class("rust", "rusty")
    reader.close()
    with Learner.open(state) as again:

        def listed():
            return {each.name: (each.number, each.examples) for each in again.classes()}

        assert listed() == {"ok": (1, 0), "rusty": (2, 0)}
        again.remove_class("ok")
        assert listed() == {"rusty": (2, 0)}
        assert [again.undo().kind for _ in range(3)] == ["remove", "rename", "class addition"]
        assert (listed(), again.status().classes) == ({"ok": (1, 0)}, {})


@pytest.mark.parametrize("kind", ["region", "window", "refit", "fleet merge", "rename"])
def test_a_label_and_another_kind_of_step_pass_each_other_both_ways(reader, tmp_path, kind):
    list(reader.teach_many(DIGITS[:30]))
    neither = observed(reader)
    with steps_made() as made:
        press(reader, DIGITS[36][0], "0")
        label_alone = observed(reader)
        CHANGES[kind](reader, tmp_path)
    label, change, both = made[0], made[-1], observed(reader)  # Those between are a fleet's other device's.
    reader.undo_only(label)
    assert reader.verify().ok
    reader.undo_only(change)
    assert observed(reader) == neither
    reader.redo_only(change)
    reader.redo_only(label)
    assert observed(reader) == both
    with steps_made() as later:
        reader.keep_label(1)
    reader.undo_only(change)
    assert (observed(reader), reader.undo().step) == (label_alone, *later)
