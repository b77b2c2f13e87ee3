import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.signal import cont2discrete

from rigloop.controller.policy.agent import frozen_agent
from rigloop.sim import evaluate, load_task, parse_task
from rigloop.sim.baselines.lqr import Settings, lqr_law
from tests.helpers import edited_task

MPH = 0.44704


def test_the_lqr_is_that_of_the_textbook_linearisation_with_its_delay():
    masses = np.array([[0.7, -0.06], [-0.06, 0.024]])
    loads = np.array([[0, -0.1, 0, 0, 1], [0, 0, 0.06 * 9.81, 0, 0]])
    rates = np.zeros((4, 5))
    rates[[0, 2], [1, 3]], rates[[1, 3]] = 1, np.linalg.solve(masses, loads)
    step, push, *_ = cont2discrete((rates[:, :4], rates[:, 4:], np.eye(4), np.zeros((4, 1))), 0.02)
    a, b = np.block([[step, push], [np.zeros((1, 5))]]), np.eye(5)[:, 4:]
    effort = 0.05 / 9
    value = solve_discrete_are(a, b, np.diag([4, 0, np.radians(12) ** -2, 0, 0]), [[effort]])
    gains = -(b.T @ value @ a / (effort + b.T @ value @ b))[0]
    law = lqr_law(load_task("cartpole"), Settings(plant={"friction_n": 0}))
    assert [*law.gains] == ["position", "velocity", "angle", "angular_velocity", "last_force"]
    assert [*law.gains.values()] == pytest.approx(gains, rel=1e-4)


def test_the_pi_follows_its_law_and_does_not_wind_up():
    task = load_task("cruise")
    trace = task.simulator(0, plant=task.file.goals[1].plant).trace(task.baseline.agent)
    errors, integral = (trace.signals[:, 1] - trace.signals[:, 0]) / MPH, 0.0
    for error, pedal in zip(errors, trace.commands, strict=True):
        wanted = 0.2 * error + integral + 0.01 * error
        assert pedal == pytest.approx(np.clip(wanted, 0, 0.7))
        integral += 0.01 * error * (0 <= wanted <= 0.7)
    assert (trace.commands == 0.7).sum() > 20
    assert errors.max() == pytest.approx(3.7, abs=0.3)
    assert errors.min() > -0.5


def test_a_pi_without_gains_is_tuned_and_holds_the_speed():
    task = edited_task("cruise", "gain = 0.2", "# 0.2", "integral_gain", "# integral_gain")
    stepped = parse_task(task.text + "[imperfections]\nspeed.step = 0.278")
    assert stepped.baseline.law == task.baseline.law
    outcomes = task.simulator(0).measure(task.baseline.agent, 100)
    assert outcomes.failures == 0
    assert np.median(outcomes.settled_cost) < 0.1


def test_the_baseline_gets_the_same_episodes():
    task = load_task("cartpole")
    twin = lqr_law(task, Settings(plant={"friction_n": 0})).policy()
    evaluation = evaluate(twin, task, episodes=20, seed=3)
    assert np.array_equal(evaluation.outcomes.cost, evaluation.baseline.cost)
    assert len(set(evaluation.outcomes.cost)) == 20
    assert "tie" in evaluation.verdict
    assert task.simulator(4).run(frozen_agent(twin), 1).cost[0] not in evaluation.outcomes.cost


def test_it_says_when_the_baseline_wins(pendulum):
    evaluation = evaluate(pendulum, episodes=20)
    assert evaluation.baseline_wins
    assert evaluation.verdict.startswith("The baseline wins")
