from pathlib import Path

import pytest

from rigloop.controller import InputError
from rigloop.hil.logs.csv_table import read_table
from tests.helpers import allocating_under


def first_columns(text):
    Path("wide.csv").write_text(text)
    return read_table(Path("wide.csv"), lambda headings: [0, 1])


def test_a_table_as_wide_as_a_spreadsheet_is_read_in_little_memory():
    with allocating_under(15):
        assert first_columns((",".join("1" * 2**14) + "\n") * 30).shape == (30, 2)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",".join("1" * 30_000), "line 1 has 30,000 columns, and the limit is 16,384"),
        (",".join(["1.234567"] * 8000), "shorter than 65,536 characters"),
        ("only,words", "'only' is not a number"),
    ],
    ids=["columns", "characters", "words"],
)
def test_a_table_that_is_too_wide_or_has_no_numbers_is_refused(row, cause):
    text = f"{row}\n" * 250
    with pytest.raises(InputError, match=cause):
        first_columns(text)
