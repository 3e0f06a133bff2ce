from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge_runtime import Learner
from edge_runtime.backbones.runtime import onnxruntime
from edge_runtime.errors import BadInput, StateBusy
from edge_runtime.head.config import HeadConfig
from edge_runtime.learner.export import export
from edge_runtime.learner.refit.refitter import Refitter
from edge_runtime.store.settings import Tuning
from testbed.processes import Running, ask, eventually
from testbed.samples import digits, save_network, washers

DIGITS = digits()


def accuracy(learner):
    answers = learner.predict_many(picture for picture, _ in DIGITS[-500:])
    return np.mean([answer.best == label for answer, (_, label) in zip(answers, DIGITS[-500:], strict=True)])


def scores(learner, picture=DIGITS[-1][0]):
    return pytest.approx(learner.predict(picture).scores, abs=1e-8)


@pytest.fixture
def meanwhile(monkeypatch):
    """Does something once the refit's process has finished, and before its result is swapped in."""
    swap = Refitter._swap
    return lambda act: monkeypatch.setattr(Refitter, "_swap", lambda *given: (act(), swap(*given)))


def test_a_better_model_is_swapped_in_with_the_labels_given_meanwhile(reader, state, meanwhile):
    list(reader.teach_many(DIGITS[:700]))
    before = accuracy(reader)
    meanwhile(lambda: (reader.teach(DIGITS[700][0], "late"), reader.teach(*DIGITS[701]), reader.undo()))
    done = reader.refit()
    assert done.swapped
    assert "lift" in done.recipe
    assert accuracy(reader) > before + 0.02
    assert reader.model.readout.counts["late"] == 1
    assert (reader.verify().ok, reader.verify().examples) == (True, 701)
    expected = scores(reader)
    reader.close()
    (state / "checkpoint.bin").unlink()
    with Learner.open(state) as again:
        assert again.predict(DIGITS[-1][0]).scores == expected


def test_a_rollback_gives_the_old_model_exactly(reader):
    with pytest.raises(BadInput, match="nothing to roll back"):
        reader.roll_back()
    list(reader.teach_many(DIGITS[:600]))
    expected = scores(reader)
    assert reader.refit().swapped
    assert not reader.refitter.is_due()
    reader.roll_back()
    assert reader.predict(DIGITS[-1][0]).scores == expected


def test_with_five_a_class_nothing_changes(reader):
    list(reader.teach_many(DIGITS[:50]))
    model = reader.model
    assert not reader.refit().swapped
    assert reader.model.edition == model.edition


def test_examples_move_to_another_backbone_and_back(learner, state, tmp_path, meanwhile):
    lessons = washers(14)
    list(learner.teach_many(lessons[:12]))
    pending, network = learner.embed(lessons[12][0]), save_network(tmp_path / "own.onnx")
    expected = scores(learner, lessons[13][0])
    meanwhile(lambda: learner.teach(*lessons[13]))
    assert learner.refit(network).backbone == "own.onnx"
    meanwhile(lambda: None)
    network.unlink()
    assert learner.teach(*lessons[0]).previous == lessons[0][1]  # Still known, although it sees other pixels.
    learner.teach_embeddings([pending], "late")
    assert (learner.verify().ok, learner.verify().examples) == (True, 14)
    learner.close()
    with Learner.open(state, "fast") as again:  # As a configuration from before would ask.
        assert again.backbone_spec().dimensions == 48
        assert again.roll_back().backbone == "fast"
        again.forget(13, 14)
        assert again.predict(lessons[13][0]).scores == expected


def test_a_forget_stops_it_and_leaves_nothing_behind(reader, state):
    list(reader.teach_many(DIGITS[:600]))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(reader.refit)
        eventually((state / "refit").exists)
        with pytest.raises(StateBusy, match="already"):
            reader.refit()
        reader.forget(1)
        assert not (state / "refit").exists()
        with pytest.raises(StateBusy, match="forget"):
            running.result()
    assert reader.verify().ok


def test_rounding_that_has_built_up_is_repaired_unasked(reader):
    list(reader.teach_many(DIGITS[:20]))
    reader._state.replica._head.to_arrays()["triangle"][0] *= 1.001
    assert not reader.verify().ok
    list(reader.teach_many(DIGITS[20:300]))
    eventually(lambda: reader.verify().ok)


def test_the_daemon_refits_by_itself_and_goes_on_answering(reader, tmp_path):
    list(reader.teach_many(DIGITS[:600]))
    reader.close()
    (config := tmp_path / "config.toml").write_text("http = 'off'\n[refit]\nafter = 0.1")
    with Running("--config", config) as daemon:
        assert daemon.expect("refit")["swapped"]
        assert "lift" in ask("status")[0]["recipe"]
        assert ask("refit", "--rollback")[0]["recipe"] == "λ = 0.3"
        assert ask("refit", "--backbone", save_network(tmp_path / "own.onnx"))[0]["backbone"] == "own.onnx"
        assert ask("verify")[0]["ok"]
        assert daemon.stop() == 0


def test_an_export_has_the_stages_and_the_lift(learner):
    learner._state._journal.settings.set("tuning", Tuning(HeadConfig(0.1, stages=True, lift=256)))
    list(learner.teach_many(washers(9)))
    view = learner.backbone.view(washers(1, 20)[0][0])
    session = onnxruntime.InferenceSession(export(learner).SerializeToString())
    (found,) = session.run(None, {"pictures": view.pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255})[0]
    assert learner.model.readout.weights.shape == (3, 2112 + 256)
    np.testing.assert_allclose(found, list(learner.predict(view.image).scores.values()), atol=1e-4)
