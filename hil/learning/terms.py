"""The terms on which a task is learned on a rig: its [rig] table, with the defaults filled in."""

import math
from dataclasses import dataclass
from typing import Any, Self

from ...controller import Command, InputError
from ...controller.compiled import is_kernel
from ...controller.errors import within
from ...controller.learner import Learner, find_learner
from ...sim import Task
from ...sim.checkpoint import Checkpoint, Progress
from ...sim.goal import Goal

_USUAL_EXPLORATION = 0.5  # of the way from the safe value to the farther end of the command


@dataclass(frozen=True)
class Terms:
    exploration: float  # in the command's unit
    max_falls: int
    max_time_s: float
    episode_s: float  # and so the most practice that a crash can lose
    practice_s: float
    hold_s: float
    goal: Goal

    @classmethod
    def of(
        cls,
        task: Task,
        progress: Progress,
        exploration: float | None,
        max_falls: int | None,
        max_time_s: float | None,
    ) -> Self:
        """What is given replaces the task's, as does a resumed run's cap. Raises InputError."""
        learner, earlier_cap = progress.origin.learner, progress.rig_exploration
        exploration = earlier_cap if exploration is None else exploration
        if task.is_scheduler:
            raise InputError(
                f"{task.name} is priced by its simulation, so it cannot be learned on a rig"
            )
        given = {"exploration": exploration, "max_failures": max_falls, "max_time_s": max_time_s}
        file, changes = task.file, {key: value for key, value in given.items() if value is not None}
        plan, period_s = type(file.rig).parse(dict(file.rig) | changes), file.period_s
        practice_s = plan.practice_s or max(30.0, 300 * period_s)
        hold_s = plan.hold_s or max(20.0, file.duration_s)
        if file.cost.warm_up_s >= hold_s:
            raise InputError("rig.hold_s must be longer than cost.warm_up_s")
        cap = min(plan.exploration or _usual_exploration(task, learner), _reach(file.command))
        if earlier_cap not in (None, cap) and not find_learner(learner).caps_exploration:
            raise InputError(
                f"{learner} cannot change its actions; resume with --exploration {earlier_cap:g}"
            )
        return cls(
            cap,
            plan.max_failures or find_learner(learner).max_falls,
            plan.max_time_s or max(600.0, 4 * (practice_s + hold_s)),
            min(max(10.0, 100 * period_s), file.duration_s),
            practice_s,
            hold_s,
            _goal(task, learner, hold_s),
        )

    def learner_from(self, start: Checkpoint, task: Task) -> Learner:
        """One that tries every action is told of no command beyond the cap. Raises InputError."""
        name, command = start.progress.origin.learner, task.interface.command
        kind, tables = find_learner(name), task.file.learners
        task = task.changed(learners=tables | {name: {**kind.rig_settings, **tables.get(name, {})}})
        if kind.caps_exploration or self.exploration >= _reach(command):
            learner = start.learner_for(task)
        else:
            with within(f"with exploration capped at {self.exploration:g} {command.unit}".rstrip()):
                learner = start.learner_for(task.changed(command=self._capped(command)))
        agent, *others = learner.next_round().agents
        if others or not (is_kernel(agent.observe) and is_kernel(agent.act)):
            raise InputError(f"{name} needs a simulation; on a rig, try --learner model or pod")
        if agent.previews:
            raise InputError(f'a rig cannot be previewed; set learners.{name}.greedy = "one_step"')
        return learner

    def _capped(self, command: Command) -> dict[str, Any]:
        low, high = command.safe - self.exploration, command.safe + self.exploration
        if not command.levels:
            return dict(command) | {
                "range": (max(low, command.span[0]), min(high, command.span[1]))
            }
        kept = [level for level in command.levels if low <= level <= high]
        if len(kept) < 2:
            raise InputError(f"too few of the levels {[*command.levels]} are left to try")
        return dict(command) | {"levels": kept}


def _reach(command: Command) -> float:
    return max(abs(end - command.safe) for end in command.span)


def _usual_exploration(task: Task, learner: str) -> float:
    """Actions that the task lists are all meant to be tried."""
    command, settings = task.interface.command, dict(task.settings(learner))
    is_listed = command.levels or settings.get("levels") or settings.get("increments")
    return _reach(command) * (1.0 if is_listed else _USUAL_EXPLORATION)


def _goal(task: Task, learner: str, hold_s: float) -> Goal:
    """No fall, within the bounds of the task's first goal that sets any. A rig has no spread."""
    file = task.file
    bounds: dict[str, Any] = next(filter(None, map(_bounds_of, task.goals_for(learner))), {})
    if file.rig.max_cost is not None:
        bounds = {"max_cost": file.rig.max_cost}
    if not (bounds or any(signal.limits for signal in file.signals)):
        raise InputError(f"{task.name}: nothing could miss its goal on a rig; set rig.max_cost")
    episodes = math.ceil(hold_s / file.duration_s - 1e-9)
    return Goal(name=f"hold for {hold_s:g} s on the rig", episodes=episodes, **bounds)


def _bounds_of(goal: Goal) -> dict[str, float]:
    """A rig runs few episodes, so a bound on their mean binds each."""
    bounds = {f"max_{name}": bound for name, bound in goal.episode_bounds.items()}
    return bounds if goal.max_mean_cost is None else bounds | {"max_cost": goal.max_mean_cost}
