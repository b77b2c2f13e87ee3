"""Reading a log, as it was written or as a spreadsheet has saved it again."""

import csv
import json
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..controller import InputError
from ..controller.errors import within
from ..controller.files import StrPath
from .log import LOOP_COLUMNS, TIME_COLUMN, summary_path

_MAX_LINE_CHARACTERS = 2**16
_LINES_ABOVE_HEADINGS = 20
_HEADING = re.compile(r"(.*?)(?: \((.*)\))?", re.DOTALL)
_SEPARATOR = re.compile(r'loop\.live["\s]*?([,;\t|])')


class Column(NamedTuple):
    name: str
    unit: str
    values: np.ndarray


@dataclass(frozen=True)
class Recording:
    """A log. Each array has a value for each row."""

    path: Path
    time_s: np.ndarray
    signals: list[Column]  # then any watched values
    command: Column
    live: np.ndarray
    armed: np.ndarray
    latency_ms: np.ndarray
    missed_deadlines: np.ndarray
    bad_frames: np.ndarray
    summary: dict[str, Any]  # empty if the run was killed, or the file beside the log is gone


def read_log(path: StrPath) -> Recording:
    """Raises InputError. A last row that was cut short is left out."""
    path = Path(path)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file, within(path):
            headings, table = _read_table(_lines(file))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    named = zip(map(_HEADING.fullmatch, headings), table.T, strict=True)
    columns = [Column(found[1], found[2] or "", values) for found, values in named if found]
    time_place, places = headings.index(TIME_COLUMN), [*map(headings.index, LOOP_COLUMNS)]
    live, armed, latency_ms, missed, bad = (table[:, place] for place in places)
    time_s, others = table[:, time_place], columns[time_place + 1 : places[0]]
    if len(others) < 2:
        raise InputError(f"{path}: its columns have been moved or removed")
    if not (np.isfinite(table[:, [time_place, *places]]).all() and (np.diff(time_s) >= 0).all()):
        raise InputError(f"{path}: its rows are out of order, or have lost their time or counts")
    return Recording(
        path,
        time_s,
        others[:-1],
        others[-1],
        live > 0,
        armed > 0,
        latency_ms,
        missed,
        bad,
        _summary(path),
    )


def _lines(file: IO[str]) -> Iterator[str]:
    while line := file.readline(_MAX_LINE_CHARACTERS):
        if "\0" in line or len(line) == _MAX_LINE_CHARACTERS:
            raise InputError("it is no CSV text, or is UTF-16; save it as CSV in UTF-8")
        yield line


def _read_table(lines: Iterator[str]) -> tuple[list[str], np.ndarray]:
    for above, line in enumerate(islice(lines, _LINES_ABOVE_HEADINGS), 1):  # noqa: B007
        if separator := _SEPARATOR.search(line):
            break
    else:
        raise InputError(f"it is no rigloop log: it has no row of headings with {LOOP_COLUMNS[0]}")
    dialect: dict[str, Any] = {"delimiter": separator[1], "skipinitialspace": True}
    headings = [cell.strip() for cell in next(csv.reader([line], **dialect))]
    for needed in (TIME_COLUMN, *LOOP_COLUMNS):
        if needed not in headings:
            raise InputError(f"it has no column {needed!r}")
    # Columns that were added on either side are the user's own.
    first, last = headings.index(TIME_COLUMN), max(map(headings.index, LOOP_COLUMNS))
    if first > min(map(headings.index, LOOP_COLUMNS)):
        raise InputError("its columns have been moved")
    numbers, marks, short_line = array("d"), set(), 0
    for number, line in enumerate(lines, above + 1):
        cells = next(csv.reader([line], **dialect))
        if not "".join(cells).strip():
            continue
        if short_line or any(map(str.strip, cells[len(headings) :])):
            raise InputError(f"line {short_line or number} does not have a cell for each heading")
        if len(cells) <= last or not cells[last].strip():
            short_line = number
            continue
        cells = cells[first : last + 1]
        marks.update(mark for mark in ".," if mark in "".join(cells))
        if len(marks) > 1:
            raise InputError(f"line {number}: both . and , mark numbers; use no digit grouping")
        numbers.extend(_number(cell, number) for cell in cells)
    if not numbers:
        raise InputError("it has no rows: no sample came in that run")
    return headings[first : last + 1], np.frombuffer(numbers).reshape(-1, last + 1 - first)


def _number(cell: str, line: int) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"line {line}: {cell!r:.40} is not a number") from None


def _summary(log: Path) -> dict[str, Any]:
    try:
        with summary_path(log).open(encoding="utf-8-sig") as file:
            summary = json.loads(file.read(_MAX_LINE_CHARACTERS))
    except (OSError, ValueError, RecursionError):
        return {}
    return summary if isinstance(summary, dict) else {}
