"""The compiled sketch, in simavr, driving the real daemon."""

import io
import random
import time
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from edge_runtime import Learner
from edge_runtime.demo import belt
from firmware_bridge.messages import Checked, LineReader
from testbed.processes import Running, ask, replace_picture
from testbed.rigs import uno
from testbed.samples import encoded
from testbed.webcam import serving

pytestmark = pytest.mark.device

BUTTON, LIGHT, TRIGGER, OUTPUT = 1, 5, 10, 10  # Button N is on pin BUTTON + N, and so on.
LABELS = ["--button", "1=ok", "--button", "2=cracked", "--button", "3=rusty"]


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    uno.build(folder := tmp_path_factory.mktemp("uno"))
    return folder


@pytest.fixture
def board(firmware):
    with closing(uno.Uno(firmware)) as board:
        yield board


def test_bounce_lights_and_the_safe_state(board, tmp_path):
    belt.picture(0).save(camera := tmp_path / "camera.png")
    (config := tmp_path / "c.toml").write_text('[outputs.1]\nclasses = ["cracked"]')
    with Running(
        "--source", camera, "--serial", board.port, "--config", config, *LABELS, "--button", "4=:undo"
    ) as daemon:
        daemon.expect("ready")
        board.ground(BUTTON + 1, 8)  # Too short to be a finger.
        for button in (2, 3, 4):
            for milliseconds in (2, 1, 3, 60, 1, 2):
                board.ground(BUTTON + button, milliseconds)
                board.wait(2)
            board.wait(600)
        answers = [each["event"] for each in daemon.events if each["event"] in ("learned", "undone", "refused")]
        assert answers == ["learned", "learned", "undone"]
        assert board.high == {LIGHT + 2, OUTPUT + 1}
        daemon.kill()
        board.wait(1100)
        assert OUTPUT + 1 not in board.high


class NoisyWire:
    """Drops or changes one byte in a hundred, and keeps what was really said."""

    def __init__(self, seed):
        self._rng, self._reader, self.said = random.Random(seed), LineReader(), []

    def __call__(self, data):
        self.said += [message for message in self._reader.feed(data) if isinstance(message, Checked)]
        out = bytearray()
        for byte in data:
            out += bytes(self._rng.choices([[byte], [], [self._rng.randrange(256)]], [198, 1, 1])[0])
        return bytes(out)


def numbered(index):
    bits = np.array([index >> bit & 1 for bit in range(16)], np.uint8).reshape(4, 4)
    return Image.fromarray(bits * 255).resize((64, 64), Image.Resampling.NEAREST)


def number_of(picture):
    bits = np.asarray(Image.open(io.BytesIO(picture)).convert("L"))[8::16, 8::16].ravel() > 127
    return int(bits @ (1 << np.arange(16)))


def test_a_thousand_presses_through_noise_and_resets_count_exactly_once(board, tmp_path, state):
    rng, camera = random.Random(0), tmp_path / "camera.png"
    board.upstream, board.downstream = NoisyWire(1), NoisyWire(2)
    replace_picture(camera, numbered(1))
    arguments = "--source", camera, "--serial", board.port, *LABELS
    daemon, pressed, boots, resets, restarts = Running(*arguments), {}, [(0, 0)], 0, 0
    try:
        daemon.expect("ready")
        for index in range(1, 1001):
            time.sleep(0.25)  # Until this frame is showing.
            pressed[index] = rng.randrange(3)
            board.ground(BUTTON + 1 + pressed[index], 25)
            replace_picture(camera, numbered(index + 1))  # Any repeat of the press comes too late to see its frame.
            if (fault := rng.random()) < 0.05:
                time.sleep(rng.uniform(0, 0.012))
            if fault < 0.025:
                board.reset()
                board.wait(2)
                boots.append((len(board.upstream.said), index))
                resets += 1
            elif fault < 0.05:
                daemon.kill()
                daemon, restarts = Running(*arguments), restarts + 1
                daemon.expect("ready")
        time.sleep(2)
    finally:
        daemon.kill()

    # Sequence numbers count the presses since the board's last reset.
    frames = {
        message.numbers[:2]: max(index for at, index in boots if at <= position) + message.numbers[1]
        for position, message in enumerate(board.upstream.said)
        if message.word == "BUTTON"
    }
    acknowledged = {frames[message.numbers] for message in board.downstream.said if message.word == "ACK"}
    with Learner.open(state) as learner:
        stored = [(number_of(learner.picture(each.id)), each.label) for each in learner.examples()]
        assert learner.verify().ok
    print(f"{len(acknowledged)} of 1000 acknowledged, {len(stored)} stored, {resets} resets, {restarts} kills")
    assert len(dict(stored)) == len(stored)
    assert all(label == belt.KINDS[pressed[index]] for index, label in stored)
    assert acknowledged <= dict(stored).keys()
    assert len(acknowledged) >= 1000 - 2 * (resets + restarts)


def test_a_belt_of_ten_parts_a_second_for_ten_minutes(board, tmp_path, state):
    count, delays = 6000, {1: 400, 2: 550}
    with Learner.open(state) as learner:
        rng = random.Random(0)
        list(learner.teach_many((belt.picture(n + rng.uniform(-0.2, 0.2)), belt.kind_of(n)) for n in range(9000, 9090)))
    (config := tmp_path / "c.toml").write_text(
        'safe_output = 2\n[decide]\nmode = "parts"\n[outputs.1]\nclasses = ["ok"]\ndelay = 0.4\nlength = 0.02\n'
        '[outputs.2]\nclasses = ["cracked", "rusty"]\ndelay = 0.55\nlength = 0.02'
    )
    start = board.now + 10**7

    def contacts(now):
        part, phase = divmod(now - start, 100)
        if 0 <= part < count and phase < 10:
            yield TRIGGER
        if 0 <= part < count and part % 10 == 0 and 70 <= phase < 99:  # A press every second.
            yield BUTTON + 1 + belt.KINDS.index(belt.kind_of(part))

    with (
        serving(lambda: encoded(belt.picture(max((board.now - start) / 100, -1)), "JPEG"), fps=30) as address,
        Running("--source", address, "--serial", board.port, "--config", config, *LABELS) as daemon,
    ):
        daemon.expect("ready")
        start, board.contacts = board.now + 1000, contacts
        board.wait(100 * count + 3000)
        assert daemon.stop() == 0

    parts = sorted((each for each in daemon.events if each["event"] == "part"), key=lambda each: each["number"])
    assert [each["number"] for each in parts] == list(range(1, count + 1))
    errors = []
    for output, delay in delays.items():
        due = [start + 100 * index + delay for index, each in enumerate(parts) if each["outputs"] == [output]]
        fired = [at for at, pin, high in board.edges if high and pin == OUTPUT + output]
        errors += [abs(at - time) for at, time in zip(fired, due, strict=True)]
    right = np.mean([each["label"] == belt.kind_of(index) for index, each in enumerate(parts)])
    missed = sum(each["outcome"] in ("late", "unavailable") for each in parts)
    learned, punctual = sum(each["event"] == "learned" for each in daemon.events), np.mean(np.array(errors) <= 10)
    print(
        f"{len(errors)} pulses, {punctual:.2%} within 10 ms, median {np.median(errors)}, worst {max(errors)} ms; "
        f"{missed} parts undecided, {right:.1%} right, {learned} presses learned"
    )
    assert (len(errors), missed) == (count, 0)
    assert punctual >= 0.99
    assert learned >= count // 10 - 6
    assert ask("verify")[0]["ok"]
