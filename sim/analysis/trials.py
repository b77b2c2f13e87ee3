"""The size of a trial with something changed, and how it is judged against one without."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...controller.design import MAX_RINGING
from ...controller.interface import Cost
from ...controller.policy import Agent, Outcomes
from ..task import Settles, Task

MAX_COST_RATIO = 2.0
SPARE_FAILURES_FRACTION = 0.02  # so that one unlucky start does not decide a margin
_HOPELESS_FRACTION = 0.1
_MORE_RINGING = 1.5
_MOST_EPISODES = 100


class Budget(NamedTuple):
    """Of one trial."""

    steps: int
    fewest_episodes: int
    longest_episode: int  # in steps; a longer one is cut short


_COMPILED = Budget(250_000, 10, 25_000)


def trial_size(task: Task, if_slow: Budget) -> tuple[int, int]:
    """The episodes, and the steps of each. An FMU or an environment is slow."""
    budget = _COMPILED if task.is_plain else if_slow
    steps = min(task.file.episode_steps, budget.longest_episode)
    return min(max(budget.steps // steps, budget.fewest_episodes), _MOST_EPISODES), steps


def run_trial(
    task: Task, agent: Agent, episodes: int, seed: int, duration_s: float, **changes: Any
) -> Outcomes:
    """`changes` go to `Task.simulator`. No limit shows that a pole is down, so an episode also
    fails unless it ends with each unstable angle at its target."""

    def run(cost: Cost | None = None) -> Outcomes:
        return task.simulator(seed, cost=cost, **changes).copy(duration_s).run(agent, episodes)

    outcomes = run()
    for angle in task.unstable_angles:
        settles = Settles.upright(angle, duration_s)
        is_down = run(settles.cost(task.interface.period_s)).settled_cost > settles.within
        outcomes = replace(outcomes, failed=outcomes.failed | is_down)
    return outcomes


def is_hopeless(unchanged: Outcomes) -> bool:
    """It fails so often that it has no margins."""
    return unchanged.failures > _HOPELESS_FRACTION * len(unchanged)


def is_costly(cost: float, usual: float) -> bool:
    return not cost <= max(usual * MAX_COST_RATIO, usual / MAX_COST_RATIO)  # a reward may halve


def ringing_episodes(outcomes: Outcomes, unchanged: Outcomes) -> int:
    """A loop that rings unchanged, or never settles, must do so half as much again to count."""
    assert outcomes.settling and unchanged.settling
    usual = np.quantile(unchanged.settling.ringing, 1 - MAX_RINGING, method="inverted_cdf")
    return int((outcomes.settling.ringing > (_MORE_RINGING * usual if usual > 1 else 1)).sum())


def rings(outcomes: Outcomes, unchanged: Outcomes) -> bool:
    return ringing_episodes(outcomes, unchanged) > MAX_RINGING * len(outcomes)
