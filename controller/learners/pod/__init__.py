"""Predictive optimal decision-making (POD), after Malikopoulos, Papalambros and Assanis.

It counts transitions between the cells of a grid, and takes the action whose worst successor is
best. `docs/learners.md` states how the paper is read.
"""

from collections.abc import Mapping, Sequence
from math import gcd, prod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ...interface import check_symmetric, reflection
from ...jit import Random
from ...policy import Agent, Head, History, Outcomes, Policy, Table, Trace
from ...support import Count, Flag, Fraction, InputError, Number, Rising
from .._base import Brief, Learner, Round, Verdict, check_memory
from .._grid import GridSettings, action_counts, categories_of
from . import kernels

_USUAL_CELLS = 12
_HABIT_USES = 20
_LEARNED = (
    "tries",
    "reward_sums",
    "successor_totals",
    "successors",
    "successor_tries",
    "successor_reward_sums",
    "values",
)


class PodSettings(GridSettings):
    levels: Annotated[Rising[Number], Field(min_length=2, max_length=255)] | None = None
    reward: Literal["cost", "improvement"] = "cost"
    exploration: Fraction = 0.0
    streak: Count = 101
    patience: Count = 30
    evidence: Count = 1
    mirror: Flag = True
    successors: Annotated[Count, Field(ge=2, le=1024)] = 16


class Pod(Learner):
    Settings = PodSettings
    needs_inputs = True
    rig_settings = {"exploration": 0.03, "evidence": 3}

    def __init__(self, brief: Brief, settings: PodSettings) -> None:
        self._interface = interface = brief.interface
        self._settings = settings
        levels = action_counts(brief.only_command, settings.levels, usual=2)
        mirror = brief.mirror if settings.mirror else ()
        if mirror:
            check_symmetric(levels)
        axes = settings.axes(interface, _USUAL_CELLS)
        states = prod(axis.size for axis in axes)
        rows = (states * len(levels), settings.successors)
        check_memory(states, 8 * (3 * prod(rows) + 3 * rows[0] + 2 * states))
        self._grid = Table.zeros(axes)
        program = Policy(interface, [self._grid]).program()
        self._counts = kernels.Counts(
            program=program,
            grid=program.tables[0],
            mirror=reflection(interface, mirror),
            levels=np.array(levels),
            rewards_improvement=settings.reward == "improvement",
            random=Random(state=brief.seed),
            tries=np.zeros(rows[0], np.int64),
            reward_sums=np.zeros(rows[0]),
            successor_totals=np.zeros(rows[0], np.int64),
            successors=np.zeros(rows, np.int64),
            successor_tries=np.zeros(rows, np.int64),
            successor_reward_sums=np.zeros(rows),
            values=np.append(np.zeros(states), kernels.FAILURE_REWARD),
            exploration=settings.exploration,
        )
        self._is_on_a_rig = False
        self._streak = 0
        self._setbacks = 0
        self._stalls = 0
        self._random_episodes_left = 0
        self.agent = Agent(kernels.observe, kernels.act, self._counts.memory, layout=kernels.Counts)

    def next_round(self) -> Round:
        return Round([self.agent])

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        (episode,) = outcomes
        self._streak = 0 if episode.failures else self._streak + 1
        is_due = self._streak >= self._settings.streak
        if is_due:
            self._streak = 0
        if self._random_episodes_left:
            self._random_episodes_left -= 1
        else:
            # If training goes on after a check, then that check was a setback too.
            self._setbacks += episode.failures + is_due
        # Each stall is given twice as long as the last but one, since a fine grid learns slowly.
        patience = self._settings.patience << min(self._stalls // 2, 30)
        if self._setbacks >= patience:
            self._setbacks, self._stalls = 0, self._stalls + 1
            if self._stalls % 2:
                self._random_episodes_left = patience
            else:
                self._forget()
        self._set_exploration()
        return Verdict.FINISHED if is_due else Verdict.PRACTISE

    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None:
        """With a guide's actions counted, another is tried only where those have led to failure."""
        self._is_on_a_rig = True
        if guide:
            self._counts.untried_outlook = kernels.FAILURE_REWARD

    def warm_start(self, traces: Sequence[Trace]) -> None:
        counts, step = self._counts, self._interface.command.counts.step
        for trace in traces:
            for status, signals, cost, sent in trace.samples():
                kernels.observe(counts.memory, signals, cost, int(status))
                if sent is not None:
                    counts.forced_action = int(np.abs(counts.levels - sent / step).argmin())
                    kernels.act(counts.memory, np.empty(1))
                    counts.program.registers[counts.program.first_state] = round(sent / step)
        counts.forced_action = -1

    def freeze(self) -> Policy:
        levels = self._counts.levels
        outlook = np.empty((*self._grid.values.shape[:-1], len(levels)))
        kernels.worst_cases(self._counts, outlook.reshape(-1))
        tried = np.isfinite(outlook)
        choices = np.where(tried, outlook, -np.inf).argmax(axis=-1)
        commands, tries = levels[choices], self._counts.tries.reshape(outlook.shape)
        fewest_tries = tries.min(axis=-1)
        known = np.asarray(fewest_tries >= min(self._settings.evidence, max(fewest_tries.max(), 1)))
        if self._is_on_a_rig:  # where other actions are seldom tried, a habit that works must do
            uses = np.take_along_axis(tries, choices[..., np.newaxis], -1)[..., 0]
            known |= (fewest_tries > 0) & (uses >= max(self._settings.evidence, _HABIT_USES))
        # The same cell in another category is the best guess, so those axes come first.
        for index, _ in sorted(
            enumerate(self._grid.axes),
            key=lambda item: categories_of(self._interface, item[1].input) is None,
        ):
            commands, known = _fill_from_nearest(commands, known, index)
        gain = gcd(*levels.tolist())  # keeps the table's values, and so its C type, small
        history = History(visited=tried.any(axis=-1).ravel())
        table = self._grid.holding(commands // gain)
        return Policy(self._interface, [table], Head(gain=gain), history=history)

    def snapshot(self) -> dict[str, np.ndarray]:
        return {name: getattr(self._counts, name) for name in _LEARNED} | {
            "random_state": np.array(self._counts.random.state),
            "schedule": np.array(
                [self._streak, self._setbacks, self._stalls, self._random_episodes_left]
            ),
        }

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        bounds = {"successors": len(self._counts.values) - 1}
        bounds["successor_totals"] = self._settings.successors
        for name, highest in bounds.items():
            if snapshot[name].min() < 0 or snapshot[name].max() > highest:
                raise InputError(f"its {name} are out of range")
        for name in _LEARNED:
            getattr(self._counts, name)[...] = snapshot[name]
        self._counts.random.state = int(snapshot["random_state"])
        schedule = snapshot["schedule"].tolist()
        self._streak, self._setbacks, self._stalls, self._random_episodes_left = schedule
        self._set_exploration()

    def _forget(self) -> None:
        """A worst case never improves, so one unlucky successor can bar a good action for good."""
        counts = self._counts
        for learned in (
            counts.tries,
            counts.reward_sums,
            counts.successor_totals,
            counts.values[:-1],
        ):
            learned.fill(0)

    def _set_exploration(self) -> None:
        self._counts.exploration = 1.0 if self._random_episodes_left else self._settings.exploration


def _fill_from_nearest(
    values: np.ndarray, known: np.ndarray, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each unknown cell the value of the nearest known one along `axis`, if there is one."""
    size = values.shape[axis]
    here = np.indices(values.shape, sparse=True)[axis]
    before = np.maximum.accumulate(np.where(known, here, -2 * size), axis)
    after = np.flip(
        np.minimum.accumulate(np.flip(np.where(known, here, 3 * size), axis), axis), axis
    )
    reached = np.broadcast_to(known.any(axis, keepdims=True), known.shape)
    nearest = np.where(reached, np.where(here - before <= after - here, before, after), here)
    return np.take_along_axis(values, nearest, axis), reached


LEARNER = Pod
