"""POD's work at each step. Equation numbers are the paper's."""

import math
from typing import Final

import numpy as np

from ...interface import Reflection, reflect
from ...jit import Bytes, Floats, FloatTable, Index, Ints, IntTable, Random, Struct, kernel, rarely
from ...jit import below as random_below
from ...jit import uniform as random_uniform
from ...policy import Program, ProgramTable, Status, locate, request, reset, sense

FAILURE_REWARD = -1.0  # both the extra reward for failing, and the value of having failed


class Counts(Struct):
    """Rows are pairs of a state and an action, numbered state * actions + action."""

    program: Program
    grid: ProgramTable
    mirror: Reflection
    levels: Final[Ints]
    rewards_improvement: Final[int]
    random: Random

    tries: Ints
    reward_sums: Floats
    successor_totals: Ints  # N: how many of the row's slots are in use
    successors: IntTable
    successor_tries: IntTable
    successor_reward_sums: FloatTable
    values: Floats  # of each state, and last of failure

    exploration: float = 0.0
    untried_outlook: float = math.inf
    forced_action: int = -1  # a teacher's, which then replaces its own choice
    state: int = 0
    mirrored_state: int = 0
    action: int = 0
    last_cost: float = 0.0


@kernel
def _pair(pod: Counts, state: int, action: int) -> Index:
    """Unsigned, so that Numba does not test for a negative index."""
    return np.uint64(state * len(pod.levels) + action)


@kernel
def _slot_for(pod: Counts, pair: Index, successor: int) -> int:
    """Where `successor` is counted. In a full row it replaces the rarest, but never failure."""
    slot, used = 0, pod.successor_totals[pair]
    while slot < used and pod.successors[pair, slot] != successor:
        slot += 1
    if slot < used:
        return slot
    if used < pod.successors.shape[1]:
        pod.successor_totals[pair] += 1
    else:
        fewest = pod.tries[pair] + 1
        for other in range(used):
            is_failure = pod.successors[pair, other] == len(pod.values) - 1
            if pod.successor_tries[pair, other] < fewest and not is_failure:
                slot, fewest = other, pod.successor_tries[pair, other]
    pod.successors[pair, slot] = successor
    pod.successor_tries[pair, slot] = 0
    pod.successor_reward_sums[pair, slot] = 0.0
    return slot


@kernel
def _count(pod: Counts, state: int, action: int, successor: int, reward: float) -> None:
    pair = _pair(pod, state, action)
    slot = np.uint64(_slot_for(pod, pair, successor))
    pod.successor_tries[pair, slot] += 1
    pod.successor_reward_sums[pair, slot] += reward
    pod.tries[pair] += 1
    pod.reward_sums[pair] += reward
    # (15): the best action's sum of p * R over N successors, where p * R = reward sum / tries.
    value = -math.inf
    for other in range(len(pod.levels)):
        tried = _pair(pod, state, other)
        if pod.tries[tried]:
            fractions = pod.tries[tried] * pod.successor_totals[tried]
            value = max(value, pod.reward_sums[tried] / fractions)
    pod.values[np.uint64(state)] = value


@kernel
def _worst_case(pod: Counts, pair: Index) -> float:
    """(16): the least p * R + value over the successors seen. Infinite if never tried."""
    worst = math.inf
    per_try = 1.0 / pod.tries[pair]
    for slot in range(pod.successor_totals[pair]):
        expected_reward = pod.successor_reward_sums[pair, slot] * per_try
        worst = min(worst, expected_reward + pod.values[np.uint64(pod.successors[pair, slot])])
    return worst


@kernel
def worst_cases(pod: Counts, out: Floats) -> None:
    for pair in range(len(out)):
        out[pair] = _worst_case(pod, np.uint64(pair))


@kernel
def observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    pod = Counts.at(memory)
    if rarely(status == Status.FIRST):
        reset(pod.program)
    sense(pod.program, signals)
    state = mirrored_state = locate(pod.grid, pod.program.registers)
    if len(pod.mirror.counts):
        reflect(pod.mirror, pod.program.registers)
        mirrored_state = locate(pod.grid, pod.mirror.counts)
    reward = pod.last_cost - cost if pod.rewards_improvement else -cost
    if rarely(status == Status.FAILED):
        state = mirrored_state = len(pod.values) - 1
        reward += FAILURE_REWARD
    if status != Status.FIRST:
        _count(pod, pod.state, pod.action, state, reward)
        if len(pod.mirror.counts):
            _count(
                pod, pod.mirrored_state, len(pod.levels) - 1 - pod.action, mirrored_state, reward
            )
    pod.state, pod.mirrored_state = state, mirrored_state
    pod.last_cost = cost


@kernel
def act(memory: Bytes, commands: Floats) -> None:
    """(18): the action with the best worst case. Untried actions go first; ties are random."""
    pod = Counts.at(memory)
    actions = len(pod.levels)
    if rarely(pod.forced_action >= 0):
        pod.action = pod.forced_action
    elif pod.exploration > 0.0 and random_uniform(pod.random) < pod.exploration:
        pod.action = random_below(pod.random, actions)
    else:
        best, tied = -math.inf, 0
        for action in range(actions):
            pair = _pair(pod, pod.state, action)
            outlook = _worst_case(pod, pair) if pod.tries[pair] else pod.untried_outlook
            if rarely(outlook > best):  # not so, but a branch lets the processor run ahead
                best, tied, pod.action = outlook, 1, action
            elif rarely(outlook == best):
                tied += 1
                if random_below(pod.random, tied) == 0:
                    pod.action = action
    request(pod.program, pod.levels[np.uint64(pod.action)], commands)
