"""Sequences that bring each comparison in a policy to its threshold, found by hill climbing.

It reads the program, so it knows no block. It winds integrators and slow poles up to their limits
and back, and meets the thresholds of switches and the edges of tables on blocks' outputs.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from ...controller import Policy
from ...controller.jit import Floats, FloatTable, Ints, Random, Struct, below, kernel, reseed
from ...controller.policy import Operation, Program, load_state, reset, save_state, step
from ..codegen import Floating

_COMPARISONS = Operation.MINIMUM, Operation.MAXIMUM, Operation.LESS
_ACROSS = 1, 0, -1, -1, 0, 1  # both ways over a threshold, which may move as it is crossed
_FAR = 2**33
_TRIES = 8  # line searches, for each sample
_PATIENCE = 4  # samples in a row that come no nearer
_QUICK_STEPS, _STEPS_BEYOND = 24, 4
_MOST_POINTS = 256
_MOST_REPEATS = 8


class _Goal(NamedTuple):
    """That one register, less another or none (-1), is at a threshold."""

    register: int
    minus: int
    threshold: int


class _Climber(Struct):
    values: Final[FloatTable]  # for each signal, a float for each of its allowed counts
    sizes: Final[Ints]  # how many of those there are
    indices: Ints  # of the present sample, into `values`
    sample: Floats
    commands: Floats
    saved: Ints
    random: Random
    distance: int = 0


class Search:
    def __init__(self, policy: Policy, floating: Floating, rng: np.random.Generator) -> None:
        self._program = program = policy.program()
        self._rng = rng
        self._goals = [*_comparisons(program)]
        points = [*_points(policy, program)]
        self._goals += [points[at] for at in rng.permutation(len(points))[:_MOST_POINTS]]
        counts = np.arange(2**15)[:, np.newaxis] + floating.lowest
        self._sizes = floating.highest - floating.lowest + 1
        self._climber = _Climber(
            values=np.ascontiguousarray(floating.floats(counts, np.full(2**15, 2)).T, float),
            sizes=self._sizes,
            indices=np.zeros_like(self._sizes),
            sample=np.zeros(len(self._sizes)),
            commands=np.zeros(len(policy.interface.commands)),
            saved=np.zeros(len(program.registers) + 1, np.int64),
            random=Random(),
        )
        reseed(self._climber.random, 0, 0)

    def sequences(self, steps: int) -> Iterator[np.ndarray]:
        """Each is from a reset. The goals that take long share about this many steps."""
        slow, quick, used = [], [], 0
        for goal in self._goals:
            samples, is_met = self._towards(goal, 1, _QUICK_STEPS)
            (quick if is_met else slow).append(goal)
            used += len(samples)
            yield samples
        # A wrong decision shows only while a command is within its range, so try several starts.
        for goal in quick * min(steps // (4 * used + 1), _MOST_REPEATS):
            yield self._towards(goal, 1, _QUICK_STEPS)[0]
        # No value takes longer to reach a comparison than there are states.
        hold, most = len(self._program.starts), steps // 8
        for index, goal in enumerate(slow):
            fair = min(steps // (len(slow) - index), most)
            samples, _ = self._towards(goal, hold, max(fair, hold))
            steps -= len(samples)
            yield samples
            if steps < -8 * most:
                return

    def _towards(self, goal: _Goal, hold: int, most: int) -> tuple[np.ndarray, bool]:
        """To the threshold, across it, beyond it and back; and whether it came within one."""
        reset(self._program)
        spread = self._rng.uniform(-1, 1, len(self._sizes)) * 2 ** self._rng.uniform(-8, -1)
        self._climber.indices[:] = (0.5 + spread) * self._sizes
        legs = [self._leg(goal, 0, hold, most)]
        distance, taken = self._climber.distance, len(legs[0])
        if abs(distance) <= 1:
            legs += [self._leg(goal, offset, hold, _PATIENCE * hold) for offset in _ACROSS]
        onwards = -_FAR if distance > 0 else _FAR
        for offset in (onwards, -onwards):
            legs.append(self._leg(goal, offset, hold, _STEPS_BEYOND * hold))
        if taken > _QUICK_STEPS:
            legs.append(self._leg(goal, -onwards, hold, taken // 2))
        return np.concatenate(legs), abs(distance) <= 1

    def _leg(self, goal: _Goal, offset: int, hold: int, most: int) -> np.ndarray:
        samples = np.empty((max(most // hold, 1), len(self._sizes)))
        moved = goal._replace(threshold=goal.threshold + offset)
        return samples[: _climb(self._program, self._climber, *moved, hold, samples)].repeat(
            hold, 0
        )


def _comparisons(program: Program) -> Iterator[_Goal]:
    code = np.concatenate([program.sensing, program.deciding, program.sending])
    for operation, _, first, second, third in code.tolist():
        if operation in _COMPARISONS:
            yield _Goal(first, second, 0)
        elif operation == Operation.REACHED:
            points = program.lists[first:third].tolist()
            yield from (_Goal(second, -1, point) for point in points[:: len(points) // 8 + 1])


def _points(policy: Policy, program: Program) -> Iterator[_Goal]:
    """Of the axes that are not on the interface's own names."""
    for table, laid_out in zip(policy.tables, program.tables, strict=True):
        for axis, located in zip(table.axes, laid_out.axes, strict=True):
            if axis.input not in policy.interface.names:
                yield from (_Goal(located.source, -1, point) for point in axis.points)


@kernel
def _distance_after(
    program: Program, climber: _Climber, register: int, minus: int, threshold: int, hold: int
) -> int:
    load_state(program, climber.saved)
    for index in range(len(climber.sample)):
        climber.sample[index] = climber.values[index, climber.indices[index]]
    for _ in range(hold):
        step(program, climber.sample, climber.commands)
    return program.registers[register] - (program.registers[minus] if minus >= 0 else 0) - threshold


@kernel
def _climb(
    program: Program,
    climber: _Climber,
    register: int,
    minus: int,
    threshold: int,
    hold: int,
    samples: FloatTable,
) -> int:
    """Each sample comes of a few line searches, and is held for some steps. Returns how many."""
    nearest, stalled = 2 * _FAR, 0
    for row in range(len(samples)):
        save_state(program, climber.saved)
        best = abs(_distance_after(program, climber, register, minus, threshold, hold))
        for _ in range(_TRIES):
            index = below(climber.random, len(climber.sizes))
            before, stride = climber.indices[index], 1 << below(climber.random, 16)
            way, has_helped, misses = 2 * below(climber.random, 2) - 1, False, 0
            # The stride doubles while it helps. It then halves whenever neither way does.
            while best and stride and (has_helped or misses < 2):
                moved = before + way * stride
                climber.indices[index] = min(max(moved, 0), climber.sizes[index] - 1)
                tried = abs(_distance_after(program, climber, register, minus, threshold, hold))
                if tried < best:
                    best, before, has_helped = tried, climber.indices[index], True
                    stride <<= misses == 0
                else:
                    way, misses = -way, misses + 1
                    stride >>= misses % 2 == 0
            climber.indices[index] = before
        climber.distance = _distance_after(program, climber, register, minus, threshold, hold)
        for index in range(len(climber.sample)):
            samples[row, index] = climber.sample[index]
        stalled = 0 if best < nearest else stalled + 1
        nearest = min(best, nearest)
        if best == 0 or stalled == _PATIENCE:
            return row + 1
    return len(samples)
