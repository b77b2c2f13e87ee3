"""The first half of a policy's step: limits, quantising, and derived inputs."""

import numpy as np

from ...interface import TOP_COUNT
from ...jit import Floats, Ints, kernel, rarely
from .layout import InputKind, Program, ProgramInput, ProgramSignal


@kernel
def reset(program: Program) -> None:
    """Forget the past and release the latch."""
    for derived in program.inputs:
        derived.kept = 0
    program.command = program.safe
    program.steps = 0
    program.running = 1


@kernel
def save_state(program: Program, saved: Ints) -> None:
    """`saved` needs room for three numbers and twice the counts."""
    saved[0], saved[1], saved[2] = program.command, program.steps, program.running
    for index, derived in enumerate(program.inputs):
        saved[3 + index] = derived.kept
    for index in range(len(program.counts)):
        saved[-1 - index] = program.counts[index]


@kernel
def load_state(program: Program, saved: Ints) -> None:
    program.command, program.steps, program.running = saved[0], saved[1], saved[2]
    for index, derived in enumerate(program.inputs):
        derived.kept = saved[3 + index]
    for index in range(len(program.counts)):
        program.counts[index] = saved[-1 - index]


@kernel
def quantise(signal: ProgramSignal, value: float) -> int:
    """The count of a finite value. Other forms of this arithmetic differ between chips."""
    single, low = np.float32(value), np.float32(signal.low)
    if signal.is_log:
        if not single > low:
            return 0
        bits = int(np.float32(single).view(np.int32))
        return min((bits - signal.low_bits) >> signal.dropped_bits, TOP_COUNT)
    position = (single - low) * np.float32(signal.counts_per_unit)
    return int(min(max(position, np.float32(0)), np.float32(TOP_COUNT)))


@kernel
def _derive(program: Program, derived: ProgramInput) -> int:
    if derived.kind == InputKind.STEP_COUNT:
        return program.steps
    if derived.kind == InputKind.LAST_COMMAND:
        return program.command
    source = program.counts[derived.source]
    if derived.kind == InputKind.SUM:
        total = derived.kept + 2 * source - derived.doubled_zero
        derived.kept = total = min(max(total, derived.lowest_sum), derived.highest_sum)
        # Towards zero, as C divides.
        return total // derived.divisor if total >= 0 else -(-total // derived.divisor)
    if derived.kind == InputKind.DIFFERENCE:
        other = program.counts[derived.subtrahend]
    else:
        other = derived.kept if program.steps > 0 else source
        derived.kept = source
        if derived.kind == InputKind.PREVIOUS:
            return other
    return min(max(source - other, -TOP_COUNT), TOP_COUNT)


@kernel
def sense(program: Program, signals: Floats) -> None:
    """Fill `program.counts` from one sample, and latch if it is beyond a limit or not finite."""
    counts = program.counts
    index = 0
    for signal in program.signals:
        value = float(np.float32(signals[index]))
        if rarely(not signal.lowest_allowed <= value <= signal.highest_allowed):
            program.running = 0
        else:
            counts[index] = quantise(signal, value)
        index += 1
    for derived in program.inputs:
        counts[index] = _derive(program, derived)
        index += 1
    program.steps = min(program.steps + 1, TOP_COUNT)
