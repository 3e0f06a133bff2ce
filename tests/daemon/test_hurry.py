import threading

import pytest

from edge_runtime import Learner
from edge_runtime.daemon.spot.hurry import Hurry
from edge_runtime.errors import StateDamaged
from edge_runtime.head.close.check import ClassCheck
from testbed.inspection import mat
from testbed.processes import PATIENCE
from testbed.samples import save_convolution

FLECKED, ELSEWHERE = mat(100, (0.25, 0.42)), mat(101, (0.5, 0.42))


@pytest.fixture
def line(state, tmp_path):
    with Learner.open(state, save_convolution(tmp_path / "own.onnx")) as learner:
        list(learner.teach_many((mat(seed), "ok") for seed in range(40)))
        learner.warm_up()
        yield learner


@pytest.fixture
def gate(line, monkeypatch):
    """Until it is set, the good class's check cannot be built."""
    gate, build = threading.Event(), ClassCheck.__init__

    def held_up(check, patches, rivals):
        assert patches.sums.count < 40 or gate.wait(PATIENCE)
        build(check, patches, rivals)

    monkeypatch.setattr(ClassCheck, "__init__", held_up)
    yield gate
    gate.set()


def answer(model, picture):
    return model.predict_all([model.encoder.look(picture)])[0]


def test_a_belt_goes_on_while_a_check_is_built_and_then_has_the_exact_answers(line, gate):
    hurry = Hurry(0, (woken := threading.Event()).set)
    line.teach(FLECKED, "fleck")
    meanwhile = hurry.snapshot(line.model)
    assert [answer(meanwhile, each).label for each in (FLECKED, mat(200))] == ["fleck", "ok"]
    assert answer(meanwhile, ELSEWHERE).label != "ok"
    assert hurry.snapshot(line.model) is meanwhile
    gate.set()
    assert woken.wait(PATIENCE)
    assert answer(hurry.snapshot(line.model), ELSEWHERE) == line.predict(ELSEWHERE) != answer(meanwhile, ELSEWHERE)


def test_with_patience_the_first_answer_is_exact(line):
    line.teach(FLECKED, "fleck")
    assert answer(Hurry(PATIENCE, lambda: None).snapshot(line.model), ELSEWHERE) == line.predict(ELSEWHERE)


def test_an_earlier_check_names_no_class_that_is_gone(line, gate):
    gate.set()
    line.teach(FLECKED, "fleck")
    assert line.predict(ELSEWHERE).label == "fleck"
    gate.clear()
    line.undo()
    assert answer(Hurry(0, lambda: None).snapshot(line.model), ELSEWHERE).label is None


def test_a_failed_build_is_not_hidden_behind_the_earlier_check(line, monkeypatch):
    def fail(*_):
        proceed.wait(PATIENCE)
        raise StateDamaged("the disk has failed")

    hurry, proceed = Hurry(0, (woken := threading.Event()).set), threading.Event()
    line.teach(mat(50), "ok")
    monkeypatch.setattr(ClassCheck, "__init__", fail)
    answer(hurry.snapshot(line.model), mat(200))
    proceed.set()
    assert woken.wait(PATIENCE)
    with pytest.raises(StateDamaged):
        hurry.snapshot(line.model)
