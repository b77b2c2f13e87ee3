"""Extended Kalman filter along a log, for the innovations of a prediction-error fit.

A plant is only a step, (x, y) <- f(x + w, u), with no output equation of its own. So the filter's
state is the plant's x, and then any signals y that are not among x. Each row of C then picks one
element. With no process noise w and a stable plant, the filter corrects nothing. It uses only the
past, so feedback in the log does not bias a fit.

A fit needs many runs that differ only in their numbers, so each takes a vector lane.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple

import numpy as np

from ...controller.interface import short_way
from ...controller.jit import (
    Bytes,
    Floats,
    FloatTable,
    Ints,
    Random,
    Rows,
    Shaped,
    Struct,
    batch_for,
    compiled,
    entry_point,
    is_kernel,
    kernel,
    register_lanes,
)
from ...controller.kalman import Filter, predict_covariance, update_covariance
from ...controller.policy import Status
from ..engine import Plant, Step

# Variances, in squares of a state's scale. A segment may begin far faster than the rest of the log.
_DIFFUSE_PRIOR = 1e6
# The first steps are linearised about a guess, so they get process noise that soon decays.
_START_NOISE, _START_NOISE_DECAY = 100.0, 0.1
_WIDEST_DIFFERENCE, _FINEST_DIFFERENCE = 0.1, 1e-7  # of a state's scale


class Ekf(Struct):
    kalman: Filter
    signal_indices: Final[Ints]  # among the plant's outputs
    elements: Final[Ints]  # of the filter's state, that each signal measures
    state_slots: Final[Ints]  # in the plant's memory
    input_slots: Final[Ints]  # of the parameters that the log gives for each step
    float_slots: Final[Ints]  # all that a trial step must put back: the states, clocks and so on
    int_slots: Final[Ints]
    turns: Final[Floats]  # of each element of the filter's state; 0 if it is no angle
    scales: Floats  # of the plant's states
    R: Floats  # each signal's noise variance
    Q: Floats  # the variance that each state gains before a step
    random: Random
    outputs: Floats
    saved_floats: Floats
    saved_ints: Ints
    differences: Floats  # by which each state is moved
    below: Floats  # the filter's state, after a step from one that was moved down
    jacobian: FloatTable
    C: Final[FloatTable]
    zeros: Final[FloatTable]


class Tables(NamedTuple):
    """Each has a row for each sample. A row's commands and inputs lead to the next's signals."""

    commands: FloatTable
    inputs: FloatTable
    signals: FloatTable  # NaN where one is not measured
    predicted: FloatTable
    variances: FloatTable


class Run(NamedTuple):
    """A plant and a filter as they are at the row `first`, to be led to the row `last`."""

    plant: Bytes
    ekf: Bytes
    first: int
    last: int


def new_ekf(
    plant: Plant,
    signal_indices: Sequence[int],
    output_count: int,
    elements: Sequence[int],
    state_slots: Sequence[int],
    parameter_slots: Iterable[int],
    input_slots: Sequence[int],
    turns: Sequence[float],
) -> Ekf:
    zeros = np.zeros((len(turns), len(turns)))
    floats, ints = _number_slots(plant)
    floats, ints = sorted(floats - {*parameter_slots} | {*state_slots}), sorted(ints)
    return Ekf(
        kalman=Filter.starting_at(zeros[0], zeros),
        signal_indices=np.array(signal_indices, np.int64),
        elements=np.array(elements, np.int64),
        state_slots=np.array(state_slots, np.int64),
        input_slots=np.array(input_slots, np.int64),
        float_slots=np.array(floats, np.int64),
        int_slots=np.array(ints, np.int64),
        turns=np.array(turns),
        scales=np.ones(len(state_slots)),
        R=np.ones(len(signal_indices)),
        Q=np.zeros(len(state_slots)),
        random=Random(),
        outputs=np.zeros(output_count),
        saved_floats=np.zeros(len(floats)),
        saved_ints=np.zeros(len(ints), np.int64),
        differences=np.zeros(len(state_slots)),
        below=zeros[0],
        jacobian=zeros,
        C=np.eye(len(turns))[list(elements)],
        zeros=zeros,
    )


def _number_slots(plant: Plant) -> tuple[set[int], set[int]]:
    """Of the floats and of the whole numbers that its step may change, but for those in arrays."""
    if plant.layout in (None, Struct):
        return {*range(len(plant.memory.view(np.float64)))}, set()
    struct = plant.layout.at(plant.memory)
    kinds = {struct.slot_of(name): type(getattr(struct, name)) for name in struct.defaults}
    kinds = {slot: kind for slot, kind in kinds.items() if not struct.fixed_slots()[slot]}
    return {at for at in kinds if kinds[at] is float}, {at for at in kinds if kinds[at] is int}


def run_all(plant: Plant, runs: Iterable[Run], tables: Tables) -> None:
    """Fill in the predictions. A user's plant may raise anything at values that make no sense:
    that run then leaves its rows as they are."""
    if not is_kernel(plant.step):
        _in_turn(run_free, plant.step, runs, tables)
    # Runs of one length share a call, so that few lanes wait.
    elif runs := sorted(runs, key=lambda run: run.last - run.first):
        shapes = Shaped(plant.layout or Struct, plant.memory), Shaped(Ekf, runs[0].ekf), int, int
        shapes += tuple(Rows(table.shape[1]) for table in tables)
        if batch := batch_for(run_filter, register_lanes(), (plant.step, *shapes)):
            _in_lanes(batch, runs, tables)
        else:
            _in_turn(entry_point(run_filter), compiled(plant.step), runs, tables)


def _in_turn(loop: Callable[..., None], step: Step, runs: Iterable[Run], tables: Tables) -> None:
    for run in runs:
        with suppress(Exception):
            loop(step, *run, *tables)


def _in_lanes(batch: Any, runs: list[Run], tables: Tables) -> None:
    idle = runs[0]._replace(last=runs[0].first)
    for at in range(0, len(runs), batch.lanes):
        group = runs[at : at + batch.lanes]
        plants, ekfs, *rows = zip(*group, *[idle] * (batch.lanes - len(group)), strict=True)
        (call,) = batch.calls(batch.lanes, [*plants], [*ekfs], *np.array(rows, np.int64), *tables)
        try:
            call()
        except Exception:  # one lane has stopped them all
            for run in group if len(group) > 1 else ():
                _in_lanes(batch, [run], tables)


@kernel
def _advance(step: Step, plant: Bytes, ekf: Ekf, commands: Floats) -> None:
    step(plant, ekf.random, commands, ekf.outputs)
    for signal, output in enumerate(ekf.signal_indices):
        ekf.kalman.state[ekf.elements[signal]] = ekf.outputs[output]
    for index, slot in enumerate(ekf.state_slots):
        ekf.kalman.state[index] = plant.view(np.float64)[slot]


@kernel
def _save(plant: Bytes, ekf: Ekf) -> None:
    for index, slot in enumerate(ekf.float_slots):
        ekf.saved_floats[index] = plant.view(np.float64)[slot]
    for index, slot in enumerate(ekf.int_slots):
        ekf.saved_ints[index] = plant.view(np.int64)[slot]


@kernel
def _restore(plant: Bytes, ekf: Ekf) -> None:
    for index, slot in enumerate(ekf.float_slots):
        plant.view(np.float64)[slot] = ekf.saved_floats[index]
    for index, slot in enumerate(ekf.int_slots):
        plant.view(np.int64)[slot] = ekf.saved_ints[index]


@kernel
def _linearise_and_advance(step: Step, plant: Bytes, ekf: Ekf, commands: Floats) -> None:
    """Central differences over each state's deviation, which smooths kinks such as friction's.

    Each state is moved down and then up, and the last trial moves none. A `while` is not unrolled,
    so the step is compiled once; and no index varies, so all stays in registers.
    """
    kalman, states = ekf.kalman, len(ekf.state_slots)
    for index, scale in enumerate(ekf.scales):
        deviation = math.sqrt(max(kalman.covariance[index, index], 0.0))
        h = min(deviation, _WIDEST_DIFFERENCE * scale) + _FINEST_DIFFERENCE * scale
        ekf.differences[index] = h
    _save(plant, ekf)
    trial = 0
    while trial <= 2 * states:
        column, is_up, h = trial >> 1, trial & 1, 0.0
        _restore(plant, ekf)
        for index, slot in enumerate(ekf.state_slots):
            if index == column:
                h = ekf.differences[index]
                plant.view(np.float64)[slot] += h if is_up else -h
        _advance(step, plant, ekf, commands)
        if is_up:
            for row, value in enumerate(kalman.state):
                slope = short_way(value - ekf.below[row], ekf.turns[row]) / (2 * h)
                slope = slope if math.isfinite(slope) else 0.0
                for index in range(states):
                    if index == column:
                        ekf.jacobian[row, index] = slope
        for row, value in enumerate(kalman.state):
            ekf.below[row] = value
        trial += 1


@kernel
def run_filter(
    step: Step,
    plant: Bytes,
    ekf_memory: Bytes,
    first: int,
    last: int,
    commands: FloatTable,
    inputs: FloatTable,
    signals: FloatTable,
    predicted: FloatTable,
    variances: FloatTable,
) -> None:
    """One-step predictions and their variances, for a `Run` whose covariance starts at zero.

    An angle is predicted in the turn nearest to its measurement.
    """
    ekf = Ekf.at(ekf_memory)
    kalman, start_noise = ekf.kalman, _START_NOISE
    x, P = kalman.state, kalman.covariance
    for row in range(first, last):
        for index, slot in enumerate(ekf.input_slots):
            plant.view(np.float64)[slot] = inputs[row, index]
        for state, scale in enumerate(ekf.scales):
            extra = (start_noise if row > first else _DIFFUSE_PRIOR) * scale * scale
            P[state, state] += ekf.Q[state] + extra
        start_noise *= _START_NOISE_DECAY if start_noise > 1e-30 else 0.0
        _linearise_and_advance(step, plant, ekf, commands[row])
        predict_covariance(kalman, ekf.jacobian, ekf.zeros)
        for signal, measured in enumerate(signals[row + 1]):
            element = int(ekf.elements[signal])
            prediction = x[element]
            variances[row + 1, signal] = max(P[element, element], 0.0) + ekf.R[signal]
            if math.isfinite(measured):
                innovation = short_way(measured - prediction, ekf.turns[element])
                prediction = measured - innovation
                update_covariance(kalman, ekf.C[signal], ekf.R[signal])
                for index, gain in enumerate(kalman.gain):
                    x[index] += gain * innovation
            predicted[row + 1, signal] = prediction
        for state, slot in enumerate(ekf.state_slots):
            plant.view(np.float64)[slot] = x[state]


def run_free(
    step: Step,
    plant: Bytes,
    ekf_memory: Bytes,
    first: int,
    last: int,
    commands: FloatTable,
    inputs: FloatTable,
    signals: FloatTable,
    predicted: FloatTable,
    variances: FloatTable,
) -> None:
    """Output-error simulation: `run_filter` with no correction, for a plant that is no kernel."""
    ekf = Ekf.at(ekf_memory)
    random, outputs, indices = ekf.random, ekf.outputs, ekf.signal_indices
    signals, predicted = signals[first + 1 : last + 1], predicted[first + 1 : last + 1]
    variances[first + 1 : last + 1] = ekf.R
    for row, acting in enumerate(commands[first:last]):
        if step(plant, random, acting, outputs) == Status.FAILED:
            break
        predicted[row] = outputs[indices]
    # Nothing pulls the plant back, so folding each error would give the cost a minimum every turn.
    for angle, measured, turn in zip(predicted.T, signals.T, ekf.turns[ekf.elements], strict=True):
        if turn:
            angle[:] = np.unwrap(angle, period=turn)
            seen = np.isfinite(measured).argmax()
            angle += turn * np.nan_to_num(np.rint((measured[seen] - angle[seen]) / turn))
