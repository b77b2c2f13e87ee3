"""The thesis's nonlinear example: an extended Kalman filter on dx/dt = -x^3 + u + noise.

The drive u is filtered noise that the filter knows. Far from zero the plant damps errors by
itself, so measuring pays less there.
"""

import math
from typing import Any

import numpy as np

from ....controller.jit import Bytes, Floats, Random, Struct, kernel, normal
from ....controller.kalman import Filter, update_covariance
from ....controller.policy import Status
from ....controller.support import NonNegative, Positive
from ...engine import COST, BuiltIn, State


class Parameters(Struct):
    noise_intensity: NonNegative  # W
    drive_intensity: NonNegative
    drive_time_s: Positive
    measurement_variance: Positive  # at an energy of 1
    start_variance: NonNegative
    variance_weight: NonNegative  # L
    energy_cost: NonNegative


class Cubic(Parameters):
    period_s: float
    kalman: Filter = Filter.starting_at(0, 0)
    row: Floats = np.ones(1)
    truth: float = 0.0
    drive: float = 0.0
    drive_decay: float = 0.0
    energy: float = 0.0


@kernel
def _rates(state: float, variance: float, drive: float, intensity: float) -> tuple[float, float]:
    square = state * state
    return drive - square * state, intensity - 6 * square * variance


@kernel
def _runge_kutta(cubic: Cubic, state: float, variance: float) -> tuple[float, float]:
    step, drive, intensity = cubic.period_s, cubic.drive, cubic.noise_intensity
    x1, p1 = _rates(state, variance, drive, intensity)
    x2, p2 = _rates(state + step / 2 * x1, variance + step / 2 * p1, drive, intensity)
    x3, p3 = _rates(state + step / 2 * x2, variance + step / 2 * p2, drive, intensity)
    x4, p4 = _rates(state + step * x3, variance + step * p3, drive, intensity)
    sixth = step / 6
    return state + sixth * (x1 + 2 * (x2 + x3) + x4), variance + sixth * (p1 + 2 * (p2 + p3) + p4)


@kernel
def _report(cubic: Cubic, cost: float, outputs: Floats) -> None:
    outputs[0] = cost
    outputs[1] = abs(cubic.kalman.state[0])
    outputs[2] = cubic.kalman.covariance[0, 0]
    outputs[3] = cubic.energy


@kernel
def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    cubic = Cubic.at(memory)
    cubic.truth = cubic.drive = cubic.energy = cubic.kalman.state[0] = 0.0
    cubic.kalman.covariance[0, 0] = cubic.start_variance
    cubic.drive_decay = math.exp(-cubic.period_s / cubic.drive_time_s)
    _report(cubic, 0.0, outputs)


@kernel
def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    energy = commands[0]
    cubic = Cubic.at(memory)
    kalman, state, covariance = cubic.kalman, cubic.kalman.state, cubic.kalman.covariance
    # Drawn whether it is used or not, so that all policies meet the same noise.
    error, energy = normal(random), max(energy, 0.0)
    if energy > 0:
        variance = cubic.measurement_variance / energy
        update_covariance(kalman, cubic.row, variance)
        state[0] += kalman.gain[0] * (cubic.truth + math.sqrt(variance) * error - state[0])
        cubic.energy += energy
    cost = cubic.variance_weight * covariance[0, 0] + cubic.energy_cost * energy

    cubic.truth = _runge_kutta(cubic, cubic.truth, 0.0)[0]
    cubic.truth += math.sqrt(cubic.noise_intensity * cubic.period_s) * normal(random)
    state[0], covariance[0, 0] = _runge_kutta(cubic, state[0], covariance[0, 0])
    cubic.drive *= cubic.drive_decay
    cubic.drive += math.sqrt(cubic.drive_intensity * cubic.period_s) * normal(random)
    _report(cubic, cost, outputs)
    return Status.RUNNING.value


_ZEROS: dict[str, Any] = dict.fromkeys(Parameters.__annotations__, 0.0)
MODEL = BuiltIn(
    parameters=Parameters,
    state=Cubic,
    outputs={COST: "", "estimate_size": "", "variance": "", "energy_spent": ""},
    command_units=("",),
    reset=reset,
    step=step,
    command_range=(0.0, math.inf),
    scenario=("variance_weight", "energy_cost"),
    tallies=("energy_spent",),
    specimen=Cubic(**_ZEROS, period_s=0.0),
    states={
        "truth": State("truth"),
        "drive": State("drive"),
        "estimate": State("kalman.state[0]"),
        "variance": State("kalman.covariance[0]"),
        "energy_spent": State("energy"),
    },
)
