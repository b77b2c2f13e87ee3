"""Running a program. A step is `sense`, `decide` and `send`; a learner decides for itself.

Every value fits 32 bits, as its bounds prove.
"""

from functools import partial

import numpy as np

from ...jit import Floats, Ints, IntTable, kernel, narrow, rarely
from ..bounded import Operation
from ..quantiser import in_units, is_valid, quantise
from .layout import Program
from .lookups import best_column, points_reached, value_in


@kernel
def reset(program: Program) -> None:
    """Forget the past and release the latch."""
    for index in range(len(program.starts)):
        program.registers[np.uint64(program.first_state + index)] = program.starts[index]
    program.running = 1


@kernel
def take_over(program: Program, present: Ints) -> None:
    """Reset, so that the next step starts from these counts of the commands."""
    reset(program)
    for index in range(len(present)):
        program.registers[np.uint64(program.first_state + index)] = present[index]
    program.registers[np.uint64(program.first_state + len(present))] = 1


@kernel
def save_state(program: Program, saved: Ints) -> None:
    """`saved` needs room for one number more than the registers."""
    for index in range(len(program.registers)):
        saved[index] = program.registers[index]
    saved[-1] = program.running


@kernel
def load_state(program: Program, saved: Ints) -> None:
    for index in range(len(program.registers)):
        program.registers[index] = saved[index]
    program.running = saved[-1]


@kernel
def _arithmetic(operation: int, a: int, b: int, c: int) -> int:
    if operation == Operation.ADD:
        return a + b
    if operation == Operation.SUBTRACT:
        return a - b
    if operation == Operation.MULTIPLY:
        return a * b
    if operation == Operation.HIGH_PRODUCT:
        return (a >> 16) * b + (narrow((a & 0xFFFF) * b) >> 16)  # b is the one of 16 bits
    if operation == Operation.SHORT_HIGH_PRODUCT:
        return narrow(a * b) >> 16
    if operation == Operation.SHIFT:
        return a >> b
    if operation == Operation.SHIFT_TO_ZERO:
        return -(narrow(-a) >> b) if a < 0 else a >> b
    if operation == Operation.LOW_BITS:
        return a & b
    if operation == Operation.MINIMUM:
        return min(a, b)
    if operation == Operation.MAXIMUM:
        return max(a, b)
    if operation == Operation.LESS:
        return int(a < b)
    if operation == Operation.SELECT:
        return b if a else c
    return a


@kernel
def _look_up(program: Program, operation: int, first: int, second: int, third: int) -> int:
    registers, lists = program.registers, program.lists
    if operation == Operation.LOOK_UP or operation == Operation.CURVE:
        tables = program.tables if operation == Operation.LOOK_UP else program.curves
        return value_in(tables[first], registers)
    if operation == Operation.BEST_COLUMN:
        return best_column(program, first, second)
    operand = narrow(registers[np.uint64(second)])
    if operation == Operation.REACHED:
        return points_reached(lists[first:third], operand)
    if operation == Operation.READ:
        return lists[first:third][np.uint64(operand)]
    while operand > 0 and lists[first + operand] >= registers[third]:
        operand -= 1
    return operand


@partial(kernel, is_inlined=False)  # each copy would take half a second to compile
def _execute(program: Program, code: IntTable) -> None:
    registers = program.registers
    for line in range(len(code)):
        operation, a, b, c = code[line, 0], code[line, 2], code[line, 3], code[line, 4]
        if operation < Operation.LOOK_UP:
            x, y, z = registers[np.uint64(a)], registers[np.uint64(b)], registers[np.uint64(c)]
            result = _arithmetic(operation, narrow(x), narrow(y), narrow(z))
        else:
            result = _look_up(program, operation, a, b, c)
        registers[np.uint64(code[line, 1])] = narrow(result)


@kernel
def sense(program: Program, signals: Floats) -> None:
    """Quantise a sample and derive the inputs. Latch if it is beyond a limit or not finite."""
    for index, quantiser in enumerate(program.quantisers):
        count = quantise(quantiser, signals[index])
        if rarely(not is_valid(quantiser, signals[index], count)):
            program.running, count = 0, 0 if quantiser.is_angle else count
        program.registers[np.uint64(program.sample_registers[index])] = count
    _execute(program, program.sensing)


@kernel
def decide(program: Program) -> None:
    """Run the blocks, which leave their requests."""
    _execute(program, program.deciding)


@kernel
def send(program: Program, commands: Floats) -> None:
    """The requests within their bounds, or safe if latched. The states move on by a step."""
    _execute(program, program.sending)
    for index, command in enumerate(program.commands):
        sent = np.uint64(program.first_state + index)
        if rarely(not program.running):
            program.registers[sent] = command.safe
        commands[index] = in_units(program.registers[sent], command.multiplier, command.divisor)


@kernel
def request(program: Program, count: int, commands: Floats) -> None:
    """`send` a learner's own choice of the one command."""
    program.registers[np.uint64(program.first_request)] = count
    send(program, commands)


@kernel
def step(program: Program, signals: Floats, commands: Floats) -> None:
    sense(program, signals)
    decide(program)
    send(program, commands)
