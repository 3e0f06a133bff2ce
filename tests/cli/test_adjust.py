import json
import subprocess

import numpy as np
import pytest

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
