"""A Python plant's reset and step. They run in lanes, and in plain Python to explain a fault."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....controller.jit import Floats, Random, normal

RESERVED = "period_s", "time_s", "substeps", "is_silenced"
_PERIOD, _TIME, _SUBSTEPS, _IS_SILENCED = range(len(RESERVED))


class Function(NamedTuple):
    """One of the user's."""

    call: Any
    arguments: tuple[int, ...]  # their slots
    is_single: bool  # it returns a number, and not several


class Wiring(NamedTuple):
    """The plant's memory is one float in each slot, and the reserved names have the first."""

    states: tuple[int, ...]
    starts: tuple[int, ...]
    commands: tuple[int, ...]
    safe_commands: tuple[float, ...]
    noises: tuple[int, ...]
    dynamics: Function
    has_derivatives: bool
    outputs: tuple[tuple[int | None, Function | None], ...]  # each is a slot or a function


def reset(wiring: Wiring, numbers: Floats, random: Random, outputs: Floats) -> None:
    _put(numbers, wiring.states, [numbers[slot] for slot in wiring.starts])
    _put(numbers, wiring.commands, wiring.safe_commands)
    numbers[_TIME] = 0.0
    _draw_noise(wiring, numbers, random)
    report(wiring, numbers, outputs)


def step(
    wiring: Wiring, numbers: Floats, random: Random, commands: Floats, outputs: Floats
) -> None:
    _put(numbers, wiring.commands, commands)
    _draw_noise(wiring, numbers, random)
    advance(wiring, numbers)
    report(wiring, numbers, outputs)


def advance(wiring: Wiring, numbers: Floats) -> None:
    steps = np.rint(numbers[_TIME] / numbers[_PERIOD])  # so that rounding cannot move an event
    if wiring.has_derivatives:
        for _ in range(int(numbers[_SUBSTEPS])):
            _runge_kutta(wiring, numbers, numbers[_PERIOD] / numbers[_SUBSTEPS])
    else:
        _put(numbers, wiring.states, _results(wiring.dynamics, numbers))
    numbers[_TIME] = (steps + 1) * numbers[_PERIOD]


def report(wiring: Wiring, numbers: Floats, outputs: Floats) -> None:
    for index, (slot, function) in enumerate(wiring.outputs):
        outputs[index] = _results(function, numbers)[0] if function else numbers[slot]


def _runge_kutta(wiring: Wiring, numbers: Floats, whole: float) -> None:
    """One classic fourth-order step."""
    start, time_s = [numbers[slot] for slot in wiring.states], numbers[_TIME]
    a = _results(wiring.dynamics, numbers)
    b = _slopes_after(wiring, numbers, start, time_s, whole / 2, a)
    c = _slopes_after(wiring, numbers, start, time_s, whole / 2, b)
    d = _slopes_after(wiring, numbers, start, time_s, whole, c)
    for i, slot in enumerate(wiring.states):
        numbers[slot] = start[i] + whole / 6 * (a[i] + 2 * (b[i] + c[i]) + d[i])


def _slopes_after(
    wiring: Wiring,
    numbers: Floats,
    start: Sequence[float],
    time_s: float,
    ahead_s: float,
    slopes: Any,
) -> Any:
    _put(numbers, wiring.states, [x + ahead_s * slopes[i] for i, x in enumerate(start)])
    numbers[_TIME] = time_s + ahead_s
    return _results(wiring.dynamics, numbers)


def _results(function: Function, numbers: Floats) -> Any:
    result = function.call(*[numbers[slot] for slot in function.arguments])
    return (result,) if function.is_single else result


def _draw_noise(wiring: Wiring, numbers: Floats, random: Random) -> None:
    for slot in wiring.noises:
        numbers[slot] = 0.0 if numbers[_IS_SILENCED] else normal(random)


def _put(numbers: Floats, slots: Sequence[int], values: Any) -> None:
    for index, slot in enumerate(slots):
        numbers[slot] = values[index]
