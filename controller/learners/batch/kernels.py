"""Exploring, and sweeping over stored steps. Values are costs, so the lowest is best."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numba.core.types import float32, int32
from numpy.typing import NDArray

from ...jit import (
    Bytes,
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Random,
    Shorts,
    Struct,
    below,
    kernel,
    uniform,
)
from ...policy import Program, Status, points_reached, request, reset, sense

# Half as wide as the usual ones: a sweep mostly waits for memory.
Weights = Annotated[NDArray[np.float32], float32[:, ::1]]  # by row of any table, then action
Rows = Annotated[NDArray[np.int32], int32[:, ::1]]  # by sample, then table

ACTION, STATUS, COUNTS = 0, 1, 2  # the columns of a sample
_SEGMENT = 64  # samples that are swept in one piece
_TRACE_DECAY, _TRACE_DECAY_OFF_POLICY = 0.8, 0.4
# Of an action's disadvantage, which is added to its target. The best action stays the best, but
# its lead grows 1 / (1 - this) times, and so survives coarse tables (Bellemare et al., 2016).
_GAP = 0.9


class InputIndex(Struct):
    """What one input adds to the row of each table, so that one search serves all the tables."""

    source: int  # among the counts
    edges: Shorts  # of all tables together
    offsets: Rows  # by how many of those the count has reached, then table


class Explorer(Struct):
    """An agent that is greedy between bursts of one random action, and records its round."""

    program: Program
    indexes: Sequence[InputIndex]
    actions: Ints  # in the command's counts
    weights: Weights
    values: Floats
    here: Rows
    random: Random
    random_fraction: float = 1.0  # of the steps of a mean episode
    longest_burst: float = 1.0
    burst_chance: float = 0.0  # these two are drawn for each episode
    burst_limit: float = 1.0
    burst_left: int = 0
    action: int = 0

    samples: IntTable
    costs: Floats  # of the step that led to each sample
    recorded: int = 0


class Sweep(Struct):
    random: Random
    discount: float
    values: Floats
    learning_rate: float = 0.0
    knee: float = 1.0
    origin: float = 0.0  # the value that a sum of 0 stands for
    # The highest and the lowest cost seen, for ever.
    failure_value: float = 0.0
    lowest_value: float = 0.0


@kernel
def squashed(value: float, knee: float) -> float:
    """Tables hold about the root of a value beyond the knee, so that the huge costs of a runaway
    do not drown the small ones near the goal. `stretched` is the inverse."""
    return 2 * value / (1 + math.sqrt(1 + 4 * abs(value) / knee))


@kernel
def stretched(value: float, knee: float) -> float:
    return value + value * abs(value) / knee


@kernel
def _read(weights: Weights, rows: Rows, sample: int, values: Floats) -> int:
    """Fills `values`, and returns the best action."""
    best = 0
    for action in range(len(values)):
        total = 0.0
        for table in range(rows.shape[1]):
            total += weights[np.uint32(rows[sample, table]), action]
        values[action] = total
        if total < values[best]:
            best = action
    return best


@kernel
def _add(weights: Weights, rows: Rows, sample: int, action: int, change: float) -> None:
    fraction = np.float32(change / rows.shape[1])
    for table in range(rows.shape[1]):
        weights[np.uint32(rows[sample, table]), action] += fraction


@kernel
def _find_rows(explorer: Explorer, counts: Ints, rows: Rows, sample: int) -> None:
    found = rows[sample]
    for table in range(len(found)):
        found[table] = 0
    for index in explorer.indexes:
        offsets = index.offsets[points_reached(index.edges, counts[index.source])]
        for table in range(len(found)):
            found[table] += offsets[table]


@kernel
def find_rows(explorer: Explorer, samples: IntTable, rows: Rows) -> None:
    for sample in range(len(samples)):
        _find_rows(explorer, samples[sample, COUNTS:], rows, sample)


@kernel
def observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    explorer = Explorer.at(memory)
    if status == Status.FIRST:
        reset(explorer.program)
        fraction = explorer.random_fraction
        fraction = 1.0 if fraction == 1 else min(2 * fraction * uniform(explorer.random), 1.0)
        explorer.burst_limit = limit = 1.001 * explorer.longest_burst ** uniform(explorer.random)
        explorer.burst_chance = fraction / (
            fraction + (limit - 1) / math.log(limit) * (1 - fraction)
        )
        explorer.burst_left = 0
    sense(explorer.program, signals)
    sample, counts = explorer.recorded, explorer.program.registers
    if sample < len(explorer.costs):
        explorer.samples[sample, ACTION] = explorer.action
        explorer.samples[sample, STATUS] = status
        for index in range(explorer.program.first_request):
            explorer.samples[sample, COUNTS + index] = counts[index]
        explorer.costs[sample] = cost
        explorer.recorded += 1


@kernel
def act(memory: Bytes, commands: Floats) -> None:
    explorer = Explorer.at(memory)
    if explorer.burst_left > 1:
        explorer.burst_left -= 1
    elif uniform(explorer.random) < explorer.burst_chance:
        explorer.action = below(explorer.random, len(explorer.actions))
        explorer.burst_left = int(explorer.burst_limit ** uniform(explorer.random))
    else:
        _find_rows(explorer, explorer.program.registers, explorer.here, 0)
        explorer.action = _read(explorer.weights, explorer.here, 0, explorer.values)
    request(explorer.program, explorer.actions[explorer.action], commands)


@kernel
def sweep(
    plan: Sweep, weights: Weights, samples: IntTable, costs: Floats, rows: Rows, updates: int
) -> None:
    """Random segments, each backwards, so that an outcome reaches its causes at once."""
    values, knee, origin = plan.values, plan.knee, plan.origin
    for _ in range(updates // _SEGMENT):
        end = below(plan.random, len(costs) + _SEGMENT)
        last, ahead = min(end, len(costs) - 1), 0.0
        for sample in range(last, max(end - _SEGMENT, 0) - 1, -1):
            status = samples[sample, STATUS]
            if status == Status.FINISHED or status == Status.FAILED:
                final = plan.failure_value if status == Status.FAILED else 0.0
                ahead = squashed(final - origin, knee)
                continue
            best = values[_read(weights, rows, sample, values)]
            if sample == last or samples[sample + 1, STATUS] == Status.FIRST:
                ahead = best
                continue
            action = samples[sample + 1, ACTION]
            # The best of noisy values is too low. Unbounded, that can feed on itself at a cliff.
            future = max(origin + stretched(ahead, knee), plan.lowest_value)
            target = squashed(costs[sample + 1] + plan.discount * future - origin, knee)
            disadvantage = values[action] - best
            error = target + _GAP * disadvantage - values[action]
            _add(weights, rows, sample, action, plan.learning_rate * error)
            ahead = best + (_TRACE_DECAY_OFF_POLICY if disadvantage else _TRACE_DECAY) * error


@kernel
def read_all(
    plan: Sweep, weights: Weights, rows: Rows, knee: float, origin: float, found: FloatTable
) -> None:
    """As tables with this knee and origin would hold them."""
    for sample in range(len(rows)):
        _read(weights, rows, sample, found[sample])
        for action in range(found.shape[1]):
            value = plan.origin + stretched(found[sample, action], plan.knee)
            found[sample, action] = squashed(value - origin, knee)


@kernel
def imitate(weights: Weights, rows: Rows, wanted: FloatTable, values: Floats) -> None:
    """Move each sample's values half way to those wanted."""
    for sample in range(len(rows)):
        _read(weights, rows, sample, values)
        for action in range(len(values)):
            _add(weights, rows, sample, action, (wanted[sample, action] - values[action]) / 2)
