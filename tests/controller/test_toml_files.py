import pytest

from rigloop.controller import InputError
from rigloop.controller.toml_files import parse_toml


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("period_s = 0,02", "'period_s = 0,02': write decimals with a point"),
        ("period_s = .02", "a digit on each side"),
        ("period_s = 20 ms", "takes no unit"),
        ("period_s = 0.02;", "without a semicolon"),
        ("period_s =\N{NO-BREAK SPACE}0.02", "no-break space"),
        ("safe = \N{MINUS SIGN}1", "plain -"),
        ("name = \N{LEFT DOUBLE QUOTATION MARK}x\N{RIGHT DOUBLE QUOTATION MARK}", "straight"),
        (r'dbc = "C:\Users\car.dbc"', "write a path with /"),
        ("```toml", "remove the ``` lines"),
        ("My rig  # 0,02", r"line 2, column 4\): 'My rig  # 0,02'$"),
    ],
)
def test_a_slip_in_toml_is_shown_and_named(line, cause):
    with pytest.raises(InputError, match=cause):
        parse_toml(f"version = 1\r\n{line}\r\n", "task", 1)
