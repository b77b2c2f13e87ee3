"""A relay with hysteresis on a switching line, for a command of two levels, tuned in simulation.

It switches on the sign of: error + lead_s * rate, less the hysteresis towards its last level.
"""

import numpy as np

from ...controller import InputError
from ...controller.design import Gaussian, LinearController, closest_policy, tune
from ...controller.jit import Floats
from ...controller.support import Model, Name, unknown
from ..task import Baseline, Task
from ._loops import loop_of, step_response
from .lqr import trial_of

_FIRST_LEAD_PERIODS = 5
_DEVIATIONS = 1.0, 0.05  # of the lead's logarithm, and of the hysteresis in the cost's scale


class Settings(Model):
    rate: Name  # the signal that measures how fast the error's signal changes


def design(task: Task, settings: Settings) -> Baseline:
    interface = task.interface
    terms = task.file.cost.error_terms(interface)
    command, *others = interface.commands
    if others or len(command.levels or ()) != 2 or not terms:
        raise InputError(
            'a relay needs one command of two levels, and a cost term on signals; try kind = "lqr"'
        )
    if settings.rate not in (signals := [signal.name for signal in interface.signals]):
        raise unknown("signal", settings.rate, signals)
    term, picks = terms[0], np.eye(len(interface.observed) + 1)
    signal, set_point, sign = loop_of(interface, term)
    error, trim, set_points = picks[interface.index(signal)], {}, {}
    if isinstance(set_point, str):
        error, set_points[set_point] = error - picks[interface.index(set_point)], signal
    else:
        trim[signal] = set_point
    response = sign * step_response(task, 0, term)
    if not response.any():
        raise InputError(f"{command.name} has no effect on {signal}")
    direction = np.sign(response[np.abs(response).argmax()])
    trim[command.name], half_span = float(np.mean(command.span)), np.ptp(command.span) / 2

    def lead_s(point: Floats) -> float:
        return _FIRST_LEAD_PERIODS * interface.period_s * np.exp(point[0])

    def controller_at(point: Floats) -> LinearController:
        """The nearer level is sent, so only the sign of u counts."""
        line = error + lead_s(point) * picks[interface.index(settings.rate)]
        D = -direction * half_span / term.scale * line + point[1] * picks[-1]
        A, B, C = np.zeros((1, 1)), np.zeros((1, len(D))), np.zeros((1, 1))
        return LinearController(interface, A, B, C, D[np.newaxis], B, trim, set_points)

    start = Gaussian(np.zeros(2), np.diag(np.square(_DEVIATIONS)))
    point = tune(trial_of(task), controller_at, start).point
    hysteresis = f"{point[1] * term.scale:.3g} {interface.unit(signal)}".rstrip()
    law = (
        f"{command.name} switches on the error of {signal} + {lead_s(point):.3g} {settings.rate}, "
        f"with a hysteresis of {hysteresis}"
    )
    return Baseline.of("Relay", law, closest_policy(controller_at(point).policy))
