"""Measuring a frozen policy in simulation."""

from dataclasses import dataclass

from ..controller import InputError, Interface, Policy
from ..controller.agent import frozen_agent
from ..controller.outcomes import Outcomes
from .goal import MAX_EPISODES, GoalResult
from .loop import Trace
from .task import Purpose, Task
from .task_files import task_of


@dataclass(frozen=True)
class Evaluation:
    task: Task
    outcomes: Outcomes
    goals: list[GoalResult]

    @property
    def episodes(self) -> int:
        return len(self.outcomes)

    @property
    def failures(self) -> int:
        return self.outcomes.failures

    @property
    def mean_cost(self) -> float:
        return float(self.outcomes.cost.mean())


def evaluate(
    policy: Policy, task: Task | None = None, episodes: int = 1000, seed: int = 0
) -> Evaluation:
    """Run fresh episodes of `task`, by default the policy's own, and then those of its goals."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    task = _suitable_task(policy, task)
    agent = frozen_agent(policy)
    outcomes = task.world(seed).run(agent, episodes)
    goals = [
        GoalResult(goal, task.goal_world(goal, seed, Purpose.EVALUATION).run(agent, goal.episodes))
        for goal in task.file.goals
    ]
    return Evaluation(task, outcomes, goals)


def simulate(policy: Policy, task: Task | None = None, seed: int = 0, episode: int = 0) -> Trace:
    """One of the episodes that `evaluate` runs with this seed, step by step."""
    return _suitable_task(policy, task).world(seed).trace(frozen_agent(policy), episode)


def _suitable_task(policy: Policy, task: Task | None) -> Task:
    task = task or task_of(policy)
    ours, theirs = _wiring(policy.interface), _wiring(task.interface)
    for what in ours:
        if ours[what] != theirs[what]:
            raise InputError(
                f"the policy does not fit {task.name}: its {what} is {ours[what]}, "
                f"and the task's is {theirs[what]}"
            )
    (low, high), (lowest, highest) = policy.interface.command.span, task.interface.command.span
    if low < lowest or high > highest:
        raise InputError(
            f"the policy does not fit {task.name}: it commands {low:g} to {high:g}, "
            f"and the task allows {lowest:g} to {highest:g}"
        )
    return task


def _wiring(interface: Interface) -> dict[str, str]:
    return {
        "list of signals": ", ".join(f"{item.name} [{item.unit}]" for item in interface.signals),
        "command's unit": repr(interface.command.unit),
        "period": f"{interface.period_s:g} s",
    }
