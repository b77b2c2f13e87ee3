"""Lays out a recorded step as instructions over registers."""

from collections.abc import Iterable, Sequence
from itertools import count, pairwise, product

import numpy as np

from ...interface import Command
from ..axes import Axis, Cells, Knots
from ..bounded import Bounded, Operation, in_order
from ..dataflow import Step
from ..quantiser import quantiser_for
from ..tables import Curve, Table
from .layout import (
    DIVISION_BITS,
    RECIPROCAL_BITS,
    AxisKind,
    Program,
    ProgramAxis,
    ProgramCommand,
    ProgramTable,
)


def assemble(step: Step) -> Program:
    """A fresh program, as if just reset."""
    interface = step.interface
    named = [step.values[name] for name in interface.names]
    requests = [step.requests[name] for name in interface.command_names]
    samples = [sample for sample in step.samples if sample not in named]
    always = [*map(step.__getitem__, interface.command_names), step.is_taking_over]
    states = step.live_states([*always, *step.values.values(), *step.lookups, *step.commands])
    kept = [state.value for state in states]
    assembler = _Assembler([*named, *requests, *samples, *kept, *step.parameters])
    first_state = len(named) + len(requests) + len(samples)

    sensing = assembler.instructions(named)
    deciding = assembler.instructions([*step.lookups, *requests])
    sending = assembler.instructions(state.following for state in states)
    registers = assembler.registers
    sending += [
        (Operation.COPY, registers[state.value], registers[state.following], 0, 0)
        for state in reversed(states)
    ]
    starts = [state.start for state in states]
    values = [value.low for value in registers]  # which sets the constants
    given = [*starts, *(parameter.data for parameter in step.parameters)]
    values[first_state : first_state + len(given)] = given
    return Program(
        quantisers=[*map(quantiser_for, interface.observed)],
        commands=[*map(_command, interface.commands)],
        sample_registers=np.array([registers[sample] for sample in step.samples]),
        first_request=len(named),
        first_state=first_state,
        starts=np.array(starts),
        constants=np.array(
            [at for value, at in registers.items() if value.operation == Operation.CONSTANT],
            np.int64,
        ),
        sensing=np.array(sensing, np.int64).reshape(-1, 5),
        deciding=np.array(deciding, np.int64).reshape(-1, 5),
        sending=np.array(sending, np.int64).reshape(-1, 5),
        lists=np.array(assembler.lists, np.int16),
        tables=assembler.tables,
        curves=assembler.curves,
        sums=np.zeros(max((table.columns for table in assembler.tables), default=0), np.int64),
        registers=np.array(values),
    )


class _Assembler:
    def __init__(self, first_registers: Sequence[Bounded]) -> None:
        self.registers = dict(zip(first_registers, count()))
        self.tables: list[ProgramTable] = []
        self.curves: list[ProgramTable] = []
        self.lists: list[int] = []
        self._done: set[Bounded] = set()

    def instructions(self, results: Iterable[Bounded]) -> list[tuple[int, ...]]:
        """For all that these need, and that no earlier instruction has computed."""
        found = []
        for value in in_order(results, self._done):
            register = self.registers.setdefault(value, len(self.registers))
            if value.operands:
                found.append((_operation(value), register, *self._arguments(value), 0, 0)[:5])
        return found

    def _arguments(self, value: Bounded) -> list[int]:
        sources = [self.registers[operand] for operand in value.operands]
        match value.operation:
            case Operation.HIGH_PRODUCT if not value.operands[1].is_short:
                return sources[::-1]
            case Operation.LOOK_UP | Operation.BEST_COLUMN:
                first, each = len(self.tables), iter(sources)
                self.tables += [lay_out(table, each) for table in value.data]
                return [first, len(self.tables)]
            case Operation.CURVE:
                self.curves.append(lay_out(as_table(value.data), sources))
                return [len(self.curves) - 1]
            case Operation.REACHED | Operation.READ | Operation.LAST_BELOW:
                self.lists += value.data
                return [len(self.lists) - len(value.data), *sources, len(self.lists)][:3]
        return sources


def _operation(value: Bounded) -> Operation:
    is_short = value.operation == Operation.HIGH_PRODUCT and value.is_short
    return Operation.SHORT_HIGH_PRODUCT if is_short else value.operation


def as_table(curve: Curve) -> Table:
    return Table.zeros([Knots(input="curve", points=curve.points)]).holding(curve.values)


def lay_out(table: Table, sources: Iterable[int]) -> ProgramTable:
    """It takes a source for each axis."""
    corner_rows = [sum(rows) for rows in product(*((0, stride) for _, stride in table.knot_axes))]
    return ProgramTable(
        axes=[*map(_axis, table.axes, sources)],
        rows=table.row_count,
        columns=table.columns,
        slots=table.hashing.slots if table.hashing else 0,
        seed=table.hashing.seed if table.hashing else 0,
        is_line=len(table.axes) == len(table.knot_axes) == table.columns == 1 and not table.hashing,
        corner_rows=np.array(corner_rows, np.int64),
        corners=np.zeros(len(corner_rows), np.int64),
        values=table.values.ravel(),
    )


def _command(command: Command) -> ProgramCommand:
    return ProgramCommand(
        safe=command.exact_count(command.safe),
        multiplier=10.0 ** max(-command.decimals, 0),
        divisor=10.0 ** max(command.decimals, 0),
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
