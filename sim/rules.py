"""What the loop does for every plant: vary it, read its signals, and judge each step."""

import math
from collections.abc import Sequence

import numpy as np

from ..controller import Interface
from ..controller.agent import Status
from ..controller.compiled import Bytes, Floats, Random, Struct, kernel, reseed
from .cost import Cost, TermData, step_cost
from .parameters import Draw, draw_parameters


class Sensor(Struct):
    output: int
    lowest_allowed: float
    highest_allowed: float


class Rules(Struct):
    seed: int
    max_steps: int
    settled_after: int  # steps
    draws: Sequence[Draw]
    sensors: Sequence[Sensor]
    terms: Sequence[TermData]
    squares_cost: int

    random: Random
    outputs: Floats
    operands: Floats  # the signals, then the command, then a zero
    steps: int = 0
    cost: float = 0.0
    cost_total: float = 0.0
    settled_cost: float = 0.0


def make_rules(
    interface: Interface,
    outputs: Sequence[str],
    duration_s: float = math.inf,
    settled_for_s: float = 0.0,
    cost: Cost | None = None,
    draws: Sequence[Draw] = (),
    seed: int = 0,
) -> Rules:
    """Each signal is read from the plant's output of the same name."""
    max_steps = round(min(duration_s / interface.period_s, 2.0**62))
    sensors = [
        Sensor(
            output=outputs.index(signal.name),
            lowest_allowed=signal.allowed[0],
            highest_allowed=signal.allowed[1],
        )
        for signal in interface.signals
    ]
    return Rules(
        seed=seed,
        max_steps=max_steps,
        settled_after=max_steps - round(min(max(settled_for_s / interface.period_s, 1), max_steps)),
        draws=draws,
        sensors=sensors,
        terms=cost.data(interface) if cost else (),
        squares_cost=cost is not None and cost.episode == "rms",
        random=Random(),
        outputs=np.zeros(len(outputs)),
        operands=np.zeros(len(sensors) + 2),
    )


@kernel
def prepare(rules: Rules, episode: int, plant: Bytes) -> None:
    """An episode's randomness depends on the seed and its number, and not on what ran before."""
    reseed(rules.random, rules.seed, episode)
    draw_parameters(rules.draws, rules.random, episode, plant)
    rules.steps = 0
    rules.cost = rules.cost_total = rules.settled_cost = 0.0


@kernel
def measure(rules: Rules, command: float) -> bool:
    """Read the signals and price them. False if one is beyond its limits or not finite."""
    operands = rules.operands
    within_limits = True
    place = 0
    for sensor in rules.sensors:
        # Signals are float32 everywhere, so that the wire and the chip see the same numbers.
        value = operands[place] = float(np.float32(rules.outputs[sensor.output]))
        within_limits &= sensor.lowest_allowed <= value <= sensor.highest_allowed
        place += 1
    operands[place] = command
    cost = step_cost(rules.terms, operands)
    if math.isfinite(cost):  # a NaN sample fails the episode; it must not poison a learner too
        rules.cost = cost
    return within_limits


@kernel
def judge(rules: Rules, command: float, plant_status: int) -> int:
    """Account for the step just taken, and return its Status."""
    within_limits = measure(rules, command)
    rules.steps += 1
    rules.cost_total += rules.cost * rules.cost if rules.squares_cost else rules.cost
    if rules.steps > rules.settled_after:
        rules.settled_cost = max(rules.settled_cost, rules.cost)
    if not within_limits:
        return Status.FAILED.value
    if plant_status == Status.RUNNING and rules.steps >= rules.max_steps:
        return Status.OUT_OF_TIME.value
    return plant_status
