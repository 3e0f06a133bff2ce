import pytest

from edge_runtime.errors import BadInput
from edge_runtime.tables.labels import read_labels


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels", 3)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "a b\nc\nc\n",
        "\ufefflabel\r\na b \r\n\r\nc\r\nc",
        "0 a b\n1 c\n2 c",
        "1. a b\n2. c\n3. c",
        'index,name\n3,c\n1,"a b"\n2,c',
        '"0","a b"\n"1","c"\n"2","c"',
        '"name";"id"\n"c";"2"\n"a b";"0"\n"c";"1"',
        "c,1\na b,0\nc,2",
        "c\t3\na b\t1\nc\t2",
        ",name\n0,a b\n1,c\n2,c",
        "index,mid,display_name\n0,/m/1,a b\n1,/m/2,c\n2,/m/3,c",
        "Our classes,\n,\nclass,pictures\na b,120\nc,80\nc,7",
        "names:\n  0: a b\n  1: c\n  2: c",
        "- a b\n- c\n- c",
        "```\na b\nc\nc\n```",
        "a b; c; c",
        '```json\n// Classes\n["a\xa0b", "c", "c"]\n```',
        '["a b", "c", "c"]',
        '{"id2label": {"2": "c", "0": "a b", "1": "c"}}',
        '{"0": ["n01", "a b"], "1": ["n02", "c"], "2": ["n03", "c"]}',
        "{0: 'a b',\n 1: 'c',\n 2: 'c'}",
    ],
)
def test_labels_are_read_as_tools_write_them(read, text):
    assert read(text) == ["a b", "c", "c (2)"]


@pytest.mark.parametrize(
    "names",
    [
        ["2 holes", "1 hole", "0 holes"],
        ["1 star", "2 stars", "3 stars"],
        ["1,5 mm", "2,5 mm", "3,5 mm"],
        ["10 cent", "2 euro", "token"],
        ["Class 2", "Class 1", "Class 3"],
        ["2", "0", "1"],
        ["16:9", "4:3", "1:1"],
        ["tench, Tinca tinca", '3" nail', "n/a"],
    ],
)
def test_numbers_and_commas_that_belong_to_the_names_stay(read, names):
    assert read("\n".join(names)) == names
    assert read("\n".join(f"{number}: {name}" for number, name in enumerate(names))) == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 dents\n1 crack\n0 flaws", "whole name, or its number"),
        ("glass,120\npaper,80\ntin,7", "do not count"),
        ("0,glass\n2,paper\n5,tin", "do not count"),
        ('{"glass": 0, "paper": 2, "tin": 5}', "do not count"),
        ("glass\npaper\ntin\nwood", "names 4 classes"),
        ("[glass, paper", "JSON list"),
    ],
)
def test_what_is_unclear_is_named(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(BadInput, match="not UTF-8"):
        read("Stück\nb\nc", encoding)
