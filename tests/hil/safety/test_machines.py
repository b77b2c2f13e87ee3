"""The checks for jumps and stuck signals on simulated machines: no wolf cried, and none missed.

`benchmarks/test_guard.py` runs the same over more episodes.
"""

from pathlib import Path

import numpy as np
import pytest

from rigloop.controller import Policy
from rigloop.controller.policy.agent import frozen_agent
from rigloop.controller.policy.outcomes import Trace
from rigloop.hil import Reason
from rigloop.sim import load_task, parse_task, train
from rigloop.sim.task.files import machine_of
from tests.helpers import ROOT, edited_task
from tests.hil.safety.closed_loop import (
    drive,
    exact,
    noisy,
    objection,
    set_speed_step,
    stuck_at,
    whole_km_h,
)

STORED = ROOT / "tests/stored/1"
CRUISE, CARTPOLE = load_task("cruise"), load_task("cartpole")
FLAT = {"grade_step_deg": 0}
HEATER = """
period_s = 1
duration_s = 1200
plant = { model = "python", derivatives = "heater.py:derivatives", states = ["core", "t"], \
start_core = 22, start_t = 22, lag_s = { between = [15, 25] } }
imperfections = { t.step = 0.32, q.delay_samples = 15 }
signals = [{ name = "t", unit = "degC", range = [0, 100], limits = [5, 90] }]
command = { name = "q", unit = "%", range = [0, 100], safe = 0 }
cost.terms = [{ of = "t", target = 50 }]
goals = [{ episodes = 5 }]
"""


@pytest.fixture(params=["pod", "sarsa"])
def cruise_control(request, cruise):
    return cruise if request.param == "pod" else Policy.load(STORED / "cruise-sarsa.policy")


@pytest.fixture
def heater():
    Path("heater.py").write_text(
        "def derivatives(core, t, q, lag_s):\n"
        "    return (0.01 * q - 0.016 * (core - 22)) / 2, (core - t) / lag_s\n"
    )
    return parse_task(HEATER, "heater", ".")


def held(sample, commands):
    commands = np.array(commands, float)
    return Trace(np.tile(sample, (len(commands), 1)), commands, 0 * commands, failed=False)


@pytest.mark.parametrize("stored", ["pendulum-pod", "cartpole-model", "cruise-sarsa"])
def test_it_has_nothing_against_simulated_episodes(stored):
    policy = Policy.load(STORED / f"{stored}.policy")
    task = load_task(policy.origin.task_name)
    traces = (task.simulator(3).trace(frozen_agent(policy), episode) for episode in range(12))
    assert {objection(task, trace, machine_of(policy)) for trace in traces} == {""}


@pytest.mark.parametrize(
    ("plant", "imperfections"),
    [
        ({"cart_mass_kg": 0.2}, {}),
        ({"friction_n": 0.4}, {"force": {"dead_band": 0.4}}),
        ({}, {"angle": {"noise": 0.003}, "position": {"noise": 0.001}}),
    ],
)
def test_nor_against_a_machine_that_its_task_does_not_describe(plant, imperfections):
    agent = frozen_agent(Policy.load(STORED / "cartpole-model.policy"))
    simulator = CARTPOLE.simulator(3, plant=plant, imperfections=imperfections)
    assert {objection(CARTPOLE, simulator.trace(agent, episode)) for episode in range(5)} == {""}


@pytest.mark.parametrize("sensor", [exact, whole_km_h, noisy(exact, 0.05)])
@pytest.mark.parametrize("step_m_s", [0, 6, -4])
def test_a_coarse_speed_a_new_set_speed_and_its_changes_of_gear_stop_no_car(
    cruise_control, sensor, step_m_s
):
    event = set_speed_step(step_m_s)
    drives = [drive(CRUISE, cruise_control, number, sensor, event, **FLAT) for number in range(8)]
    assert [item.stop for item in drives] == [None] * 8


@pytest.mark.parametrize("set_speed_m_s", [24.75, 25, 27])
@pytest.mark.parametrize(
    "sensor",
    [
        stuck_at(24.5, 0),
        stuck_at(24.5, 100),
        stuck_at(24.5, 100, whole_km_h),
        noisy(stuck_at(24.5, 0), 0.02),
    ],
)
def test_a_car_whose_speed_is_stuck_stops_within_8_m_s(cruise_control, sensor, set_speed_m_s):
    result = drive(CRUISE, cruise_control, 0, sensor, set_speed_m_s=set_speed_m_s, **FLAT)
    assert result.stop.reason in (Reason.STUCK, Reason.JUMP)
    assert (result.stop.signal, result.worst_error_m_s < 8) == ("speed", True)


def test_so_does_one_whose_speed_sticks_while_the_pedal_is_down(cruise_control):
    readings = []

    def sensor(step, speed):
        readings.append(speed)
        return readings[min(step, 170)]

    result = drive(CRUISE, cruise_control, 0, sensor, set_speed_step(6), set_speed_m_s=22, **FLAT)
    assert (result.stop.reason, result.worst_error_m_s < 8) == (Reason.STUCK, True)


@pytest.mark.parametrize("seed", [29, 108, 138, 279])
def test_a_freak_of_noise_at_full_pedal_does_not_hide_a_stuck_speed(cruise_control, seed):
    sensor = noisy(stuck_at(24.5, 0), 0.02, seed)
    result = drive(CRUISE, cruise_control, 0, sensor, set_speed_m_s=24.75, **FLAT)
    assert result.stop.reason == Reason.STUCK


@pytest.mark.parametrize("power", [0, 45, 80])
def test_a_heater_may_rest_at_any_power_but_must_answer_full_power(heater, power):
    assert objection(heater, held([50.0], [power] * 3000)) == ""
    assert "t stays at 50 degC" in objection(heater, held([50.0], [0] * 500 + [100] * 100))


def test_a_heaters_dead_time_is_no_stuck_sensor(heater):
    assert objection(heater, held([50.0], [0] * 500 + [100] * 45)) == ""
    agent = frozen_agent(train(heater, "model").policy)
    assert {objection(heater, heater.simulator(3).trace(agent, number)) for number in range(5)} == {
        ""
    }


@pytest.mark.parametrize(("force_n", "is_stuck"), [(0, False), (0.6, False), (-3, True)])
def test_an_encoder_may_be_held_still_but_not_against_full_force(force_n, is_stuck):
    complaint = objection(CARTPOLE, held([0.0123, 0.003], [force_n] * 3000))
    assert ("do not answer the command" in complaint) == is_stuck


def test_step_tests_agree_with_a_double_integrator():
    """x = a t^2 / 2, with a = force / 2 kg. It is visible at 2 % of the span."""
    task = parse_task("""
        period_s = 0.01
        duration_s = 10
        [plant]
        model = "linear"
        states = ["x", "v"]
        A = [[0, 1], [0, 0]]
        B = [0, 0.5]
        [[signals]]
        name = "x"
        range = [-1, 1]
        limits = [-0.5, 0.5]
        [command]
        name = "force"
        range = [0, 4]
        safe = 0
        [cost]
        terms = [{ of = "x" }]
        [[goals]]
        episodes = 1
    """)
    dynamics = task.machine.dynamics["x"]
    assert dynamics.max_second_difference == pytest.approx(2 * 0.01**2, rel=0.01)
    assert dynamics.responses[0].time_s == pytest.approx((2 * 0.02 / 1) ** 0.5, abs=0.011)
    assert dynamics.responses[0].dead_band == pytest.approx(0.2)
    assert dynamics.responses[0].impulse == pytest.approx(0.2 * (2 * 0.02 / 0.1) ** 0.5, abs=0.003)


def test_only_what_the_command_moves_is_judged():
    assert [*CRUISE.machine.dynamics] == ["speed"]
    assert load_task("radar").machine.dynamics == {}
    dead = edited_task("cartpole", "force.delay_samples = 1", "force.gain = 0")
    assert [*dead.machine.dynamics] == ["position", "angle"]  # such a plant tells nothing


def test_a_policy_carries_what_its_plants_code_showed(heater):
    train(heater, "model", output="heater.policy")
    Path("heater.py").unlink()
    assert machine_of(Policy.load("heater.policy")).dynamics["t"].responses[0].time_s > 15
