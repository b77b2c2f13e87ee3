"""Backward elimination by Wald tests: each number gets a new value, the task's own, or none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from .likelihood import Information, Likelihood
from .predictor import Predictor, Values
from .unknowns import Role, Unknown, noise_name

_INTERVAL = 3.0  # standard errors on each side of an estimate
_DOUBTED, _CONTRADICTED = 2.0, 4.0  # standard errors from the task's value
_VAGUE = 0.25  # a standard error in e-folds, so an interval from half to twice the value
_VAGUE_GUESS = 0.7  # a factor of eight: a first guess is no better than a rough estimate
_TIED = 0.8  # a correlation
_WHOLE = 0.1  # a delay this near a whole number of samples counts as that
_NO_NOISE = 1.5  # times the least that a fit allows
_STEP_NOISE = 1.2  # errors within this many times those of a sensor's steps are put down to them
_UNREPORTED = (Role.NOISE, Role.NUISANCE)
_LONG_STEP = 0.05  # in e-folds; over more, the quadratic approximation of the cost no longer holds


class Finding(StrEnum):
    FITTED = "fitted"
    CONFIRMED = "confirmed"  # the task gives one number, and the log agrees
    UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Estimate:
    """An undetermined number keeps the task's value and has no interval.

    Only where several of them show in the log as one combination do some move, to make it right.
    Their intervals then hold for the values of those that they are `tied_to`.
    """

    finding: Finding
    given: float  # the task's nominal value
    value: float
    interval: tuple[float, float] | None
    tied_to: tuple[str, ...] = ()  # what the log cannot tell it from

    @property
    def has_moved(self) -> bool:
        return self.finding == Finding.FITTED or self.value != self.given


def eliminate(
    likelihood: Likelihood, values: Values, unknowns: Sequence[Unknown]
) -> tuple[Values, dict[str, Estimate]]:
    """Each number goes back to the task's value unless the log gives a reason against that."""
    free = list(unknowns)
    values, information = _fix_insignificant(likelihood, values, free, unknowns, Role.STATED)
    first_errors = information.standard_errors(free)
    vague = [item for item in free if _is_vague(item, values, first_errors)]
    values, information = _fix_insignificant(likelihood, values, free, unknowns, Role.UNCERTAIN)
    errors = information.standard_errors(free)
    doubts = _doubts(information, values, free, unknowns)

    given, estimates, known = likelihood.predictor.given, {}, list(free)
    for item in unknowns:
        # An imperfection that the task does not doubt is no news, unless the log shows it.
        is_plain = item.is_imperfection and item.role == Role.STATED
        if item.role in _UNREPORTED or (is_plain and values[item.name] == given[item.name]):
            continue
        if item in free:
            finding = Finding.UNDETERMINED if item in vague else Finding.FITTED
            error = (errors if item in vague else first_errors)[item.name]
            ends = [*_interval(item, values, error)]
            ends += [x for other in doubts for x in _interval(item, other[0], other[1][item.name])]
            interval, tied_to = (min(ends), max(ends)), ()
        else:
            error, tied_to = _if_freed(information, known, item)
            finding, interval = Finding.UNDETERMINED, None
            if item.guess != given[item.name]:  # the drive is reversed
                finding, tied_to = Finding.FITTED, ()
            elif item.role == Role.STATED and error <= _VAGUE:
                finding, tied_to = Finding.CONFIRMED, ()
                interval = _interval(item, values, error)
                known.append(item)
        value = values[item.name]
        estimates[item.name] = Estimate(finding, given[item.name], value, interval, tied_to)
    for item in vague:
        if item in free:
            fixed = tuple(name for name, other in estimates.items() if item.name in other.tied_to)
            finding = Finding.UNDETERMINED if fixed else Finding.FITTED
            estimates[item.name] = replace(estimates[item.name], finding=finding, tied_to=fixed)
    return values, estimates


def none_determined(unknowns: Sequence[Unknown]) -> dict[str, Estimate]:
    return {
        item.name: Estimate(Finding.UNDETERMINED, item.guess, item.guess, None)
        for item in unknowns
        if item.role == Role.UNCERTAIN or (item.role == Role.STATED and not item.is_imperfection)
    }


def delay_estimate(allowed: Sequence[int], best: float, given: float) -> Estimate:
    """`allowed` is empty if the log does not tell."""
    if not allowed:
        return Estimate(Finding.UNDETERMINED, given, given, None)
    if len(allowed) == 1 and abs(best - round(best)) > _WHOLE:
        return Estimate(Finding.FITTED, given, best, (math.floor(best), math.ceil(best)))
    allowed = allowed if len(allowed) > 1 else [round(best)]
    return Estimate(Finding.FITTED, given, round(best), (min(allowed), max(allowed)))


def noise_estimates(predictor: Predictor, values: Values) -> dict[str, float]:
    """Each signal's noise, beyond the quantisation that the task gives it."""
    noise = {}
    for name, item in zip(predictor.samples.names, predictor.noise_unknowns(), strict=False):
        total, of_steps = values[noise_name(name)], values[f"{name}.step"] / math.sqrt(12)
        is_noisy = total > max(_STEP_NOISE * of_steps, _NO_NOISE * item.low)
        noise[name] = math.sqrt(total**2 - of_steps**2) if is_noisy else 0.0
    return noise


def _doubts(
    information: Information, values: Values, free: Sequence[Unknown], unknowns: Sequence[Unknown]
) -> list[tuple[Values, dict[str, float]]]:
    """Score tests: the values and errors with each stated number free that the log speaks against.

    It stands, since it is not contradicted; but the others' intervals must hold if it is wrong.
    """
    doubts = []
    for item in (x for x in unknowns if x.role == Role.STATED and x not in free):
        opened = [*free, item]
        errors, steps = information.standard_errors(opened), information.newton_step(opened)
        moved = {
            x.name: x.value(x.coordinate(values[x.name]) + step)
            for x, step in zip(opened, steps, strict=True)
        }
        if _z_score(item, moved, errors) > _DOUBTED:
            doubts.append((moved, errors))
    return doubts


def _fix_insignificant(
    likelihood: Likelihood,
    values: Values,
    free: list[Unknown],
    unknowns: Sequence[Unknown],
    role: Role,
) -> tuple[Values, Information]:
    """Fix numbers of this role at their guesses, one at a time, and take them out of `free`."""
    while True:
        values = likelihood.maximise(values, [x for x in free if not x.is_whole]).values
        information, count = likelihood.information(values, unknowns), len(free)
        while item := _next_to_fix(values, free, information.standard_errors(free), role):
            step = item.coordinate(item.guess) - item.coordinate(values[item.name])
            values = _with_fixed(information, values, free, item)
            free.remove(item)
            if abs(step) > _LONG_STEP:
                break
        if len(free) == count:
            if role != Role.STATED or not (
                fixed := _fixed_at_no_cost(likelihood, information, values, free)
            ):
                return values, information
            values = fixed


def _with_fixed(
    information: Information, values: Values, free: Sequence[Unknown], item: Unknown
) -> Values:
    """At its guess, with the others at their conditional means."""
    column = information.covariance(free)[free.index(item)]
    step = item.coordinate(item.guess) - item.coordinate(values[item.name])
    moves = zip(free, column / column[free.index(item)] * step, strict=True)
    moved = {
        each.name: each.value(each.coordinate(values[each.name]) + x)
        for each, x in moves
        if not each.is_whole
    }
    return {**values, **moved, item.name: item.guess}


def _fixed_at_no_cost(
    likelihood: Likelihood, information: Information, values: Values, free: list[Unknown]
) -> Values | None:
    """Likelihood-ratio tests of the stated numbers. The first that passes is taken out of `free`.

    In a very clean log, the errors of finite differences pass for information in a Wald test.
    """
    for item in [item for item in reversed(free) if item.role == Role.STATED]:
        most = likelihood.innovations(values).cost + _DOUBTED**2
        others = [each for each in free if each is not item and not each.is_whole]
        found = likelihood.maximise(_with_fixed(information, values, free, item), others, most)
        if found.cost < most:
            free.remove(item)
            return found.values
    return None


def _next_to_fix(
    values: Values, free: Sequence[Unknown], errors: dict[str, float], role: Role
) -> Unknown | None:
    if role == Role.UNCERTAIN:
        return next((item for item in reversed(free) if _is_vague(item, values, errors)), None)
    agreeing = [
        item
        for item in free
        if item.role == role and _z_score(item, values, errors) < _CONTRADICTED
    ]

    def significance(item: Unknown) -> float:
        """Of two equal explanations, the plant's own parameter is the likelier."""
        return _z_score(item, values, errors) / (2 if item.is_imperfection else 1)

    return min(agreeing, key=significance, default=None)


def _z_score(item: Unknown, values: Values, errors: dict[str, float]) -> float:
    return abs(item.coordinate(values[item.name]) - item.coordinate(item.guess)) / errors[item.name]


def _is_vague(item: Unknown, values: Values, errors: dict[str, float]) -> bool:
    """Whether the log leaves an uncertain number about as open as the task does."""
    if item.role != Role.UNCERTAIN or _z_score(item, values, errors) >= _CONTRADICTED:
        return False
    low, high = _interval(item, values, errors[item.name])
    covers = item.spread and low <= min(item.spread.values) and max(item.spread.values) <= high
    return bool(covers) or errors[item.name] > (_VAGUE if item.spread else _VAGUE_GUESS)


def _interval(item: Unknown, values: Values, error: float) -> tuple[float, float]:
    x, reach = item.coordinate(values[item.name]), min(_INTERVAL * error, 10.0)
    return item.value(x - reach), item.value(x + reach)


def _if_freed(
    information: Information, known: Sequence[Unknown], item: Unknown
) -> tuple[float, tuple[str, ...]]:
    """Its standard error by the log alone, and the numbers that would correlate with it."""
    opened = [
        replace(each, role=Role.UNCERTAIN) if each.role == Role.STATED else each
        for each in (*known, item)
    ]
    covariance = information.covariance(opened)
    correlations = covariance[-1] / np.sqrt(np.diag(covariance) * covariance[-1, -1])
    tied = (
        each.name
        for each, correlation in zip(known, correlations, strict=False)
        if abs(correlation) > _TIED and each.role not in _UNREPORTED
    )
    return information.standard_errors(opened)[item.name], tuple(tied)
