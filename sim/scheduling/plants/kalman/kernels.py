"""The covariance of a linear filter, step by step. It does not depend on what is measured."""

from collections.abc import Sequence
from typing import Final

from .....controller.jit import Bytes, Floats, FloatTable, Random, Struct, kernel, uniform
from .....controller.kalman import (
    Filter,
    copy_matrix,
    predict_covariance,
    update_covariance,
    weighted_trace,
)
from .....controller.policy import Status

# The outputs: these four, then each state's variance, then each sensor's uses.
COST, BUDGET_LEFT, STEPS_LEFT, BUDGET_PER_STEP, VARIANCES = range(5)
_OVERDRAFT = 1e-9  # of the budget, so that three prices of 0.1 fit in 0.3


class Meter(Struct):
    """A sensor, with its rows turned so that their noises are independent."""

    rows: FloatTable
    variances: Floats
    cost: float
    miss: float
    uses: float = 0.0


class Tracker(Struct):
    kalman: Filter  # first, so that only the number of states moves its covariance
    transition: Final[FloatTable]
    given_noise: FloatTable
    given_start: FloatTable
    weight: FloatTable
    final_weight: FloatTable
    final_delay_steps: int
    meters: Sequence[Meter]
    has_one_sensor: Final[int]
    budget: float  # 0 for none; each measurement is then charged to the cost
    last_step: Final[int]  # 0 if the end does not matter
    P0_scale: float
    W_scale: float
    knows_start: float
    outage_steps: float

    noise: FloatTable
    steps: int = 0
    spent: float = 0.0


@kernel
def _report(tracker: Tracker, cost: float, outputs: Floats) -> None:
    outputs[COST] = cost
    outputs[BUDGET_LEFT] = max(tracker.budget - tracker.spent, 0.0)
    outputs[STEPS_LEFT] = max(tracker.last_step - tracker.steps, 0)
    outputs[BUDGET_PER_STEP] = outputs[BUDGET_LEFT] / max(outputs[STEPS_LEFT], 1)
    index = VARIANCES
    for state in range(len(tracker.transition)):
        outputs[index] = tracker.kalman.covariance[state, state]
        index += 1
    for meter in tracker.meters:
        outputs[index] = meter.uses
        index += 1


@kernel
def _coast(tracker: Tracker, steps: int) -> None:
    for _ in range(steps):
        predict_covariance(tracker.kalman, tracker.transition, tracker.noise)


@kernel
def _affordable(tracker: Tracker, meter: Meter, energy: float) -> float:
    """What the budget cannot pay for in full is skipped."""
    if tracker.budget and tracker.spent + energy * meter.cost > tracker.budget * (1 + _OVERDRAFT):
        return 0.0
    return energy


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    tracker = Tracker.at(memory)
    start_scale = tracker.P0_scale * (1 - tracker.knows_start)
    copy_matrix(tracker.given_start, tracker.kalman.covariance, start_scale)
    copy_matrix(tracker.given_noise, tracker.noise, tracker.W_scale)
    _coast(tracker, int(tracker.outage_steps))
    tracker.steps, tracker.spent = 0, 0.0
    for meter in tracker.meters:
        meter.uses = 0.0
    _report(tracker, 0.0, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    """Measure, pay for the posterior, and predict."""
    command = commands[0]
    tracker = Tracker.at(memory)
    kalman, spent_before, switches = tracker.kalman, tracker.spent, int(max(command, 0.0) + 0.5)
    for meter in tracker.meters:
        # Drawn whether it is used or not, so that all policies meet the same misses.
        is_hit = meter.miss == 0 or uniform(random) >= meter.miss
        energy = _affordable(tracker, meter, command if tracker.has_one_sensor else switches & 1)
        switches >>= 1
        if energy > 0:
            meter.uses += energy
            tracker.spent += energy * meter.cost
        if energy > 0 and is_hit:
            for row in range(len(meter.rows)):
                update_covariance(kalman, meter.rows[row], meter.variances[row] / energy)
    cost = weighted_trace(kalman, tracker.weight)
    if not tracker.budget:
        cost += tracker.spent - spent_before
    _coast(tracker, 1)
    tracker.steps += 1
    is_last = tracker.last_step > 0 and tracker.steps == tracker.last_step
    if is_last:
        _coast(tracker, tracker.final_delay_steps)
        cost += weighted_trace(kalman, tracker.final_weight)
    _report(tracker, cost, outputs)
    return Status.FINISHED.value if is_last else Status.RUNNING.value
