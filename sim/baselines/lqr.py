"""An LQG for the task's cost on the nominal plant, with its weights tuned in the simulator."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...controller import InputError, Policy
from ...controller.design import (
    Design,
    Drive,
    Episodes,
    Lqg,
    LqgWeights,
    Trial,
    closest_policy,
    one_blas_thread,
    refine_lqg,
    tune_lqg,
)
from ...controller.policy import frozen_agent
from ...controller.support import Model
from ..task import Baseline, Linearisation, Purpose, Task, linearise
from ._cache import cached_design

UNSTABILISABLE = "no linear feedback from these signals can stabilise the nominal plant"


class Settings(Model):
    plant: dict[str, Any] = {}  # parameters that differ for the linear model


def design(task: Task, settings: Settings) -> Baseline:
    if not task.file.cost.terms:
        raise InputError("an LQR needs a cost with terms")
    with one_blas_thread():
        linear, trial = linearise(task, settings.plant), trial_of(task)
        try:
            tuned = cached_design(task, linear.plant, trial, tune_lqg)
        except np.linalg.LinAlgError:
            raise InputError(UNSTABILISABLE) from None
        policy = _policy_of(tuned)
    refine = partial(_refined, tuned, trial, policy) if trial.is_quick else None
    return Baseline("LQG", describe(task, linear, *tuned), frozen_agent(policy), policy, refine)


def _policy_of(tuned: Design) -> Policy:
    return closest_policy(tuned.lqg.controller(tuned.weights).policy)


def _refined(tuned: Design, trial: Trial, policy: Policy, seed: int) -> Policy | None:
    with one_blas_thread(), suppress(np.linalg.LinAlgError, InputError):
        refined = _policy_of(refine_lqg(tuned, trial, seed))
        return None if refined.fingerprint == policy.fingerprint else refined
    return None


def trial_of(task: Task) -> Trial:
    def episodes_with(drive: Drive, steps: int) -> Episodes:
        return task.simulator(0, Purpose.DESIGN, drive=drive).copy(steps * task.interface.period_s)

    file = task.file
    return Trial(
        task.interface,
        file.cost,
        file.episode_steps,
        episodes_with,
        task.model.has_drive,
        task.is_plain,
        file.training.start_up_gains,
    )


def describe(task: Task, linear: Linearisation, lqg: Lqg, weights: LqgWeights) -> str:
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
    seconds = weights.start_up_steps * task.interface.period_s
    start_up = f", with higher gains in the first {seconds:.3g} s" if seconds else ""
    return f"{law}. A Kalman filter estimates {', '.join(estimated)}{start_up}"
