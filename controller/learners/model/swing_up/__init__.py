"""A pendulum's model, and the law that swings it up.

The experiments are bursts until the fit is credible, a wide swing, and then trials of the plan.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from ....design import one_blas_thread
from ....policy import History, Policy, idle_policy
from ..._base import Brief, Homing, InfeasibleError, Verdict
from ..method import (
    KEPT_STEPS,
    SHORTEST_EPISODE,
    Counters,
    Experiment,
    Method,
    ModelSettings,
    WrongModelError,
    newest,
)
from .bursts import next_burst
from .coordinates import Coordinates
from .diagnosis import credible_fit, explain_no_fit, explain_no_plan, require_a_sound_machine
from .fit import PendulumFit
from .homing import homing_of
from .planner import Plan, Planner
from .predictions import with_predictions
from .scenarios import UP

_WIDE = 1.5, 0.6, 0.0  # rad from hanging: what is enough after no wide swing, one, and two
_WIDE_ENERGY, _WIDE_SWINGS = -1.3, 1.7  # its aim, and its length
_WIDE_DITHER, _TRIAL_DITHER = 0.45, 0.12  # of the setting
_HELD_S = 5.0  # a trial gives the pole the time to be up for this long
_MACHINES = 12  # that simulation shows before a check, since each episode meets another
_SIMULATED_EFFORT = 3  # no rig waits, and the spread is wider
_MOST_CHECKS, _MOST_SLOW_CHECKS = 6, 2
_HOPELESS, _MOST_HOPELESS_TRIALS, _MOST_FAILED_TRIALS = 0.25, 2, 6


class SwingUpMethod(Method):
    tolerates_gaps = True  # the fit drops outliers

    def __init__(self, brief: Brief, settings: ModelSettings) -> None:
        self._brief, self._settings = brief, settings
        self._candidates = Coordinates.candidates(brief.interface, brief.cost)
        self._recordings: tuple[np.ndarray, ...] = ()
        self._given = 0  # how many of those came from a warm start
        self._is_on_a_rig = False
        self._fit: PendulumFit | None = None
        self._plan: Plan | None = None
        self._homing: Homing | None = None
        self._next: Experiment | None = None
        self._wide_swings = self._checks = self._hopeless_trials = 0
        self._trials: list[bool] = []  # since the last check: whether each ended upright

    @staticmethod
    def may_suit(brief: Brief) -> bool:
        return bool(Coordinates.candidates(brief.interface, brief.cost))

    @property
    def recordings(self) -> Sequence[np.ndarray]:
        return self._recordings

    @property
    def counters(self) -> Counters:
        return Counters(
            planned_episodes=len(self._recordings) if self._is_on_a_rig else self._given
        )

    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None:
        """It compiles now, while nothing waits for it."""
        self._is_on_a_rig = True
        delays = 0, self._settings.max_delay_samples  # a long one has a loop of its own
        for coordinates, delay in product(self._candidates, delays):
            fit = PendulumFit.placeholder(coordinates, delay)
            with one_blas_thread():
                self._planner(fit).exploring(_WIDE_ENERGY, 1)
            with_predictions([fit.motions[0].recording], fit)
        self._next = None

    def next_experiment(self) -> Experiment:
        self._next = self._next or self._designed()
        return self._next

    def improve(self, recording: np.ndarray, fell: bool) -> Verdict:
        if not len(recording):
            return Verdict.PRACTISE
        if self._fit and self._is_on_a_rig:
            homing, self._homing = self._homing, None  # a broken machine is only made safe
            require_a_sound_machine(self._fit, recording)
            self._homing = homing
        if self._plan and self._fit:
            self._trials.append(not fell and _ends_upright(self._fit, recording))
        self._wide_swings += bool(self._fit and not self._plan)
        self._recordings = newest([*self._recordings, recording.copy()])
        wanted = 1 if self._is_on_a_rig else _MACHINES
        if any(self._trials) and len(self._trials) < wanted:
            return Verdict.PRACTISE
        is_due = any(self._trials[-wanted:])
        self._refit()
        self._next = None
        self._require_hope(is_due)
        self._next = self._designed()
        if is_due:
            self._trials, self._checks = [], self._checks + 1
        return Verdict.FINISHED if is_due else Verdict.PRACTISE

    def warm_start(self, recordings: Sequence[np.ndarray]) -> None:
        self._recordings = newest([*self._recordings, *(rows for rows in recordings if len(rows))])
        self._given = len(self._recordings)
        if self._recordings:
            self._refit()
        self._next = None

    def restore(self, recordings: Sequence[np.ndarray], counters: Counters) -> None:
        """Simulated episodes are digested again, which brings back every plan."""
        with suppress(WrongModelError):  # the next episode raises it again
            self.warm_start(recordings[: counters.planned_episodes])
            for rows in recordings[self._given :]:
                with suppress(InfeasibleError):
                    self.improve(rows, len(rows) < self.next_experiment().steps)
        self._checks = self._hopeless_trials = 0

    def homing(self) -> Homing | None:
        return self._homing

    def freeze(self) -> Policy:
        policy = self._plan.policy if self._plan else idle_policy(self._brief.interface)
        if not self._recordings:
            return policy
        return policy.with_record(
            history=History(trials=with_predictions(self._recordings, self._fit))
        )

    def _refit(self) -> None:
        """Once the machine has been a pendulum, no spoilt recording makes it anything else."""
        candidates = [self._fit.coordinates] if self._fit else self._candidates
        denial, delay = [WrongModelError] * bool(self._fit), self._settings.max_delay_samples
        with one_blas_thread(), suppress(np.linalg.LinAlgError, *denial):
            fit = credible_fit(candidates, self._recordings, delay)
            if fit and self._planner(fit).machine.authority > 0:
                self._fit = fit

    def _require_hope(self, has_succeeded: bool) -> None:
        """Raises InfeasibleError or WrongModelError."""
        if not (self._fit or self._burst()):
            explain_no_fit(self._candidates, self._recordings)
        if not (self._fit and self._plan):
            return
        is_hopeless = self._plan.successes < _HOPELESS and not has_succeeded
        self._hopeless_trials = (self._hopeless_trials + 1) * is_hopeless
        if self._hopeless_trials >= _MOST_HOPELESS_TRIALS:
            time_s = self._plan.steps * self._brief.interface.period_s
            explain_no_plan(self._fit, self._recordings, time_s)
        if len(self._trials) >= _MOST_FAILED_TRIALS and not any(self._trials):
            raise InfeasibleError(
                f"{len(self._trials)} trials in a row failed, although its model came up; the "
                "machine is not a pendulum on a cart, an arm, a wheel or a motor"
            )
        if self._plan.is_slow and self._checks >= _MOST_SLOW_CHECKS:
            raise InfeasibleError("it comes up, but the machine is too weak to do so sooner")
        if self._checks >= _MOST_CHECKS:
            raise InfeasibleError(f"it comes up, but {self._checks} policies were not good enough")

    def _burst(self) -> Experiment | None:
        return next_burst(self._candidates, self._recordings)

    def _planner(self, fit: PendulumFit) -> Planner:
        return Planner(self._brief, fit, self._settings.max_delay_samples)

    def _designed(self) -> Experiment:
        """The next experiment, with the plan and the homing that it needs."""
        brief, fit, dither = self._brief, self._fit, self._settings.dither
        if fit is None:
            return self._burst() or Experiment(idle_policy(brief.interface), SHORTEST_EPISODE)
        with one_blas_thread():
            planner = self._planner(fit)
            pace = max(round(fit.steps_in(1) / 60), 1)
            if fit.height < _WIDE[min(self._wide_swings, len(_WIDE) - 1)]:
                steps = min(fit.steps_in(_WIDE_SWINGS), brief.episode_steps)
                law, dither = planner.exploring(_WIDE_ENERGY, steps), _WIDE_DITHER * dither
            else:
                effort = _SIMULATED_EFFORT if self._plan and not self._is_on_a_rig else 1
                self._plan = plan = planner.plan(self._plan, effort)
                held = round(_HELD_S / brief.interface.period_s) * self._is_on_a_rig
                steps = min(max(plan.steps, plan.steps * 3 // 5 + held), brief.episode_steps)
                law, dither = plan.law, _TRIAL_DITHER * dither
            if self._is_on_a_rig:
                self._homing = homing_of(planner, law, waits=self._plan is not None)
        steps = min(self._settings.episode_steps or steps, KEPT_STEPS // 2)
        return Experiment(law.diagram(planner.machine).policy(), steps, dither, pace)


def _ends_upright(fit: PendulumFit, recording: np.ndarray) -> bool:
    """For its last half swing."""
    angles = fit.coordinates.angles(recording[-fit.steps_in(0.5) :]) - fit.upright
    return bool(np.cos(angles).min() > math.cos(UP))
