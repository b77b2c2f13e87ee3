"""What the loop does for every plant: vary it, read its signals, and judge each step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Final

import numpy as np

from ...controller import Interface
from ...controller.interface import Cost, TermData, step_cost
from ...controller.jit import Bytes, Floats, Ints, Random, Struct, kernel, rarely, reseed
from ...controller.policy import Status
from .imperfections import Imperfections, begin, make_imperfections, sensed
from .parameters import Draw, draw_parameters
from .plant import COST


class Sensor(Struct):
    output: Final[int]
    lowest_allowed: Final[float]
    highest_allowed: Final[float]
    has_categories: Final[int]
    last_change: float = 0.0


class Rules(Struct):
    seed: int
    period_s: float
    max_steps: int
    settled_steps: int
    draws: Sequence[Draw]
    imperfections: Imperfections
    sensors: Sequence[Sensor]
    terms: Sequence[TermData]
    cost_output: Final[int]  # -1 unless the plant prices its own steps
    squares_cost: Final[int]
    discount: Final[float]
    warm_up_steps: Final[int]
    tallies: Ints  # places among the outputs

    random: Random
    outputs: Floats
    operands: Floats  # the signals, then the command, then a zero
    steps: int = 0
    cost: float = 0.0
    cost_total: float = 0.0
    cost_weight: float = 1.0
    settled_cost: float = 0.0
    travel: float = 0.0
    reversals: int = 0


def make_rules(
    interface: Interface,
    outputs: Sequence[str],
    duration_s: float = math.inf,
    cost: Cost | None = None,
    draws: Sequence[Draw] = (),
    imperfections: Mapping[str, Any] | None = None,
    seed: int = 0,
    tallies: Sequence[str] = (),
) -> Rules:
    """Each signal is read from the plant's output of the same name."""
    sensors = [
        Sensor(
            output=outputs.index(signal.name),
            lowest_allowed=signal.allowed[0],
            highest_allowed=signal.allowed[1],
            has_categories=signal.categories is not None,
        )
        for signal in interface.signals
    ]
    cost = cost or Cost()
    max_steps = steps_in(duration_s, interface.period_s)
    return Rules(
        seed=seed,
        period_s=interface.period_s,
        max_steps=max_steps,
        settled_steps=steps_in(cost.settled_for_s, interface.period_s),
        draws=draws,
        imperfections=make_imperfections(interface, imperfections or {}),
        sensors=sensors,
        terms=cost.data(interface),
        cost_output=outputs.index(COST) if COST in outputs else -1,
        squares_cost=cost.episode == "rms",
        discount=cost.discount,
        warm_up_steps=round(min(cost.warm_up_s / interface.period_s, max_steps - 1)),
        tallies=np.array([outputs.index(name) for name in tallies], np.int64),
        random=Random(),
        outputs=np.zeros(len(outputs)),
        operands=np.zeros(len(sensors) + 2),
    )


def lift_limits(rules: Rules) -> None:
    for sensor in rules.sensors:
        # Final binds kernels only: a tailored loop compares its constants before each call.
        sensor.lowest_allowed, sensor.highest_allowed = -math.inf, math.inf  # pyright: ignore


def steps_in(duration_s: float, period_s: float) -> int:
    return round(min(max(duration_s / period_s, 1), 2.0**62))


@kernel
def prepare(rules: Rules, episode: int, plant: Bytes) -> None:
    """An episode's randomness depends on the seed and its number, and not on what ran before."""
    reseed(rules.random, rules.seed, episode)
    turn = draw_parameters(rules.draws, rules.random, episode, plant.view(np.float64))
    begin(rules.imperfections, rules.random, turn)
    for sensor in rules.sensors:
        sensor.last_change = 0.0
    rules.steps = rules.reversals = 0
    rules.cost = rules.cost_total = rules.settled_cost = rules.travel = 0.0
    rules.cost_weight = 1.0


@kernel
def measure(rules: Rules, command: float) -> bool:
    """Read the signals and price them. False if one is beyond its limits or not finite."""
    operands = rules.operands
    within_limits = True
    index = 0
    for sensor in rules.sensors:
        value = sensed(rules.imperfections, rules.random, index, rules.outputs[sensor.output])
        # Signals are float32 everywhere, so that the wire and the chip see the same numbers.
        value = float(np.float32(value))
        if sensor.has_categories and rules.steps > 0 and value != operands[index]:
            rules.reversals += (value - operands[index]) * sensor.last_change < 0
            sensor.last_change = value - operands[index]
        operands[index] = value
        if rarely(not sensor.lowest_allowed <= value <= sensor.highest_allowed):
            within_limits = False
        index += 1
    if rules.steps > 1:
        rules.travel += abs(command - operands[index])
    operands[index] = command
    cost = step_cost(rules.terms, operands)
    if rules.cost_output >= 0:
        cost += rules.outputs[rules.cost_output]
    if math.isfinite(cost):  # a NaN sample fails the episode; it must not poison a learner too
        rules.cost = cost
    return within_limits


@kernel
def judge(rules: Rules, command: float, plant_status: int) -> int:
    """Account for the step just taken, and return its Status."""
    rules.steps += 1
    within_limits = measure(rules, command)
    if rules.steps > rules.warm_up_steps:
        rules.cost_total += (
            rules.cost_weight * rules.cost * (rules.cost if rules.squares_cost else 1)
        )
        rules.cost_weight *= rules.discount
    if rules.steps > rules.max_steps - rules.settled_steps or not within_limits:
        rules.settled_cost = max(rules.settled_cost, rules.cost)
    if rarely(not within_limits):
        return Status.FAILED.value
    if rarely(rules.steps >= rules.max_steps) and plant_status == Status.RUNNING:
        return Status.OUT_OF_TIME.value
    return plant_status
