"""A class keeps its number, and its old names lead to it."""

import random
from contextlib import suppress

from edge_runtime import Learner
from edge_runtime.errors import BadInput
from edge_runtime.store.classes import Reference
from testbed.processes import ask
from testbed.samples import digits

DIGITS = digits()


def numbers(learner):
    return {each.name: each.number for each in learner.classes()}


def test_a_number_stays_through_a_rename_and_is_never_given_again(reader, state, tmp_path):
    list(reader.teach_many(zip((picture for picture, _ in DIGITS), ["ok", "scratches", "dent", "rust"], strict=False)))
    reader.backup(tmp_path / "early")
    reader.rename_class("scratches", "scratch")
    reader.merge_classes("dent", "scratch")
    reader.remove_class("rust")
    reader.teach(DIGITS[9][0], "undone"), reader.undo()
    reader.teach(DIGITS[9][0], "scratches")
    reader.close()
    assert [(each["name"], each["number"], each["formerly"]) for each in ask("classes")] == [
        ("ok", 1, []),
        ("scratch", 2, ["dent"]),
        ("scratches", 6, []),
    ]
    with Learner.open(state) as learner:
        learner.restore(tmp_path / "early")
        learner.teach(DIGITS[10][0], "newest")
        assert numbers(learner) == {"dent": 3, "newest": 7, "ok": 1, "rust": 4, "scratches": 2}
        assert learner.model.follow(Reference("scratch")) == "scratches"


def test_any_edits_with_few_names_keep_the_numbers_apart_and_undo_brings_them_back(reader):
    rng, before, pictures = random.Random(0), {}, iter(DIGITS)
    for _ in range(600):
        name, other, action = rng.choice("abcd"), rng.choice("abcd"), rng.randrange(8)
        known, highest = numbers(reader), max(reader.model.classes.by_number, default=0)
        with suppress(BadInput):
            if action < 2:
                step = reader.redo() if action else reader.undo()
                assert numbers(reader) == before[step.step]
                before[step.step] = known
                continue
            if action < 4:
                reader.teach(next(pictures)[0], name)
            elif action < 7:
                (reader.merge_classes if other in known else reader.rename_class)(name, other)
                assert numbers(reader)[other] == known.get(other, known[name])
                assert reader.model.follow(Reference(name, known[name])) == other
            else:
                reader.remove_class(name)
            before.setdefault(reader.steps(1)[0].step, known)
        now = numbers(reader)
        assert len(set(now.values())) == len(now)
        assert all(now[each] == number for each, number in known.items() if each in now)
        assert max(reader.model.classes.by_number, default=0) >= highest
