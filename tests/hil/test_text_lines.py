import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigloop.hil.text_lines import format_line, parse_line


@pytest.mark.parametrize(
    "line", [b"0.5,-2", b"0.5, -2", b"0.5\t-2.00", b" .5   -2. ", b"+5e-1,-2E0,", b"0.5 ,\t-2\t"]
)
def test_usual_ways_to_print_a_sample(line):
    assert parse_line(line, 2) == (0.5, -2)


@pytest.mark.parametrize(
    "line",
    [b"0.5", b"0.5,", b"1,2,3", b"1,,2", b",1,2", b"0,5 1,5", b"1_0,2", b"0x1,2", b"\xff3,0.4"],
)
def test_anything_else_is_no_sample(line):
    assert parse_line(line, 2) is None


def test_words_for_bad_readings_reach_the_guard():
    nan, *infinite = parse_line(b"nan,-inf,ovf,1e39", 4)
    assert math.isnan(nan)
    assert infinite == [-math.inf, math.inf, math.inf]


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_a_line_carries_every_float32_exactly_and_without_an_exponent(values):
    line = format_line(values)
    assert b"e" not in line
    assert parse_line(line, len(values)) == tuple(values)


def test_commands_are_written_as_a_person_would():
    assert [format_line([value]) for value in (-3.0, float(np.float32(0.7)))] == [b"-3\n", b"0.7\n"]
