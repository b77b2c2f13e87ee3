"""Looking up tables.

Indexes are unsigned, so that Numba does not test for a negative one.
"""

import numpy as np

from ...jit import Ints, Shorts, kernel, narrow
from .layout import (
    DIVISION_BITS,
    FRACTION_BITS,
    RECIPROCAL_BITS,
    AxisKind,
    Program,
    ProgramAxis,
    ProgramTable,
)

_FEW_POINTS = 24  # to compare with all of these is quicker than to bisect
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@kernel
def points_reached(points: Shorts, count: int) -> int:
    low, high = 0, len(points)
    if high <= _FEW_POINTS:
        for point in points:
            low = narrow(low + (count >= point))
        return low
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
    points = axis.points
    knot, count = points_reached(points[1:-1], count), min(max(count, points[0]), points[-1])
    scaled = narrow(count - points[:-1][np.uint64(knot)]) * axis.reciprocals[np.uint64(knot)]
    axis.fraction = scaled >> (RECIPROCAL_BITS - FRACTION_BITS)
    return knot


@kernel
def _cell(axis: ProgramAxis, count: int) -> int:
    if axis.kind == AxisKind.CELLS:
        return even_cell(axis, count - axis.start)
    if axis.kind == AxisKind.EDGES:
        return points_reached(axis.points, count)
    return _knot(axis, count)


@kernel
def _blend(low: int, high: int, fraction: int) -> int:
    """Linear interpolation. Halves round up."""
    rise = narrow((high - low) * fraction + (1 << (FRACTION_BITS - 1)))
    return narrow(low + (rise >> FRACTION_BITS))


@kernel
def _between(values: Shorts, knot: int, fraction: int) -> int:
    return _blend(values[:-1][np.uint64(knot)], values[1:][np.uint64(knot)], narrow(fraction))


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
            row = row * axis.size + _cell(axis, narrow(counts[np.uint64(axis.source)]))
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
def _column_at(table: ProgramTable, column: int) -> int:
    """In the row that was located last."""
    if len(table.corners) == 1:
        return table.values[np.uint64(table.row * table.columns + column)]
    return _interpolate(table, table.columns, column)


@kernel
def value_in(table: ProgramTable, counts: Ints) -> int:
    """For a table of one column."""
    if table.is_line:  # a gain schedule's usual table, without the loops
        axis = table.axes[0]
        table.row = _knot(axis, narrow(counts[np.uint64(axis.source)]))
        return _between(table.values, table.row, axis.fraction)
    locate(table, counts)
    return _column_at(table, 0)


@kernel
def best_column(program: Program, first: int, end: int) -> int:
    """Of the sum of these tables. The first wins a tie."""
    sums, columns = program.sums, program.tables[first].columns
    for column in range(columns):
        sums[column] = 0
    for index in range(first, end):
        table = program.tables[index]
        locate(table, program.registers)
        for column in range(columns):
            sums[column] += _column_at(table, column)
    best, highest = 0, sums[0]
    for column in range(1, columns):
        if sums[column] > highest:
            best, highest = column, sums[column]
    return best


@kernel
def mark_visits(program: Program, visited: Ints) -> None:
    """Mark the row that weighed most in each table just read. `visited` has all tables' rows."""
    first_row = 0
    for table in program.tables:
        corner = 0
        for axis in table.axes:
            if axis.kind == AxisKind.KNOTS:
                corner = 2 * corner + (axis.fraction >= 1 << (FRACTION_BITS - 1))
        visited[np.uint64(first_row + table.row + table.corner_rows[np.uint64(corner)])] = 1
        first_row += table.rows
