"""The figures of docs/learners.md: how often a fresh `eval` agrees that a policy is learned."""

import numpy as np
import pytest

from rigloop.controller.policy import frozen_agent
from rigloop.sim import train
from tests.helpers import edited_task

SEEDS, EVALUATION_SEEDS = range(6000, 6020), range(40)
NEAR_THE_EDGE = {
    "cruise": ("cruise", "sarsa", ()),
    "a bound on a mean": (
        "cruise",
        "sarsa",
        ("[[goals]]", '[[goals]]\nname = "mean"\nepisodes = 30\nmax_mean_cost = 0.22\n[[goals]]'),
    ),
    "more friction": (
        "cartpole",
        "search",
        (
            *("episodes = 1000\nmax_misses = 2", "episodes = 100"),
            *("duration_s = 50", "duration_s = 10", "[0, 0.1]", "[0, 0.25]"),
        ),
    ),
    "out of reach": (
        "pendulum",
        "sarsa",
        (
            *("episodes = 1000", "episodes = 100", "duration_s = 50", "duration_s = 5"),
            *("[baseline]", "[imperfections]\nangle.noise = 0.002\n[baseline]"),
        ),
    ),
}


def meets_its_goals(task, policy, seed):
    for goal in task.goals_for(policy.origin.learner):
        simulator = task.simulator_for(goal, seed)
        if not task.judge(goal, simulator, simulator.run(frozen_agent(policy), goal.episodes)).met:
            return False
    return True


@pytest.mark.parametrize("case", NEAR_THE_EDGE)
def test_what_is_learned_meets_its_goals_on_fresh_seeds(case):
    name, learner, changes = NEAR_THE_EDGE[case]
    task = edited_task(name, *changes)
    policies = filter(None, (train(task, learner, seed).policy for seed in SEEDS))
    met = np.array([[meets_its_goals(task, it, n) for n in EVALUATION_SEEDS] for it in policies])
    print(f"\n{case}: {len(met)} of {len(SEEDS)} learned")
    if case == "out of reach":
        assert not len(met)
    else:
        print(f"{met.mean():.1%} of evaluations agree; of the worst, {met.mean(axis=1).min():.1%}")
        assert len(met) >= 19
        assert met.mean() >= 0.95
