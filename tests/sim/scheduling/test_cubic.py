import numpy as np
import pytest
from scipy.integrate import solve_ivp

from rigloop.controller.jit import Random
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.sim import load_task
from rigloop.sim.scheduling.plants import cubic
from tests.helpers import in_one_lane


@pytest.fixture(scope="module")
def task():
    return load_task("cubic")


def test_the_prediction_follows_scipy_and_its_variance_the_flows_derivative(task):
    given = task.parameters({"drive_intensity": 0, "noise_intensity": 0}).nominal
    plant, outputs = task.model.new_state(given, 0.01, 100), np.zeros(4)
    cubic.reset(plant.memory, Random(), outputs)
    plant.kalman.state[0] = 1.5
    for _ in range(100):
        cubic.step(plant.memory, Random(), np.zeros(1), outputs)
    starts = [1.5 - 1e-5, 1.5, 1.5 + 1e-5]
    low, end, high = solve_ivp(lambda _, x: -(x**3), (0, 1), starts, rtol=1e-12, atol=1e-14).y[
        :, -1
    ]
    assert outputs[1] == pytest.approx(end, rel=1e-6)
    assert outputs[2] == pytest.approx(0.001 * ((high - low) / 2e-5) ** 2, rel=1e-4)


def test_the_filters_errors_are_as_large_as_it_says(task):
    simulator, ratios = task.simulator(0, duration_s=3), []
    plant = cubic.Cubic.at(simulator.plant.memory)
    for episode in range(2000):
        simulator.run(in_one_lane(task.baseline.agent), 1, episode)
        ratios.append((plant.truth - plant.kalman.state[0]) ** 2 / plant.kalman.covariance[0, 0])
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def test_the_heuristic_scores_as_in_the_thesis_and_beats_the_best_period(task):
    simulator = task.simulator(0)
    heuristic = simulator.run(task.baseline.agent, 40)
    periodic = simulator.run(schedule_agent([1] + [0] * 44), 40)
    assert heuristic.cost.mean() == pytest.approx(97609, rel=0.01)
    assert heuristic.mean_tallies["energy_spent"] / 40_000 == pytest.approx(0.0143, abs=0.0004)
    assert periodic.cost.mean() / heuristic.cost.mean() == pytest.approx(1.101, abs=0.01)
