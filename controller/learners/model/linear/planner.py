"""From recorded episodes to a policy, knowing nothing but the interface and the cost."""

from contextlib import suppress
from functools import partial

import numpy as np

from ....design import Lqg, LqgWeights, Trial, closest_policy, one_blas_thread, tune_lqg
from ....policy import Policy
from ....policy.blocks import Linear, Row
from ....support import InputError
from ..._base import Brief
from ..signals import linear_signals
from .experience import Experience
from .fitted_plant import FittedPlant, fit_plant
from .simulation import episodes_of

# A fast filter trusts the signals more than the model, and so survives a poor fit.
_ROBUST = LqgWeights(process_noise=0.3, load_drift=0.01)
_UNDER_DITHER = 0.02  # of a span: a tolerance that is quick to meet


class Planner:
    def __init__(self, brief: Brief, max_delay: int, is_on_a_rig: bool = False) -> None:
        self._brief, self._max_delay, self._is_on_a_rig = brief, max_delay, is_on_a_rig
        linear = {signal.name for signal in linear_signals(brief.interface)}
        if not any({term.of, term.minus} & linear for term in brief.cost.terms):
            raise InputError("it needs a cost on a signal with an even scale, and no categories")

    def idle(self) -> Policy:
        """Whatever the signals: the middle of each command's range, or on a rig its safe value."""
        interface, rows = self._brief.interface, {}
        for command in interface.commands:
            value = command.safe if self._is_on_a_rig else float(np.mean(command.span))
            count = round(command.counts.position(value) + command.half_gap_counts)
            rows[command.name] = Row(gains=(), offset=count)
        return Policy(interface, blocks=[Linear(inputs=(), outputs=rows)])

    def fit(self, experience: Experience) -> FittedPlant | None:
        """None while there is too little to go on."""
        with one_blas_thread(), suppress(np.linalg.LinAlgError):
            return fit_plant(self._brief, experience, self._max_delay, self._is_on_a_rig)
        return None

    def plan(self, plant: FittedPlant) -> Policy | None:
        """An LQG to gather experience with. None if no feedback stabilises the fit."""
        with one_blas_thread(), suppress(np.linalg.LinAlgError, InputError):
            lqg = Lqg(self._brief.interface, self._brief.cost, plant.linear)
            return closest_policy(lqg.controller(_ROBUST).policy, _UNDER_DITHER)
        return None

    def polish(self, plant: FittedPlant) -> Policy | None:
        """An LQG that is tuned on episodes of the fit."""
        brief, episodes = self._brief, partial(episodes_of, self._brief, plant)
        with one_blas_thread(), suppress(np.linalg.LinAlgError, InputError):
            trial = Trial(
                brief.interface,
                brief.cost,
                brief.episode_steps,
                episodes,
                allows_start_up=brief.allows_start_up,
            )
            lqg, weights = tune_lqg(plant.linear, trial)
            return closest_policy(lqg.controller(weights).policy)
        return None
