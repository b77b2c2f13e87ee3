"""A linear model with delays, and the LQG for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....policy import Policy
from ....support import InputError
from ..._base import Brief, Verdict
from ..method import KEPT_STEPS, Counters, Experiment, Method, ModelSettings
from .experience import RANDOM_EPISODES, Experience
from .fitted_plant import FittedPlant
from .planner import Planner
from .time_scale import LONGEST_EPISODE, TimeScale

_EPISODES = 20
_CHECKS = 12  # if so many have failed, no linear law will do


class LinearMethod(Method):
    def __init__(self, brief: Brief, settings: ModelSettings) -> None:
        """Raises InputError."""
        if not brief.cost.terms:
            raise InputError(
                "it plans for a cost with terms; for a scheduler, use search or sarsa, and for an "
                "environment, batch"
            )
        self._brief, self._settings = brief, settings
        longest = settings.episode_steps or min(brief.episode_steps, LONGEST_EPISODE)
        self.max_steps = _CHECKS * (settings.steps or min(_EPISODES * longest, KEPT_STEPS))
        self._planner = Planner(brief, settings.max_delay_samples)
        self._experience = Experience()
        self._set_time_scale(TimeScale.by_period(brief))
        self._fit: FittedPlant | None = None
        self._law = self._planner.idle()
        self._has_plan = False
        self._planned_episodes = self._steps_since_check = 0
        self._guide: Policy | None = None

    @property
    def recordings(self) -> Sequence[np.ndarray]:
        return self._experience.traces

    @property
    def counters(self) -> Counters:
        return Counters(self._time_scale.pace, self._planned_episodes, self._steps_since_check)

    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None:
        """A guide is in control, under a gentler dither, until there is a plan or it falls."""
        self._guide = guide if guide and not guide.has_increments else None
        self._planner = Planner(self._brief, self._settings.max_delay_samples, is_on_a_rig=True)
        self._plan(self._planned_episodes)

    def next_experiment(self) -> Experiment:
        dither = self._settings.dither
        usual = dither * self._experience.dither_fraction
        fraction = dither / 2 if self._guide else usual if self._has_plan else 1
        policy = self._guide or self._law
        return Experiment(policy, self._episode_steps, fraction, self._time_scale.pace)

    def improve(self, recording: np.ndarray, fell: bool) -> Verdict:
        if len(recording) and not (len(self._experience) or self._guide):
            self._set_time_scale(self._time_scale.after(recording))
        self._experience = self._experience.plus([recording])
        self._steps_since_check += len(recording)
        is_guided = not fell and len(self._experience) <= RANDOM_EPISODES
        was_guided, self._guide = self._guide is not None, self._guide if is_guided else None
        has_room = self._steps_since_check + self._episode_steps <= self._steps
        is_due = self._has_plan and not fell and not has_room
        has_doubled = len(self._experience) >= 2 * self._planned_episodes
        has_doubled &= not self._has_plan or len(self._experience) <= 2 * RANDOM_EPISODES
        if is_due or fell or was_guided or has_doubled or self._experience.steps > KEPT_STEPS:
            self._plan()
        if not (is_due and self._has_plan):
            return Verdict.PRACTISE
        self._steps_since_check = 0
        return Verdict.FINISHED

    def warm_start(self, recordings: Sequence[np.ndarray]) -> None:
        self._experience = self._experience.plus([r[: self._episode_steps] for r in recordings])
        self._plan()

    def restore(self, recordings: Sequence[np.ndarray], counters: Counters) -> None:
        if not 1 <= counters.pace <= LONGEST_EPISODE:
            raise InputError(f"its pace of {counters.pace} is out of range")
        self._set_time_scale(TimeScale(self._brief, counters.pace))
        self._steps_since_check = counters.steps_since_check
        self._experience = self._experience.plus(recordings)
        self._plan(counters.planned_episodes)

    def freeze(self) -> Policy:
        is_fitted = self._fit and self._planned_episodes == len(self._experience)
        fit = self._fit if is_fitted else self._planner.fit(self._experience)
        return (fit and self._planner.polish(fit)) or self._law

    def _set_time_scale(self, time_scale: TimeScale) -> None:
        self._time_scale = time_scale
        self._episode_steps = self._settings.episode_steps or time_scale.episode_steps
        self._steps = self._settings.steps or min(_EPISODES * self._episode_steps, KEPT_STEPS)
        self._experience = replace(
            self._experience, episode_steps=self._episode_steps, pace=time_scale.pace
        )

    def _plan(self, episodes: int | None = None) -> None:
        """On all that is kept, or on the first so many episodes."""
        if episodes is None:
            self._experience = self._experience.newest()
        known = self._experience if episodes is None else self._experience.first(episodes)
        self._fit = self._planner.fit(known) if len(known) >= RANDOM_EPISODES else None
        law = self._fit and self._planner.plan(self._fit)
        self._law, self._has_plan = law or self._planner.idle(), law is not None
        self._planned_episodes = len(known)
