"""A policy that is called learned meets its goals on other seeds too."""

import numpy as np
import pytest
from scipy import stats

from rigloop.controller.policy import Outcomes
from rigloop.sim import evaluate, train
from rigloop.sim.task import Goal, GoalResult
from rigloop.sim.training.confirmation import Confirmation, risk_of_misses
from tests.helpers import edited_task

PLENTY = 10**9


def result_of(goal, costs):
    zeros = np.zeros(len(costs))
    others = dict.fromkeys(("steps", "settled_cost", "travel", "reversals"), zeros)
    return GoalResult(goal, Outcomes(failed=zeros > 0, cost=costs, tallies={}, **others))


def check(goal, draw, affordable=PLENTY, penalty=0):
    """Whether episodes whose costs come from `draw(count)` pass, and how many that takes."""
    if not (first := result_of(goal, draw(goal.episodes))).met:
        return False, goal.episodes
    test = Confirmation(goal, False, affordable, penalty)
    test.add(first)
    while test.wanted:
        test.add(result_of(goal, draw(test.wanted)))
    return not test.doubt, test.episodes


def passes_within(checks, goal, draw):
    penalty = 0
    for _ in range(checks):
        passed, episodes = check(goal, draw, penalty=penalty)
        if passed:
            return True
        penalty += episodes
    return False


@pytest.mark.parametrize(("allowed", "misses", "episodes"), [(0, 0, 2000), (2, 3, 500), (9, 0, 7)])
def test_the_risk_of_misses_is_the_beta_binomial_tail(allowed, misses, episodes):
    expected = stats.betabinom.sf(allowed, 100, misses + 0.5, episodes - misses + 0.5)
    goal = Goal(episodes=100, max_misses=allowed)
    assert risk_of_misses(goal, misses, episodes) == pytest.approx(expected)


def costs_that_meet(goal, chance, rng):
    """In a fresh evaluation, with this chance."""
    if goal.max_mean_cost is not None:
        mean = goal.max_mean_cost - stats.norm.ppf(chance) / goal.episodes**0.5
        return lambda count: rng.normal(mean, 1, count)
    rate = stats.beta.isf(chance, goal.max_misses + 1, goal.episodes - goal.max_misses)
    return lambda count: 2.0 * (rng.random(count) < rate)


@pytest.mark.parametrize(
    "bounds", [{"max_cost": 1}, {"max_cost": 1, "max_misses": 2}, {"max_mean_cost": 1}], ids=str
)
def test_repeated_checks_seldom_pass_a_doubtful_policy_and_one_passes_a_sound_one(bounds):
    goal, rng = Goal(episodes=100, **bounds), np.random.default_rng(0)
    doubtful, sound = (costs_that_meet(goal, chance, rng) for chance in (0.7, 0.9995))
    assert np.mean([passes_within(20, goal, doubtful) for _ in range(100)]) <= 0.1
    assert np.mean([passes_within(1, goal, sound) for _ in range(100)]) >= 0.95


def test_a_mean_far_within_its_bound_takes_no_more_episodes():
    draw = lambda count: np.random.default_rng(0).normal(0, 1, count)  # noqa: E731
    assert check(Goal(episodes=100, max_mean_cost=0.5), draw) == (True, 100)


def test_a_slow_plant_runs_fewer_episodes_and_earlier_misses_add_to_them():
    goal = Goal(episodes=100, max_cost=1)
    assert check(goal, np.zeros) == (True, 2000)
    assert check(goal, np.zeros, affordable=50) == (True, 400)
    assert check(goal, np.zeros, affordable=50, penalty=130) == (True, 530)


def test_plants_taken_in_turn_are_not_mistaken_for_chance():
    """Each evaluation has the same mean, just within the bound."""
    draw = lambda count: np.resize(np.arange(11.0), count)  # noqa: E731
    assert check(Goal(episodes=11, max_mean_cost=5.01), draw)[0]


def test_a_goal_that_is_met_only_by_luck_is_not_learned():
    """The noise puts about one release in a hundred beyond the limit, whatever the policy."""
    changes = "duration_s = 50", "duration_s = 2", "episodes = 1000", "episodes = 30"
    task = edited_task(
        "pendulum", *changes, "[baseline]", "[imperfections]\nangle.noise = 0.001\n[baseline]"
    )
    training = train(task, "sarsa", max_episodes=1000)
    assert not training.learned
    met = [evaluate(training.unfinished_policy, task, 1, seed).goals[0].met for seed in range(20)]
    assert 8 <= sum(met) <= 18
