import os
import select
import subprocess

from tests.processes import COMMAND, PATIENCE, ask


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

        def wait_for(text):
            screen = b""
            while text not in screen:
                assert select.select([keys], [], [], PATIENCE)[0]
                screen = screen[-200:] + os.read(keys, 1 << 16)

        try:
            for text, key in [(b"says: unknown", b"2"), (b"Learned", b"r"), (b"remembers 1 example", b"q")]:
                wait_for(text)
                os.write(keys, key)
            wait_for(b"\x1b[?1049l")  # The terminal gets its own screen back.
            assert demo.wait(PATIENCE) == 0
        finally:
            demo.kill()
    assert ask("status", "--state", tmp_path / "kept")[0]["classes"] == {"cracked": 1}
