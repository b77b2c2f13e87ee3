"""Where a user's own plant rests with its cost on target, and how it moves near there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...controller import InputError
from ...controller.jit import Bytes, Floats, FloatTable, Random
from ..plants import start_of
from ..task import Task

# Both are shares of what the whole range of the command does to a state in a few periods.
_NUDGE = 0.01  # so wide that dry friction shows as damping, and not as a wall
_RESTLESS = 1e-3
_WIDENINGS = (2, 4, 8, 16, 32, 50)  # of the nudge, up to half the command's range on each side
_NO_EFFECT = 1e-6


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
    parameters = task.parameters(changes)
    constants = [name for name in task.outputs if name in parameters.nominal]
    names, given = [*states, *constants], [*map(start_of, states), *constants]
    start = np.array([parameters.nominal[name] for name in given])
    probe = _Probe(task, parameters.nominal, given, names, gain)
    units = probe.reach(start)
    point = _rest(
        task, probe, np.append(start, np.mean(task.interface.command.span)), units, len(states)
    )
    moves = _slopes(probe.after, point, units * _widening(probe, point, units))
    sensing = _slopes(probe.signals_at, point[:-1], units[:-1])
    drive, spreads = moves[: len(names), -1], [*map(parameters.spreads.get, given)]
    return OperatingPoint(
        names=names,
        state=point[:-1],
        command=float(point[-1]),
        signals=probe.after(point)[len(names) :],
        start=start,
        start_spread=np.array([np.ptp(item.values) / 2 if item else 0.0 for item in spreads]),
        transition=moves[: len(names), :-1],
        drive=drive,
        sensing=sensing,
        feedthrough=moves[len(names) :, -1] - sensing @ drive,
    )


class _Probe:
    """The nominal plant without noise, which can be started in any state."""

    def __init__(
        self,
        task: Task,
        nominal: Mapping[str, Any],
        starts: list[str],
        names: list[str],
        gain: float,
    ) -> None:
        model, self._task, self._gain = task.model, task, gain
        self._plant = model.new_plant(nominal, task.file.period_s, task.file.episode_steps)
        model.silence(self._plant.memory)
        self._starts, self._states = [*map(model.slot_of, starts)], [*map(model.slot_of, names)]

    def signals_at(self, state: Floats) -> Floats:
        return self._run(state, [])[1]

    def after(self, point: Floats) -> Floats:
        """The state and the signals, a period after this state and command."""
        return np.concatenate(self._run(point[:-1], [point[-1]]))

    def reach(self, start: Floats) -> Floats:
        """A unit for each state, and for the command: how far its range moves them."""
        span = self._task.interface.command.span
        low, high = (
            np.array([self._run(start, [end] * steps)[0] for steps in range(1, len(start) + 1)])
            for end in span
        )
        reach = np.fmax.reduce(np.abs(high - low))
        unmoved = _NUDGE * np.maximum(np.abs(start), 1)
        return np.append(np.where(np.isfinite(reach) & (reach > 0), reach, unmoved), np.ptp(span))

    def _run(self, state: Floats, commands: list[float]) -> tuple[Floats, Floats]:
        memory: Bytes = self._plant.memory.copy()
        numbers, signals = memory.view(np.float64), np.empty(len(self._task.outputs))
        numbers[self._starts] = state
        try:
            self._plant.reset(memory, Random(), signals)
            for command in commands:
                self._plant.step(memory, Random(), np.array([self._gain * command]), signals)
        except Exception:
            self._task.model.explain(memory)
            raise
        return numbers[self._states], signals


def _slopes(function: Callable[[Floats], Floats], point: Floats, units: Floats) -> FloatTable:
    nudges = np.diag(_NUDGE * units)
    slopes = np.array([(function(point + by) - function(point - by)) / by.sum() for by in nudges])
    if not np.isfinite(slopes).all():
        raise InputError("the plant has no derivative on the way from its start to a rest state")
    return slopes.T / 2


def _widening(probe: _Probe, point: Floats, units: Floats) -> float:
    """Stiction or a dead band may swallow the nudge, and most of one that barely breaks away."""

    def effect(widening: float) -> float:
        by = np.append(np.zeros(len(point) - 1), widening * _NUDGE * units[-1])
        moved = (probe.after(point + by) - probe.after(point - by))[: len(point) - 1]
        return float(np.nan_to_num(np.abs(moved / units[:-1])).max()) / (2 * widening * _NUDGE)

    if effect(1) > _NO_EFFECT:
        return 1.0
    effects = {widening: effect(widening) for widening in _WIDENINGS}
    if (most := max(effects.values())) <= _NO_EFFECT:
        raise InputError(
            "no command in its range moves the nominal plant from rest; check its friction and gain"
        )
    return next(widening for widening, found in effects.items() if found >= most / 2)


def _rest(task: Task, probe: _Probe, guess: Floats, units: Floats, states: int) -> Floats:
    """First of all nothing moves. Then the cost's terms on signals are as small as can be."""
    from scipy.optimize import least_squares

    interface, free = task.interface, [*range(states), len(guess) - 1]
    terms = [term for term in task.file.cost.data(interface) if term.of < len(interface.signals)]

    def placed(shifts: Floats) -> Floats:
        point = guess.copy()
        point[free] += shifts * units[free]
        return point

    def errors(shifts: Floats, strictness: float) -> Floats:
        point = placed(shifts)
        state, signals = np.split(probe.after(point), [len(guess) - 1])
        operands = [*signals, point[-1], 0.0]
        priced = [
            (operands[term.of] - operands[term.minus] - term.target)
            * term.per_scale
            * term.weight**0.5
            for term in terms
        ]
        return np.concatenate([strictness * ((state - point[:-1]) / units[:-1])[:states], priced])

    shifts = np.zeros(len(free))
    for strictness in (1.0, 1e3, 1e6):
        weighed = partial(errors, strictness=strictness)
        slopes: Any = partial(_slopes, weighed, units=np.ones(len(free)))
        if np.isfinite(weighed(shifts)).all():
            shifts = least_squares(weighed, shifts, slopes, xtol=1e-14, gtol=1e-14).x
    if not np.abs(errors(shifts, 1.0)[:states]).max() <= _RESTLESS:
        raise InputError("near its nominal start, the plant has no rest state to linearise at")
    return placed(shifts)
