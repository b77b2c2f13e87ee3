"""The LQR for the task's cost, on the nominal plant with its delay, linearised at rest."""

from typing import Any

import numpy as np

from ...controller import InputError, Interface
from ...controller.design import LinearLaw, LinearModel, design_lqr
from ...controller.jit import Random
from ...controller.policy import frozen_agent
from ...controller.support import Model
from ..plants import OwnModel
from ..task import Baseline, Task
from ._observed import observed_lqr

_NUDGE = 1e-6


class Settings(Model):
    plant: dict[str, Any] = {}  # parameters that differ for the design


def design(task: Task, settings: Settings) -> Baseline:
    if isinstance(task.model, OwnModel):
        return observed_lqr(task, settings.plant)
    law = lqr_law(task, settings)
    return Baseline("LQR", str(law), frozen_agent(law.policy()))


def lqr_law(task: Task, settings: Settings) -> LinearLaw:
    if not task.model.states:
        raise InputError("this plant has no rest state to linearise at")
    if any(term.target for term in task.file.cost.terms):
        raise InputError("an LQR holds the plant at zero, so the cost cannot have targets")
    interface, readings = _readings(task)
    transition, drive = _linearise(task, settings)
    # States that nothing measures are left out, as the cart is in `pendulum`.
    kept = [index for index, state in enumerate(task.model.states) if state in readings]
    flaws = task.flaws[interface.command.name].nominal
    model = LinearModel(
        states=list(readings.values()),
        transition=transition[np.ix_(kept, kept)],
        drive=drive[kept] * flaws["gain"],
        delay=int(flaws["delay_samples"]),
    )
    try:
        return design_lqr(interface, task.file.cost, model)
    except np.linalg.LinAlgError:
        raise InputError("no linear feedback can stabilise the nominal plant") from None


def _readings(task: Task) -> tuple[Interface, dict[str, str]]:
    """The signal or differenced rate that stands for each state that has one."""
    interface, readings = task.interface, {}
    signals = [signal.name for signal in interface.signals]
    for output, state in task.model.states.items():
        if output in signals:
            readings[output] = output
        elif state.rate_of in signals:
            fastest = float(np.ptp(interface.span(state.rate_of))) / (4 * interface.period_s)
            interface, readings[output] = interface.with_input(
                "rate", state.rate_of, span=(-fastest, fastest)
            )
    return interface, readings


def _linearise(task: Task, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Central differences of one period's step."""
    model, nominal = task.model, task.parameters(settings.plant).nominal
    plant = model.new_plant(nominal, task.file.period_s, task.file.episode_steps)
    numbers = plant.memory.view(np.float64)
    fields = [model.slot_of(state.field) for state in model.states.values()]
    outputs = np.empty(len(task.outputs))

    def after(nudge: np.ndarray) -> np.ndarray:
        plant.reset(plant.memory, Random(), outputs)
        numbers[fields] = nudge[:-1]
        plant.step(plant.memory, Random(), nudge[-1:], outputs)
        return numbers[fields]

    nudges = _NUDGE * np.eye(len(fields) + 1)
    jacobian = np.array([after(nudge) - after(-nudge) for nudge in nudges]).T / (2 * _NUDGE)
    return jacobian[:, :-1], jacobian[:, -1]
