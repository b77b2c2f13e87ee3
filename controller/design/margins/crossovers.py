"""The classical margins of one loop, from all the crossovers of its frequency response."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...jit import Floats
from .feedback import FeedbackLoop

_WIDEST_GAIN = 1000.0  # either way; beyond it a crossover is the rounding of an integrator
_REFINEMENTS, _SUBDIVISIONS = 3, 32


class Crossover(NamedTuple):
    """A margin, and the frequency at which the loop would oscillate if that were used up."""

    margin: float
    frequency_hz: float


@dataclass(frozen=True)
class LoopMargins:
    """A margin is None if no amount makes the loop unstable. An unstable loop has none at all."""

    is_stable: bool
    frequencies_hz: Floats = field(repr=False)
    response: np.ndarray = field(repr=False)  # L, whose critical point is -1
    gain_down: Crossover | None = None  # a factor below 1
    gain_up: Crossover | None = None
    phase_deg: Crossover | None = None  # the least change either way
    delay_s: Crossover | None = None  # on top of the plant's own


def loop_margins(loop: FeedbackLoop, command: int, period_s: float) -> LoopMargins:
    """Of one command, with the other loops closed."""
    grid, to_hz = loop.frequencies(command), 1 / (2 * np.pi * period_s)
    response = loop.response(command, grid)
    if not loop.is_stable():
        return LoopMargins(False, grid * to_hz, response)

    def crossings(measure: Callable[[np.ndarray], Floats]) -> tuple[Floats, np.ndarray]:
        found = _roots(lambda at: measure(loop.response(command, at)), grid, measure(response))
        return found, loop.response(command, found)

    # L is also real at both ends of the spectrum.
    at, values = crossings(np.imag)
    at, values = np.append(at, [0, np.pi]), np.append(values, response[[0, -1]])
    is_critical = np.abs(np.imag(values)) < -np.real(values)
    gains = _paired(1 / np.abs(values[is_critical]), at[is_critical] * to_hz)

    at, values = crossings(lambda L: np.abs(L) - 1)
    phases = _paired(np.abs(np.angle(-values, deg=True)), at * to_hz)
    delays = _paired(np.angle(-values) % (2 * np.pi) / at * period_s, at * to_hz)
    if abs(response[-1]) > 1:  # there one sample turns L by half a turn
        delays.append(Crossover(period_s, np.pi * to_hz))
    return LoopMargins(
        True,
        grid * to_hz,
        response,
        _gain_margin(loop, command, gains, 1 / _WIDEST_GAIN),
        _gain_margin(loop, command, gains, _WIDEST_GAIN),
        min(phases, default=None),
        min(delays, default=None),
    )


def _paired(margins: Floats, frequencies_hz: Floats) -> list[Crossover]:
    return [*map(Crossover, margins.tolist(), frequencies_hz.tolist())]


def _gain_margin(
    loop: FeedbackLoop, command: int, crossovers: list[Crossover], widest: float
) -> Crossover | None:
    """The first crossover on the way from 1 to `widest` beyond which the poles are unstable."""
    low, high = sorted((1.0, widest))
    met = sorted((item for item in crossovers if low < item.margin < high), reverse=widest < 1)
    for crossover, following in pairwise([*met, Crossover(widest, 0.0)]):
        if not loop.is_stable(command, (crossover.margin * following.margin) ** 0.5):
            return crossover
    return None


def _roots(function: Callable[[Floats], Floats], grid: Floats, values: Floats) -> Floats:
    """One for each change of sign on the grid. All brackets are narrowed at once."""
    (changes,) = np.nonzero((values[:-1] < 0) != (values[1:] < 0))
    low, high, rows = grid[changes], grid[changes + 1], np.arange(len(changes))
    for _ in range(_REFINEMENTS):
        points = np.linspace(low, high, _SUBDIVISIONS + 1, axis=1)
        is_negative = function(points.ravel()).reshape(points.shape) < 0
        first = (is_negative[:, 1:] != is_negative[:, :1]).argmax(axis=1)
        low, high = points[rows, first], points[rows, first + 1]
    return (low + high) / 2
