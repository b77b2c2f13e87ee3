"""A PI controller on the first term of the cost."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ...controller import InputError
from ...controller.design import pi_agent, tune_pi
from ...controller.policy import schedule_agent
from ...controller.support import Model, Number
from ..task import Baseline, Task

_BUMP_STEPS = 50
_BUMP_SHARES = (0.45, 0.55)  # of the command's range


class Settings(Model):
    """Without gains, they are tuned from a step response of the nominal plant."""

    gain: Number | None = None
    integral_gain: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.gain is None) != (self.integral_gain is None):
            raise InputError("give both gain and integral_gain, or neither")
        return self


def design(task: Task, settings: Settings) -> Baseline:
    if not task.file.cost.terms:
        raise InputError("a PI needs a cost with terms")
    interface, term = task.interface, task.file.cost.terms[0]
    if interface.command.levels or interface.command.name in (term.of, term.minus):
        raise InputError("a PI needs a command with a range, and a first cost term on signals")
    gain, integral_gain = settings.gain, settings.integral_gain
    if gain is None or integral_gain is None:
        gain, integral_gain = tune_pi(_step_response(task), interface.period_s)
    agent = pi_agent(interface, task.file.cost.data(interface)[0], gain, integral_gain)
    unit = task.file.cost.unit or "unit of error"
    return Baseline("PI", f"{gain:.3g} per {unit}, {integral_gain:.3g} per {unit} s", agent)


def _step_response(task: Task) -> np.ndarray:
    """The difference that a unit of command makes to the error."""
    interface, term = task.interface, task.file.cost.terms[0]
    # One step of a sensor would pass for the steepest slope.
    ideal = {signal.name: {"noise": 0, "step": 0} for signal in interface.signals}
    duration_s, nominal = _BUMP_STEPS * interface.period_s, task.parameters().nominal
    simulator = task.simulator(0, plant=nominal, imperfections=ideal, duration_s=duration_s)
    commands = np.interp(_BUMP_SHARES, (0, 1), interface.command.span).tolist()
    errors = []
    for command in commands:
        signals = simulator.trace(schedule_agent([command])).signals
        minus = signals[:, interface.index(term.minus)] if term.minus else 0.0
        errors.append((signals[:, interface.index(term.of)] - minus) / term.scale)
    steps = min(map(len, errors))
    return (errors[1][:steps] - errors[0][:steps]) / (commands[1] - commands[0])
