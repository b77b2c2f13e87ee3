"""A default scheduler on a filter whose noise is no longer that of its training."""

import numpy as np
import pytest

from rigloop.controller.policy import frozen_agent
from rigloop.sim import load_task, train
from tests.filters import WHEEL, tracker


@pytest.fixture(scope="module")
def task():
    """Tables that could fall once doubled its cost at 0.3 of the noise."""
    return tracker("cost = 300", "cost = 300\nmiss = 0.25", first="learners.search.starts = 2\n")


def test_it_stays_near_the_thresholds_that_are_tuned_for_each_noise(task):
    agent = frozen_agent(train(task).policy)
    for scale in 0.3, 0.6, 3:
        plant = task.file.plant | {"W_scale": scale}
        retuned = task.changed(plant=plant, baseline={"kind": "thresholds"})
        simulator = retuned.simulator(0)
        ours, theirs = (simulator.run(it, 200).cost for it in (agent, retuned.baseline.agent))
        assert ours.mean() < 1.05 * theirs.mean()


@pytest.mark.parametrize("more", ["", WHEEL])
def test_no_policy_that_the_search_can_reach_measures_less_at_a_larger_variance(more):
    space = tracker(more=more).new_learner("search", 0)._space
    rng, seen = np.random.default_rng(0), set()
    for size in 0.3, 1, 1, 3, 30:
        policy = space.policy(size * rng.standard_normal(space.weight_count))
        for variances in np.exp(rng.uniform(-2, 6, (200, 2))):
            larger = variances * np.exp(rng.exponential(1, 2) * rng.integers(2, size=2))
            few, many = (int(policy.step(it)).bit_count() for it in (variances, larger))
            assert few <= many
            seen.add((few, many))
        assert int(policy.step([1e9, 0])) & 1
        assert int(policy.step([0, 1e9])) & (2 if more else 1)
    assert (0, 1) in seen


@pytest.mark.parametrize("name", ["scalar", "satellite", "satellite-gyro", "budget", "athans"])
@pytest.mark.parametrize("learner", ["q", "search"])
def test_an_example_is_not_learned_unless_it_is_as_good_as_its_baseline(name, learner):
    bounds = [goal.max_cost_ratio for goal in load_task(name).goals_for(learner)]
    assert min(filter(None, bounds)) <= 1 + 1e-6


def test_once_relaxed_only_the_cheap_sensor_may_measure_less_and_not_for_its_own_variance():
    space = tracker(more=WHEEL).new_learner("search", 0)._space
    space.relax()
    tables = space.values(np.random.default_rng(0).standard_normal((50, space.weight_count)))
    position, speed = (np.diff(it.reshape(50, -1, 4).astype(int), axis=1) for it in tables)
    assert min(position[..., 1].min(), speed.min()) >= 0 > position[..., 2].min()


def test_a_spread_of_noise_that_the_task_gives_replaces_the_usual_one():
    task = tracker(first="learners.search.plant.W_scale = { between = [0.5, 2] }\n")
    assert task.practice_plant("search") == {"W_scale": {"between": [0.5, 2]}}
