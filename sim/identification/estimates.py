"""Deciding what a log says of each number: a new value, the task's own, or nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from .likelihood import Evidence, Likelihood
from .simulator import Simulator, Values
from .unknowns import Role, Unknown

DEVIATIONS = 3.0  # on each side of an estimate
_CONTRADICTED = 4.0  # deviations from the task's value
_VAGUE = 0.25  # a deviation in e-folds, so an interval from half to twice the value
_TIED = 0.8  # a correlation
_WHOLE = 0.1  # a delay this near a whole number of samples counts as that
_NO_NOISE = 1e-4  # of a signal's size
_STEP_NOISE = 1.2  # errors within this many times those of a sensor's steps are put down to them
_UNTOLD = (Role.NOISE, Role.PASSING)
_LONG_WAY = 0.05  # in e-folds; over more, the linear picture of the evidence no longer holds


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


def settle(
    likelihood: Likelihood, values: Values, unknowns: Sequence[Unknown]
) -> tuple[Values, dict[str, Estimate]]:
    """Each number goes back to the task's value unless the log gives a reason against that."""
    free = list(unknowns)
    values, evidence = _put_back(likelihood, values, free, unknowns, Role.STATED)
    first_deviations = evidence.deviations(free)
    vague = [item for item in free if _is_vague(item, values, first_deviations)]
    values, evidence = _put_back(likelihood, values, free, unknowns, Role.SOUGHT)
    deviations = evidence.deviations(free)

    given, estimates, known = likelihood.simulator.given, {}, list(free)
    for item in unknowns:
        # An imperfection that the task does not doubt is no news, unless the log shows it.
        is_plain = item.is_imperfection and item.role == Role.STATED
        if item.role in _UNTOLD or (is_plain and values[item.name] == given[item.name]):
            continue
        if item in free:
            finding = Finding.UNDETERMINED if item in vague else Finding.FITTED
            deviation = (deviations if item in vague else first_deviations)[item.name]
            interval, tied_to = _interval(item, values, deviation), ()
        else:
            deviation, tied_to = _if_freed(evidence, known, item)
            finding, interval = Finding.UNDETERMINED, None
            if item.guess != given[item.name]:  # the drive is reversed
                finding, tied_to = Finding.FITTED, ()
            elif item.role == Role.STATED and deviation <= _VAGUE:
                finding, tied_to = Finding.CONFIRMED, ()
                interval = _interval(item, values, deviation)
                known.append(item)
        value = values[item.name]
        estimates[item.name] = Estimate(finding, given[item.name], value, interval, tied_to)
    for item in vague:
        if item in free:
            held = tuple(name for name, other in estimates.items() if item.name in other.tied_to)
            finding = Finding.UNDETERMINED if held else Finding.FITTED
            estimates[item.name] = replace(estimates[item.name], finding=finding, tied_to=held)
    return values, estimates


def none_determined(unknowns: Sequence[Unknown]) -> dict[str, Estimate]:
    return {
        item.name: Estimate(Finding.UNDETERMINED, item.guess, item.guess, None)
        for item in unknowns
        if item.role == Role.SOUGHT or (item.role == Role.STATED and not item.is_imperfection)
    }


def delay_estimate(allowed: Sequence[int], best: float, given: float) -> Estimate:
    """`allowed` is empty if the log does not tell."""
    if not allowed:
        return Estimate(Finding.UNDETERMINED, given, given, None)
    if len(allowed) == 1 and abs(best - round(best)) > _WHOLE:
        return Estimate(Finding.FITTED, given, best, (math.floor(best), math.ceil(best)))
    return Estimate(Finding.FITTED, given, round(best), (min(allowed), max(allowed)))


def noise_estimates(simulator: Simulator, values: Values) -> dict[str, float]:
    """Each signal's, beyond that of the steps which the task gives it."""
    noise = {}
    for name, size in zip(simulator.samples.names, simulator.signal_sizes, strict=True):
        total, of_steps = values[f"{name} noise"], values[f"{name}.step"] / math.sqrt(12)
        is_noisy = total > max(_STEP_NOISE * of_steps, _NO_NOISE * size)
        noise[name] = math.sqrt(total**2 - of_steps**2) if is_noisy else 0.0
    return noise


def _put_back(
    likelihood: Likelihood,
    values: Values,
    free: list[Unknown],
    unknowns: Sequence[Unknown],
    role: Role,
) -> tuple[Values, Evidence]:
    """Take numbers of this role out of `free`, one at a time, and let the others make up for it."""
    while True:
        values = likelihood.solve(values, free).values
        evidence, count = likelihood.evidence(values, unknowns), len(free)
        while item := _next_to_put_back(values, free, evidence.deviations(free), role):
            column = evidence.covariance(free)[free.index(item)]
            way = item.place(item.guess) - item.place(values[item.name])
            moves = zip(free, column / column[free.index(item)] * way, strict=True)
            moved = {each.name: each.value(each.place(values[each.name]) + x) for each, x in moves}
            values = {**values, **moved, item.name: item.guess}
            free.remove(item)
            if abs(way) > _LONG_WAY:
                break
        if len(free) == count:
            return values, evidence


def _next_to_put_back(
    values: Values, free: Sequence[Unknown], deviations: dict[str, float], role: Role
) -> Unknown | None:
    if role == Role.SOUGHT:
        return next((item for item in reversed(free) if _is_vague(item, values, deviations)), None)
    agreeing = [
        item
        for item in free
        if item.role == role and _surprise(item, values, deviations) < _CONTRADICTED
    ]

    def need(item: Unknown) -> float:
        """Of two equal explanations, the plant's own parameter is the likelier."""
        return _surprise(item, values, deviations) / (2 if item.is_imperfection else 1)

    return min(agreeing, key=need, default=None)


def _surprise(item: Unknown, values: Values, deviations: dict[str, float]) -> float:
    return abs(item.place(values[item.name]) - item.place(item.guess)) / deviations[item.name]


def _is_vague(item: Unknown, values: Values, deviations: dict[str, float]) -> bool:
    """Whether the log leaves a sought number about as open as the task does."""
    if item.role != Role.SOUGHT or _surprise(item, values, deviations) >= _CONTRADICTED:
        return False
    low, high = _interval(item, values, deviations[item.name])
    covers = item.spread and low <= min(item.spread.values) and max(item.spread.values) <= high
    return bool(covers) or deviations[item.name] > _VAGUE


def _interval(item: Unknown, values: Values, deviation: float) -> tuple[float, float]:
    index, reach = item.place(values[item.name]), min(DEVIATIONS * deviation, 10.0)
    return item.value(index - reach), item.value(index + reach)


def _if_freed(
    evidence: Evidence, known: Sequence[Unknown], item: Unknown
) -> tuple[float, tuple[str, ...]]:
    """Its deviation by the log alone, and the numbers that would move with it."""
    opened = [
        replace(each, role=Role.SOUGHT) if each.role == Role.STATED else each
        for each in (*known, item)
    ]
    covariance = evidence.covariance(opened)
    correlations = covariance[-1] / np.sqrt(np.diag(covariance) * covariance[-1, -1])
    tied = (
        each.name
        for each, correlation in zip(known, correlations, strict=False)
        if abs(correlation) > _TIED and each.role not in _UNTOLD
    )
    return evidence.deviations(opened)[item.name], tuple(tied)
