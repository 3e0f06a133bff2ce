import os
import select
import subprocess
import time
from contextlib import closing

import numpy as np
from scipy import ndimage

from edge_runtime.daemon.config.settings import Settings
from edge_runtime.demo import belt
from edge_runtime.demo.line import GOOD_FIRST, Line
from testbed.processes import COMMAND, PATIENCE, ask


def crack():
    """The pixels in which the first flawed washer lacks metal."""
    metal = np.asarray(belt.picture(0).convert("L")) > 120
    metal[:12] = metal[-12:] = False
    return ndimage.binary_erosion(ndimage.binary_closing(metal, iterations=6) & ~metal)


def test_the_scripted_operator_finds_a_crack_from_good_parts_and_a_restart_remembers(state):
    *steps, restart = ask("demo")
    (flaw,) = (each for each in steps if each["step"] == "flaw")
    assert (flaw["truth"], flaw["label"]) == ("cracked", None)
    left, top, width, height = np.multiply(flaw["where"][0], belt.SIZE * 2).round().astype(int)
    assert 0 < crack().mean() < 0.005
    assert crack()[top : top + height, left : left + width].sum() > 0.7 * crack().sum()
    assert width * height < 0.1 * crack().size
    assert restart["examples"] == 30
    assert restart["right"] >= 10
    assert not state.exists()


def test_the_terminals_picture_is_hot_at_the_crack(state):
    with closing(Line(Settings(state=str(state), http="off"))) as line:
        line.restart()
        list(line.learner.teach_many((belt.picture(part), "ok") for part in range(-GOOD_FIRST, 0)))
        line.position = 0
        line.inspect()
        red, _, blue = np.asarray(line.picture(), dtype=int).transpose(2, 0, 1)
    is_hot = red - blue > 40
    assert is_hot[crack()].mean() > 0.7
    assert is_hot.mean() < 0.15


def test_keys_work_as_buttons_in_a_terminal(tmp_path):
    keys, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "30"}
    command = [*COMMAND, "demo", "--state", tmp_path / "kept"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environment) as demo:

        def type_until(key, text):
            """Keys are dropped while the belt moves, so they are typed again."""
            screen, typed_at, deadline = b"", 0, time.monotonic() + PATIENCE
            while text not in screen:
                assert time.monotonic() < deadline
                if time.monotonic() > typed_at + 3:
                    typed_at = time.monotonic()
                    os.write(keys, key)
                if select.select([keys], [], [], 0.1)[0]:
                    screen = screen[-200:] + os.read(keys, 1 << 16)

        try:
            type_until(b"", b"says: unknown")
            type_until(b"2", b"Learned")
            type_until(b"r", b"Restarted. It remembers")
            type_until(b"q", b"\x1b[?1049l")  # The terminal gets its own screen back.
            assert demo.wait(PATIENCE) == 0
        finally:
            demo.kill()
    assert ask("status", "--state", tmp_path / "kept")[0]["classes"].keys() == {"cracked"}
