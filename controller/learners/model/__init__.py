"""POD's idea with a continuous model: learn what the plant does, then choose by prediction.

It sees only signals and commands, as it would on a rig. The model is a pendulum's if the task has
an angle that may have to be swung up, until the recordings deny that; and else it is linear.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...jit import Random
from ...policy import Agent, Outcomes, Policy, Trace, dither
from ...support import InputError
from .._base import Brief, Homing, InfeasibleError, Learner, Round, Verdict
from .linear import LinearMethod
from .method import (
    KEPT_STEPS,
    SHORTEST_EPISODE,
    Counters,
    Method,
    ModelSettings,
    WrongModelError,
)
from .swing_up import SwingUpMethod


class ModelLearner(Learner):
    Settings = ModelSettings
    max_episodes = 5_000
    max_failures = 100
    max_falls = 20
    explores_by_dither = True

    def __init__(self, brief: Brief, settings: ModelSettings) -> None:
        self._brief, self._settings = brief, settings
        kind = SwingUpMethod if SwingUpMethod.may_suit(brief) else LinearMethod
        self._method: Method = kind(brief, settings)
        if brief.episode_steps < SHORTEST_EPISODE:
            raise InputError(
                f"it needs episodes of at least {SHORTEST_EPISODE} steps to fit a model"
            )
        self.max_steps = self._method.max_steps
        self._width = len(brief.interface.observed) + len(brief.interface.commands)
        self._random_state = brief.seed
        self._recorder: dither.Recorder
        self._rig: tuple[Sequence[float], Policy | None] | None = None

    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None:
        self._rig = exploration, guide
        self._method.prepare_for_rig(exploration, guide)

    def next_round(self) -> Round:
        interface, experiment = self._brief.interface, self._method.next_experiment()
        halves = np.ptp([command.span for command in interface.commands], axis=1) / 2
        amplitudes = np.minimum(experiment.dither * halves, self._rig[0] if self._rig else math.inf)
        self._recorder = dither.Recorder(
            program=experiment.policy.program(),
            random=Random(state=self._random_state),
            dithers=[*map(dither.dither_of, interface.commands, amplitudes.tolist())],
            longest_hold=dither.LONGEST_HOLD * experiment.pace,
            rows=np.zeros((experiment.steps, self._width)),
        )
        agent = Agent(dither.observe, dither.act, self._recorder.memory)
        duration_s = experiment.steps * interface.period_s
        return Round([agent], duration_s=duration_s, tolerates_gaps=self._method.tolerates_gaps)

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        self._random_state = self._recorder.random.state
        recording = self._recorder.rows[: self._recorder.steps]
        try:
            return self._method.improve(recording, outcomes[0].failures > 0)
        except WrongModelError as error:
            if not self._brief.cost.terms:
                raise InfeasibleError(f"it needs a cost with terms, since {error}") from None
            self._turn_linear()
            return Verdict.PRACTISE

    def homing(self) -> Homing | None:
        return self._method.homing()

    def warm_start(self, traces: Sequence[Trace]) -> None:
        recordings = [np.hstack([trace.signals, trace.command_rows]) for trace in traces]
        try:
            self._method.warm_start(recordings)
        except WrongModelError:
            self._turn_linear()
            self._method.warm_start(recordings)

    def freeze(self) -> Policy:
        return self._method.freeze()

    def snapshot(self) -> dict[str, np.ndarray]:
        """A row is the sample, the commands, and 1 if it begins an episode."""
        rows = np.zeros((KEPT_STEPS, self._width + 1))
        used = 0
        for recording in self._method.recordings:
            begins = np.arange(len(recording)) == 0
            rows[used:][: len(begins)] = np.column_stack([recording, begins])
            used += len(begins)
        numbers = self._method.counters._asdict() | {
            "rows_used": used,
            "random_state": self._random_state,
            "swings_up": int(isinstance(self._method, SwingUpMethod)),
        }
        return {"rows": rows} | {name: np.array(value) for name, value in numbers.items()}

    def upgraded(self, snapshot: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        if "swings_up" not in snapshot:
            self._turn_linear()
        return {"pace": np.array(self._method.counters.pace), "swings_up": np.array(0), **snapshot}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        rows = snapshot["rows"][: int(snapshot["rows_used"])]
        if not np.isfinite(rows).all():
            raise InputError("its recordings are not finite")
        if not snapshot["swings_up"]:
            self._turn_linear()
        self._random_state = int(snapshot["random_state"])
        recordings = [r for r in np.split(rows[:, :-1], np.flatnonzero(rows[:, -1])) if len(r)]
        self._method.restore(recordings, Counters(*(int(snapshot[k]) for k in Counters._fields)))

    def _turn_linear(self) -> None:
        """It starts afresh, since it would take the short bursts for falls."""
        self._method = LinearMethod(self._brief, self._settings)
        self.max_steps = self._method.max_steps
        if self._rig:
            self._method.prepare_for_rig(*self._rig)


LEARNER = ModelLearner
