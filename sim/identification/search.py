"""Finding the delay and the values that explain a log best, from guesses that may be poor."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...controller import InputError
from ..engine import MAX_DELAY_SAMPLES
from .likelihood import Solution
from .rows import Rows
from .simulator import Simulator, Values
from .unknowns import Role, Unknown

_DECISIVE = 16.0  # a difference in cost of four standard deviations
_DELAYS_TRIED = 2  # of those that look best before the other values are fitted
_ROUNDS_OF_JOLTS = 4
_DRAWS, _STARTS = 100, 8
_SHORT_SOLVE = 8  # steps


@dataclass(frozen=True)
class Found:
    values: Values
    given: Values  # the task's own, with the noise that suits them
    unknowns: list[Unknown]  # the gain's guess is negated if the drive is reversed
    rows: Rows
    delays: list[int]  # all that the log allows; none if it allows nearly any


class Search:
    """Raises InputError if the task's plant cannot be simulated along the log."""

    def __init__(
        self, simulator: Simulator, rows: Rows, unknowns: Sequence[Unknown], fits_delay: bool
    ) -> None:
        self._simulator, self._unknowns = simulator, list(unknowns)
        self._noise, self._delay = simulator.noise_unknowns(), simulator.delay
        longest = min(MAX_DELAY_SAMPLES, len(simulator.samples) // 4)
        self._delays = range(longest + 1 if fits_delay else 0)
        self._use(rows)
        self._costs: dict[int, float] = {}  # of the delays around the best
        guesses = simulator.given | {item.name: item.guess for item in self._noise}
        self._given = self._likelihood.solve(guesses, self._noise, steps=_SHORT_SOLVE)
        if self._given.cost == math.inf:
            raise InputError(
                "with the log's commands and signals, the task's plant fails or gives NaN; check "
                "the log's units, and the task's first guesses"
            )

    def run(self) -> Found:
        best = self._with_doubtful_rows(self._without_jolts(self._from_the_guesses()))
        allowed = self._allowed_delays()
        given = self._simulator.given[self._delay]
        if 2 * len(allowed) > len(self._delays) and given in allowed:
            best, allowed = replace(best, values={**best.values, self._delay: given}), []
        elif len(allowed) > 1:  # the others' intervals must hold for each of these
            self._free_the_delay(best.values[self._delay], allowed[0], allowed[-1])
        else:
            best = self._between_samples(best)
        return Found(best.values, self._given.values, self._everything, self._rows, allowed)

    @property
    def _everything(self) -> list[Unknown]:
        return [*self._unknowns, *self._noise]

    def _use(self, rows: Rows) -> None:
        self._rows, self._likelihood = rows, rows.likelihood(self._simulator)

    def _allowed_delays(self) -> list[int]:
        lowest = min(self._costs.values())
        return sorted(delay for delay, cost in self._costs.items() if cost < lowest + _DECISIVE)

    def _from_the_guesses(self) -> Solution:
        guesses = {item.name: item.guess for item in self._unknowns}
        start = replace(self._given, values={**self._given.values, **guesses})
        start = start if self._simulator.states else self._best_start(start)
        best = self._first_fit(start)
        self._simulator.rebuild(best.values)
        return self._climb(best)

    def _best_start(self, start: Solution) -> Solution:
        """Nothing corrects a plant that hides its state, so its errors have many valleys."""
        spreads = {item.name: item.spread.values for item in self._unknowns if item.spread}
        random, likelihood = np.random.default_rng(0), self._likelihood
        draws = [
            {**start.values}
            | {name: random.uniform(min(ends), max(ends)) for name, ends in spreads.items()}
            for _ in range(_DRAWS if spreads else 0)
        ]
        draws.sort(key=lambda values: likelihood.errors(values).cost)
        free = [*(item for item in self._unknowns if item.spread), *self._noise]
        for values in [start.values, *draws[:_STARTS]]:
            start = min(start, likelihood.solve(values, free, start.cost))
        return start

    def _first_fit(self, start: Solution) -> Solution:
        """With the drive as the task has it; or reversed, if that is clearly better."""
        open_ones = [item for item in self._everything if item.role != Role.STATED]
        best = self._best_delay(start.values, open_ones, math.inf)
        if gain := next((item for item in self._unknowns if item.name.endswith(".gain")), None):
            turned = replace(gain, guess=-gain.guess)
            free = [turned if item is gain else item for item in open_ones]
            other = self._best_delay({**start.values, gain.name: turned.guess}, free, best.cost)
            if other.cost < best.cost - _DECISIVE:
                best = other
                self._unknowns = [turned if item is gain else item for item in self._unknowns]
        best = self._likelihood.solve(best.values, self._everything)
        return self._best_delay(best.values, self._everything, best.cost)

    def _best_delay(self, start: Values, free: Sequence[Unknown], to_beat: float) -> Solution:
        """Every delay gets a glance, and those that look best get a fit."""
        delays = dict.fromkeys([start[self._delay], *map(float, self._delays)])
        starts = [{**start, self._delay: delay} for delay in delays]
        starts.sort(key=lambda values: self._likelihood.errors(values).cost)
        solutions: list[Solution] = []
        for values in starts[:_DELAYS_TRIED]:
            solutions.append(self._likelihood.solve(values, free, to_beat))
            to_beat = min(to_beat, solutions[-1].cost)
        return min(solutions)

    def _climb(self, start: Solution) -> Solution:
        """Try the next delay on each side, until it is clearly worse."""
        best = middle = self._likelihood.solve(start.values, self._everything)
        self._costs = {round(best.values[self._delay]): best.cost}
        for way in (-1, 1):
            latest = middle
            while latest.cost < best.cost + _DECISIVE:
                if (delay := round(latest.values[self._delay]) + way) not in self._delays:
                    break
                values = {**latest.values, self._delay: float(delay)}
                latest = self._likelihood.solve(values, self._everything, best.cost + _DECISIVE)
                self._costs[delay], best = latest.cost, min(best, latest)
        return best

    def _without_jolts(self, best: Solution) -> Solution:
        for _ in range(_ROUNDS_OF_JOLTS if self._simulator.states and self._unknowns else 0):
            calmer = self._rows.without_jolts(self._simulator, best.values)
            if calmer.jolts == self._rows.jolts or not calmer.fitted:
                break
            self._use(calmer)
            best = self._climb(best)
        return best

    def _with_doubtful_rows(self, best: Solution) -> Solution:
        """They are taken if some values explain them too, with the noise of the other rows."""
        wider = copy.copy(self)
        wider._use(self._rows.with_doubtful())
        if not (added := wider._likelihood.counted.sum() - self._likelihood.counted.sum()):
            return best
        allowed = self._likelihood.errors(best.values).squares + 2 * added + _DECISIVE
        if len(self._allowed_delays()) == 1:
            tried = wider._likelihood.solve(best.values, self._unknowns, steps=_SHORT_SOLVE)
        else:  # without the rest before a lone step, the values may have gone astray
            tried = wider._from_the_guesses()
        noise = {item.name: best.values[item.name] for item in self._noise}
        if not wider._likelihood.errors({**tried.values, **noise}).squares < allowed:
            return best
        self._use(wider._rows)
        self._unknowns = wider._unknowns
        return self._climb(tried)

    def _between_samples(self, best: Solution) -> Solution:
        """A real rig's latency is no whole number of periods."""
        whole, to_beat = best.values[self._delay], best.cost - _DECISIVE
        for other in (other for other in (whole - 1, whole + 1) if other in self._delays):
            self._free_the_delay(whole, min(whole, other), max(whole, other))
            start = {**best.values, self._delay: 0.99 * whole + 0.01 * other}
            if (between := self._likelihood.solve(start, self._everything, to_beat)).cost < to_beat:
                return between
            self._unknowns.pop()
        return best

    def _free_the_delay(self, guess: float, low: float, high: float) -> None:
        self._unknowns.append(Unknown(self._delay, Role.PASSING, guess, guess + 1, low, high))
