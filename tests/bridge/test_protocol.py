import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.messages import Bare, Checked, LineReader, checked
from firmware_bridge.panel import Display, Mood, Pulse, Trigger
from firmware_bridge.protocol import HostProtocol, Pressed
from firmware_bridge.signals import Signals


def said(host, now, word):
    return [message.numbers for message in LineReader().feed(host.outgoing(now)) if message.word == word]


@pytest.mark.parametrize(
    "line",
    [b"PRESS 2\n", b"press  2 \r\n", b" Press 02\r", b"\x00\xff\xfePRESS 2\n", b"PREPRESS 2\n", b"PRESS 1PRESS 2\n"],
)
def test_a_bare_press_is_understood_as_typed_and_after_noise(line):
    assert HostProtocol().receive(line, 5.0) == [Pressed(2, 5.0, None)]


@pytest.mark.parametrize("line", [b"PRESS\n", b"PRESS x\n", b"PRESS 1 2\n", b"PRESS -1\n", b"PRESS 1\xb2\n"])
def test_a_malformed_press_is_refused(line):
    host = HostProtocol()
    assert host.receive(line, 0) == []
    assert host.outgoing(0).startswith(b"NAK ")


@pytest.mark.parametrize("line", [b"PRESS 1", b"do not PRESS 1\n", b"ACK 3 PRESS 1\n", b"EXPRESS 1\n", b"\n\n"])
def test_other_text_is_no_press_and_gets_no_answer(line):
    host = HostProtocol()
    assert (host.receive(line, 0), host.outgoing(0)) == ([], b"")


def test_a_label_cannot_break_out_of_its_answer():
    host = HostProtocol()
    host.answer(Pressed(1, 0, None), True, "pièce\nPRESS 1")
    assert host.outgoing(0) == b"ACK pi\\xe8ce PRESS 1\n"


@given(noise=st.binary(max_size=400), cuts=st.lists(st.integers(1, 40), min_size=1))
def test_a_line_survives_any_noise_before_it_and_any_splitting(noise, cuts):
    data, reader, messages = noise + b"\nPRESS 7\n" + noise + checked("BUTTON", 9, 1, 0, 3), LineReader(), []
    for size in cuts * len(data):
        messages, data = messages + reader.feed(data[:size]), data[size:]
    assert Bare("PRESS", "7") in messages
    assert messages[-1] == Checked("BUTTON", (9, 1, 0, 3))


def test_no_damaged_byte_gives_another_press():
    line = checked("BUTTON", 123456789, 12, 20, 1)
    for at in range(len(line)):
        for damage in [b"", *(bytes([byte]) for byte in range(256))]:
            heard = LineReader().feed(line[:at] + damage + line[at + 1 :] + b"\n")
            assert heard in ([], [Checked("BUTTON", (123456789, 12, 20, 1))])


def test_an_endless_line_takes_no_memory():
    reader = LineReader()
    for _ in range(100):
        reader.feed(b"x" * 10_000)
    assert len(reader._partial) < 100


def test_a_repeated_press_counts_once_and_gets_the_same_answer():
    host = HostProtocol()
    (press,) = host.receive(checked("BUTTON", 7, 1, 500, 2), 10.0)
    assert (press.button, press.at) == (2, pytest.approx(9.5, abs=0.005))
    assert host.receive(checked("BUTTON", 7, 1, 560, 2), 10.06) == []
    assert said(host, 10.06, "ACK") == []
    host.answer(press, True, "")
    host.reconnect()
    assert host.receive(checked("BUTTON", 7, 1, 620, 2), 10.12) == []
    assert said(host, 10.12, "ACK") == [(7, 1)]
    assert host.receive(checked("BUTTON", 8, 1, 0, 2), 11) != []


def test_a_repeated_trigger_counts_once():
    host = HostProtocol()
    assert host.receive(checked("PART", 7, 1, 0) * 2, 1.0) == [Trigger(pytest.approx(1.0, abs=0.005))]


def test_each_board_that_asks_gets_a_new_boot_id():
    host = HostProtocol(random.Random(0))
    host.receive(checked("HELLO", 0) * 2 + checked("HELLO", 5), 0)
    assert len(set(said(host, 0, "BOOT"))) == 2


def test_after_a_checksum_bare_lines_are_noise():
    host = HostProtocol()
    assert host.receive(checked("HELLO", 5) + b"PRESS 1\n", 0) == []
    assert host.outgoing(0).startswith(b"NAK ")


def test_the_heartbeat_carries_the_display():
    host = HostProtocol()
    host.show(Display(Mood.SURE, frozenset([1, 3]), frozenset([2])))
    assert host.outgoing(0) == b""
    host.receive(checked("HELLO", 5), 0)
    assert [said(host, now, "SHOW") for now in (0, 0.1, 0.2)] == [[(0, 5, 2)], [], [(0, 5, 2)]]


def test_a_pulse_is_repeated_with_a_fresh_delay_until_taken():
    host = HostProtocol()
    host.receive(checked("HELLO", 5), 0)
    host.pulse(Pulse(2, 3.0, 0.05), 0)
    assert said(host, 1.0, "PULSE") == []
    [(id_, output, delay, length)], [again] = said(host, 2.7, "PULSE"), said(host, 2.8, "PULSE")
    assert (output, delay, length) == (2, pytest.approx(300, abs=5), 50)
    assert again == (id_, 2, pytest.approx(200, abs=5), 50)
    host.receive(checked("TOOK", id_), 2.81)
    assert (said(host, 2.9, "PULSE"), said(host, 4, "PULSE"), host.lost_pulses) == ([], [], 0)


def test_a_pulse_whose_time_has_passed_is_never_sent():
    host = HostProtocol()
    host.receive(checked("HELLO", 5), 0)
    host.pulse(Pulse(1, 1.0, 0.05), 0)
    assert (said(host, 1.1, "PULSE"), host.lost_pulses) == ([], 1)


def pattern(signals, start):
    return tuple(sorted(signals.lights([1, 2], start + step / 50 + 0.001)[0]) for step in range(60))


def test_every_signal_looks_different():
    signals, patterns = Signals(), []
    for display in (Display(), Display(Mood.UNKNOWN), Display(Mood.SURE, frozenset([1]))):
        signals.display = display
        patterns.append(pattern(signals, 0))
    for counted in (True, False):
        signals.answered(counted, 0)
        patterns.append(pattern(signals, 0))
        assert pattern(signals, 2) == patterns[2]
    assert len({str(each) for each in patterns}) == 5


def test_pulses_that_overlap_keep_the_output_on():
    signals = Signals()
    assert signals.add(Pulse(1, 1.0, 0.5), 0)
    assert signals.add(Pulse(1, 1.25, 0.5), 0)
    assert not signals.add(Pulse(2, -1.0, 5), 0)
    assert [signals.outputs(now) for now in (0, 1.0, 1.5)] == [(set(), 1.0), ({1}, 1.25), ({1}, 1.75)]


WORDS = st.sampled_from(["PRESS", "TRIGGER", "HELLO", "BUTTON", "PART", "TOOK", "ACK", "SHOW"])
NUMBERS = st.lists(st.integers(0, 3) | st.integers(-1, 2**33), max_size=5)
PIECES = st.one_of(
    st.binary(max_size=30),
    st.text("$*PRES 0123456789²٣\r\n", max_size=30).map(str.encode),
    st.builds(lambda word, numbers: checked(word, *numbers), WORDS, NUMBERS),
    st.builds(lambda word, numbers: f"{word} {' '.join(map(str, numbers))}\n".encode(), WORDS, NUMBERS),
)


@settings(max_examples=1000)
@given(st.lists(PIECES, max_size=20), st.integers(1, 64))
def test_any_stream_gives_the_same_inputs_however_it_is_split_and_only_whole_ascii_answers(pieces, size):
    stream, whole, split = b"".join(pieces), HostProtocol(), HostProtocol()
    found = [each for start in range(0, len(stream), size) for each in split.receive(stream[start : start + size], 9)]
    assert found == whole.receive(stream, 9)
    serials = [each.serial for each in found if getattr(each, "serial", None)]
    assert len(serials) == len(set(serials))
    assert re.fullmatch(rb"([ -~]+\r?\n)*", split.outgoing(9))
