"""Naming what a fit's equations lack, where that makes its numbers wrong."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .distortions import Distortion, distortions, state_dependent
from .effects import Effect
from .output_error import OutputError, window_rows
from .selection import HALF, NEARLY_ALL, Comparison
from .unknowns import Role, Unknown

# A distortion matters if it moves a number so far, or if the error without it is so large.
_MOVED, _LARGE = 0.1, 0.05  # in e-folds, and over the signal's motion
_LENIENCE = 3.0  # added friction is only near the true curve, and drag makes up the rest
_WITH_ONE_NUMBER = 3.0  # a lesser factor will do, since it cannot mimic much else
_PRICE = 0.1  # of a coefficient, in the cost of each row, so that the simplest cause is named
_ROUNDS = 2
_LONGER = 2, 3  # times a window
_DIFFERENT, _DIFFERENT_ERRORS = 0.2, 3.0  # e-folds, and standard errors


def missing_effect(
    comparison: Comparison,
    commands: Sequence[str],
    best: OutputError,
    effects: Sequence[Effect],
    plain: OutputError,
) -> str:
    """The distortion that explains most, if that is nearly all of the error and it matters."""
    if (best.errors**2 < HALF * comparison.noise**2).all():
        return ""
    starts = [(best, effects)]
    if effects:  # they may have taken its place
        starts += [
            (plain, []),
            (plain.changed({x.name: best.values[x.name] for x in comparison.free}), []),
        ]
    size, causes = np.max(best.errors / np.maximum(best.motion, 1e-300)), []
    uncertain = [item for item in comparison.free if item.role == Role.UNCERTAIN]
    for start, kept in starts:
        for distortion, tried in _each_fitted(comparison, commands, start, kept, best):
            moved = max((_distance(item, tried, best) for item in uncertain), default=0.0)
            most = _LENIENCE if effects and distortion.is_like_drag else 1.0
            matters = max(size / _LARGE, moved / _MOVED) > most
            factor = NEARLY_ALL if len(distortion.names) > 1 else _WITH_ONE_NUMBER
            if matters and comparison.is_better(tried, best, factor):
                price = _PRICE * len(distortion.names) * len(best.predictor.samples)
                causes.append((tried.cost + price, distortion.cause))
        if causes:
            return min(causes)[1]
    return ""


def varying_with_the_windows(
    found: OutputError, segments: Sequence[range], free: Sequence[Unknown]
) -> list[str]:
    """Hausman's test: the numbers that longer windows, all of one weight, put far elsewhere.

    Under feedback, a machine that is pushed seems heavier, and the more so in short windows.
    """
    free = [item for item in free if item.role == Role.UNCERTAIN]
    if not free or not (rows := window_rows(found.predictor, found.values)):
        return []
    longer = found
    for times in _LONGER:
        longer = OutputError.at(found.predictor, segments, longer.values, times * rows).fitted(free)
    if longer.cost == math.inf:
        return []
    ours, theirs = (
        item.likelihood.information(item.values, free).standard_errors(free)
        for item in (found, longer)
    )
    return [
        item.name
        for item in free
        if _distance(item, found, longer)
        > _DIFFERENT + _DIFFERENT_ERRORS * math.hypot(ours[item.name], theirs[item.name])
    ]


def _distance(item: Unknown, one: OutputError, other: OutputError) -> float:
    return abs(item.coordinate(one.values[item.name]) - item.coordinate(other.values[item.name]))


def _each_fitted(
    comparison: Comparison,
    commands: Sequence[str],
    start: OutputError,
    effects: Sequence[Effect],
    rival: OutputError,
) -> Iterator[tuple[Distortion, OutputError]]:
    """One that depends on the state is fitted again to the states of its own better run."""
    samples = start.predictor.samples
    delays = [item.name for item in comparison.free if item.name.endswith(".delay_samples")]

    def fitted(distortion: Distortion, start: OutputError) -> OutputError:
        return comparison.fitted(start, [*effects, Effect(distortion.unknowns)], rival=rival)

    def best_start(distortion: Distortion, start: OutputError) -> OutputError:
        distorted = start.distorted(distortion)
        trials = [
            {**start.values, **dict(zip(distortion.names, sizes, strict=True))}
            for sizes in distortion.starts
        ]
        costs = [item.cost for item in distorted.likelihood.innovations_of(trials)]
        return distorted.changed(trials[np.argmin(costs)])

    prompt = start.changed({name: start.values[name] / 4 for name in delays})
    for distortion in distortions(samples, commands):
        for each in (start, prompt) if distortion.is_like_delay and delays else (start,):
            tried = fitted(distortion, best_start(distortion, each))
            if comparison.is_better(tried, rival, HALF):
                tried = comparison.fitted(tried, [*effects, Effect(distortion.unknowns)])
            yield distortion, tried
    for index, distortion in enumerate(state_dependent(samples, commands, start.simulated)):
        tried = fitted(distortion, best_start(distortion, start))
        for _ in range(_ROUNDS if comparison.is_better(tried, rival, HALF) else 0):
            again = state_dependent(samples, commands, tried.simulated)[index]
            tried = fitted(again, tried.distorted(again))
        yield distortion, tried
