"""Single loops: which error a command acts on, and how that answers a step."""

from typing import Any

import numpy as np

from ...controller import InputError, Interface
from ...controller.interface import Term
from ...controller.policy import schedule_agent
from ..task import Task

_BUMP_STEPS = 50  # after the delay
_BUMP = 0.1  # of the command's range, about its middle


def loop_of(interface: Interface, term: Term) -> tuple[str, Any, int]:
    """The signal and its set point; and -1 if the term names the set point first."""
    if term.minus is None:
        return term.of, term.target, 1
    if term.target:
        raise InputError(f"a loop follows {term.minus} or a target, but the cost gives both")
    is_reversed = interface.index(term.of) >= len(interface.signals)
    return (term.minus, term.of, -1) if is_reversed else (term.of, term.minus, 1)


def step_response(task: Task, index: int, term: Term) -> np.ndarray:
    """The difference that a unit of this command makes to the term."""
    interface, command = task.interface, task.interface.commands[index]
    # One step of a sensor would pass for the steepest slope.
    ideal = {signal.name: {"noise": 0, "step": 0} for signal in interface.signals}
    steps = _BUMP_STEPS + task.imperfections[command.name].nominal["delay_samples"]
    simulator = task.simulator(
        0,
        plant=task.parameters().nominal,
        imperfections=ideal,
        duration_s=steps * interface.period_s,
    )
    middles = np.mean([item.span for item in interface.commands], axis=1)
    fraction = 1.0 if command.levels else _BUMP
    bump, errors = fraction * np.ptp(command.span) * np.eye(len(middles))[index], []
    for commands in (middles - bump / 2, middles + bump / 2):
        signals = simulator.trace(schedule_agent([commands])).signals
        minus = signals[:, interface.index(term.minus)] if term.minus else 0.0
        errors.append(signals[:, interface.index(term.of)] - minus)
    steps = min(map(len, errors))
    difference = errors[1][:steps] - errors[0][:steps]
    if turn := interface.wrap(term.of):  # a jump of a turn would pass for the steepest slope
        difference = np.unwrap(difference, period=turn)
    return difference / term.scale / bump[index]
