"""The second half of a policy's step: tables, the head, and holding the command to its bounds.

Indexes are unsigned, so that Numba does not test for a negative one.
"""

import numpy as np

from ...interface import NO_SLEW_LIMIT
from ...jit import Floats, Ints, Shorts, kernel
from .layout import (
    DIVISION_BITS,
    FRACTION_BITS,
    RECIPROCAL_BITS,
    AxisKind,
    Program,
    ProgramAxis,
    ProgramCurve,
    ProgramTable,
)
from .sense import sense

_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _points_reached(points: Shorts, count: int) -> int:
    low, high = 0, len(points)
    while low < high:
        middle = (low + high) >> 1
        if count >= points[np.uint64(middle)]:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def even_cell(axis: ProgramAxis, from_start: int) -> int:
    return min(max(from_start, 0) * axis.width_reciprocal >> DIVISION_BITS, axis.size - 1)


@kernel
def _knot(axis: ProgramAxis, count: int) -> int:
    """The knot at or below `count`. It sets `axis.fraction`."""
    points, knot = axis.points, axis.knot  # a signal seldom passes one between two steps
    if not points[np.uint64(knot)] <= count < points[np.uint64(knot + 1)]:
        axis.knot = knot = min(max(_points_reached(points, count) - 1, 0), axis.size - 2)
        count = min(max(count, points[knot]), points[knot + 1])
    scaled = (count - points[np.uint64(knot)]) * axis.reciprocals[np.uint64(knot)]
    axis.fraction = scaled >> (RECIPROCAL_BITS - FRACTION_BITS)
    return knot


@kernel
def _cell(axis: ProgramAxis, count: int) -> int:
    if axis.kind == AxisKind.CELLS:
        return even_cell(axis, count - axis.start)
    if axis.kind == AxisKind.EDGES:
        return _points_reached(axis.points, count)
    return _knot(axis, count)


@kernel
def _blend(low: int, high: int, fraction: int) -> int:
    """Linear interpolation. Halves round up."""
    return low + (((high - low) * fraction + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS)


@kernel
def _between(values: Shorts, knot: int, fraction: int) -> int:
    return _blend(int(values[np.uint64(knot)]), int(values[np.uint64(knot + 1)]), fraction)


@kernel
def _follow(curve: ProgramCurve, count: int) -> int:
    knot = _knot(curve.axis, count)
    return _between(curve.values, knot, curve.axis.fraction)


@kernel
def locate(table: ProgramTable, counts: Ints) -> int:
    """The row of `table` that `counts` fall in; also left in `table.row`."""
    row = 0
    if table.slots:
        mixed = np.uint64(table.seed)
        for axis in table.axes:
            mixed = (mixed ^ np.uint64(_cell(axis, counts[np.uint64(axis.source)]))) * _HASH_FACTOR
            mixed ^= mixed >> np.uint64(32)
        row = int(np.int64(mixed % np.uint64(table.slots)))
    else:
        for axis in table.axes:
            row = row * axis.size + _cell(axis, counts[np.uint64(axis.source)])
    table.row = row
    return row


@kernel
def _interpolate(table: ProgramTable, columns: int, column: int) -> int:
    """Blend the corners around the located row, along the first axis with knots first."""
    corners = table.corners
    remaining = len(corners)
    for corner in range(remaining):
        corners[corner] = table.values[(table.row + table.corner_rows[corner]) * columns + column]
    for axis in table.axes:
        if axis.kind == AxisKind.KNOTS:
            remaining >>= 1
            for low in range(remaining):
                corners[low] = _blend(corners[low], corners[low + remaining], axis.fraction)
    return corners[0]


@kernel
def read_head(program: Program) -> int:
    """Sum the tables at `program.counts`, and give the head's value."""
    sums = program.sums
    columns = len(sums)
    for column in range(columns):
        sums[column] = 0
    for table in program.tables:
        if table.is_line:  # a gain schedule's usual table, without the loops
            for axis in table.axes:
                table.row = _knot(axis, program.counts[np.uint64(axis.source)])
                sums[0] += _between(table.values, table.row, axis.fraction)
            continue
        row = locate(table, program.counts)
        for column in range(columns):
            if len(table.corners) == 1:
                sums[column] += table.values[np.uint64(row * columns + column)]
            else:
                sums[column] += _interpolate(table, columns, column)
    if columns > 1:
        best = 0
        for column in range(1, columns):
            if sums[column] > sums[best]:
                best = column
        return program.choices[best]
    if len(program.curve.values):
        return _follow(program.curve, sums[0])
    return sums[0] * program.gain


@kernel
def count_visits(program: Program, visits: Ints) -> None:
    """Count the row that weighed most in each table just read. `visits` has all tables' rows."""
    first_row = 0
    for table in program.tables:
        corner = 0
        for axis in table.axes:
            if axis.kind == AxisKind.KNOTS:
                corner = 2 * corner + (axis.fraction >= 1 << (FRACTION_BITS - 1))
        visits[np.uint64(first_row + table.row + table.corner_rows[np.uint64(corner)])] += 1
        first_row += table.rows


@kernel
def in_units(count: int, multiplier: float, divisor: float) -> float:
    scaled = np.float32(count) * np.float32(multiplier)
    return np.float64(scaled / np.float32(divisor))  # in Numba, float() does not widen


@kernel
def hold(program: Program, value: int) -> float:
    """The command for the head's `value`: within slew, budget and range, or safe if latched."""
    last = program.command
    if program.increment:
        value += last
    if program.slew < NO_SLEW_LIMIT:
        value = min(max(value, last - program.slew), last + program.slew)
    if len(program.ceiling.values):
        value = min(value, _follow(program.ceiling, program.counts[program.ceiling.axis.source]))
    if not program.running:
        value = program.safe
    elif len(program.levels):
        level, budget = _points_reached(program.levels[1:], value), program.ceiling.axis.source
        while len(program.unpaid) and program.counts[budget] <= program.unpaid[level]:
            level -= 1
        program.command = program.levels[level]
        return program.level_commands[level]  # the plant waits for it, and would for a division
    else:
        value = min(max(value, program.lowest), program.highest)
    program.command = value
    return in_units(value, program.multiplier, program.divisor)


@kernel
def step(program: Program, signals: Floats) -> float:
    """One sample in, one command out."""
    sense(program, signals)
    return hold(program, read_head(program))
