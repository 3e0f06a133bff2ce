import os
import select
import subprocess
import time

from testbed.processes import COMMAND, PATIENCE, ask


def test_the_scripted_operator_teaches_and_a_restart_remembers(state):
    *_, restart = ask("demo")
    assert restart["examples"] == 30
    assert restart["right"] >= 10
    assert not state.exists()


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
