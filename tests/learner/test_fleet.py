import itertools
import json
import shutil
import struct
import subprocess
import time
import zlib
from contextlib import ExitStack, closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_runtime import Learner
from edge_runtime.errors import BadInput
from edge_runtime.head.adopted import AdoptedHead
from edge_runtime.head.prior import Prior
from edge_runtime.head.summary import Summary
from edge_runtime.store.contribution import Contribution
from testbed.broker import Broker
from testbed.fleet import simulate
from testbed.processes import COMMAND, Running, ask, eventually
from testbed.samples import digits, noise, save_digit_reader, save_network

DIGITS = digits()


@pytest.fixture
def device(tmp_path):
    network, numbers = save_digit_reader(tmp_path / "reader.onnx"), itertools.count()

    def make(lessons=()):
        learner = stack.enter_context(Learner.open(tmp_path / f"device-{next(numbers)}", network))
        list(learner.teach_many(lessons))
        return learner

    with ExitStack() as stack:
        yield make


def results(learner, *exports):
    return [each if isinstance(each, str) else each.result for each in learner.fleet.merge([e.data for e in exports])]


def assert_same(learner, other):
    assert learner.model.readout.counts == other.model.readout.counts
    np.testing.assert_allclose(learner.model.readout.weights, other.model.readout.weights, atol=1e-9)
    assert learner.verify().relative_error < 1e-9


def test_merging_is_exact_repeatable_and_independent_of_order(device):
    givers = [device(DIGITS[start:end]) for start, end in ((0, 1), (1, 30), (30, 300), (0, 0))]
    exports, everything = [each.fleet.export() for each in givers], device(DIGITS[:320])
    for order in (exports, exports[::-1]):
        taker = device(DIGITS[300:320])
        assert results(taker, *order, *order) == ["merged"] * 4 + ["unchanged"] * 4
        assert_same(taker, everything)
    assert results(givers[0], exports[0]) == ["own"]


def test_an_undo_reaches_the_others_and_an_old_revision_does_not_bring_it_back(device):
    giver, taker = device(DIGITS[:40]), device(DIGITS[40:60])
    giver.teach(DIGITS[99][0], "mistake")
    results(taker, old := giver.fleet.export())
    assert "mistake" in taker.status().classes
    giver.undo()
    assert results(taker, giver.fleet.export(), old) == ["merged", "unchanged"]
    assert_same(taker, device(DIGITS[:60]))


def test_a_contribution_holds_only_its_own_examples(device):
    first, second = device(DIGITS[:20]), device(DIGITS[20:50])
    results(second, first.fleet.export())
    assert second.fleet.export().examples == 30


def test_a_device_with_no_examples_answers_and_cannot_edit_the_classes(device):
    results(taker := device(), device(DIGITS[:300]).fleet.export())
    assert taker.predict(DIGITS[300][0]).label == DIGITS[300][1]
    assert taker.readiness().calibrated
    with pytest.raises(BadInput, match="no example on this device"):
        taker.remove_class("3")


def test_dropping_a_device_reaches_the_others_and_can_be_taken_back(device):
    bad, first, second = device((p, "junk") for p, _ in DIGITS[50:70]), device(DIGITS[:20]), device(DIGITS[20:50])
    results(first, junk := bad.fleet.export("bad"))
    first.fleet.set_dropped("bad", True)
    assert results(second, first.fleet.export(), junk) == ["merged", "dropped"]
    assert_same(second, device(DIGITS[:50]))
    second.fleet.set_dropped(junk.device, False)
    results(first, second.fleet.export())
    assert_same(first, second)
    assert "junk" in first.status().classes
    assert first.fleet.leave() == 2
    assert_same(first, device(DIGITS[:20]))


def test_a_writer_that_was_killed_replays_its_merges(device, tmp_path):
    giver, taker = device(DIGITS[:40]), device(DIGITS[40:60])
    results(taker, giver.fleet.export())
    taker._state.save(even_if_early=True)
    giver.teach(*DIGITS[60])
    results(taker, giver.fleet.export())
    with Learner.open(shutil.copytree(taker.folder, tmp_path / "killed")) as again:
        assert_same(again, device(DIGITS[:61]))


def test_a_copied_state_is_noticed(device, tmp_path):
    (first := device(DIGITS[:10])).fleet.export()
    with Learner.open(shutil.copytree(first.folder, tmp_path / "copy")) as copy:
        copy.teach(*DIGITS[10])
        assert "--new-id" in results(first, copy.fleet.export())[0]
        copy.fleet.leave(new_id=True)
        assert results(first, copy.fleet.export()) == ["merged"]


def test_a_fleet_calls_unknown_what_one_device_that_was_taught_everything_would(device):
    """With more than the sample on one device, and fewer on the others."""
    givers = [device(DIGITS[start:end]) for start, end in ((0, 700), (700, 760), (760, 765))]
    everything, taker = device(DIGITS[:765]), device()
    for learner in (taker, givers[2]):
        results(learner, *(each.fleet.export() for each in givers))
        for picture in [*map(noise, range(20)), *(picture for picture, _ in DIGITS[-40:])]:
            found, expected = learner.predict(picture), everything.predict(picture)
            assert found.label == expected.label
            assert (found.novelty, found.confidence) == pytest.approx((expected.novelty, expected.confidence), abs=1e-5)
    assert sum(taker.predict(noise(seed)).label is None for seed in range(20)) == 20


@pytest.mark.parametrize("card_is_lost", [False, True])
def test_a_backup_from_before_joining_restores_to_the_same_device(device, tmp_path, card_is_lost):
    learner, peer = device(DIGITS[:6]), device()
    learner.backup(tmp_path / "early")
    results(peer, sent := learner.fleet.export())
    if card_is_lost:
        learner.close()
        shutil.rmtree(learner.folder)
    with Learner.open(learner.folder) if card_is_lost else learner as learner:
        learner.restore(tmp_path / "early")
        assert results(peer, learner.fleet.export()) == ["merged"]
        assert results(learner, sent) == ["own"]
        assert learner.status().examples == peer.status().examples == 6
        learner.forget(*range(1, 7))
        results(peer, learner.fleet.export())
        assert learner.predict(DIGITS[0][0]).best is peer.predict(DIGITS[0][0]).best is None


@pytest.mark.parametrize("replaced", [False, True], ids=["the same device", "its replacement"])
def test_after_a_restore_its_labels_count_even_with_the_clock_a_day_behind(device, tmp_path, monkeypatch, replaced):
    learner, peer, now = device(DIGITS[:6]), device(), time.time()
    learner.fleet.export()
    learner.backup(tmp_path / "nightly")

    def set_clock(days):
        monkeypatch.setattr(time, "time", lambda: now + 86400 * days)
        monkeypatch.setattr(time, "time_ns", lambda: int(1e9 * time.time()))

    set_clock(30)
    learner.teach(*DIGITS[6])
    results(peer, learner.fleet.export())
    set_clock(29)
    (learner := device() if replaced else learner).restore(tmp_path / "nightly")
    learner.teach(DIGITS[7][0], "new")
    assert results(peer, learner.fleet.export()) == ["merged"]
    assert_same(peer, learner)


def test_a_device_that_a_copy_has_overtaken_hears_of_it_from_the_others(device, tmp_path):
    first, copy, peer = device(DIGITS[:6]), device(), device()
    first.fleet.export()
    first.backup(tmp_path / "nightly")
    copy.restore(tmp_path / "nightly")
    results(peer, copy.fleet.export())
    copy.fleet.leave(new_id=True)
    copy.restore(tmp_path / "nightly")
    assert copy.fleet.status().device != first.fleet.status().device
    results(first, peer.fleet.export())
    first.teach(*DIGITS[6])
    assert results(peer, first.fleet.export()) == ["merged"]


def test_cards_that_were_cloned_before_joining_are_two_devices(device, tmp_path):
    first = device(DIGITS[:10])
    with Learner.open(shutil.copytree(first.folder, tmp_path / "copy")) as copy:
        assert results(first, copy.fleet.export()) == ["merged"]
        assert first.fleet.export().device != copy.fleet.status().device


@pytest.mark.parametrize("shape", [(1, 3, 4, 4), (1, 1, 4, 16)], ids=["another width", "the same width"])
def test_a_contribution_of_the_backbone_before_does_not_count_when_it_is_admitted(device, tmp_path, shape):
    learner, peer, other = device(DIGITS[:20]), device(DIGITS[20:50]), save_network(tmp_path / "other.onnx", shape)
    results(learner, peer.fleet.export("peer"))
    learner.fleet.set_dropped("peer", True)
    learner.refit(other)
    assert learner.fleet.set_dropped("peer", False).other_backbone
    assert (learner.status().examples, learner.verify().ok, learner.verify().examples) == (20, True, 20)
    peer.refit(other)
    assert results(learner, peer.fleet.export()) == ["merged"]
    assert (learner.verify().ok, learner.verify().examples) == (True, 50)


def test_undo_goes_back_to_a_devices_contribution_before(device):
    giver, taker = device(DIGITS[:20]), device(DIGITS[20:30])
    results(taker, giver.fleet.export("giver"))
    giver.teach(*DIGITS[30])
    results(taker, giver.fleet.export("giver"))
    taker.fleet.set_dropped("giver", True)
    taker._state.save(even_if_early=True)
    assert taker.undo().description == "a fleet drop of 'giver' with 21 examples"
    taker.undo()
    assert_same(taker, device(DIGITS[:30]))
    taker.redo()
    taker.fleet.leave()
    with pytest.raises(BadInput, match="fleet leave"):
        taker.undo()


def test_another_backbone_and_made_up_numbers_are_refused(device, tmp_path):
    taker, data = device(DIGITS[:10]), device(DIGITS[10:600]).fleet.export().data
    with Learner.open(tmp_path / "stranger", save_network(tmp_path / "other.onnx")) as stranger:
        assert "another backbone" in results(taker, stranger.fleet.export())[0]
    true = Contribution.decode(data)
    inflated = Contribution(true.facts, Summary(true.summary.counts, 3 * true.summary.root), true.rows)
    assert "cannot come from examples" in taker.fleet.merge([inflated.encode()])[0]
    assert not taker.fleet.status().members


def test_any_damage_is_refused_or_harmless_even_with_its_checksum_mended(device):
    taker, data = device(DIGITS[:10]), device(DIGITS[10:13]).fleet.export().data
    edits = st.tuples(
        st.integers(0, 400) | st.integers(0, len(data)),
        st.integers(0, 9),
        st.binary(max_size=8) | st.text('-9e"[]{}:,', max_size=8).map(str.encode),
    )

    @settings(max_examples=400, suppress_health_check=list(HealthCheck))
    @given(st.lists(edits, min_size=1, max_size=3))
    def attempt(changes):
        damaged = bytearray(data)
        for at, length, new in changes:
            damaged[at : at + length] = new.ljust(length, b" ") if at % 2 else new
        if damaged != data:
            assert isinstance(taker.fleet.merge([bytes(damaged)])[0], str)
        damaged[12:16] = struct.pack("<I", zlib.crc32(damaged[20:]))
        taker.fleet.merge([bytes(damaged)])
        assert taker.verify().ok
        taker.fleet.leave()

    attempt()


def test_adopted_heads_merge_exactly_too():
    rng = np.random.default_rng(0)
    prior = Prior.from_data("ab", rng.normal(size=(7, 2)), [rng.normal(size=(9, 6))])
    features, labels, (merged, whole) = rng.normal(size=(12, 6)), list("abcb" * 3), map(AdoptedHead, [prior] * 2)
    whole.learn(features, labels)
    merged.learn(features[:2], labels[:2])
    merged.absorb(merged.summarise({"a": 2, "b": 5, "c": 3}, [(features[2:], labels[2:])]), 1)
    assert merged.counts == whole.counts
    np.testing.assert_allclose(merged.weights, whole.weights, atol=1e-12)


def test_devices_on_a_broker_agree_through_restarts_and_repeats(tmp_path):
    assert simulate(tmp_path, 6, patience=60) < 1e-8


def test_what_one_station_learns_all_know(tmp_path, parts):
    states = [("--state", tmp_path / name) for name in "abc"]
    with closing(Broker(tmp_path)) as broker, ExitStack() as stack:
        stack.enter_context(Running(*states[0], "--http", "off", "--mqtt", broker.url, "--fleet", "default"))
        stack.enter_context(Running(*states[1], "--http", "off")).expect("ready")
        ask("teach", parts / "train", *states[1])
        for state in states[1:]:  # Beside a daemon, and alone.
            command = [*COMMAND, "fleet", "serve", "--json", "--mqtt", broker.url, *state]
            stack.enter_context(serving := subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(serving.terminate)
        assert any(json.loads(line).get("examples") == 12 for line in serving.stdout)
        eventually(lambda: ask("status", *states[0])[0]["fleet_examples"] == 12)
        answers = [ask("predict", next((parts / "test").glob("*/*")), *state)[0]["scores"] for state in states]
    assert answers[0] == pytest.approx(answers[1]) == answers[2]
    assert serving.returncode == 0
