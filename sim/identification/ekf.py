"""Extended Kalman filter along a log, for the innovations of a prediction-error fit.

A plant is only a step, (x, y) <- f(x + w, u), with no output equation of its own. So the filter's
state is the plant's x, and then any signals y that are not among x. Each row of C then picks one
element. With no process noise w and a stable plant, the filter corrects nothing. It uses only the
past, so feedback in the log does not bias a fit.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...controller.interface import short_way
from ...controller.jit import Bytes, Floats, FloatTable, Ints, Random, Struct, kernel
from ...controller.kalman import Filter, predict_covariance, update_covariance
from ...controller.policy import Status
from ..engine import Step

# Variances, in squares of a state's scale. A segment may begin far faster than the rest of the log.
_DIFFUSE_PRIOR = 1e6
# The first steps are linearised about a guess, so they get process noise that soon decays.
_START_NOISE, _START_NOISE_DECAY = 100.0, 0.1
_WIDEST_DIFFERENCE, _FINEST_DIFFERENCE = 0.1, 1e-7  # of a state's scale


class Ekf(Struct):
    kalman: Filter
    signal_indices: Ints  # among the plant's outputs
    elements: Ints  # of the filter's state, that each signal measures
    state_slots: Ints  # in the plant's memory
    input_slots: Ints  # of the parameters that the log gives for each step
    turns: Floats  # of each element of the filter's state; 0 if it is no angle
    scales: Floats  # of the plant's states
    R: Floats  # each signal's noise variance
    Q: Floats  # the variance that each state gains before a step
    random: Random
    outputs: Floats
    jacobian: FloatTable
    C: FloatTable
    zeros: FloatTable


def new_ekf(
    signal_indices: Sequence[int],
    output_count: int,
    elements: Sequence[int],
    state_slots: Sequence[int],
    input_slots: Sequence[int],
    turns: Sequence[float],
) -> Ekf:
    zeros = np.zeros((len(turns), len(turns)))
    return Ekf(
        kalman=Filter.starting_at(zeros[0], zeros),
        signal_indices=np.array(signal_indices, np.int64),
        elements=np.array(elements, np.int64),
        state_slots=np.array(state_slots, np.int64),
        input_slots=np.array(input_slots, np.int64),
        turns=np.array(turns),
        scales=np.ones(len(state_slots)),
        R=np.ones(len(signal_indices)),
        Q=np.zeros(len(state_slots)),
        random=Random(),
        outputs=np.zeros(output_count),
        jacobian=zeros,
        C=np.eye(len(turns))[list(elements)],
        zeros=zeros,
    )


@kernel
def _advance(step: Step, plant: Bytes, ekf: Ekf, commands: Floats) -> None:
    step(plant, ekf.random, commands, ekf.outputs)
    for signal, output in enumerate(ekf.signal_indices):
        ekf.kalman.state[ekf.elements[signal]] = ekf.outputs[output]
    for index, slot in enumerate(ekf.state_slots):
        ekf.kalman.state[index] = plant.view(np.float64)[slot]


@kernel
def _linearise(step: Step, plant: Bytes, spare: Bytes, ekf: Ekf, commands: Floats) -> None:
    """Central differences over each state's deviation, which smooths kinks such as friction's."""
    numbers, copied, jacobian = plant.view(np.float64), spare.view(np.float64), ekf.jacobian
    for column, slot in enumerate(ekf.state_slots):
        scale = ekf.scales[column]
        deviation = math.sqrt(max(ekf.kalman.covariance[column, column], 0.0))
        h = min(deviation, _WIDEST_DIFFERENCE * scale) + _FINEST_DIFFERENCE * scale
        for side in range(2):
            for index in range(len(numbers)):
                copied[index] = numbers[index]
            copied[slot] += h if side else -h
            _advance(step, spare, ekf, commands)
            for row, value in enumerate(ekf.kalman.state):
                if side:
                    slope = short_way(value - jacobian[row, column], ekf.turns[row]) / (2 * h)
                    jacobian[row, column] = slope if math.isfinite(slope) else 0.0
                else:
                    jacobian[row, column] = value


@kernel
def run_filter(
    step: Step,
    plant: Bytes,
    spare: Bytes,
    ekf_memory: Bytes,
    commands: FloatTable,
    inputs: FloatTable,
    signals: FloatTable,
    predicted: FloatTable,
    variances: FloatTable,
) -> None:
    """One-step predictions and their variances. A signal of NaN is not measured.

    Row k of the last three is for the sample after commands k. An angle is predicted in the turn
    nearest to its measurement.
    """
    ekf = Ekf.at(ekf_memory)
    kalman, start_noise = ekf.kalman, _START_NOISE
    x, P = kalman.state, kalman.covariance
    P.fill(0.0)
    for row in range(len(commands)):
        for index, slot in enumerate(ekf.input_slots):
            plant.view(np.float64)[slot] = inputs[row, index]
        for state, scale in enumerate(ekf.scales):
            extra = (start_noise if row else _DIFFUSE_PRIOR) * scale * scale
            P[state, state] += ekf.Q[state] + extra
        start_noise *= _START_NOISE_DECAY if start_noise > 1e-30 else 0.0
        _linearise(step, plant, spare, ekf, commands[row])
        _advance(step, plant, ekf, commands[row])
        predict_covariance(kalman, ekf.jacobian, ekf.zeros)
        for signal, measured in enumerate(signals[row]):
            element = int(ekf.elements[signal])
            predicted[row, signal] = x[element]
            variances[row, signal] = max(P[element, element], 0.0) + ekf.R[signal]
            if math.isfinite(measured):
                innovation = short_way(measured - x[element], ekf.turns[element])
                predicted[row, signal] = measured - innovation
                update_covariance(kalman, ekf.C[signal], ekf.R[signal])
                for index, gain in enumerate(kalman.gain):
                    x[index] += gain * innovation
        for state, slot in enumerate(ekf.state_slots):
            plant.view(np.float64)[slot] = x[state]


def run_free(
    step: Step,
    plant: Bytes,
    spare: Bytes,
    ekf_memory: Bytes,
    commands: FloatTable,
    inputs: FloatTable,
    signals: FloatTable,
    predicted: FloatTable,
    variances: FloatTable,
) -> None:
    """Output-error simulation: `run_filter` with no correction, for a plant that is no kernel."""
    ekf = Ekf.at(ekf_memory)
    random, outputs, indices = ekf.random, ekf.outputs, ekf.signal_indices
    variances[:] = ekf.R
    for row, acting in enumerate(commands):
        if step(plant, random, acting, outputs) == Status.FAILED:
            break
        predicted[row] = outputs[indices]
    # Nothing pulls the plant back, so folding each error would give the cost a minimum every turn.
    for angle, measured, turn in zip(predicted.T, signals.T, ekf.turns[ekf.elements], strict=True):
        if turn:
            angle[:] = np.unwrap(angle, period=turn)
            first = np.isfinite(measured).argmax()
            angle += turn * np.nan_to_num(np.rint((measured[first] - angle[first]) / turn))
