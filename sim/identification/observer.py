"""Simulating a plant along a log, where disturbances or its own instability would carry it away.

The simulation's error over many steps is not white: one early push shows in every later sample. A
Kalman filter takes out of each error what the earlier ones foretell, which leaves errors that may
be squared and summed. With no disturbance and a stable plant it corrects nothing. It uses only the
past, so feedback in the log does not bias a fit.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...controller.jit import Bytes, Floats, FloatTable, Ints, Random, Struct, kernel
from ...controller.policy import Status
from ..engine import Step

# A stretch may begin far faster than the rest of the log ever gets.
_DIFFUSE = 1e6  # a variance, in squares of a state's size
# The start of a stretch is a guess, and so the first steps are linearised at the wrong place.
_START_DOUBT = 100.0  # in the same unit
_DOUBT_LEFT_AFTER_A_STEP = 0.1
_WIDEST_NUDGE, _FINEST_NUDGE = 0.1, 1e-7  # of a state's size


class Observer(Struct):
    outputs: Ints  # each signal's place among the plant's outputs
    slots: Ints  # of the states, in the plant's memory
    input_slots: Ints  # of the parameters that the log gives for each step
    sizes: Floats  # of the states
    noise: Floats  # each signal's variance
    disturbance: Floats  # the variance that each state gains in a step
    random: Random
    commands: Floats
    written: Floats  # the plant's outputs
    # These three run over the signals and then the states, after a step.
    mean: Floats
    jacobian: FloatTable
    covariance: FloatTable
    product: FloatTable  # the Jacobian times the states' covariance before the step


def new_observer(
    outputs: Sequence[int], output_count: int, slots: Sequence[int], input_slots: Sequence[int]
) -> Observer:
    states, both = len(slots), len(outputs) + len(slots)
    return Observer(
        outputs=np.array(outputs, np.int64),
        slots=np.array(slots, np.int64),
        input_slots=np.array(input_slots, np.int64),
        sizes=np.ones(states),
        noise=np.ones(len(outputs)),
        disturbance=np.zeros(states),
        random=Random(),
        commands=np.zeros(1),
        written=np.zeros(output_count),
        mean=np.zeros(both),
        jacobian=np.zeros((both, states)),
        covariance=np.zeros((both, both)),
        product=np.zeros((both, states)),
    )


@kernel
def _advance(step: Step, plant: Bytes, observer: Observer, command: float) -> None:
    observer.commands[0] = command
    step(plant, observer.random, observer.commands, observer.written)
    for index, output in enumerate(observer.outputs):
        observer.mean[index] = observer.written[output]
    for index, slot in enumerate(observer.slots):
        observer.mean[len(observer.outputs) + index] = plant.view(np.float64)[slot]


@kernel
def _linearise(step: Step, plant: Bytes, spare: Bytes, observer: Observer, command: float) -> None:
    """Over each state's own uncertainty, which smooths kinks such as dry friction's."""
    first, jacobian = len(observer.outputs), observer.jacobian
    numbers, copied = plant.view(np.float64), spare.view(np.float64)
    for state, slot in enumerate(observer.slots):
        size = observer.sizes[state]
        nudge = math.sqrt(max(observer.covariance[first + state, first + state], 0.0))
        nudge = min(nudge, _WIDEST_NUDGE * size) + _FINEST_NUDGE * size
        for side in range(2):
            for index in range(len(numbers)):
                copied[index] = numbers[index]
            copied[slot] += nudge if side else -nudge
            _advance(step, spare, observer, command)
            for row, value in enumerate(observer.mean):
                slope = (value - jacobian[row, state]) / (2 * nudge) if side else value
                jacobian[row, state] = slope if math.isfinite(slope) or not side else 0.0


@kernel
def _propagate(observer: Observer) -> None:
    first, states = len(observer.outputs), len(observer.slots)
    jacobian, covariance, product = observer.jacobian, observer.covariance, observer.product
    for row in range(first + states):
        for column in range(states):
            total = 0.0
            for inner in range(states):
                total += jacobian[row, inner] * covariance[first + inner, first + column]
            product[row, column] = total
    for row in range(first + states):
        for column in range(row + 1):
            total = 0.0
            for inner in range(states):
                total += product[row, inner] * jacobian[column, inner]
            covariance[row, column] = covariance[column, row] = total


@kernel
def _correct(observer: Observer, signal: int, error: float, variance: float) -> None:
    """Signals are taken in their order, so only what follows this one still matters."""
    mean, covariance = observer.mean, observer.covariance
    for row in range(signal + 1, len(mean)):
        gain = covariance[row, signal] / variance
        mean[row] += gain * error
        for column in range(signal + 1, len(mean)):
            covariance[row, column] -= gain * covariance[signal, column]


@kernel
def follow(
    step: Step,
    plant: Bytes,
    spare: Bytes,
    observer_memory: Bytes,
    commands: Floats,
    inputs: FloatTable,
    signals: FloatTable,
    expected: FloatTable,
    variances: FloatTable,
) -> None:
    """Row k of the last three is for the sample after command k. A signal of NaN is not seen."""
    observer = Observer.at(observer_memory)
    first, covariance, doubt = len(observer.outputs), observer.covariance, _START_DOUBT
    covariance.fill(0.0)
    for row, command in enumerate(commands):
        for index, slot in enumerate(observer.input_slots):
            plant.view(np.float64)[slot] = inputs[row, index]
        for state, size in enumerate(observer.sizes):
            covariance[first + state, first + state] += observer.disturbance[state]
            covariance[first + state, first + state] += (doubt if row else _DIFFUSE) * size * size
        doubt *= _DOUBT_LEFT_AFTER_A_STEP if doubt > 1e-30 else 0.0
        _linearise(step, plant, spare, observer, command)
        _advance(step, plant, observer, command)
        _propagate(observer)
        for signal in range(first):
            variance = max(covariance[signal, signal], 0.0) + observer.noise[signal]
            expected[row, signal], variances[row, signal] = observer.mean[signal], variance
            if math.isfinite(signals[row, signal]):
                _correct(observer, signal, signals[row, signal] - observer.mean[signal], variance)
        for state, slot in enumerate(observer.slots):
            plant.view(np.float64)[slot] = observer.mean[first + state]


def run_free(
    step: Step,
    plant: Bytes,
    spare: Bytes,
    observer_memory: Bytes,
    commands: Floats,
    inputs: FloatTable,
    signals: FloatTable,
    expected: FloatTable,
    variances: FloatTable,
) -> None:
    """As `follow`, for a plant that is no kernel. It has no state that could be corrected."""
    observer = Observer.at(observer_memory)
    random, written, outputs = observer.random, observer.written, observer.outputs
    variances[:] = observer.noise
    for row, command in enumerate(commands.tolist()):
        observer.commands[0] = command
        if step(plant, random, observer.commands, written) == Status.FAILED:
            return
        expected[row] = written[outputs]
