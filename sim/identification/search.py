"""Profile likelihood over the commands' delays, from guesses that may be poor.

A delay is a whole number, so it is searched for, and all else is maximised for each that is tried.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...controller import InputError
from ..engine import MAX_DELAY_SAMPLES
from .likelihood import Solution
from .predictor import Predictor, Values
from .segments import Segments
from .unknowns import Role, Unknown

_SIGNIFICANT = 16.0  # a likelihood ratio of four standard deviations
_SHORTLIST = 2  # of the delays that look best before the other values are fitted
_OUTLIER_ROUNDS = 4
_DRAWS, _STARTS = 100, 8
_FEW_STEPS = 8


@dataclass(frozen=True)
class Optimum:
    values: Values
    given: Values  # the task's own, with the noise that suits them
    unknowns: list[Unknown]  # a gain's guess is negated if its drive is reversed
    segments: Segments
    delays: dict[str, list[int]]  # all that the log allows of each, unless it allows nearly any


class Search:
    """`delays` names those to search for. Raises InputError if the plant fails along the log."""

    def __init__(
        self,
        predictor: Predictor,
        segments: Segments,
        unknowns: Sequence[Unknown],
        delays: Sequence[str],
    ) -> None:
        self._predictor, self._unknowns, self._delays = predictor, list(unknowns), delays
        self._noise = predictor.noise_unknowns()
        self._candidates = self.candidates(predictor)
        self._allowed: dict[str, list[int]] = {}  # each delay's confidence set
        self._use(segments)
        guesses = predictor.given | {item.name: item.guess for item in self._noise}
        self._given = self._likelihood.maximise(guesses, self._noise, steps=_FEW_STEPS)
        if self._given.cost == math.inf:
            raise InputError(
                "with the log's commands and signals, the task's plant fails or gives NaN; check "
                "the log's units, and the task's first guesses"
            )

    @staticmethod
    def candidates(predictor: Predictor) -> range:
        """For each delay."""
        return range(min(MAX_DELAY_SAMPLES, len(predictor.samples) // 4) + 1)

    def run(self) -> Optimum:
        return self._ended(
            self._with_doubtful_rows(self._without_outliers(self._from_the_guesses()))
        )

    def resume(self, values: Values) -> Optimum:
        """From values that are nearly right, but for those of the noise."""
        start = {**values, **{item.name: item.guess for item in self._noise}}
        return self._ended(self._profile(self._likelihood.maximise(start, self._noise)))

    def _ended(self, best: Solution) -> Optimum:
        for name, allowed in sorted(self._allowed.items(), key=lambda item: len(item[1])):
            given = self._predictor.given[name]
            if len(allowed) == 1:
                best = self._with_fractional_delay(best, name)
            elif 2 * len(allowed) > len(self._candidates) and given in allowed:
                best = replace(best, values={**best.values, name: given})
                del self._allowed[name]
            else:  # the others' intervals must hold for each of these
                delay = delay_unknown(name, best.values[name], allowed[0], allowed[-1])
                self._unknowns.append(replace(delay, is_whole=True))
        unknowns = self._everything
        return Optimum(best.values, self._given.values, unknowns, self._segments, self._allowed)

    @property
    def _everything(self) -> list[Unknown]:
        return [*self._unknowns, *self._noise]

    def _use(self, segments: Segments) -> None:
        self._segments, self._likelihood = segments, segments.likelihood(self._predictor)

    def _from_the_guesses(self) -> Solution:
        guesses = {item.name: item.guess for item in self._unknowns}
        start = replace(self._given, values={**self._given.values, **guesses})
        best = self._with_best_signs(start if self._predictor.states else self._multistart(start))
        best = self._likelihood.maximise(best.values, self._everything)
        best = self._scan(best.values, self._everything, self._delays, best.cost)
        self._predictor.rebuild(best.values)
        return self._profile(best)

    def _multistart(self, start: Solution) -> Solution:
        """Random starts within the spreads: the error of a free run has many local minima."""
        spreads = {item.name: item.spread.values for item in self._unknowns if item.spread}
        random, likelihood = np.random.default_rng(0), self._likelihood
        draws = [
            {**start.values}
            | {name: random.uniform(min(ends), max(ends)) for name, ends in spreads.items()}
            for _ in range(_DRAWS if spreads else 0)
        ]
        draws.sort(key=lambda values: likelihood.innovations(values).cost)
        free = [*(item for item in self._unknowns if item.spread), *self._noise]
        for values in [start.values, *draws[:_STARTS]]:
            start = min(start, likelihood.maximise(values, free, start.cost))
        return start

    def _with_best_signs(self, start: Solution) -> Solution:
        """Likelihood-ratio tests for reversed drives: all at once, and then each by itself."""

        def scanned(unknowns: list[Unknown], delays: Sequence[str], to_beat: float) -> Solution:
            values = {**start.values} | {x.name: x.guess for x in unknowns if x.name in gains}
            free = [item for item in (*unknowns, *self._noise) if item.role != Role.STATED]
            return self._scan(values, free, delays, to_beat)

        gains = tuple(item.name for item in self._unknowns if item.name.endswith(".gain"))
        best = scanned(self._unknowns, self._delays, math.inf)
        for names in filter(None, dict.fromkeys([gains, *zip(gains)])):
            turned = [replace(x, guess=-x.guess) if x.name in names else x for x in self._unknowns]
            if (other := scanned(turned, self._delays, best.cost)).cost < best.cost - _SIGNIFICANT:
                best, self._unknowns = other, turned
        return best

    def _scan(
        self, start: Values, free: Sequence[Unknown], delays: Sequence[str], to_beat: float
    ) -> Solution:
        """Grid search over the delays, together and then one at a time. The best few get a fit."""

        def at(point: tuple[float, ...]) -> Values:
            return {**start, **dict(zip(delays, point, strict=True))}

        given = tuple(start[name] for name in delays)
        costs = {given: self._likelihood.innovations(start).cost}
        for moved in (delays, *zip(delays)):
            best = at(min(costs, key=costs.__getitem__))
            line = (
                tuple(float(delay) if name in moved else best[name] for name in delays)
                for delay in self._candidates
            )
            points = [point for point in dict.fromkeys(line) if point not in costs]
            found = self._likelihood.innovations_of([*map(at, points)])
            costs |= {point: item.cost for point, item in zip(points, found, strict=True)}
        solutions: list[Solution] = []
        for point in sorted(costs, key=costs.__getitem__)[:_SHORTLIST]:
            solutions.append(self._likelihood.maximise(at(point), free, to_beat))
            to_beat = min(to_beat, solutions[-1].cost)
        return min(solutions)

    def _profile(self, start: Solution) -> Solution:
        """Coordinate descent over the delays, which also finds their confidence sets."""
        best, self._allowed = self._likelihood.maximise(start.values, self._everything), {}
        while name := next((name for name in self._delays if name not in self._allowed), None):
            before = best
            best, allowed = self._profile_of(name, best)
            if best.values[name] != before.values[name] and best.cost < before.cost - 1:
                self._allowed = {}
            self._allowed[name] = allowed
        return best

    def _profile_of(self, name: str, middle: Solution) -> tuple[Solution, list[int]]:
        """Try the next delay on each side, until it is significantly worse."""
        best, costs = middle, {round(middle.values[name]): middle.cost}
        for direction in (-1, 1):
            latest = middle
            while latest.cost < (to_beat := best.cost + _SIGNIFICANT):
                if (delay := round(latest.values[name]) + direction) not in self._candidates:
                    break
                values = {**latest.values, name: float(delay)}
                latest = self._likelihood.maximise(values, self._everything, to_beat)
                costs[delay], best = latest.cost, min(best, latest)
        return best, sorted(key for key, cost in costs.items() if cost <= best.cost + _SIGNIFICANT)

    def _without_outliers(self, best: Solution) -> Solution:
        for _ in range(_OUTLIER_ROUNDS if self._predictor.states and self._unknowns else 0):
            cleaned = self._segments.without_outliers(self._predictor, best.values)
            if cleaned.outliers == self._segments.outliers or not cleaned.fitted:
                break
            self._use(cleaned)
            best = self._profile(best)
        return best

    def _with_doubtful_rows(self, best: Solution) -> Solution:
        """Chi-square test: they are taken if some values explain them, with the others' noise."""
        wider = copy.copy(self)
        wider._use(self._segments.with_doubtful())
        if not (added := wider._likelihood.counted.sum() - self._likelihood.counted.sum()):
            return best
        most = self._likelihood.innovations(best.values).chi_square + 2 * added + _SIGNIFICANT
        if all(len(allowed) == 1 for allowed in self._allowed.values()):
            tried = wider._likelihood.maximise(best.values, self._unknowns, steps=_FEW_STEPS)
        else:  # without the rest before a lone step, the values may have gone astray
            tried = wider._from_the_guesses()
        noise = {item.name: best.values[item.name] for item in self._noise}
        if not wider._likelihood.innovations({**tried.values, **noise}).chi_square < most:
            return best
        self._use(wider._segments)
        self._unknowns = wider._unknowns
        return self._profile(tried)

    def _with_fractional_delay(self, best: Solution, name: str) -> Solution:
        """Likelihood-ratio test for a delay between two samples, as a real rig's latency is."""
        whole, to_beat = best.values[name], best.cost - _SIGNIFICANT
        for other in (other for other in (whole - 1, whole + 1) if other in self._candidates):
            self._unknowns.append(delay_unknown(name, whole, min(whole, other), max(whole, other)))
            start = {**best.values, name: 0.99 * whole + 0.01 * other}
            between = self._likelihood.maximise(start, self._everything, to_beat)
            if between.cost < to_beat:
                return between
            self._unknowns.pop()
        return best


def delay_unknown(name: str, guess: float, low: float, high: float) -> Unknown:
    return Unknown(name, Role.NUISANCE, guess, guess + 1, low, high)
