import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigloop.controller import InputError
from rigloop.controller.support.toml_files import load_toml, parse_toml
from tests.helpers import allocating_under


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


LONG_KEY = ".".join("a" * 20_000)
TOO_LARGE = {
    "key": (f"\n{LONG_KEY} = 1", "line 2: .*16 levels"),
    "spaced and quoted key": (" . ".join(["'a'", '"\\""'] * 5000) + " = 1", "16 levels"),
    "header": (f"[{LONG_KEY}]", "16 levels"),
    "header of a list": (f"  [[ {LONG_KEY} ]]", "16 levels"),
    "inline table": (f"x = [{{ b = 1, {LONG_KEY} = 1 }}]", "16 levels"),
    "short keys within each other": ("x = " + "{a.a.a.a = " * 4 + "1" + "}" * 4, "16 levels"),
    "lists": ("x = " + "[" * 17 + "]" * 17, "16 levels"),
    "dotted keys": ("".join(f"a.k{n} = 1\n" for n in range(1001)), "1,000 dotted keys"),
    "dotted headers": ("".join(f"[a.k{n}] # c\n" for n in range(1001)), "1,000 dotted keys"),
    "values": ("x = [" + "0," * 100_000 + "]", "100,000 values"),
    "number": ("x = 0x" + "f" * 5000, "1,000 characters"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_toml_beyond_a_limit_is_refused_in_little_memory(case):
    text, cause = TOO_LARGE[case]
    with allocating_under(5), pytest.raises(InputError, match=cause):
        load_toml(text)


def test_toml_at_the_limits_is_read():
    text = ".".join("a" * 16) + " = 1\n" + "".join(f"b.k{n} = 1.5\n" for n in range(999))
    text += (
        "matrix = [\n" + "[0.5, 1.5],\n[2.5],\n" * 2000 + f"]\ntext = '{LONG_KEY}'  # {LONG_KEY}"
    )
    assert load_toml(text) == tomllib.loads(text)


PIECES = st.sampled_from([*"\"'\\#\n[]= ", '""', "'" * 2, '\\"', "\\\\", ".".join("a" * 20)])


@given(
    st.lists(st.tuples(st.sampled_from(['"', "'", '"' * 3, "'" * 3]), st.lists(PIECES, max_size=6)))
)
def test_no_string_hides_a_long_key_or_passes_for_one(strings):
    for quote, pieces in strings:
        start = f"x = [\n[{quote}{''.join(pieces)}{quote}, {{ a"
        try:
            expected = tomllib.loads(start + " = 1 }]]")
        except ValueError:
            continue
        assert load_toml(start + " = 1 }]]") == expected
        with pytest.raises(InputError, match=r"^line \d+: .*16 levels"):
            load_toml(start + ".a" * 16 + " = 1 }]]")
