"""Lays out an interface, tables and a head as a Program."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import floor

import numpy as np

from ...interface import TOP_COUNT, Input, Interface, Signal, float_bits
from ..axes import Axis, Cells, Knots
from ..tables import Curve, Head, Table
from .decide import in_units
from .layout import (
    DIVISION_BITS,
    RECIPROCAL_BITS,
    AxisKind,
    InputKind,
    Program,
    ProgramAxis,
    ProgramCurve,
    ProgramInput,
    ProgramSignal,
    ProgramTable,
)
from .sense import quantise

# A budget's ceiling stays this many command counts low, to outweigh interpolation's rounding.
_CEILING_MARGIN = 3


def assemble(interface: Interface, tables: Sequence[Table], head: Head) -> Program:
    """A fresh program, as if just reset."""
    command = interface.command
    levels = [command.exact_count(level) for level in command.levels or ()]
    multiplier, divisor = 10.0 ** max(-command.decimals, 0), 10.0 ** max(command.decimals, 0)
    return Program(
        signals=[_signal(signal) for signal in interface.signals],
        inputs=[_input(interface, derived) for derived in interface.inputs],
        counts=np.zeros(len(interface.names), np.int64),
        tables=[_table(interface, table) for table in tables],
        sums=np.zeros(head.columns, np.int64),
        choices=np.array(head.choices or (), np.int16),
        gain=head.gain,
        curve=_curve(head.curve, source=0),
        increment=head.increment,
        slew=interface.slew_counts,
        ceiling=_curve(_ceiling(interface), interface.index(command.below) if command.below else 0),
        levels=np.array(levels, np.int16),
        level_commands=np.array([in_units(level, multiplier, divisor) for level in levels]),
        unpaid=np.array(_unpaid(interface), np.int16),
        lowest=command.counts.lowest,
        highest=command.counts.highest,
        safe=command.exact_count(command.safe),
        multiplier=multiplier,
        divisor=divisor,
        command=command.exact_count(command.safe),
    )


def _signal(signal: Signal) -> ProgramSignal:
    return ProgramSignal(
        lowest_allowed=signal.allowed[0],
        highest_allowed=signal.allowed[1],
        is_log=signal.scale == "log",
        low=float(np.float32(signal.range[0])),
        counts_per_unit=signal.counts_per_unit,
        low_bits=float_bits(signal.range[0]),
        dropped_bits=signal.dropped_bits,
    )


def _input(interface: Interface, derived: Input) -> ProgramInput:
    source, subtrahend, *_ = [*map(interface.index, derived.of), 0, 0]
    zero, (lowest, highest, divisor) = 0, (0, 0, 1)
    if derived.kind == "sum":
        scale = interface.scales[derived.of[0]]
        zero, (lowest, highest, divisor) = scale.doubled_zero, interface.sum_format(derived, scale)
    return ProgramInput(
        kind=InputKind[derived.kind.upper()],
        source=source,
        subtrahend=subtrahend,
        doubled_zero=zero,
        lowest_sum=lowest,
        highest_sum=highest,
        divisor=divisor,
    )


def _axis(axis: Axis, source: int) -> ProgramAxis:
    start, width, points = (
        (axis.start, axis.width, ()) if isinstance(axis, Cells) else (0, 1, axis.points)
    )
    gaps = [high - low for low, high in pairwise(points)] if isinstance(axis, Knots) else []
    return ProgramAxis(
        kind=AxisKind[axis.kind.upper()],
        source=source,
        size=axis.size,
        start=start,
        width=width,
        width_reciprocal=-(-(2**DIVISION_BITS) // width),
        points=np.array(points, np.int16),
        # Rounded up, so that the last knot is reached exactly.
        reciprocals=np.array([-(-(2**RECIPROCAL_BITS) // gap) for gap in gaps], np.int64),
    )


def _table(interface: Interface, table: Table) -> ProgramTable:
    corner_rows = [sum(rows) for rows in product(*((0, stride) for _, stride in table.knot_axes))]
    return ProgramTable(
        axes=[_axis(axis, interface.index(axis.input)) for axis in table.axes],
        rows=table.row_count,
        slots=table.hashing.slots if table.hashing else 0,
        seed=table.hashing.seed if table.hashing else 0,
        is_line=len(table.axes) == len(table.knot_axes) == table.columns == 1 and not table.hashing,
        corner_rows=np.array(corner_rows, np.int64),
        corners=np.zeros(len(corner_rows), np.int64),
        values=table.values.ravel(),
    )


def _curve(curve: Curve | None, source: int) -> ProgramCurve:
    axis = _axis(Knots(input="curve", points=curve.points if curve else (0, 1)), source)
    return ProgramCurve(axis=axis, values=np.array(curve.values if curve else (), np.int16))


def _unpaid(interface: Interface) -> list[int]:
    """For each level, the highest count of the budget that cannot pay for it."""
    command = interface.command
    if command.below is None or command.levels is None:
        return []
    budget = interface.signals[interface.index(command.below)]

    def unpaid(price: float) -> int:
        # A budget that equals a price must pay for it, so both are quantised alike. An empty one
        # pays for nothing, however coarse its counts.
        paid = max(quantise(_signal(budget), price), int(price > budget.range[0]))
        return paid - 1 if price <= budget.range[1] else TOP_COUNT

    return [-1, *map(unpaid, (command.prices or command.levels)[1:])]


def _ceiling(interface: Interface) -> Curve | None:
    """From the count of the budget to the highest command of a range that it pays for.

    It is a line under each count's lower end, bent where it leaves the command's range.
    """
    command = interface.command
    if command.below is None or command.range is None:
        return None
    budget = interface.scales[command.below]
    (low, high), (cheapest, dearest) = command.range, command.prices or command.range

    def paid(count: int) -> int:
        fraction = (budget.value(count - 1) - cheapest) / (dearest - cheapest)
        most = floor(command.counts.position(low + fraction * (high - low))) - _CEILING_MARGIN
        return min(max(most, -TOP_COUNT), TOP_COUNT)

    bends = [budget.edge(price) + side for price in (cheapest, dearest) for side in (-1, 0, 1)]
    points = sorted({0, TOP_COUNT, *(min(max(bend, 0), TOP_COUNT) for bend in bends)})
    return Curve(points=tuple(points), values=tuple(map(paid, points)))
