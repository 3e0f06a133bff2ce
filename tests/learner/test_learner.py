import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime import Learner
from edge_runtime.backbones.custom import OwnBackbone
from edge_runtime.errors import BackboneError, BadInput, StateBusy, StorageError
from testbed.samples import encoded, noise, photographs, press, save_network, solved_scores


def test_it_learns_real_photographs_and_remembers_them(state):
    temple, flower = photographs()
    with Learner.open(state) as learner:
        assert learner.predict(temple).label is None
        learner.teach(temple, "temple")
        learner.teach(flower, "flower")
    with Learner.open(state) as learner:
        assert learner.predict(temple.crop((0, 40, 500, 400))).label == "temple"
        assert learner.predict(flower.rotate(180)).label == "flower"
        assert learner.predict(np.zeros((50, 50, 3), np.uint8)).label is None


def test_a_path_bytes_an_image_and_an_array_are_the_same_picture(learner, tmp_path):
    image = photographs()[0]
    image.save(path := tmp_path / "temple.png")
    taught = [learner.teach(form, "a") for form in (path, str(path), encoded(image), image, np.asarray(image))]
    assert [(each.id, each.previous) for each in taught] == [(1, None)] + [(1, "a")] * 4


ACTIONS = st.sampled_from(["teach"] * 4 + ["relabel", "merge", "rename", "remove", "forget", "undo", "undo", "restart"])
NAMES = st.sampled_from("abcd")


@given(st.lists(st.tuples(ACTIONS, st.lists(st.tuples(st.integers(0, 15), NAMES), min_size=1, max_size=6), NAMES)))
def test_any_history_of_commands_equals_teaching_what_is_left(script):
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state")
        learner = Learner.open(state, save_network(Path(folder, "own.onnx")))
        labels, history, ids = {}, [], {}  # Labels and ids by the picture's seed.
        for action, lessons, name in script:
            before, other = (labels, ids), lessons[0][1]
            chosen = [seed for seed, _ in lessons if seed in labels]
            if action == "teach":
                taught = learner.teach_many((noise(seed), label) for seed, label in lessons)
                ids = ids | {seed: each.id for (seed, _), each in zip(lessons, taught, strict=True)}
                labels = labels | dict(lessons)
            elif action == "relabel":
                learner.relabel(name, *(ids[seed] for seed in chosen))
                labels = labels | dict.fromkeys(chosen, name)
            elif action in ("merge", "rename") and name in labels.values():
                (learner.merge_classes if other in labels.values() else learner.rename_class)(name, other)
                labels = {seed: other if label == name else label for seed, label in labels.items()}
            elif action == "remove" and name in labels.values():
                learner.remove_class(name)
                labels = {seed: label for seed, label in labels.items() if label != name}
            elif action == "forget" and chosen:
                learner.forget(*(ids[seed] for seed in chosen))
                labels, history = {seed: label for seed, label in labels.items() if seed not in chosen}, []
                continue
            elif action == "undo" and history:
                learner.undo()
                labels, ids = history.pop()
                continue
            elif action == "undo" and not any(step.kind == "remove" for step in learner.steps(99)):
                with pytest.raises(BadInput, match=r"[Uu]ndo"):
                    learner.undo()
            elif action == "restart":
                learner.close()
                learner = Learner.open(state)
            if labels != before[0]:
                history.append(before)
        with learner:
            assert {each.id: each.label for each in learner.examples()} == {ids[s]: n for s, n in labels.items()}
            assert learner.verify().relative_error < 1e-8
            if labels:
                features = np.array([learner.backbone.features(learner.backbone.view(noise(s))) for s in [*labels, 99]])
                expected = solved_scores(
                    features[:-1].astype(float), list(labels.values()), features[-1:].astype(float)
                )
                np.testing.assert_allclose(list(learner.predict(noise(99)).scores.values()), expected[0], atol=1e-8)


def test_ids_are_never_reused(learner):
    first = learner.teach(noise(0), "a").id
    learner.forget(first)
    second = learner.teach(noise(0), "a").id
    learner.undo()
    assert first < second < learner.teach(noise(0), "a").id


def test_one_wrong_id_changes_nothing(learner):
    id_ = learner.teach(noise(0), "a").id
    for command in (lambda: learner.forget(id_, 99), lambda: learner.relabel("b", id_, 2**70)):
        with pytest.raises(BadInput, match="no example"):
            command()
    assert learner.status().classes == {"a": 1}


def test_both_spellings_of_an_accent_are_one_class(learner):
    learner.teach(noise(0), "pi\u00e8ce ray\u00e9e")
    learner.teach(noise(1), " pie\u0300ce raye\u0301e ")
    assert learner.status().classes == {"pièce rayée": 2}


@pytest.mark.parametrize("label", ["", "  ", "a\nb", "x" * 101, "caf\udce9", 3])
def test_a_bad_label_is_refused(learner, label):
    with pytest.raises(BadInput, match="label"):
        learner.teach(noise(0), label)


def test_a_long_teach_is_one_undo_even_with_a_press_in_its_midst(state, tmp_path):
    with Learner.open(state, save_network(tmp_path / "own.onnx")) as learner:
        for index, _ in enumerate(learner.teach_many((noise(seed), "bulk") for seed in range(100))):
            if index == 40:
                press(learner, photographs()[0], "pressed")
        assert learner.undo(presses_only=True).examples == 1
        with pytest.raises(BadInput, match="not a press"):
            learner.undo(presses_only=True)
        assert learner.undo().examples == 100


def test_a_second_writer_is_told_so_and_a_reader_is_welcome(learner, state):
    learner.teach(photographs()[0], "temple")
    with pytest.raises(StateBusy, match="another process"):
        Learner.open(state)
    with Learner.open(state, read_only=True) as reader:
        assert reader.predict(photographs()[0]).label == "temple"
        with pytest.raises(StorageError, match="read-only"):
            reader.undo()


def test_threads_may_teach_and_predict_together(state, tmp_path):
    with Learner.open(state, save_network(tmp_path / "own.onnx")) as learner, ThreadPoolExecutor(6) as pool:
        answers = pool.map(
            lambda seed: (learner.teach(noise(seed), "ab"[seed % 2]), learner.predict(noise(0))), range(600)
        )
        assert len({taught.id for taught, _ in answers}) == 600
        assert learner.verify().ok


def test_another_backbone_is_refused_once_there_are_examples(state, tmp_path):
    path = save_network(tmp_path / "own.onnx")
    Learner.open(state).close()
    with Learner.open(state, OwnBackbone(path, mean=(0.5, 0.5, 0.5))) as learner:
        learner.teach(noise(0), "a")
    with pytest.raises(BackboneError, match=r"'own\.onnx', not 'fast'"):
        Learner.open(state, "fast")
    with pytest.raises(BackboneError, match="not on"):
        Learner.open(state, OwnBackbone(path, bgr=True))
    Learner.open(state, path).close()
    path.unlink()
    with Learner.open(state) as learner:
        assert learner.backbone_spec().preprocessing.mean == (0.5, 0.5, 0.5)
        assert learner.predict(noise(0)).label == "a"
