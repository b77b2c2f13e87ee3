"""A PI loop for each command: the first on the cost's first term on signals, and so on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from ...controller import InputError, Interface
from ...controller.design import Gaussian, LinearController, closest_policy, pid, tune, tune_pi
from ...controller.interface import Term
from ...controller.jit import Floats
from ...controller.support import Items, Model, Number
from ..task import Baseline, Task
from ._loops import loop_of, step_response
from .lqr import trial_of

_LEAST_INTEGRAL_GAIN = 1e-7  # in counts a step: what `pid` can store
_DEVIATIONS = 1.0, 1.5  # of the logarithms of the gain and the integral time, where tuning starts


class Settings(Model):
    """Per unit of the term, after its scale. Without gains, they are tuned in simulation."""

    gain: Number | Items[Number] | None = None
    integral_gain: Number | Items[Number] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.gain is None) != (self.integral_gain is None):
            raise InputError("give both gain and integral_gain, or neither")
        return self


def design(task: Task, settings: Settings) -> Baseline:
    interface, names = task.interface, task.interface.command_names
    terms = task.file.cost.error_terms(interface)
    if len(terms) < len(names) or any(command.levels for command in interface.commands):
        raise InputError("a PI needs commands with ranges, and a cost term on signals for each")
    terms = terms[: len(names)]
    if settings.gain is None:
        gains = _tuned(task, terms)
    else:
        given = np.ravel(settings.gain), np.ravel(settings.integral_gain or 0.0)
        if {len(values) for values in given} - {1, len(names)}:
            raise InputError(f"give each gain once, or once for each of {', '.join(names)}")
        gains = np.array([np.resize(values, len(names)) for values in given])

    signals, set_points, signs = zip(*(loop_of(interface, term) for term in terms), strict=True)
    kp, ki = gains * signs / [term.scale for term in terms]
    if settings.gain is None:  # on a plant that integrates, tuning may leave next to no integral
        steps = zip(signals, interface.commands, strict=True)
        ratios = [interface.scales[signal].step / command.counts.step for signal, command in steps]
        is_lost = np.abs(ki) * interface.period_s * ratios < _LEAST_INTEGRAL_GAIN
        ki[is_lost] = gains[1, is_lost] = 0.0
    loops = {"signal": signals, "set_point": set_points}
    policy = closest_policy(lambda tolerance: pid(interface, kp, ki, **loops, tolerance=tolerance))
    unit = task.file.cost.unit or "unit of error"
    laws = [f"{p:.3g} per {unit}, {i:.3g} per {unit} s" for p, i in gains.T]
    named = "; ".join(f"{name}: {law}" for name, law in zip(names, laws, strict=True))
    return Baseline.of("PI", named if len(names) > 1 else laws[0], policy)


def _tuned(task: Task, terms: Sequence[Term]) -> np.ndarray:
    """Rows of the gains and the integral gains: by the LQG's search, from Skogestad's rule."""
    interface, period_s = task.interface, task.interface.period_s
    responses = (step_response(task, index, term) for index, term in enumerate(terms))
    first_gains, first_integral_gains = np.array([tune_pi(it, period_s) for it in responses]).T

    def gains_at(point: Floats) -> np.ndarray:
        gain_factors, time_factors = np.exp(point).reshape(2, -1)
        integral_times_s = np.maximum(time_factors * first_gains / first_integral_gains, period_s)
        return first_gains * gain_factors / [np.ones(len(terms)), integral_times_s]

    best = tune(
        trial_of(task),
        lambda point: _with_automatic_reset(interface, terms, gains_at(point)),
        Gaussian(np.zeros(2 * len(terms)), np.diag(np.repeat(_DEVIATIONS, len(terms)) ** 2)),
    )
    return gains_at(best.point)


def _with_automatic_reset(
    interface: Interface, terms: Sequence[Term], gains: np.ndarray
) -> LinearController:
    """The linear form of anti-windup: the integral is a lag of the command really sent.

    u = k e + i, and i = (1 - a) i + a u_sent. By backward Euler, k = kp + T ki and a = T ki / k.
    """
    size, count = len(interface.observed), len(terms)
    errors, sent = np.zeros((count, size + count)), np.eye(count, size + count, size)
    trim, set_points = {command.name: command.safe for command in interface.commands}, {}
    for row, term in zip(errors, terms, strict=True):
        signal, set_point, sign = loop_of(interface, term)
        row[interface.index(signal)] = -sign / term.scale
        if isinstance(set_point, str):
            row[interface.index(set_point)], set_points[set_point] = sign / term.scale, signal
        else:
            trim[signal] = set_point
    steps = gains[1] * interface.period_s
    k = gains[0] + steps
    A, B = np.diag(1 - steps / k), (steps / k)[:, np.newaxis] * sent
    D = B + k[:, np.newaxis] * errors
    return LinearController(interface, A, B, A, D, 0 * B, trim, set_points)
