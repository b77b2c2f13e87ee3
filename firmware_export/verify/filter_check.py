"""Comparing a header's Kalman filter, in float32, with the simulation's, in float64.

The simulation follows the commands of the C, since a variance at a threshold may round either way.
Each command must be the policy's own for the signals of the C.
"""

import copy
from collections.abc import Iterator
from itertools import combinations
from math import ceil, log

import numpy as np

from ...controller import Policy
from ...controller.kalman import factorise
from ...sim.scheduling.plants.kalman import VARIANCE_FLOOR, WIDEST_RANGE, Replay
from ..codegen import FilterInC
from .filter_harness import Readings

TOLERANCE = 1e-3
_CANCELLATION = 1e-13  # of the largest variance so far, which is lost where a reading removes it
_LONGEST_EPISODE = 250
_OUTAGE_GROWTH = 1e6  # of an unstable filter's variances
_OFFERED, _FORCED = 0.75, 0.1  # chances


def make_readings(kalman: FilterInC, least_steps: int) -> Readings:
    """Always the same ones. Some are missed, some come unasked, and some are NaN.

    Every other episode has a long outage. The true state is drawn afresh in each step, so that it
    stays small and float32 resolves the innovations.
    """
    given, chance = kalman.given, np.random.default_rng(0)
    steps = min(kalman.task.file.episode_steps + 2, _LONGEST_EPISODE)
    shape = max(ceil(least_steps / steps), 2), steps

    def draw(covariance: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        directions, variances = factorise(covariance)
        return (chance.normal(size=(*shape, len(variances))) * np.sqrt(variances)) @ directions.T

    def draw_sets(fraction: float) -> np.ndarray:
        bits = 2 ** np.arange(len(given.sensors))
        return (chance.random((*shape, len(bits))) < fraction) @ bits

    noise = given.W_scale * np.array(given.W)
    truth = draw(noise, shape)
    parts = [truth @ np.transpose(s.C) + draw(np.array(s.R), shape) for s in given.sensors]
    values = np.concatenate(parts, axis=-1).astype(np.float32)
    values[chance.random(values.shape) < 0.01] = np.nan
    growth = max(float(np.abs(np.linalg.eigvals(np.array(given.A))).max()), 1 + 1e-9) ** 2
    offered, forced = draw_sets(_OFFERED), draw_sets(max(_FORCED, 1 - growth**-2))
    outage = slice(steps // 4, steps // 4 + min(steps // 2, int(log(_OUTAGE_GROWTH, growth))))
    offered[1::2, outage] = forced[1::2, outage] = 0
    return Readings(draw(noise, shape[:1]).astype(np.float32), offered, forced, values)


def differences(
    policy: Policy, kalman: FilterInC, readings: Readings, steps: np.ndarray
) -> Iterator[str]:
    """In words, for the first step of each episode that differs: the rest follow from it."""
    replay, controller = Replay(kalman.task), copy.copy(policy)
    for episode, answers in enumerate(steps):
        given = Readings(*(part[episode] for part in readings))
        for step, name, in_python, in_c, allowed in _replay(
            kalman, replay, controller, given, answers
        ):
            if not abs(float(in_c) - in_python) <= allowed:
                yield (
                    f"in step {step} of the filter's episode {episode}, {name} is "
                    f"{in_python:.7g} in Python and {in_c:.7g} in C"
                )
                break


def _replay(
    kalman: FilterInC, replay: Replay, policy: Policy, readings: Readings, answers: np.ndarray
) -> Iterator[tuple[int, str, float, float, float]]:
    """A step, a quantity's name, its values in Python and in C, and their allowed difference."""
    given, names = kalman.given, [signal.name for signal in policy.interface.signals]
    replay.reset(readings.estimates)
    policy.reset()
    largest_variances = largest_state = np.zeros(len(given.A))
    for step, answer in enumerate(answers):
        largest_variances = np.maximum(largest_variances, replay.variances)
        largest_state = np.maximum(largest_state, np.abs(replay.state))
        if largest_variances.max() > WIDEST_RANGE[1]:
            return
        lost = _CANCELLATION * largest_variances + VARIANCE_FLOOR
        outputs, floors = replay.outputs(), _floors(kalman, lost, replay.variances)
        for name, in_c in zip(names, answer["signals"], strict=True):
            allowed = TOLERANCE * abs(outputs[name]) + floors.get(name, 1e-5)
            yield step, name, outputs[name], in_c, allowed
        command = float(np.float32(policy.step(answer["signals"])))
        yield step, "the command", command, answer["command"], 0
        due, powered = replay.schedule(command)
        yield step, "the set of sensors that are due", due, answer["due"], 0
        yield step, "the set of sensors that are on", powered, answer["powered"], 0
        come = readings.offered[step] & due | readings.forced[step]
        for bit, sensor in enumerate(kalman.sensors):
            values = readings.values[step, sensor.first_row :][: len(sensor.rows)]
            if come >> bit & 1 and np.isfinite(values).all():
                replay.update(bit, values)
        state, variances = replay.state, replay.variances
        largest_state = np.maximum(largest_state, np.abs(state))
        errors = TOLERANCE * (np.sqrt(np.abs(variances)) + largest_state) + np.sqrt(lost)
        for i, name in enumerate(given.state_names):
            allowed = TOLERANCE * abs(variances[i]) + lost[i]
            yield (
                step,
                f"the updated variance of {name}",
                variances[i],
                answer["variances"][i],
                allowed,
            )
            yield step, name, state[i], answer["state"][i], errors[i]
        replay.predict()


def _floors(kalman: FilterInC, lost: np.ndarray, variances: np.ndarray) -> dict[str, float]:
    """The absolute error that each signal may have, if so much of each variance is lost."""
    given = kalman.given
    floors = dict(zip(given.variance_names, lost, strict=True))
    pairs = combinations(np.sqrt(lost / np.maximum(variances, VARIANCE_FLOOR)), 2)
    for name, pair in zip(given.correlation_names, pairs, strict=False):
        floors[name] = TOLERANCE + sum(pair)
    for sensor, names in zip(given.sensors, given.reading_names, strict=True):
        floors |= zip(names, (np.abs(sensor.C) @ np.sqrt(lost)) ** 2, strict=False)
    return floors | dict.fromkeys(["budget_left", "budget_per_step"], 1e-6 * (given.budget or 0))
