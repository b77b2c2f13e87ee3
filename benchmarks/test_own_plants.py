"""Gymnasium's environments under default settings, and the speed of a plant in Python."""

import time

import numpy as np
import pytest

from rigloop.sim import load_task, parse_task, train
from tests.helpers import edited_text
from tests.own_plants import mean_reward

SEEDS = range(100, 105)  # none of which the learner was developed on
TARGETS = {
    "CartPole-v1": 475,
    "MountainCar-v0": -110,
    "Pendulum-v1": -200,
    "Acrobot-v1": -100,
    "MountainCarContinuous-v0": 90,
}

CART_POLE = """
from math import cos, sin

def rates(
    position, velocity, angle, angular_velocity, force, cart_mass_kg, pole_mass_kg,
    hinge_to_centre_m, inertia_per_mass_m2, damping_n_s_per_m, gravity_m_s2,
):
    mass, moment = cart_mass_kg + pole_mass_kg, pole_mass_kg * hinge_to_centre_m
    inertia = pole_mass_kg * inertia_per_mass_m2 + moment * hinge_to_centre_m
    coupling, torque = moment * cos(angle), moment * gravity_m_s2 * sin(angle)
    push = force - damping_n_s_per_m * velocity - moment * angular_velocity**2 * sin(angle)
    size = mass * inertia - coupling**2
    return (
        velocity, (inertia * push + coupling * torque) / size,
        angular_velocity, (coupling * push + mass * torque) / size,
    )
"""


@pytest.mark.parametrize(("name", "target"), TARGETS.items())
def test_an_environment_is_learned(name, target):
    rewards, times_s = [], []
    for seed in SEEDS:
        started_s = time.process_time()
        training = train(load_task(f"gym:{name}"), seed=seed)
        times_s.append(time.process_time() - started_s)
        rewards.append(mean_reward(training.policy, name, 100, 1000 * seed))
    size = sum(table.values.nbytes for table in training.policy.tables)
    print(f"\n{name}: {np.round(rewards, 1)} in {np.round(times_s, 1)} CPU s; {size // 1000} kB")
    assert min(rewards) >= target
    assert max(times_s) < 30


def test_a_python_plant_is_about_as_fast_as_the_built_in(tmp_path):
    (tmp_path / "pole.py").write_text(CART_POLE)
    states = 'states = ["position", "velocity", "angle", "angular_velocity"]'
    model = f'model = "python"\nderivatives = "pole.py:rates"\n{states}'
    text = edited_text("pendulum", 'model = "cart_pole"', model, "start_angle_rad", "start_angle")
    tasks = {"built in": load_task("pendulum"), "Python": parse_task(text, folder=tmp_path)}
    agent, times_ns = tasks["built in"].baseline.agent, {}
    for name, task in tasks.items():
        simulator, trials = task.simulator(0), []
        for _ in range(6):
            started_s = time.process_time()
            steps = simulator.run(agent, 400).steps.sum()
            trials.append((time.process_time() - started_s) / steps * 1e9)
        times_ns[name] = min(trials)
        print(f"\n{name}: {times_ns[name]:.0f} ns a step under the LQG")
    assert times_ns["Python"] < 1.5 * times_ns["built in"]
