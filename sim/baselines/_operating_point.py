"""Where a user's own plant rests with its cost on target, and how it moves near there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import InputError
from ...controller.compiled import Floats, FloatTable, Random
from ..plants._own import start_of
from ..task import Task

_NUDGE = 1e-6
_RESTLESS = 1e-3  # of a signal's span in an episode, at the operating point


@dataclass(frozen=True)
class OperatingPoint:
    """Its state is the plant's, then each parameter that is a signal, such as a set point."""

    names: list[str]
    state: Floats
    command: float
    signals: Floats
    start: Floats
    start_spread: Floats  # half the width, over the episodes
    # For small changes, over one period:
    transition: FloatTable
    drive: Floats
    sensing: FloatTable
    feedthrough: Floats  # to the signals, from the command that has just acted


def operating_point(
    task: Task, states: Sequence[str], changes: Mapping[str, Any], gain: float
) -> OperatingPoint:
    """The one nearest the nominal start. `gain` is the drive's. Raises InputError."""
    model, parameters, command = task.model, task.parameters(changes), task.interface.command
    constants = [name for name in task.outputs if name in parameters.nominal]
    names, given = [*states, *constants], [*map(start_of, states), *constants]
    start = np.array([parameters.nominal[name] for name in given])
    slots, given_slots = [*map(model.slot_of, names)], [*map(model.slot_of, given)]

    def plant_at(state: Floats) -> tuple[Any, Floats]:
        memory, signals = plant.memory.copy(), np.empty(len(task.outputs))
        memory.view(np.float64)[given_slots] = state
        plant.reset(memory, Random(), signals)
        return memory, signals

    def after(point: Floats) -> Floats:
        """The state and the signals, a period after this state and command."""
        memory, signals = plant_at(point[:-1])
        plant.step(memory, Random(), gain * point[-1], signals)
        return np.concatenate([memory.view(np.float64)[slots], signals])

    plant = model.new_plant(parameters.nominal, task.file.period_s, task.file.episode_steps)
    guess = np.append(start, np.mean(command.span))
    point = _rest(task, after, guess, [*range(len(states)), len(names)])
    moves = _jacobian(after, point)
    sensing = _jacobian(lambda state: plant_at(state)[1], point[:-1])
    drive = moves[: len(names), -1]
    spreads = [parameters.spreads.get(name) for name in given]
    return OperatingPoint(
        names=names,
        state=point[:-1],
        command=float(point[-1]),
        signals=after(point)[len(names) :],
        start=start,
        start_spread=np.array([np.ptp(item.values) / 2 if item else 0.0 for item in spreads]),
        transition=moves[: len(names), :-1],
        drive=drive,
        sensing=sensing,
        feedthrough=moves[len(names) :, -1] - sensing @ drive,
    )


def _jacobian(function: Callable[[Floats], Floats], point: Floats) -> FloatTable:
    nudges = np.diag(_NUDGE * np.maximum(np.abs(point), 1e-2))
    slopes = [(function(point + by) - function(point - by)) / (2 * by.sum()) for by in nudges]
    return np.array(slopes).T


def _rest(task: Task, after: Callable[[Floats], Floats], guess: Floats, free: list[int]) -> Floats:
    """First of all nothing moves. Then the cost's terms on signals are as small as can be."""
    from scipy.optimize import least_squares

    interface, size = task.interface, len(guess) - 1
    terms = [term for term in task.file.cost.data(interface) if term.of < len(interface.signals)]
    # Each state is measured by what the command does to it, and to the others through it.
    moves = _jacobian(after, guess)[:size]
    if not np.isfinite(moves).all():
        raise InputError("the plant has no derivative at its nominal start")
    push, reach = moves[:, -1] * np.ptp(interface.command.span), np.zeros(size)
    for _ in range(size):
        reach, push = np.maximum(reach, np.abs(push)), moves[:, :-1] @ push
    units = np.append(np.where(reach > 0, reach, 1.0), np.ptp(interface.command.span))

    def placed(shifts: Floats) -> Floats:
        point = guess.copy()
        point[free] += shifts * units[free]
        return point

    def errors(shifts: Floats, strictness: float) -> Floats:
        point = placed(shifts)
        state, signals = np.split(after(point), [size])
        operands = [*signals, point[-1], 0.0]
        priced = [
            term.weight**0.5
            * term.per_scale
            * (operands[term.of] - operands[term.minus] - term.target)
            for term in terms
        ]
        return np.concatenate([strictness * (state - point[:-1]) / units[:-1], priced])

    shifts = np.zeros(len(free))
    for strictness in (1.0, 1e3, 1e6):
        shifts = least_squares(errors, shifts, args=(strictness,), xtol=1e-14, gtol=1e-14).x
    if np.abs(errors(shifts, 1.0)[:size]).max() > _RESTLESS:
        raise InputError("near its nominal start, the plant has no rest state to linearise at")
    return placed(shifts)
