"""Measuring a frozen policy in simulation, beside its task's baseline."""

import math
from dataclasses import dataclass

from ...controller import Command, InputError, Interface, Policy
from ...controller.policy import Outcomes, Trace, frozen_agent
from ..task import MAX_EPISODES, Goal, GoalResult, Task, task_of


@dataclass(frozen=True)
class Evaluation:
    task: Task
    seed: int
    outcomes: Outcomes
    baseline: Outcomes | None  # of the same episodes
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

    @property
    def baseline_cost(self) -> float | None:
        return None if self.baseline is None else float(self.baseline.cost.mean())

    @property
    def baseline_wins(self) -> bool:
        """By fewer failures, or else by a lower cost."""
        if self.baseline is None or self._is_tie:
            return False
        return (self.baseline.failures, float(self.baseline.cost.mean())) < (
            self.failures,
            self.mean_cost,
        )

    @property
    def verdict(self) -> str:
        """Who won, in a sentence; empty without a baseline."""
        if self.baseline is None or self.baseline_cost is None:
            return ""
        opening = "The baseline wins" if self.baseline_wins else "The policy wins"
        if self.failures != self.baseline.failures:
            return f"{opening}: it fails less often."
        if self._is_tie:
            return "The policy and the baseline tie."
        if self.baseline_cost == 0:
            return f"{opening}: it has no cost at all."
        if min(self.mean_cost, self.baseline_cost) < 0:
            return f"{opening} by {abs(self.mean_cost - self.baseline_cost):.4g}."
        ratio = self.mean_cost / self.baseline_cost
        return f"{opening}: the policy's cost is {ratio:.3f} times the baseline's."

    @property
    def _is_tie(self) -> bool:
        if self.baseline is None or self.failures != self.baseline.failures:
            return False
        return math.isclose(self.mean_cost, self.baseline.cost.mean(), rel_tol=1e-6)


def evaluate(
    policy: Policy, task: Task | None = None, episodes: int = 1000, seed: int = 0
) -> Evaluation:
    """Run fresh episodes of `task`, by default the policy's own, and then those of its goals."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    task = fitting_task(policy, task)
    agent, simulator, baseline = frozen_agent(policy), task.simulator(seed), task.baseline
    outcomes = simulator.measure(agent, episodes)
    theirs = baseline and simulator.measure(baseline.agent, episodes)

    def result(goal: Goal) -> GoalResult:
        if (goal.episodes, goal.plant, goal.max_idle_ratio) == (episodes, {}, None):
            return GoalResult(goal, outcomes, theirs)
        simulator = task.simulator(seed, plant=goal.plant)
        return task.judge(goal, simulator, simulator.measure(agent, goal.episodes))

    goals = [result(goal) for goal in task.goals_for(policy.origin.learner)]
    return Evaluation(task, seed, outcomes, theirs, goals)


def simulate(policy: Policy, task: Task | None = None, seed: int = 0, episode: int = 0) -> Trace:
    """One of the episodes that `evaluate` runs with this seed, step by step."""
    return fitting_task(policy, task).simulator(seed).trace(frozen_agent(policy), episode)


def fitting_task(policy: Policy, task: Task | None) -> Task:
    """`task`, or else the policy's own. Raises InputError unless the policy fits it."""
    task = task or task_of(policy)
    check_fit(policy, task)
    return task


def check_fit(policy: Policy, task: Task) -> None:
    """Raises InputError unless the policy can be wired to the task's plant."""
    ours, theirs = _wiring(policy.interface), _wiring(task.interface)
    for what in ours:
        if ours[what] != theirs[what]:
            raise InputError(
                f"the policy does not fit {task.name}: its {what} is {ours[what]}, "
                f"and the task's is {theirs[what]}"
            )
    if bound := _looser_bound(policy.interface.command, task.interface.command):
        raise InputError(f"the policy does not fit {task.name}: {bound}")


def _looser_bound(ours: Command, theirs: Command) -> str:
    """A bound of the task's command that the policy does not keep, if there is one."""
    (low, high), (lowest, highest) = ours.span, theirs.span
    if low < lowest or high > highest:
        return f"it commands {low:g} to {high:g}, and the task allows {lowest:g} to {highest:g}"
    if theirs.levels and not (ours.levels and set(ours.levels) <= set(theirs.levels)):
        return f"it does not keep to the task's levels, {[*theirs.levels]}"
    if theirs.slew_per_s and not (ours.slew_per_s and ours.slew_per_s <= theirs.slew_per_s):
        return f"it does not keep to the task's slew_per_s, {theirs.slew_per_s:g}"
    if theirs.below and (ours.below, ours.prices) != (theirs.below, theirs.prices):
        return f"it does not keep below {theirs.below}"
    return ""


def _wiring(interface: Interface) -> dict[str, str]:
    return {
        "list of signals": ", ".join(
            f"{item.name} [{item.unit}]".removesuffix(" []") for item in interface.signals
        ),
        "command's unit": repr(interface.command.unit),
        "period": f"{interface.period_s:g} s",
    }
