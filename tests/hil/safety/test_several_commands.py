"""The checks for jumps and stuck signals with several commands, references and angles."""

import re

import numpy as np
import pytest

from rigloop.controller import Policy, pid, state_space
from rigloop.controller.interface import Dynamics
from rigloop.controller.policy import frozen_agent, schedule_agent
from rigloop.hil.safety import Stop
from rigloop.sim import parse_task
from rigloop.sim.task import machine_of
from tests.hil.safety.closed_loop import give, guard_for, objection
from tests.machines import MACHINES, machine

WHEELS = """
period_s = 0.01
duration_s = 6
signals = [
    { name = "speed", range = [-12, 12], limits = [-11, 11] },
    { name = "turn", range = [-12, 12], limits = [-11, 11] },
]
commands = [
    { name = "left", range = [-1, 1], safe = 0 },
    { name = "right", range = [-100, 100], safe = 0 },
]
cost.terms = [{ of = "speed" }]

[plant]
model = "linear"
states = ["speed", "turn"]
A = [[-4, 0], [0, -4]]
B = [[8, 0.08], [-12, 0.12]]
"""
GAINS = {"tanks": {"kp": [400, 48], "ki": [40, 5]}, "turntable": {"kp": 4, "ki": 2, "kd": 0.7}}


def stop_of(task, policy, machine, stuck):
    """In a loop with a linear model of the tanks. `stuck` is a signal that freezes at the start."""
    guard, levels, sample = guard_for(task, machine), np.array([0.4, 0.4]), [0.4, 0.4, 0.5, 0.5]
    policy.reset()
    try:
        for step in range(400):
            for index in {0, 1} - {stuck}:
                sample[index] = float(levels[index])
            sample[2 + step // 100 % 2] = 0.35 if step >= 200 else 0.5
            commands = policy.step(give(guard, tuple(sample)))
            guard.review(guard.release(commands.tolist(), 0.0))
            levels += 0.5 * ([6e-4, 5e-3] * commands - 0.08 * levels + 0.03 * levels[::-1])
    except Stop as stop:
        return stop.reason, stop.signal
    return None


def without_its_plant(name):
    text = MACHINES[name][0].partition("[plant]")[0]
    return parse_task(re.sub("imperfections.*", "", text))


def test_step_tests_agree_with_the_equations_of_two_wheels():
    """At rest x = B u / 4, and from rest a period of u adds B u / 100."""
    speed, turn = parse_task(WHEELS).machine.dynamics.values()
    assert speed.gains == pytest.approx([2, 0.02], rel=1e-4)
    assert turn.gains == pytest.approx([-3, 0.03], rel=1e-4)
    assert speed.max_second_difference == pytest.approx(2 * 0.16, rel=0.03)
    assert turn.max_second_difference == pytest.approx(2 * 0.24, rel=0.03)
    assert [item.time_s for item in speed.responses] == pytest.approx([0.07] * 2)
    assert [item.dead_band for item in speed.responses] == pytest.approx([0.4, 40])


@pytest.mark.parametrize("commands", [[[1, 100]], [[-1, 100]], [[1, -100]] * 30 + [[-1, 100]] * 30])
def test_wheels_that_cancel_each_other_need_no_answer(commands):
    task = parse_task(WHEELS)
    trace = task.simulator(0).trace(schedule_agent(commands))
    assert np.ptp(trace.signals, axis=0).min() < 1e-6
    assert objection(task, trace) == ""
    trace.signals[:] = 0
    assert f"{'speed' if commands == [[1, 100]] else 'turn'} stays" in objection(task, trace)


def test_a_signal_must_answer_only_its_main_commands(tmp_path):
    left, right = machine("tanks", tmp_path).machine.dynamics.values()
    assert [[item is not None for item in signal.responses] for signal in (left, right)] == [
        [True, False],
        [False, True],
    ]
    assert left.gains[1] * 12 / (left.gains[0] * 100) == pytest.approx(0.03 / 0.08, rel=0.2)


def test_a_weak_command_is_judged_by_the_signal_that_it_moves_most():
    task = parse_task(WHEELS.replace("[[8, 0.08], [-12, 0.12]]", "[[8, 0.03], [-12, 0.02]]"))
    assert [item.responses[1] is not None for item in task.machine.dynamics.values()] == [
        True,
        False,
    ]


def test_the_seam_is_no_part_of_what_a_turntable_can_do(tmp_path):
    """Its torque changes by 4 N m, and by friction, on at least 0.04 kg m^2."""
    (bearing,) = machine("turntable", tmp_path).machine.dynamics.values()
    assert 0.004 < bearing.max_second_difference < 0.015
    assert bearing.responses[0].time_s == pytest.approx((2 * 0.126 / 40) ** 0.5 + 0.01, abs=0.015)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("has_a_plant", [True, False])
def test_steps_of_references_and_crossings_of_the_seam_stop_nothing(name, has_a_plant, tmp_path):
    task = machine(name, tmp_path)
    policy = pid(task.interface, **GAINS[name])
    known = task.machine if has_a_plant else machine_of(policy)
    traces = [task.simulator(1).trace(frozen_agent(policy), number) for number in range(10)]
    assert {objection(task, trace, known) for trace in traces} == {""}
    assert name == "tanks" or max(abs(np.diff(trace.signals[:, 0])).max() for trace in traces) > 6


@pytest.mark.parametrize("has_a_plant", [True, False])
@pytest.mark.parametrize(("stuck", "name"), [(None, None), (0, "left"), (1, "right")])
def test_one_stuck_level_of_two_is_found(stuck, name, has_a_plant, tmp_path):
    task = machine("tanks", tmp_path)
    policy = pid(task.interface, **GAINS["tanks"])
    known = task.machine if has_a_plant else machine_of(policy)
    assert stop_of(task, policy, known, stuck) == (name and ("stuck", name))


def test_with_no_plant_a_policy_shows_which_command_is_for_which_signal():
    interface = parse_task(WHEELS).interface
    feedback = [[-0.1, 0.1], [-10, -10]]
    policy = state_space(interface, np.zeros((0, 0)), np.zeros((0, 2)), np.zeros((2, 0)), feedback)
    speed, turn = machine_of(policy).dynamics.values()
    assert np.divide(*speed.gains) == pytest.approx(100, rel=0.01)
    assert np.divide(*turn.gains) == pytest.approx(-100, rel=0.01)


def test_with_neither_plant_nor_policy_a_signal_must_answer_all_commands_together(tmp_path):
    task, rig = without_its_plant("tanks"), machine("tanks", tmp_path).simulator(0)
    for commands, is_stuck in [([100, 0], False), ([0, 12], False), ([100, 12], True)]:
        trace = rig.trace(schedule_agent([[0, 0]]))
        trace.signals[:, :2], trace.commands[:] = 0.3, commands
        assert ("left stays" in objection(task, trace)) == is_stuck


def test_a_signal_that_is_taken_from_its_reference_is_no_set_point():
    error = '[[inputs]]\nname = "error"\nkind = "difference"\nof = ["target", "bearing"]\n'
    task = parse_task(f"{without_its_plant('turntable').text}{error}range = [-3, 3]")
    assert [*task.machine.dynamics] == ["bearing"]


def test_a_machine_is_stored_with_its_policy_and_also_opens_with_one_response(tmp_path):
    task = machine("tanks", tmp_path)
    policy = pid(task.interface, **GAINS["tanks"])
    policy.with_record(policy.origin.model_copy(update={"machine": task.machine})).save("a.policy")
    assert machine_of(Policy.load("a.policy")) == task.machine
    response = task.machine.dynamics["left"].responses[0]
    stored = {"max_second_difference": 1, "response": response.model_dump()}
    assert Dynamics.parse(stored).responses == (response,)
