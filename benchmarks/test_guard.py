"""How often the guard stops a sound machine, and how soon one whose sensor is stuck."""

import pytest

from rigloop.controller.policy.agent import frozen_agent
from rigloop.sim import load_task, train
from tests.hil.safety.closed_loop import (
    drive,
    exact,
    noisy,
    objection,
    set_speed_step,
    stuck_at,
    whole_km_h,
)

EPISODES = 1000
CRUISE, FLAT = load_task("cruise"), {"grade_step_deg": 0}


@pytest.fixture(scope="module", params=["search", "pod"])
def cruise_control(request):
    return train(CRUISE, request.param).policy


@pytest.mark.parametrize(
    ("name", "learner"),
    [("pendulum", "pod"), ("cartpole", "model"), ("cruise", "search"), ("cruise", "pod")],
)
def test_no_false_stop_in_a_built_in_task(name, learner):
    task = load_task(name)
    agent, simulator = frozen_agent(train(task, learner).policy), task.simulator(6000)
    found = [objection(task, simulator.trace(agent, episode)) for episode in range(EPISODES)]
    print(f"\n{name}, {learner}: {sum(map(bool, found))} false alarms in {EPISODES} episodes")
    assert not any(found)


@pytest.mark.parametrize(
    ("case", "sensor", "event", "plant", "most"),
    [
        ("whole km/h, flat", whole_km_h, None, FLAT, 0),
        ("a step of the set speed", exact, set_speed_step(6), FLAT, 0),
        ("noise of 0.05 m/s, grades", noisy(exact, 0.05), None, {}, 5),
        ("whole km/h, grades", whole_km_h, None, {}, 30),
    ],
)
def test_false_stops_of_a_car(cruise_control, case, sensor, event, plant, most):
    drives = (drive(CRUISE, cruise_control, n, sensor, event, **plant) for n in range(EPISODES))
    stops = sum(item.stop is not None for item in drives)
    print(f"\n{cruise_control.origin.learner}, {case}: {stops} false stops in {EPISODES}")
    assert stops <= most


@pytest.mark.parametrize("until_then", [exact, whole_km_h])
def test_a_stuck_speed(cruise_control, until_then):
    drives = [
        drive(CRUISE, cruise_control, n, stuck_at(24.5, start, until_then), **plant)
        for plant in (FLAT | {"set_speed_m_s": speed} for speed in (24.75, 25, 25.5, 27))
        for start in (0, 100)
        for n in range(25)
    ]
    worst = max(item.worst_error_m_s for item in drives)
    print(f"\n{cruise_control.origin.learner}, {until_then.__name__}: stops within {worst:.1f} m/s")
    assert all(item.stop for item in drives)
    assert worst < 8


def test_a_stuck_speed_with_noise(cruise_control):
    plant = FLAT | {"set_speed_m_s": 24.75}
    sensors = (noisy(stuck_at(24.5, 0), 0.02, seed) for seed in range(EPISODES))
    drives = [drive(CRUISE, cruise_control, 0, sensor, **plant) for sensor in sensors]
    errors = [item.worst_error_m_s for item in drives]
    late = sum(error >= 8 for error in errors)
    print(f"\n{cruise_control.origin.learner}, noise: {late} late, at worst {max(errors):.1f} m/s")
    assert all(item.stop for item in drives)
    assert late <= 10
