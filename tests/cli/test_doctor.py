import threading
from contextlib import closing

from PIL import Image

from edge_runtime.daemon.config.settings import Output, Settings
from edge_runtime.doctor import Person, examine
from firmware_bridge.simulator import SimulatedBoard
from testbed.processes import eventually


def test_each_fault_is_found_with_its_fix(cli, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "dark.png")
    result = cli("doctor", "--source", tmp_path / "dark.png", "--serial", "/dev/ttyNone", "--json")
    found = {each["check"]: each for each in result.lines}
    assert result.status == 1
    assert [found[check]["ok"] for check in ("storage", "state", "model")] == [True] * 3
    assert "lens cap" in found["camera"]["detail"]
    assert "Plug the board in" in found["/dev/ttyNone"]["detail"]


def test_the_walk_finds_swapped_buttons_and_tries_lights_and_outputs():
    with closing(SimulatedBoard()) as board:

        def confirm(question):
            if question.startswith("Is light"):
                return eventually(lambda: board.display.lights == {int(question.split()[2])})
            return question.startswith("Switch") or bool(eventually(lambda: board.pulses))

        person = Person(lambda _: threading.Timer(0.1, board.press, [1]).start(), confirm)
        settings = Settings(serial=board.port, buttons={1: "a", 2: "b"}, outputs={1: Output()})
        found = {each.check: each for each in examine(settings, person)}
    assert [found[check].ok for check in ("button 1", "button 2", "light 2", "output 1")] == [True, False, True, True]
    assert "button 1 came" in found["button 2"].detail
