"""The spreads of the fitted task, such that every plant drawn from it reproduces the log.

A log often fixes only a combination of numbers, and their intervals then make a box whose corners
it rules out. They get joint lists instead: the best plant, and then for each number the two that
have it at the ends of its interval, with the others at their conditional means.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import Spread
from .estimates import Estimate
from .likelihood import Likelihood
from .output_error import OutputError, window_rows
from .predictor import Values
from .unknowns import Role, Unknown

# A plant may add this much to the best one's error, in quadrature.
_EXTRA_OF_ERROR, _EXTRA_OF_SCALE = 0.6, 0.001
# So much more is not worth the lists: of a signal's motion, and at most of the best plant's error.
_HARMLESS, _HARMLESS_ERRORS = 0.03, 1.5
_CORNERS = 32
_SHRINK, _SHRINKINGS = 0.75, 12
_FEW_STEPS = 6


@dataclass(frozen=True)
class FreeRun:
    """RMS figures of one signal over the log, in windows if the plant is not stable."""

    error: float  # of the best plant
    worst_error: float  # of any that was drawn from the fitted task
    motion: float  # the signal's distance from its mean
    noise: float  # at most


def check_drawn_plants(spreads: Mapping[str, Spread], best: OutputError) -> dict[str, FreeRun]:
    """Each plant of the joint lists, at corners of the other spreads."""
    count = max([_CORNERS if spreads else 1, *(len(item.values) for item in spreads.values())])
    random, samples = np.random.default_rng(1), best.likelihood.predictor.samples
    plants = [
        {**best.values}
        | {
            name: item.joint[place % len(item.joint)] if item.joint else random.choice(item.values)
            for name, item in spreads.items()
        }
        for place in range(count)
    ]
    worst = best.likelihood.errors_of(plants).max(axis=0)
    figures = np.transpose([best.errors, worst, best.motion, samples.noise_bounds]).tolist()
    return {name: FreeRun(*row) for name, row in zip(samples.names, figures, strict=True)}


class JointSpread:
    """`varied` have intervals in `estimates`, or else keep the spreads that the task gave them."""

    def __init__(
        self,
        likelihood: Likelihood,
        best: OutputError,
        varied: Sequence[Unknown],
        estimates: Mapping[str, Estimate],
    ) -> None:
        self._likelihood, self._best, self._varied = likelihood, best, list(varied)
        self._estimates, self._random = estimates, np.random.default_rng(0)
        self._ends = {item.name: _ends(item, estimates[item.name]) for item in varied}
        # An interval that assumes other numbers does not bind once those move.
        self._bounds = self._ends | {
            x.name: (x.low, x.high)
            for x in varied
            if estimates[x.name].tied_to and estimates[x.name].has_moved
        }
        least = _EXTRA_OF_SCALE * likelihood.predictor.signal_scales
        self._most = np.hypot(best.errors * math.hypot(1, _EXTRA_OF_ERROR), least)

    def lists(self, values: Values) -> dict[str, list[float]]:
        """Empty if each number can vary by itself. `values` maximise the likelihood."""
        varied = self._varied
        corners = [self._corner(varied) for _ in range(_CORNERS)]
        # A window's start can make up for much, so only a whole run's error is sure to be harmless.
        is_whole = not window_rows(self._likelihood.predictor, values)
        harmless = np.minimum(_HARMLESS * self._best.motion, _HARMLESS_ERRORS * self._best.errors)
        if not varied or self._passes(corners, is_whole * harmless).all():
            return {}
        apart = [item for item in varied if self._is_unseen(item)]
        if not (together := [item for item in varied if item not in apart]):
            together, apart = apart, []
        plants = self._plants(values, together, apart)
        return {item.name: [plant[item.name] for plant in plants] for item in together}

    def _passes(self, plants: Sequence[Values], more: np.ndarray | float = 0.0) -> np.ndarray:
        trials = [{**self._best.values, **plant} for plant in plants]
        errors = self._best.likelihood.errors_of(trials)
        return np.asarray((errors <= np.hypot(self._most, more)).all(axis=1))

    def _corner(self, items: Sequence[Unknown]) -> Values:
        return {item.name: self._ends[item.name][self._random.integers(2)] for item in items}

    def _is_unseen(self, item: Unknown) -> bool:
        """Whether it keeps the task's own spread, over which the log shows no change."""
        ends = [{item.name: end} for end in self._ends[item.name]]
        return not self._estimates[item.name].interval and bool(self._passes(ends).all())

    def _plants(
        self, values: Values, together: Sequence[Unknown], apart: Sequence[Unknown]
    ) -> list[Values]:
        """One that misses the log is fitted again, and then drawn in towards the best."""
        covariance = self._likelihood.information(values, together).covariance(together)
        centre = np.array([item.coordinate(values[item.name]) for item in together])
        precisions = np.diag(np.linalg.inv(covariance)) ** -0.5  # given all the others

        def plant_at(x: np.ndarray) -> Values:
            return {
                item.name: _rounded(item, item.value(at), self._bounds[item.name], precision)
                for item, at, precision in zip(together, x, precisions, strict=True)
            }

        plants = [plant_at(centre)]
        for index, item in enumerate(together):
            for end in self._ends[item.name]:
                slopes, corner = covariance[index] / covariance[index, index], self._corner(apart)
                step = slopes * (item.coordinate(end) - centre[index])
                if not self._passes([{**plant_at(centre + step), **corner}])[0]:
                    others = [x for x in together if x is not item and not x.is_whole]
                    start = {**values, **plant_at(centre + step)}
                    found = self._likelihood.maximise(start, others, steps=_FEW_STEPS).values
                    step = np.array([x.coordinate(found[x.name]) for x in together]) - centre
                nearer = [plant_at(centre + step * _SHRINK**n) for n in range(_SHRINKINGS)]
                passes = self._passes([{**plant, **corner} for plant in nearer])
                if passes.any() and (plant := nearer[passes.argmax()]) not in plants:
                    plants.append(plant)
        return plants


def varied_of(
    unknowns: Sequence[Unknown], estimates: Mapping[str, Estimate], fixed: Container[str]
) -> list[Unknown]:
    """Those that will have a spread for what the log leaves open. `fixed` cannot have one."""
    return [
        item
        for item in unknowns
        if (estimate := estimates.get(item.name))
        and item.name not in fixed
        and (item.is_whole or item.role != Role.NUISANCE)
        and not item.differs_with_zeroing
        and (estimate.interval if estimate.has_moved else item.spread)
    ]


def _ends(item: Unknown, estimate: Estimate) -> tuple[float, float]:
    ends = estimate.interval if estimate.has_moved else item.spread and item.spread.values
    return min(ends or ()), max(ends or ())


def _rounded(item: Unknown, value: float, ends: tuple[float, float], precision: float) -> float:
    """Within its ends, and to a fraction of the deviation that the other numbers leave it."""
    value = min(max(value, ends[0]), ends[1])
    if item.is_whole:
        return round(value)
    deviation = min(precision, 0.05) * math.hypot(item.scale, value)
    return min(max(round(value, -math.floor(math.log10(deviation / 2))), item.low), item.high)
