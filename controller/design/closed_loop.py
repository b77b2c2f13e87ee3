"""An agent that runs a linear controller in floating point, and keeps its score.

Tuning needs it, since finding a controller's integers takes longer than a trial of it.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np

from ..interface import Cost, TermData, step_cost
from ..jit import Bytes, Floats, FloatTable, Ints, Struct, kernel
from ..kalman import dot
from ..policy import Program, Status, reset, send, sense
from .linear_controller import LinearController

SETTLED = 0.25  # the last part of each hold of the references


class ClosedLoop(Struct):
    program: Program  # bounds the commands
    matrix: FloatTable  # [[A, B], [C, D]]
    S: FloatTable
    trim: Floats  # of the sample, then of the commands
    resolutions: Floats  # likewise
    turns: Final[Floats]  # of the sample, 0 unless it is an angle
    followed: Final[Ints]  # the signal whose turn a set point is in; else itself
    half_gaps: Floats
    loads: Floats
    per_span: Floats
    terms: Sequence[TermData]  # on signals alone
    squares_cost: Final[int]
    hold_steps: int
    now: Floats  # x, then v
    ahead: Floats  # x, then u
    operands: Floats  # of the terms
    idle: Floats  # the safe commands, less their trim
    steps: int = 0
    cost: float = 0.0  # these three are sums
    settled_cost: float = 0.0
    settled_moves: float = 0.0


def closed_loop(
    controller: LinearController, cost: Cost, program: Program, hold_steps: int
) -> ClosedLoop:
    """`program` is the idle policy's."""
    interface = controller.interface
    observed, commands = interface.observed, interface.commands
    followed = controller.followed
    matrix = np.block([[controller.A, controller.B], [controller.C, controller.D]])
    return ClosedLoop(
        program=program,
        matrix=matrix,
        S=controller.S,
        trim=np.array([controller.trim[item.name] for item in (*observed, *commands)]),
        resolutions=np.array([item.counts.step for item in (*observed, *commands)]),
        turns=np.array([signal.wrap or 0.0 for signal in observed]),
        followed=np.array([interface.index(followed.get(s.name, s.name)) for s in observed]),
        half_gaps=np.array([command.half_gap_counts for command in commands]),
        loads=np.zeros(len(commands)),
        per_span=1 / np.ptp([command.span for command in commands], axis=1),
        terms=[
            term
            for term, given in zip(cost.data(interface), cost.terms, strict=True)
            if not {given.of, given.minus} & {*interface.command_names}
        ],
        squares_cost=cost.episode == "rms",
        hold_steps=hold_steps,
        now=np.zeros(matrix.shape[1]),
        ahead=np.zeros(len(matrix)),
        operands=np.zeros(len(observed) + len(commands) + 1),
        idle=np.array([c.safe - controller.trim[c.name] for c in commands]),
    )


@kernel
def _is_settled(loop: ClosedLoop) -> bool:
    return loop.steps % loop.hold_steps >= (1 - SETTLED) * loop.hold_steps


@kernel
def _read(loop: ClosedLoop, sample: Floats, v: Floats) -> None:
    """An angle is unrolled, and its set point is in the nearest turn."""
    for index in range(len(sample)):
        step, turn, other = loop.resolutions[index], loop.turns[index], loop.followed[index]
        value = step * np.rint(sample[index] / step) - loop.trim[index]
        if turn:
            near = v[other] + loop.trim[other] - loop.trim[index]
            value -= turn * np.rint((value - near) / turn)
        v[index], loop.operands[index] = value, sample[index]


@kernel
def observe(memory: Bytes, sample: Floats, cost: float, status: int) -> None:
    loop = ClosedLoop.at(memory)
    size, count = len(loop.S), len(loop.loads)
    v = loop.now[size:]
    if status == Status.FIRST:
        reset(loop.program)
        loop.steps = 0
        for index in range(len(v)):
            v[index] = 0.0 if index < len(sample) else loop.idle[(index - len(sample)) % count]
    sense(loop.program, sample)
    _read(loop, sample, v)
    if status == Status.FIRST:
        for row in range(size):
            loop.now[row] = dot(loop.S[row], v)
        return
    loop.cost += cost * cost if loop.squares_cost else cost
    if _is_settled(loop):
        error = step_cost(loop.terms, loop.operands)
        loop.settled_cost += error * error if loop.squares_cost else error


@kernel
def act(memory: Bytes, commands: Floats) -> None:
    loop = ClosedLoop.at(memory)
    size, count, first = len(loop.S), len(commands), len(loop.turns)
    for row in range(len(loop.ahead)):
        loop.ahead[row] = dot(loop.matrix[row], loop.now)
    for row in range(size):
        loop.now[row] = loop.ahead[row]
    for index in range(count):
        wanted = loop.trim[first + index] + loop.ahead[size + index]
        counts = wanted / loop.resolutions[first + index] + loop.half_gaps[index]
        whole = int(np.rint(abs(counts))) if abs(counts) < 5e8 else 500_000_000  # or NaN
        request = whole if counts > 0 else -whole
        loop.program.registers[loop.program.first_request + index] = request
    send(loop.program, commands)
    loop.steps += 1
    sent = loop.now[size + first :]
    if _is_settled(loop):
        for index in range(count):
            move = commands[index] - loop.trim[first + index] - sent[index]
            loop.settled_moves += (move * loop.per_span[index]) ** 2
    for index in range(len(sent) - 1, count - 1, -1):
        sent[index] = sent[index - count]
    for index in range(count):
        sent[index] = commands[index] - loop.trim[first + index]
        commands[index] += loop.loads[index]
