"""The data of a running policy. Each struct lists what is fixed, then what changes."""

from collections.abc import Sequence
from enum import IntEnum

from ..compiled import Ints, Shorts, Struct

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

    lowest_allowed: float
    highest_allowed: float
    is_log: int
    low: float
    counts_per_unit: float
    low_bits: int
    dropped_bits: int


class ProgramInput(Struct):
    kind: int
    source: int
    subtrahend: int
    doubled_zero: int
    lowest_sum: int
    highest_sum: int
    divisor: int
    kept: int = 0  # the source's previous count, or the running sum


class ProgramAxis(Struct):
    kind: int
    source: int
    size: int
    start: int
    width: int
    width_reciprocal: int
    points: Shorts
    reciprocals: Ints
    fraction: int = 0


class ProgramCurve(Struct):
    """Absent if it has no values."""

    axis: ProgramAxis
    values: Shorts


class ProgramTable(Struct):
    axes: Sequence[ProgramAxis]
    rows: int
    slots: int  # 0 unless hashed
    seed: int
    corner_rows: Ints  # from the located row to each row that is interpolated
    corners: Ints  # workspace
    values: Shorts
    row: int = 0


class Program(Struct):
    signals: Sequence[ProgramSignal]
    inputs: Sequence[ProgramInput]
    counts: Ints  # of the signals, then the inputs
    tables: Sequence[ProgramTable]
    sums: Ints  # one for each column
    choices: Shorts
    gain: int
    curve: ProgramCurve
    increment: int
    slew: int
    ceiling: ProgramCurve  # its source is the budget, for levels too
    levels: Shorts
    unpaid: Shorts  # for each level, the highest count of the budget that is too little for it
    lowest: int
    highest: int
    safe: int
    multiplier: float  # a command is count * multiplier / divisor, and one of the two is 1
    divisor: float
    command: int
    steps: int = 0
    running: int = 1
