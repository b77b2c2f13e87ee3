"""The data of a running policy. Each struct lists what is fixed, then what changes."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Final

import numpy as np

from ...jit import Ints, IntTable, Shorts, Struct, slot_within
from ..quantiser import Quantiser

FRACTION_BITS = 15  # of the position between two knots
RECIPROCAL_BITS = 31  # of one over the distance between two knots
DIVISION_BITS = 40  # enough that multiplying and shifting divides every offset exactly


class AxisKind(IntEnum):
    CELLS = 0
    EDGES = 1
    KNOTS = 2


class ProgramAxis(Struct):
    kind: Final[int]
    source: Final[int]  # a register
    size: Final[int]
    start: Final[int]
    width: Final[int]
    width_reciprocal: Final[int]
    points: Final[Shorts]
    reciprocals: Final[Ints]
    fraction: int = 0  # of the way from the lower knot, for the latest count


class ProgramTable(Struct):
    axes: Sequence[ProgramAxis]
    rows: Final[int]
    columns: Final[int]
    slots: Final[int]  # 0 unless hashed
    seed: Final[int]
    is_line: Final[int]  # one column over the knots of one axis
    corner_rows: Final[Ints]  # from the located row to each row that is interpolated
    corners: Ints  # workspace
    values: Shorts
    row: int = 0


class ProgramCommand(Struct):
    safe: Final[int]
    multiplier: Final[float]  # a command is count * multiplier / divisor, and one of the two is 1
    divisor: Final[float]


class Program(Struct):
    """An instruction is an Operation, the register for its result, and three arguments.

    The registers are the interface's names in its order, a request for each command, the counts of
    the references before saturation, the states, the parameters, and then all else. The first
    states are the last commands sent, and the flag for a take-over.
    """

    quantisers: Sequence[Quantiser]
    commands: Sequence[ProgramCommand]
    sample_registers: Final[Ints]
    first_request: Final[int]
    first_state: Final[int]
    starts: Final[Ints]  # of the states
    constants: Final[Ints]  # the registers that hold those
    sensing: Final[IntTable]
    deciding: Final[IntTable]
    sending: Final[IntTable]
    lists: Final[Shorts]  # of edges, levels and choices, one after another
    tables: Sequence[ProgramTable]  # the policy's, in its order
    curves: Sequence[ProgramTable]
    sums: Ints  # workspace, for each column
    registers: Ints
    running: int = 1

    @property
    def first_parameter(self) -> int:
        return self.first_state + len(self.starts)

    def fixed_slots(self) -> np.ndarray:
        marks = super().fixed_slots()
        marks[slot_within(self.memory, self.registers) + self.constants] = True
        return marks
