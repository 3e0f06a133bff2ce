import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime import Learner
from edge_runtime.errors import BadInput
from testbed.samples import noise, save_network, solved_scores

ACTIONS = "teach", "teach", "teach", "relabel", "merge", "remove", "forget", "undo", "window", "restart"
STEP = st.tuples(st.sampled_from(ACTIONS), st.sampled_from("abc"), st.sampled_from("abc"), st.integers(0, 11))


@given(st.lists(STEP, min_size=5, max_size=25))
def test_the_head_holds_exactly_the_newest_of_each_class(steps):
    with tempfile.TemporaryDirectory() as folder:
        learner, window = Learner.open(state := Path(folder, "state"), save_network(Path(folder, "own.onnx"))), 2
        learner.set_window(window)
        for action, name, other, number in steps:
            with suppress(BadInput):
                if action == "teach":
                    list(learner.teach_many((noise(number + offset), name) for offset in range(1 + number % 3)))
                elif action in ("relabel", "forget"):
                    learner.relabel(name, number) if action == "relabel" else learner.forget(number)
                elif action in ("merge", "remove"):
                    learner.merge_classes(name, other) if action == "merge" else learner.remove_class(name)
                elif action == "window":
                    learner.set_window(window := number % 4 or None)
                elif action == "undo":
                    learner.undo()
                    window = learner.status().window
                else:
                    learner.close()
                    learner = Learner.open(state)
            held = [each for name in learner.status().classes for each in learner.examples(name)[-(window or 99) :]]
            assert sum(learner.model.readout.counts.values()) == len(held)
        with learner:
            assert learner.verify().relative_error < 1e-8
            if held:
                rows = learner._state._journal.contents.features([each.id for each in held], 48).astype(float)
                query = learner.embed(noise(99)).features[None].astype(float)
                expected = solved_scores(rows, [each.label for each in held], query)
                np.testing.assert_allclose(list(learner.predict(noise(99)).scores.values()), expected[0], atol=1e-8)
