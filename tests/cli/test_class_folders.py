from pathlib import PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from edge_runtime.inputs.folders import label_of, make_class_folders
from testbed.samples import noise, save_network

LABELS = ["n/a", "n%2Fa", "50%", "CON", "nul.txt", "..", "Thumbs.db", "ok", "OK", "why?", "鋼" * 99, "鋼" * 100]


def test_examples_written_out_are_taught_back_under_the_same_labels(cli, tmp_path):
    network = save_network(tmp_path / "own.onnx")
    for seed, label in enumerate(LABELS):
        Image.fromarray(noise(seed)).save(tmp_path / "picture.png")
        assert cli("teach", "--label", label, tmp_path / "picture.png", "--backbone", network).status == 0
    written = cli("examples", "--out", tmp_path / "out", "--json").lines
    taught = cli("teach", tmp_path / "out", "--backbone", network, "--state", tmp_path / "other", "--json").lines
    assert {each["path"]: each["label"] for each in taught} == {each["path"]: each["label"] for each in written}
    assert set(cli("eval", tmp_path / "out", "--json").lines[0]["confusion"]) == set(LABELS)
    names = [path.name for path in (tmp_path / "out").iterdir()]
    assert len({name.casefold() for name in names}) == len(LABELS)
    assert not {"CON", "NUL"} & {PureWindowsPath(name).stem.upper() for name in names}


@given(labels=st.lists(st.text('aA%2F/.:"鋼ß', min_size=1, max_size=100), max_size=4))
@example(labels=["con." + "鋼" * 83 + "a", "con." + "鋼" * 96])
def test_any_label_comes_back_from_its_folder(tmp_path_factory, labels):
    folders = make_class_folders(labels, tmp_path_factory.mktemp("out"))
    assert [label_of(folders[label]) for label in labels] == labels


@pytest.mark.parametrize("name", ["100%", "5%ad", "a%20b", "50%2f50", "CON", "caf\udce9"])
def test_a_name_that_a_person_gave_is_the_label(tmp_path, name):
    assert label_of(tmp_path / name) == name


def test_a_renamed_folder_has_its_new_name(tmp_path):
    folder = make_class_folders(["OK", "ok"], tmp_path)["ok"]
    assert label_of(folder.rename(tmp_path / "good")) == "good"
