"""An LQG for the task's cost on the nominal plant, with its weights tuned in the simulator."""

from typing import Any

import numpy as np

from ...controller import InputError
from ...controller.design import (
    Drive,
    Episodes,
    Lqg,
    LqgWeights,
    Trial,
    closest_policy,
    one_blas_thread,
    tune_lqg,
)
from ...controller.support import Model
from ..task import Baseline, Purpose, Task
from ._linearise import Linearisation, linearise


class Settings(Model):
    plant: dict[str, Any] = {}  # parameters that differ for the linear model


def design(task: Task, settings: Settings) -> Baseline:
    if not task.file.cost.terms:
        raise InputError("an LQR needs a cost with terms")
    with one_blas_thread():
        linear = linearise(task, settings.plant)
        try:
            lqg, weights = tune_lqg(linear.plant, trial_of(task))
            policy = closest_policy(lqg.controller(weights).policy)
        except np.linalg.LinAlgError:
            raise InputError(
                "no linear feedback from these signals can stabilise the nominal plant"
            ) from None
    return Baseline.of("LQG", _describe(task, linear, lqg, weights), policy)


def trial_of(task: Task) -> Trial:
    def episodes_with(drive: Drive, steps: int) -> Episodes:
        return task.simulator(0, Purpose.DESIGN, drive=drive).copy(steps * task.interface.period_s)

    file, is_quick = task.file, task.simulator(0).is_plain
    return Trial(
        task.interface, file.cost, file.episode_steps, episodes_with, task.model.has_drive, is_quick
    )


def _describe(task: Task, linear: Linearisation, lqg: Lqg, weights: LqgWeights) -> str:
    laws, states = [], [*task.model.states]
    rows = lqg.state_gains(weights)[:, : len(states)]
    for command, row in zip(task.interface.command_names, rows, strict=True):
        terms = zip(states, row / linear.units, np.abs(row) > 1e-6 * np.abs(row).max(), strict=True)
        laws.append(
            f"{command} = " + " ".join(f"{k:+.3g} {name}" for name, k, shows in terms if shows)
        )
    law = "; ".join(laws)
    sizes = [*linear.units, *(np.ptp(command.span) for command in task.interface.commands)]
    rest = zip(linear.rest.items(), sizes, strict=True)
    if about := [f"{name} {value:.4g}" for (name, value), size in rest if abs(value) > 1e-4 * size]:
        law += f", about {', '.join(about)}"
    estimated = ["the state", *(f"the load on {name}" for name in lqg.loads)]
    estimated += [f"the offset of {name}" for name in lqg.offsets]
    return f"{law}. A Kalman filter estimates {', '.join(estimated)}"
