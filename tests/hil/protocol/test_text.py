import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigloop.hil.protocol.formats.text.lines import decimal
from tests.hil.imitations import packet_for, samples_in, taped


@pytest.fixture
def plain(tmp_path):
    return taped(tmp_path, "version = 1")


@pytest.mark.parametrize(
    "line", [b"0.5,-2", b"0.5, -2", b"0.5\t-2.00", b" .5   -2. ", b"+5e-1,-2E0,", b"0.5 ,\t-2\t"]
)
def test_usual_ways_to_print_a_sample(plain, line):
    assert samples_in(plain, line + b"\n") == [(0.5, -2)]


@pytest.mark.parametrize(
    "line",
    [b"0.5", b"0.5,", b"1,2,3", b"1,,2", b",1,2", b"0,5 1,5", b"1_0,2", b"0x1,2", b"\xff3,0.4"],
)
def test_anything_else_is_no_sample(plain, line):
    assert (samples_in(plain, line + b"\n"), plain.tally.bad_frames) == ([], 1)


def test_words_for_bad_readings_reach_the_guard(plain):
    (nan, low), high = samples_in(plain, b"nan,-inf\novf,1e39\n")
    assert math.isnan(nan)
    assert (low, *high) == (-math.inf, math.inf, math.inf)


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_number_carries_every_float32_exactly_and_without_an_exponent(value):
    assert "e" not in decimal(value)
    assert np.float32(decimal(value)) == value


@pytest.mark.parametrize(
    ("text", "command", "line"),
    [
        ("version = 1", -3.0, b"-3\n"),
        ("version = 1", float(np.float32(0.7)), b"0.7\n"),
        ("command.sign = -1", 0.0, b"0\n"),
        ('text.command = "<{command:+.2f}>\\r\\n"', 1.237, b"<+1.24>\r\n"),
        ('text.command = "{command:.1f}"', -0.01, b"0.0\n"),
        (
            'text.command = "P{command:04d}"\ncommand = { scale = 0.01, offset = -15 }',
            -3,
            b"P1200\n",
        ),
        # 3 N is 42.86 counts, and 43 would leave the range.
        ('text.command = "{command:d}"\ncommand = { scale = 0.07, offset = 0.01 }', 3, b"42\n"),
    ],
)
def test_commands_are_written_as_asked(tmp_path, text, command, line):
    assert packet_for(taped(tmp_path, text), command) == line


@pytest.mark.parametrize(
    ("line", "frames"),
    [
        (b"x:0.5,y:-2", [(0.5, -2)]),
        (b"t=12 y = -2\tx= 0.5 m", [(0.5, -2)]),
        (b'{"x": 0.5, "y": -2, "mode": "run"}', [(0.5, -2)]),
        (b">x:0.5|g", [(0.5, None)]),
        (b"max:7 x:0.5", [(0.5, None)]),
        (b"x:0,5 y:2", []),
        (b"x:0.5y:2", []),
        (b"x:0.5 x:0.6", []),
        (b"x: y:2", []),
        (b"boot ok", []),
    ],
)
def test_pairs(tmp_path, line, frames):
    assert samples_in(taped(tmp_path, "text.pairs = true"), line + b"\n") == frames


def test_values_may_come_on_lines_of_their_own_after_polls(tmp_path):
    link = taped(tmp_path, 'text.separator = "\\n"\nsend.poll = ["2", "3"]')
    assert samples_in(link, b"READY\r\n") == []
    link.flush()
    link.send_fixed("poll")
    assert samples_in(link, b"0.5\r\n") + samples_in(link, b"-2\r\n") == [(0.5, -2)]
    assert link.port.written == [b"2\n", b"3\n"]


@pytest.mark.parametrize(
    ("keys", "numbers", "values"),
    [
        ("scale = 0.5, offset = 1, sign = -1", [2], [-2]),
        ('unit = "in"', [10], [0.254]),
        ("scale = 0.01, offset = -1.8, wrap = 360", [180, 359, 1, 545], [0, 1.79, -1.79, 0.05]),
        ("scale = 0.01, wrap = 360", [359, -359], [-0.01, 0.01]),
        ("unwrap = 256", [250, 4, 100, 200, 10, 255], [250, 260, 356, 456, 522, 511]),
        ("unavailable = [-999]", [1, -999], [1, None]),
    ],
)
def test_scale_offset_sign_and_wrap_around(tmp_path, keys, numbers, values):
    link = taped(tmp_path, f"signals.x = {{ {keys} }}")
    frames = samples_in(link, b"".join(b"%d,0\n" % number for number in numbers))
    assert [x for x, _ in frames] == pytest.approx(values)


@pytest.mark.parametrize(
    ("counts", "accepted"),
    [
        ([254, 255, 0, 1], [254, 255, 0, 1]),
        ([1, 1, 1, 2], [1, 2]),
        ([1, 5, 4, 6], [1, 5, 6]),
        ([1, 129, 2], [1, 129]),
        ([100] * 30, [100]),
        ([100, *range(12)], [100, 8, 9, 10, 11]),  # a board that has rebooted
    ],
)
def test_only_a_counter_that_moves_on_is_fresh(tmp_path, counts, accepted):
    link = taped(tmp_path, 'text = { columns = ["n", "x", "y"], counter = "n", counter_bits = 8 }')
    frames = samples_in(link, b"".join(b"%d,%d,0\n" % (count, count) for count in counts))
    assert [x for x, _ in frames] == accepted
