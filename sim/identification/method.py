"""The choice between a prediction-error fit, and an output-error fit of inexact equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..task import Task
from .diagnosis import missing_effect, varying_with_the_windows
from .effects import Effect
from .likelihood import Likelihood
from .output_error import OutputError, fit_output_error, window_rows
from .predictor import Predictor, Values
from .residuals import analyse_residuals, needs_a_disturbance
from .search import Optimum, Search, delay_unknown
from .segments import Segments
from .selection import Comparison, select
from .unknowns import Role, Unknown, noise_name

_AGREES = 1.05  # times the least error of a free run
_JOLTED = 2.0  # times the error of a free run that starts afresh after each jolt
_INTERVAL = 3.0  # standard errors
_OPTIONAL = ".offset", ".dead_band"


@dataclass(frozen=True)
class Identified:
    best: Optimum
    likelihood: Likelihood  # that `best` maximises
    effects: list[Effect] = field(default_factory=list)  # that were added to the task
    cause: str = ""  # a distortion that explains the log and that no task can hold
    unchecked: Values | None = None  # an output-error fit's, before it took the held-out rows too

    @property
    def is_output_error(self) -> bool:
        return self.unchecked is not None

    def with_filter_noise(self, values: Values) -> Values:
        if not self.is_output_error:
            return values
        return _with_filter_noise(self.likelihood.predictor, self.best.segments, values)

    def free_run(self, values: Values) -> OutputError:
        """Over the rows that were fitted."""
        if self.is_output_error:
            return OutputError(self.likelihood, values)
        predictor, segments = self.likelihood.predictor, self.likelihood.segments
        return OutputError.at(predictor, segments, values, window_rows(predictor, values))


def identify(
    task: Task,
    predictor: Predictor,
    segments: Segments,
    unknowns: Sequence[Unknown],
    delays: Sequence[str],
    keep: Sequence[str],
) -> Identified:
    """Prediction errors give the best estimates if the equations are right, and else poor ones."""
    loads = [f"{name}.offset" for name in task.interface.command_names]
    absent = [x for x in unknowns if x.name in loads and x.role == Role.STATED and not x.guess]
    first = Search(predictor, segments, [x for x in unknowns if x not in absent], delays).run()
    likelihood = first.segments.likelihood(predictor)
    if not unknowns or not needs_a_disturbance(likelihood, first.values):
        return Identified(first, likelihood)

    numbers = [
        x for x in (*first.unknowns, *absent) if x.role != Role.NOISE and x.name not in delays
    ]
    stated = [x for x in numbers if x.role == Role.STATED and x.name.endswith(_OPTIONAL)]
    free = [x for x in numbers if x not in stated]
    longest = Search.candidates(predictor)[-1]
    lateness = [delay_unknown(name, first.values[name], 0, longest) for name in delays]
    comparison = Comparison([*free, *lateness], _sensor_noise(predictor, first.values))
    plain, segments = _free_runs(predictor, first, comparison.free, stated)
    found, effects = select(task, comparison, plain, stated, keep)
    cause = missing_effect(comparison, task.interface.command_names, found, effects, plain)
    predictor, given = found.predictor, {**found.values, **found.predictor.given, **first.given}

    best, its_effects = first, effects
    if effects or any(first.values[item.name] != item.guess for item in stated):
        best, its_effects = _filtered(
            predictor, first.segments, found.values, free, effects, delays
        )
    if predictor.states and _is_trustworthy(best, found):
        likelihood = best.segments.likelihood(predictor)
        return Identified(replace(best, given=given), likelihood, its_effects, cause)

    free += _about(found.values, effects)
    whole = fit_output_error(predictor, segments.whole, found.values, [*free, *lateness])
    best = _with_whole_delays(whole, Optimum({}, given, free, segments, {}), lateness)
    if not cause and (names := varying_with_the_windows(whole, segments.whole, free)):
        cause = f"long and short runs disagree on {' and '.join(names)}, as if it was pushed"
    unchecked = _with_filter_noise(predictor, segments, found.values)
    return Identified(best, whole.likelihood, effects, cause, unchecked)


def _about(values: Values, effects: Sequence[Effect]) -> list[Unknown]:
    """The task has no guess for an added number, so its fitted value serves."""
    return [
        replace(item, guess=values[item.name]) if effect.keys else item
        for effect in effects
        for item in effect.unknowns
    ]


def _filtered(
    predictor: Predictor,
    segments: Segments,
    values: Values,
    free: Sequence[Unknown],
    effects: Sequence[Effect],
    delays: Sequence[str],
) -> tuple[Optimum, list[Effect]]:
    """The prediction-error fit, without any added effect that it finds insignificant."""
    start = {**values, **{name: float(round(values[name])) for name in delays}}
    best = Search(predictor, segments, [*free, *_about(values, effects)], delays).resume(start)
    uncertain = [item for item in best.unknowns if item.role != Role.STATED]
    information = segments.likelihood(predictor).information(best.values, uncertain)
    errors = information.standard_errors(uncertain)
    for effect in effects:
        size = effect.unknowns[0]
        if (
            effect.keys
            and abs(size.coordinate(best.values[size.name])) < _INTERVAL * errors[size.name]
        ):
            others = [item for item in effects if item is not effect]
            return _filtered(
                predictor, segments, {**best.values, **effect.absent}, free, others, delays
            )
    return best, list(effects)


def _is_trustworthy(best: Optimum, found: OutputError) -> bool:
    """Whether a prediction-error fit runs free as well as any, or the machine was truly disturbed.

    Disturbances bias a free run under feedback, and make that of an integrator drift.
    """
    predictor = found.predictor
    residuals = analyse_residuals(predictor, best.segments, best.values)
    noise = [item.name for item in predictor.noise_unknowns()]
    errors = found.changed({name: x for name, x in best.values.items() if name not in noise}).errors
    if residuals.are_white and (errors <= _AGREES * found.errors).all():
        return True
    is_misled = residuals.are_fed_back or bool(window_rows(predictor, best.values))
    return is_misled and residuals.are_normal and residuals.ignore_commands


def _with_filter_noise(predictor: Predictor, segments: Segments, values: Values) -> Values:
    """The noise of the sensors and of the process that best explain the log at these values."""
    noise = predictor.noise_unknowns()
    start = {**values, **{item.name: item.guess for item in noise}}
    return segments.likelihood(predictor).maximise(start, noise).values


def _sensor_noise(predictor: Predictor, values: Values) -> np.ndarray:
    samples = predictor.samples
    fitted = np.array([values[noise_name(name)] for name in samples.names])
    of_steps = np.array([values[f"{name}.step"] for name in samples.names]) / math.sqrt(12)
    return np.maximum(fitted if predictor.states else samples.noise_bounds, of_steps)


def _free_runs(
    predictor: Predictor, first: Optimum, free: Sequence[Unknown], stated: Sequence[Unknown]
) -> tuple[OutputError, Segments]:
    """From the prediction-error fit, which may have gone astray, and from the task's guesses.

    What surprised the filter may be only a fault of the equations, so runs go on through its jolts
    unless that makes them much worse.
    """
    start = {**first.values, **{item.name: item.guess for item in stated}}
    guesses = {**start, **{item.name: item.guess for item in free}}

    def fitted(segments: Segments) -> tuple[OutputError, Segments]:
        one, other = (
            fit_output_error(predictor, segments.fitted, x, free) for x in (start, guesses)
        )
        is_better = one.changed(other.values).fitted([]).cost < one.cost - 1
        return other if is_better else one, segments

    broken = fitted(first.segments)
    if not first.segments.outliers:
        return broken
    unbroken = fitted(first.segments.with_outliers())
    return unbroken if (unbroken[0].errors < _JOLTED * broken[0].errors).all() else broken


def _with_whole_delays(found: OutputError, best: Optimum, lateness: Sequence[Unknown]) -> Optimum:
    """Each is rounded, unless the log shows that it lies between two samples."""
    predictor, values, allowed = found.likelihood.predictor, dict(found.values), {}
    unknowns = [*best.unknowns, *predictor.noise_unknowns()[: len(predictor.samples.names)]]
    every = [*unknowns, *lateness]
    errors = found.likelihood.information(values, every).standard_errors(every)
    for item in lateness:
        x, reach = item.coordinate(values[item.name]), _INTERVAL * errors[item.name]
        low, high = math.ceil(item.value(x - reach)), math.floor(item.value(x + reach))
        allowed[item.name] = [*range(low, high + 1)] or [round(values[item.name])]
        if low <= high:
            values[item.name] = float(min(max(round(values[item.name]), low), high))
        if low != high:
            unknowns.append(replace(item, guess=values[item.name], is_whole=low < high))
    return replace(best, values=values, unknowns=unknowns, delays=allowed)
