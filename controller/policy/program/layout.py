"""The data of a running policy. Each struct lists what is fixed, then what changes."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Final

from ...jit import Floats, Ints, Shorts, Struct

FRACTION_BITS = 15  # of the position between two knots
RECIPROCAL_BITS = 31  # of one over the distance between two knots
DIVISION_BITS = 40  # enough that multiplying and shifting divides every offset exactly


class InputKind(IntEnum):
    DIFFERENCE = 0
    RATE = 1
    SUM = 2
    STEP_COUNT = 3
    LAST_COMMAND = 4
    PREVIOUS = 5


class AxisKind(IntEnum):
    CELLS = 0
    EDGES = 1
    KNOTS = 2


class ProgramSignal(Struct):
    """Its floats are float32 values."""

    lowest_allowed: Final[float]
    highest_allowed: Final[float]
    is_log: Final[int]
    low: Final[float]
    counts_per_unit: Final[float]
    low_bits: Final[int]
    dropped_bits: Final[int]


class ProgramInput(Struct):
    kind: Final[int]
    source: Final[int]
    subtrahend: Final[int]
    doubled_zero: Final[int]
    lowest_sum: Final[int]
    highest_sum: Final[int]
    divisor: Final[int]
    kept: int = 0  # the source's previous count, or the running sum


class ProgramAxis(Struct):
    kind: Final[int]
    source: Final[int]
    size: Final[int]
    start: Final[int]
    width: Final[int]
    width_reciprocal: Final[int]
    points: Final[Shorts]
    reciprocals: Final[Ints]
    knot: int = 0  # the lower one, of the latest count
    fraction: int = 0


class ProgramCurve(Struct):
    """Absent if it has no values."""

    axis: ProgramAxis
    values: Shorts


class ProgramTable(Struct):
    axes: Sequence[ProgramAxis]
    rows: Final[int]
    slots: Final[int]  # 0 unless hashed
    seed: Final[int]
    is_line: Final[int]  # one column over the knots of one axis
    corner_rows: Final[Ints]  # from the located row to each row that is interpolated
    corners: Ints  # workspace
    values: Shorts
    row: int = 0


class Program(Struct):
    signals: Sequence[ProgramSignal]
    inputs: Sequence[ProgramInput]
    counts: Ints  # of the signals, then the inputs
    tables: Sequence[ProgramTable]
    sums: Ints  # one for each column
    choices: Final[Shorts]
    gain: Final[int]
    curve: ProgramCurve
    increment: Final[int]
    slew: Final[int]
    ceiling: ProgramCurve  # its source is the budget, for levels too
    levels: Final[Shorts]
    level_commands: Final[Floats]  # the same in the command's unit
    unpaid: Final[Shorts]  # for each level, the highest count of the budget that cannot pay for it
    lowest: Final[int]
    highest: Final[int]
    safe: Final[int]
    multiplier: Final[float]  # a command is count * multiplier / divisor, and one of the two is 1
    divisor: Final[float]
    command: int
    steps: int = 0
    running: int = 1
