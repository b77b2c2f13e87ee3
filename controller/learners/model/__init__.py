"""POD's idea with a continuous model: learn what the plant does, then choose by prediction.

It fits linear dynamics and delays to a little experience, and designs the LQG for the fit.
It sees only signals and commands, as it would on a rig.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from ...jit import Random
from ...policy import Agent, Outcomes, Policy, Trace, dither
from ...support import Count, Fraction, InputError, Model, Whole
from .._base import Brief, Learner, Round, Verdict
from .experience import KEPT_STEPS, RANDOM_EPISODES, Experience
from .fitted_plant import FittedPlant
from .planner import Planner
from .time_scale import LONGEST_EPISODE, TimeScale

_EPISODES = 20
_CHECKS = 12  # if so many have failed, no linear law will do
_SHORTEST_EPISODE = 20  # steps


class ModelSettings(Model):
    steps: Annotated[Count, Field(le=KEPT_STEPS)] | None = None
    episode_steps: Annotated[Count, Field(ge=_SHORTEST_EPISODE, le=KEPT_STEPS)] | None = None
    dither: Annotated[Fraction, Field(gt=0)] = 0.33
    max_delay_samples: Annotated[Whole, Field(ge=0, le=16)] = 3


class ModelLearner(Learner):
    Settings = ModelSettings
    max_episodes = 5_000
    max_failures = 100
    max_falls = 20
    explores_by_dither = True

    def __init__(self, brief: Brief, settings: ModelSettings) -> None:
        if not brief.cost.terms:
            raise InputError("it plans for a cost with terms; for a scheduler, use search or sarsa")
        self._brief, self._settings = brief, settings
        if brief.episode_steps < _SHORTEST_EPISODE:
            raise InputError(
                f"it needs episodes of at least {_SHORTEST_EPISODE} steps to fit a model"
            )
        longest = settings.episode_steps or min(brief.episode_steps, LONGEST_EPISODE)
        self.max_steps = _CHECKS * (settings.steps or min(_EPISODES * longest, KEPT_STEPS))
        self._planner = Planner(brief, settings.max_delay_samples)
        self._width = len(brief.interface.observed) + len(brief.interface.commands)
        self._experience = Experience()
        self._set_time_scale(TimeScale.by_period(brief))
        self._fit: FittedPlant | None = None
        self._law = self._planner.idle()
        self._has_plan = False
        self._planned_episodes = 0
        self._random_state = brief.seed
        self._steps_since_check = 0
        self._recorder: dither.Recorder
        self._exploration: Sequence[float] = [math.inf]
        self._guide: Policy | None = None

    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None:
        """A guide is in control, under a gentler dither, until there is a plan or it falls."""
        self._exploration = exploration
        self._guide = guide if guide and not guide.has_increments else None
        self._planner = Planner(self._brief, self._settings.max_delay_samples, is_on_a_rig=True)
        self._plan(self._planned_episodes)

    def next_round(self) -> Round:
        interface, settings = self._brief.interface, self._settings
        usual = settings.dither * self._experience.dither_fraction
        fraction = settings.dither / 2 if self._guide else usual if self._has_plan else 1
        amplitudes = fraction * np.ptp([command.span for command in interface.commands], axis=1) / 2
        amplitudes = np.minimum(amplitudes, self._exploration).tolist()
        self._recorder = dither.Recorder(
            program=(self._guide or self._law).program(),
            random=Random(state=self._random_state),
            dithers=[*map(dither.dither_of, interface.commands, amplitudes)],
            longest_hold=dither.LONGEST_HOLD * self._time_scale.pace,
            rows=np.zeros((self._episode_steps, self._width)),
        )
        agent = Agent(dither.observe, dither.act, self._recorder.memory)
        return Round([agent], duration_s=self._episode_steps * interface.period_s)

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        self._random_state = self._recorder.random.state
        rows, fell = self._recorder.rows[: self._recorder.steps], outcomes[0].failures > 0
        if len(rows) and not (len(self._experience) or self._guide):
            self._set_time_scale(self._time_scale.after(rows))
        self._experience = self._experience.plus([rows])
        self._steps_since_check += len(rows)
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

    def warm_start(self, traces: Sequence[Trace]) -> None:
        most = self._episode_steps
        self._experience = self._experience.plus(
            [np.hstack([trace.signals, trace.command_rows])[:most] for trace in traces]
        )
        self._plan()

    def freeze(self) -> Policy:
        is_fitted = self._fit and self._planned_episodes == len(self._experience)
        fit = self._fit if is_fitted else self._planner.fit(self._experience)
        return (fit and self._planner.polish(fit)) or self._law

    def snapshot(self) -> dict[str, np.ndarray]:
        """A row is the sample, the commands, and 1 if it begins an episode."""
        rows = np.zeros((KEPT_STEPS, self._width + 1))
        used = 0
        for trace in self._experience.traces:
            begins = np.arange(len(trace)) == 0
            rows[used:][: len(begins)] = np.column_stack([trace, begins])
            used += len(begins)
        return {
            "rows": rows,
            "rows_used": np.array(used),
            "pace": np.array(self._time_scale.pace),
            "planned_episodes": np.array(self._planned_episodes),
            "random_state": np.array(self._random_state),
            "steps_since_check": np.array(self._steps_since_check),
        }

    def upgraded(self, snapshot: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return {"pace": np.array(self._time_scale.pace), **snapshot}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        rows = snapshot["rows"][: int(snapshot["rows_used"])]
        if not np.isfinite(rows).all():
            raise InputError("its recordings are not finite")
        if not 1 <= (pace := int(snapshot["pace"])) <= LONGEST_EPISODE:
            raise InputError(f"its pace of {pace} is out of range")
        self._set_time_scale(TimeScale(self._brief, pace))
        self._random_state = int(snapshot["random_state"])
        self._steps_since_check = int(snapshot["steps_since_check"])
        self._experience = self._experience.plus(
            np.split(rows[:, :-1], np.flatnonzero(rows[:, -1]))
        )
        self._plan(int(snapshot["planned_episodes"]))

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


LEARNER = ModelLearner
