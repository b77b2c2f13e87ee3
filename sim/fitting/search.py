"""Finding the delay and the values that explain a log best, from guesses that may be poor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...controller import InputError
from ..imperfections import MAX_DELAY_SAMPLES
from .likelihood import Likelihood, Solution
from .rows import Rows
from .simulator import Simulator, Values
from .unknowns import Role, Unknown

DECISIVE = 16.0  # a difference in cost of four standard deviations
_DELAYS_TRIED = 2  # of those that look best before the other values are fitted
_ROUNDS_OF_JOLTS = 4
_DRAWS, _STARTS = 100, 8


@dataclass(frozen=True)
class Found:
    values: Values
    given: Values  # the task's own, with the noise that suits them
    unknowns: list[Unknown]  # the gain's guess is negated if the drive is reversed
    rows: Rows
    delays: list[int]  # all that the log allows


def search(
    simulator: Simulator, rows: Rows, unknowns: Sequence[Unknown], fits_delay: bool
) -> Found:
    """Raises InputError if the task's plant cannot be simulated along the log."""
    noise = simulator.noise_unknowns()
    longest = min(MAX_DELAY_SAMPLES, len(simulator.samples) // 4)
    delays = range(longest + 1) if fits_delay else ()
    likelihood = rows.likelihood(simulator)
    guesses = simulator.given | {item.name: item.guess for item in noise}
    start = likelihood.solve(guesses, noise, steps=6)
    if start.cost == math.inf:
        raise InputError(
            "with the log's commands and signals, the task's plant gives NaN or overflows; check "
            "the log's units, and the task's first guesses"
        )
    first = start if simulator.states else _best_start(likelihood, start, unknowns, noise)
    best, unknowns = _first_fit(likelihood, first, unknowns, noise, delays)
    simulator.rebuild(best.values)
    best, costs = _climb(likelihood, best, [*unknowns, *noise], delays)
    for _ in range(_ROUNDS_OF_JOLTS if simulator.states else 0):
        calmer = rows.without_jolts(simulator, best.values)
        if calmer.jolts == rows.jolts or not calmer.fitted:
            break
        rows, likelihood = calmer, calmer.likelihood(simulator)
        best, costs = _climb(likelihood, best, [*unknowns, *noise], delays)
    if rows.doubtful[: rows.split].any():
        # They are taken if some values explain them too, with no more noise than the others have.
        wider = rows.with_doubtful().likelihood(simulator)
        added = wider.counted.sum() - likelihood.counted.sum()
        allowed = np.sum(likelihood.errors(best.values).scaled ** 2) + 2 * added + DECISIVE
        afresh = {**best.values, **{item.name: item.guess for item in unknowns}}
        enough = best.cost * wider.counted.sum() / likelihood.counted.sum() + allowed
        starts = [wider.solve(values, unknowns, enough, steps=8) for values in (best.values, afresh)]
        tried = _best_delay(wider, min(starts), unknowns, delays, enough)
        if np.sum(wider.errors(tried.values).scaled ** 2) < allowed:
            rows, likelihood = rows.with_doubtful(), wider
            best, costs = _climb(likelihood, tried, [*unknowns, *noise], delays)
    allowed_delays = sorted(delay for delay, cost in costs.items() if cost < best.cost + DECISIVE)
    if fits_delay and len(allowed_delays) <= 2:
        best = _between_samples(likelihood, best, [*unknowns, *noise])
    return Found(best.values, start.values, [*unknowns, *noise], rows, allowed_delays)


def _best_start(
    likelihood: Likelihood, start: Solution, unknowns: Sequence[Unknown], noise: Sequence[Unknown]
) -> Solution:
    """Nothing corrects a plant that hides its state, so its errors have many valleys."""
    varied, random = [item for item in unknowns if item.spread], np.random.default_rng(0)
    ends = [(min(item.spread.values), max(item.spread.values)) for item in varied if item.spread]
    draws = [
        {**start.values, **dict(zip((item.name for item in varied), draw, strict=True))}
        for draw in random.uniform(*np.transpose(ends), (_DRAWS, len(ends))).tolist()
    ] if varied else []
    draws.sort(key=lambda values: likelihood.errors(values).cost)
    for values in [start.values, *draws[:_STARTS]]:
        start = min(start, likelihood.solve(values, [*varied, *noise], start.cost))
    return start


def _first_fit(
    likelihood: Likelihood,
    start: Solution,
    unknowns: Sequence[Unknown],
    noise: Sequence[Unknown],
    delays: Sequence[int],
) -> tuple[Solution, list[Unknown]]:
    """With the drive as the task has it; or reversed, if that is clearly better."""

    def fitted(start: Solution, unknowns: Sequence[Unknown], to_beat: float) -> Solution:
        free = [*(item for item in unknowns if item.role != Role.STATED), *noise]
        return _best_delay(likelihood, start, free, delays, to_beat)

    best = fitted(start, unknowns, math.inf)
    gain = next((item for item in unknowns if item.name.endswith(".gain")), None)
    if gain is not None:
        turned = [replace(item, guess=-item.guess) if item is gain else item for item in unknowns]
        start = replace(start, values={**start.values, gain.name: -gain.guess})
        other = fitted(start, turned, best.cost)
        if other.cost < best.cost - DECISIVE:
            best, unknowns = other, turned
    best = likelihood.solve(best.values, [*unknowns, *noise])
    return _best_delay(likelihood, best, [*unknowns, *noise], delays, best.cost), list(unknowns)


def _best_delay(
    likelihood: Likelihood,
    start: Solution,
    free: Sequence[Unknown],
    delays: Sequence[int],
    to_beat: float = math.inf,
) -> Solution:
    """Every delay gets a glance, and those that look best get a fit."""
    starts = [{**start.values, likelihood.simulator.delay: float(delay)} for delay in delays]
    starts = sorted([start.values, *starts], key=lambda values: likelihood.errors(values).cost)
    distinct = {values[likelihood.simulator.delay]: values for values in starts}
    solutions: list[Solution] = []
    for values in list(distinct.values())[:_DELAYS_TRIED]:
        solutions.append(likelihood.solve(values, free, to_beat))
        to_beat = min(to_beat, solutions[-1].cost)
    return min(solutions)


def _climb(
    likelihood: Likelihood, start: Solution, free: Sequence[Unknown], delays: Sequence[int]
) -> tuple[Solution, dict[int, float]]:
    """Try the next delay on each side until it is clearly worse. Also gives each one's cost."""
    name = likelihood.simulator.delay
    best = middle = likelihood.solve(start.values, free)
    costs = {round(best.values[name]): best.cost}
    for way in (-1, 1):
        latest = middle
        while latest.cost < best.cost + DECISIVE:
            if (delay := round(latest.values[name]) + way) not in delays:
                break
            latest = likelihood.solve({**latest.values, name: delay}, free, best.cost + DECISIVE)
            costs[delay] = latest.cost
            best = min(best, latest)
    return best, costs


def _between_samples(likelihood: Likelihood, best: Solution, free: Sequence[Unknown]) -> Solution:
    """A real rig's latency is no whole number of periods."""
    name, to_beat = likelihood.simulator.delay, best.cost - DECISIVE
    whole, solutions = best.values[name], [replace(best, cost=to_beat)]
    for other in (whole - 1, whole + 1):
        if 0 <= other <= MAX_DELAY_SAMPLES:
            delay = Unknown(name, Role.PASSING, whole, whole + 1, *sorted([whole, other]))
            start = {**best.values, name: 0.99 * whole + 0.01 * other}
            solutions.append(likelihood.solve(start, [*free, delay], to_beat))
    return min(solutions)
