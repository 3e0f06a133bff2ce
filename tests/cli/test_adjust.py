import json
import subprocess

import numpy as np
import pytest

from edge_runtime.lsq import LeastSquares, archive
from testbed.processes import COMMAND

ROWS = [(1000.5, 10.2), (2000.0, 19.9), (3000.25, 30.3), (4000.0, 39.8), (5000.0, 50.1)]
CLEAN = "raw,true\n" + "".join(f"{x},{y}\n" for x, y in ROWS)
(SLOPE, INTERCEPT), COVARIANCE = np.polyfit(*zip(*ROWS, strict=True), 1, cov=True)


@pytest.fixture
def adjust(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("EDGE_RUNTIME_STATE")

    def run(text, *options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return cli("adjust", tmp_path / "table.csv", "--json", *options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace(",", "\t").replace("2000", "2,000"),
        CLEAN.replace(",", "   "),
        "Calibration 7 of 2026,\n,\n" + CLEAN.replace("true\n", "true\n(mV),kg\n") + ",\n",
        "note,raw,true\n" + "".join(f'"a,\nb",{x},{y}\n' for x, y in ROWS) + "Total,15000.75,150.3\nc,,4\n",
        ",raw,true\n" + "".join(f"{index},{x},{y}\n" for index, (x, y) in enumerate(ROWS)),
    ],
)
def test_a_table_as_it_is_really_saved_gives_numpys_fit(adjust, text):
    (fit,) = adjust(text).lines
    assert fit["estimates"] == pytest.approx({"intercept": INTERCEPT, "raw": SLOPE})
    assert fit["sigma"]["raw"] == pytest.approx(COVARIANCE[0, 0] ** 0.5)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a;b\n1,234;5\n2,345;6\n", [], "--decimal"),
        ("a,b\n1,oops\n2,3\n", ["--x", "a", "--y", "b"], "line 2, column 'b'"),
        ("a,b\n1,2\n1,5,2\n", [], "line 3 has 3 cells"),
        (CLEAN, ["--x", "volts"], "raw, true"),
        ("site,2023,2024\na,1,inf\nb,2,4\nc,3,6\nd,4,9\n", [], "line 2, column '2024'"),
        ("only words\n", [], "two numbers"),
    ],
)
def test_what_is_unclear_is_named(adjust, text, options, cause):
    result = adjust(text, *options)
    assert (result.status, cause in result.err) == (1, True)


def test_a_weighted_polynomial(adjust):
    x, sigma = np.arange(8.0), np.linspace(0.5, 2, 8)
    text = "X,Y,S\n" + "".join(f"{a},{np.cos(a)},{s}\n" for a, s in zip(x, sigma, strict=True))
    (fit,) = adjust(text, "--sigma", "s", "--degree", 2).lines
    assert list(fit["estimates"].values()) == pytest.approx(np.polyfit(x, np.cos(x), 2, w=1 / sigma)[::-1])


def test_a_state_takes_each_row_of_a_growing_file_once(adjust, state):
    head, *lines = CLEAN.splitlines(keepends=True)
    parts = [lines[:2], lines[:2], lines[:4], lines[4:]]
    fits = [adjust(head + "".join(part), "--state", state).lines[0] for part in parts]
    assert [fit["rows"] for fit in fits] == [2, 2, 4, 5]
    assert fits[-1]["estimates"]["raw"] == pytest.approx(SLOPE)


def test_a_blunder_is_left_out_on_request(adjust):
    text = "x,y\n" + "".join(f"{x},{2 * x + (9 if x == 15 else np.sin(x * x) / 10)}\n" for x in range(20))
    result = adjust(text, "--reject")
    assert (result.lines[0]["rows"], "Line 17" in result.err) == (19, True)


def test_a_stream_is_answered_row_by_row_and_resumes_after_a_signal():
    with subprocess.Popen([*COMMAND, "adjust", "-", "--json"], stdin=-1, stdout=-1, text=True, bufsize=1) as process:
        answers = []
        for x, y in ROWS[:4]:
            process.stdin.write(f"{x} {y}\n")
            answers.append(json.loads(process.stdout.readline()))
        process.terminate()
        assert process.wait(60) == 0
    assert answers[0]["estimates"] == {"intercept": None, "1": None}
    last = subprocess.check_output([*COMMAND, "adjust", "--json"], input="{} {}\n".format(*ROWS[4]), text=True)
    assert json.loads(last)["estimates"]["1"] == pytest.approx(SLOPE)


def test_a_flaw_in_the_first_row_does_not_drop_its_column(adjust):
    table = "name,a,b,y\nfirst,ca. 1,5,3\nsecond,2,4,5\nthird,3,7,8\nfourth,5,1,9\n"
    assert "line 2, column 'a'" in adjust(table).err
    assert "'name' begins with text" in adjust(table.replace("ca. ", "")).err


BODY = "a,1,2.1\nb,2,3.9\nc,3,6.2\nd,4,7.8\n"
BARE = "1,2.1\n2,3.9\n3,6.2\n4,7.8\n"


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("site,2023,2024\n" + BODY, "2023"),
        ("Sales,,\n\nsite,2024,2023\n,(t),(t)\n" + BODY + "Total,10,20\n", "2024"),
        (",2010,2020\n" + BODY, "2010"),
        ("2023,2024\n" + BARE, "2023"),
        (("2023,2024\n" + BARE).replace(",", ";").replace(".", ","), "2023"),
        ("dose,2024\n" + BARE, "dose"),
        (",0,1\n0,1,2.1\n1,2,3.9\n2,3,6.2\n3,4,7.8\n", "0"),
    ],
)
def test_headings_that_are_numbers_are_no_data(adjust, text, x):
    (fit,) = adjust(text).lines
    assert (fit["rows"], fit["estimates"][x]) == (4, pytest.approx(1.94))


def test_headings_that_are_years_are_found_in_a_pipe_too():
    out = subprocess.check_output([*COMMAND, "adjust", "--json"], input="site,2023,2024\n" + BODY, text=True)
    assert json.loads(out.splitlines()[-1])["estimates"]["2023"] == pytest.approx(1.94)


@pytest.mark.parametrize(
    "text", ["1,2\n2,4\n3,6\n4,9\n", "0,1\n1,3\n2,5.1\n3,7\n", "a,1950,1990\nb,1931,2004\nc,1977,2020\nd,1940,1999\n"]
)
def test_a_first_row_like_the_others_is_data(adjust, text):
    assert adjust(text).lines[0]["rows"] == 4


@pytest.mark.parametrize(
    "text",
    [
        "site,450,550\n" + BODY,
        "0,1\n1.5,2.1\n2.5,3.9\n3.5,6.2\n4.5,8.1\n",
        "2023,2024\n" + "1700,1850\n2600,2710\n" * 2,
    ],
)
def test_a_first_row_that_may_be_either_is_asked_about(adjust, text):
    assert "--header or --no-header" in adjust(text).err
    assert [adjust(text, option).lines[0]["rows"] for option in ("--header", "--no-header")] == [4, 5]


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", ["Stück;Länge\n1;2,1\n2;3,9\n3;6,2\n", "n;Länge\n1;2,10 €\n2;3,90 €\n3;6,20 €\n"])
def test_another_encoding_is_named_with_the_way_out(cli, tmp_path, encoding, text):
    (path := tmp_path / "table.csv").write_text(text, encoding)
    refused = cli("adjust", path, "--y", "Länge")
    assert (refused.status, "not UTF-8" in refused.err, "--encoding windows-1252" in refused.err) == (1, True, True)
    (fit,) = cli("adjust", path, "--y", "Länge", "--encoding", encoding, "--json").lines
    assert list(fit["estimates"].values())[1] == pytest.approx(2.05)
    assert cli("adjust", path, "--encoding", "excel").status == 2


@pytest.fixture
def kept(cli, tmp_path):
    def run(rows, *options, name="table.csv"):
        (tmp_path / name).write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
        return cli("adjust", tmp_path / name, "--json", *options)

    return run


def is_fit_of(result, rows):
    (fit,) = result.lines
    expected = np.polyfit(*zip(*rows, strict=True), 1)[::-1]
    return fit["rows"] == len(rows) and list(fit["estimates"].values()) == pytest.approx(expected, rel=1e-9)


OTHERS = [(10.0, 0.4), (20.0, 0.1), (30.0, 0.7)]


@pytest.mark.parametrize(
    "edited",
    [[*ROWS[:2], (3000.25, 3e14), *ROWS[3:]], ROWS[:-1], ROWS[1:], ROWS[::-1], [(1.0, 2.0), *ROWS, (7000.0, 70.0)]],
    ids=["a cell", "the last row gone", "the first row gone", "sorted", "rows put in"],
)
def test_an_edited_file_replaces_its_earlier_rows(kept, edited):
    kept(OTHERS, name="others.csv")
    for rows in (ROWS, edited, edited, ROWS, ROWS):
        assert is_fit_of(kept(rows), OTHERS + rows)
    assert is_fit_of(kept(edited, name="old copy.csv"), OTHERS + ROWS)
    assert is_fit_of(kept(ROWS, name="copy.csv"), OTHERS + ROWS)
    assert is_fit_of(kept(edited), OTHERS + edited)


def test_a_correction_keeps_a_pipes_rows_and_no_blunder_of_another_file(kept):
    piped = [(30.0, 60.2), (31.0, 61.9)]
    subprocess.run([*COMMAND, "adjust"], input="x,y\n30,60.2\n31,61.9\n", text=True, check=True)
    line = [(x, 2 * x + np.sin(x * x) / 10) for x in range(20)]
    kept([*line, (21, 99)], "--reject", name="line.csv")
    kept(OTHERS)
    assert is_fit_of(kept(corrected := [*OTHERS[:2], (30.0, 0.8)]), piped + line + corrected)


@pytest.mark.parametrize(
    ("rows", "name"), [([*ROWS[:4], (5000.0, 51.0)], "second.csv"), ([*ROWS[1:], (6000.0, 60.0)], "table.csv")]
)
@pytest.mark.parametrize("answer", ["--replace", "--append"])
def test_a_file_that_may_be_a_correction_or_more_data_is_asked_about(kept, rows, name, answer):
    kept(ROWS)
    assert "--replace" in kept(rows, name=name).err
    assert is_fit_of(kept(rows, answer, name=name), rows if answer == "--replace" else ROWS + rows)


def test_a_fit_that_was_saved_without_its_rows_goes_on_and_refuses_a_correction(kept, state):
    kept(ROWS[:4])
    (path,) = (state / "adjust").glob("*.npz")
    arrays = archive.decode(path.read_bytes())
    archive.save(path, LeastSquares.from_arrays(arrays).to_arrays() | {"inputs": arrays["inputs"]})
    assert is_fit_of(kept(ROWS), ROWS)
    assert "new --state" in kept([(1000.5, 10.0), *ROWS[1:]]).err
