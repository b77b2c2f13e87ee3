"""Scoring a linear controller in the simulator: as built, and with other drives.

It runs in floating point, since finding its integers takes longer than the trial.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from ...controller.design import LinearController
from ...controller.interface import TermData, step_cost
from ...controller.jit import Bytes, Floats, FloatTable, Ints, Struct, kernel
from ...controller.kalman import dot
from ...controller.learners import Drive
from ...controller.policy import Agent, Program, Status, idle_policy, reset, send, sense
from ..engine import steps_in
from ..task import Purpose, Task

_STEPS, _INTERPRETED_STEPS = 16_000, 600  # of one trial as built
_MOST_EPISODES = 32
_SETTLED = 0.25  # the last part of each hold of the references
_QUIET, _RINGING = 0.006, 0.03  # of its span: what a settled command may move in a step, as RMS
_FAILURE = 3.0  # as are all scores, the logarithm of a factor of the cost


class _Drive(NamedTuple):
    gain: float
    is_late: bool  # by half as much delay again, and at least a sample
    load: float  # of each command's span
    weight: float


# The others are a little beyond the margins that are wanted, of 0.7 and 2.
_AS_BUILT = _Drive(1.0, False, 0.0, 1.0)
_OTHERS = _Drive(0.65, False, 0.0, 0.03), _Drive(2.2, False, 0.0, 0.03), _Drive(1, True, 0.02, 0.03)


class _Loop(Struct):
    program: Program  # bounds the commands
    matrix: FloatTable  # [[A, B], [C, D]]
    S: FloatTable
    trim: Floats  # of the sample, then of the commands
    resolutions: Floats  # likewise
    turns: Floats  # of the sample, 0 unless it is an angle
    followed: Ints  # the signal whose turn a set point is in; else itself
    half_gaps: Floats
    loads: Floats
    per_span: Floats
    terms: Sequence[TermData]  # on signals alone
    squares_cost: int
    hold_steps: int
    now: Floats  # x, then v
    ahead: Floats  # x, then u
    operands: Floats  # of the terms
    idle: Floats  # the safe commands, less their trim
    steps: int = 0
    cost: float = 0.0  # these three are sums
    settled_cost: float = 0.0
    settled_moves: float = 0.0


class Trial:
    """Every controller gets the same episodes."""

    def __init__(self, task: Task) -> None:
        interface, self._task = task.interface, task
        self._program = idle_policy(interface).program()
        self._has_levels = any(command.levels for command in interface.commands)
        self.is_quick = task.simulator(0).is_plain
        budget = _STEPS if self.is_quick else _INTERPRETED_STEPS
        steps = min(task.file.episode_steps, budget // 2)
        holds_s = [item.hold_s for item in interface.references if item.hold_s]
        self._hold_steps = min(steps, steps_in(min(holds_s, default=np.inf), interface.period_s))
        episodes = min(budget // steps, _MOST_EPISODES)
        self._cases = []
        for drive in (_AS_BUILT, *_OTHERS) if task.model.has_drive else (_AS_BUILT,):
            flaws = task.imperfections_for(Drive(drive.gain, drive.is_late))
            simulator = task.simulator(0, Purpose.DESIGN, imperfections=flaws)
            count = episodes if drive is _AS_BUILT else -(-episodes // 5)
            self._cases.append((drive, simulator.copy(steps * interface.period_s), count))

    def score(self, controller: LinearController) -> float:
        """The logarithm of the cost, with penalties for failures, steady errors and ringing."""
        loop, total = self._loop(controller), 0.0
        for drive, simulator, episodes in self._cases:
            loop.loads[:] = drive.load / loop.per_span
            loop.cost = loop.settled_cost = loop.settled_moves = 0.0
            outcomes = simulator.run(Agent(_observe, _act, loop.memory), episodes)
            steps, is_as_built = max(int(outcomes.steps.sum()), 1), drive is _AS_BUILT
            cost = loop.cost + loop.settled_cost / _SETTLED * (1 if is_as_built else 30)
            moves = (loop.settled_moves / steps / _SETTLED / len(loop.loads)) ** 0.5
            excess = log(max(moves / (_QUIET if is_as_built else _RINGING), 1))
            lost = 1 - steps / (episodes * simulator.episode.max_steps)
            failures = (outcomes.failures / episodes + lost) * (_FAILURE if is_as_built else 1)
            total += drive.weight * log(cost / steps + 1e-30) + failures
            total += 0.1 * excess * (not self._has_levels)
        return total

    def _loop(self, controller: LinearController) -> _Loop:
        interface, cost = self._task.interface, self._task.file.cost
        observed, commands = interface.observed, interface.commands
        followed = {item.name: item.of for item in interface.references} | {**controller.set_points}
        matrix = np.block([[controller.A, controller.B], [controller.C, controller.D]])
        return _Loop(
            program=self._program,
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
            hold_steps=self._hold_steps,
            now=np.zeros(matrix.shape[1]),
            ahead=np.zeros(len(matrix)),
            operands=np.zeros(len(observed) + len(commands) + 1),
            idle=np.array([c.safe - controller.trim[c.name] for c in commands]),
        )


@kernel
def _is_settled(loop: _Loop) -> bool:
    return loop.steps % loop.hold_steps >= (1 - _SETTLED) * loop.hold_steps


@kernel
def _read(loop: _Loop, sample: Floats, v: Floats) -> None:
    """An angle is unrolled, and its set point is in the nearest turn."""
    for index in range(len(sample)):
        step, turn, other = loop.resolutions[index], loop.turns[index], loop.followed[index]
        value = step * np.rint(sample[index] / step) - loop.trim[index]
        if turn:
            near = v[other] + loop.trim[other] - loop.trim[index]
            value -= turn * np.rint((value - near) / turn)
        v[index], loop.operands[index] = value, sample[index]


@kernel
def _observe(memory: Bytes, sample: Floats, cost: float, status: int) -> None:
    loop = _Loop.at(memory)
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
def _act(memory: Bytes, commands: Floats) -> None:
    loop = _Loop.at(memory)
    size, count, first = len(loop.S), len(commands), len(loop.turns)
    for row in range(len(loop.ahead)):
        loop.ahead[row] = dot(loop.matrix[row], loop.now)
    for row in range(size):
        loop.now[row] = loop.ahead[row]
    for index in range(count):
        wanted = loop.trim[first + index] + loop.ahead[size + index]
        counts = wanted / loop.resolutions[first + index] + loop.half_gaps[index]
        request = (
            int(np.rint(counts)) if abs(counts) < 5e8 else 500_000_000 * (2 * (counts > 0) - 1)
        )
        loop.program.registers[loop.program.first_request + index] = request
    send(loop.program, commands)
    loop.steps += 1
    sent = loop.now[size + first :]
    for index in range(count * _is_settled(loop)):
        move = commands[index] - loop.trim[first + index] - sent[index]
        loop.settled_moves += (move * loop.per_span[index]) ** 2
    for index in range(len(sent) - 1, count - 1, -1):
        sent[index] = sent[index - count]
    for index in range(count):
        sent[index] = commands[index] - loop.trim[first + index]
        commands[index] += loop.loads[index]
