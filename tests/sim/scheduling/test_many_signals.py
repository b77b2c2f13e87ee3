"""Ten sensors, and a mixture of states that grows unseen.

A perfect sensor that costs n^2 / 2 is best used every n steps on a random walk of unit variance.
The mean cost is then (n - 1) / 2 + n / 2.
"""

import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.controller.policy import frozen_agent, schedule_agent
from rigloop.firmware_export import verify
from rigloop.sim import parse_task, train
from tests.filters import WHEEL, tracker

QUICK = """
duration_s = 120
baseline = { kind = "schedule", runs = [{ command = %d, steps = 1 }, { command = 0, steps = 5 }] }
goals = [{ episodes = 1, max_cost_ratio = 1 }]
learners.search = { starts = 1, generations = 60, episodes = 1, plant = {} }

[plant]
model = "kalman"
"""


def ten_sensors(first=""):
    """They take turns on two random walks. The fifth and the tenth are the cheap ones."""
    matrices = "".join(f"{key} = {{ diagonal = [1, 1] }}\n" for key in ("A", "W", "P0", "L"))
    costs = [200] * 4 + [4**2 / 2] + [200] * 4 + [7**2 / 2]
    sensors = "".join(
        f"[[plant.sensors]]\nC = {[1 - bit % 2, bit % 2]}\nR = 0\ncost = {cost}\n"
        for bit, cost in enumerate(costs)
    )
    return parse_task(first + QUICK % (16 if first else 16 + 512) + matrices + sensors)


def test_each_of_ten_bits_imitates_a_threshold_on_its_own_variance_here_and_in_c():
    task = ten_sensors()
    learner, steps = task.new_learner("search", 0), np.arange(120)
    commands = 16 * (steps % 4 == 3) + 512 * (steps % 7 == 6)
    learner.warm_start([task.simulator(0).trace(schedule_agent(commands))])
    policy = learner.freeze()
    signals = [(3, 6), (4, 6), (3, 7), (4, 7)]
    assert [policy.step(variances) for variances in signals] == [0, 16, 512, 16 + 512]
    assert verify(policy, probes=1).mismatches == 0


def test_a_learner_with_a_value_for_each_subset_refuses_so_many():
    with pytest.raises(InputError, match="at most 255 levels, not 1024"):
        ten_sensors().new_learner("sarsa", 0)


def test_one_of_ten_sensors_at_a_time_is_one_whose_state_is_far_behind():
    task = ten_sensors(f"command.levels = {[0] + [2**bit for bit in range(10)]}\n")
    policy = task.new_learner("search", 0).freeze()
    assert policy.step([1e9, 0]) in (1, 4, 16, 64, 256)
    assert policy.step([0, 1e9]) in (2, 8, 32, 128, 512)


def test_a_growing_mixture_is_learned_from_the_whole_covariance_and_holds_for_long():
    plant = """
        A = [[1, 0], [0, 1]]
        W = { diagonal = [0.25, 0.75] }
        P0 = { diagonal = [1, 1] }
        L = [[1, -1], [-1, 1]]
        whole_covariance = true
        sensors = [{ C = [1, -1], R = 0, cost = 8 }]
    """
    task = parse_task(QUICK % 1 + plant)
    agent = frozen_agent(train(task).policy)
    assert task.simulator(0, duration_s=1e5).run(agent, 1).cost[0] == pytest.approx(3.5, rel=1e-3)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ('[["x1_variance"]]', "with 1 lists in switch_inputs"),
        ('[["x1_variance"], ["x2_varianse"]]', "did you mean 'x2_variance'"),
    ],
)
def test_inputs_that_do_not_suit_the_bits_are_refused(inputs, message):
    first = f"learners.search.switch_inputs = {inputs}\ntraining.pilot_episodes = 0\n"
    with pytest.raises(InputError, match=message):
        tracker(more=WHEEL, first=first).new_learner("search", 0)
