from pathlib import Path

import pytest

from edge_runtime.daemon.adapters.panels import Panels
from edge_runtime.daemon.config import checks, loading
from edge_runtime.errors import BadInput

RECIPES = sorted((Path(__file__).parents[2] / "deploy").rglob("*.toml"))

BELT = 'serial = "x"\n[decide]\nmode = "parts"\n[outputs.1]\nclasses = ["scrach"]\n'


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "c.toml").write_bytes(text.encode())
        return loading.load(tmp_path / "c.toml", flags)

    return load


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.name)
def test_the_shipped_files_are_valid(path):
    settings = loading.load(path, {})
    for spot in settings.all_spots().values():
        checks.check_classes(spot, [])
    assert settings.all_cameras


def test_flags_win_and_the_rest_stays(load):
    text = '\ufeffsource = "rtsp://a"\r\n[buttons]\r\n1 = "ok"\r\n2 = "dent"\r\n'
    settings = load(text, source="0", serial=None, buttons={"2": "rust"}, decide={"mode": None})
    assert (settings.source, settings.buttons, settings.all_spots()["default"].mode) == (
        "0",
        {1: "ok", 2: "rust"},
        "frames",
    )


def test_paths_start_from_the_file(load, tmp_path):
    settings = load('source = "clip.mp4"\nstate = "here"\nbackbone = "accurate"')
    assert (settings.source, settings.state) == (str(tmp_path / "clip.mp4"), str(tmp_path / "here"))
    assert settings.backbone == "accurate"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('sorce = "0"', "no key 'sorce'. Did you mean 'source'"),
        ('Source = "0"', "Did you mean 'source'"),
        ("[camera]\nwidht = 640", "'camera.widht'. Did you mean 'width'"),
        ("[outputs.1]\ndealy = 1", "'outputs.1.dealy'. Did you mean 'delay'"),
        ('[decide]\nmode = "part"', "Did you mean 'parts'"),
        ('[decide]\nmode = "parts"\nsteady = 1', "in mode 'parts'"),
        ('provider = "CUDA"', "Did you mean 'cuda'"),
        ('[buttons]\n1 = ":undoo"', "Did you mean ':undo'"),
        ('[buttons]\none = "ok"', "must be a number"),
        ('[buttons]\n1 = "ok"\nserial = "x"', "Move it to the top"),
        ("[camera]\nfps = 0", "camera.fps"),
        ("source = ", "not valid TOML"),
        ("[gpio]\nbuttons = { GPIO17 = 1 }", "button 1, which has no class"),
        ('[buttons]\n1 = "a"\n[gpio]\nbuttons = { GPIO4 = 1 }\ntrigger = "GPIO4"', "two uses"),
        ('[decide]\nmode = "parts"', "Nothing would trigger"),
        ("[outputs.1]", "not wired"),
        (BELT, "Set safe_output"),
        ("safe_output = 2\n" + BELT, "no table"),
        ("safe_output = 1\n" + BELT + "delay = 0.01", "delay of output 1"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(load, text, message):
    with pytest.raises(BadInput, match=message):
        load(text)


def test_a_mistyped_class_on_an_output_is_refused(load):
    with pytest.raises(BadInput, match="Did you mean 'scratch'"):
        checks.check_classes(load("safe_output = 1\n" + BELT).all_spots()["default"], ["ok", "scratch"])


@pytest.mark.parametrize("typed", ["GPOI17", "gpio17", "17"])
def test_a_mistyped_pin_gets_the_nearest_name(load, monkeypatch, typed):
    monkeypatch.setattr("firmware_bridge.gpio.find_lines", dict)
    with pytest.raises(BadInput, match=f"'{typed}'. Did you mean 'GPIO17'"):
        Panels(load(f'[buttons]\n1 = "a"\n[gpio]\nbuttons = {{ {typed} = 1 }}'))


def test_a_class_copied_from_a_web_page_is_the_typed_one_and_an_empty_one_is_named(load):
    assert load('[buttons]\n1 = "good\xa0part"').buttons == {1: "good part"}
    with pytest.raises(BadInput, match=r"buttons\.2"):
        load('[buttons]\n2 = ""')
