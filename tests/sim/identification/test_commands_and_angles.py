"""Fits with several commands, references and angles. SciPy makes each log."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from rigloop.controller import InputError
from rigloop.sim import Measurements, fit, parse_task
from rigloop.sim.task.edits import edited
from tests.machines import TANKS, TURNTABLE, machine

LEAK, INERTIA = 0.055, 0.046
TANKS_A = np.array([[-LEAK - 0.03, 0.03], [0.03, -LEAK - 0.03]])
TANKS_B = np.diag([6e-4, 5e-3])
PUMPS = np.random.default_rng(0).uniform([20, 2], [60, 7], (40, 2)).repeat(10, axis=0)


def response(A, B, commands, delays, period_s, start, noise):
    late = [np.r_[np.zeros(n), u][: len(u)] for n, u in zip(delays, commands.T, strict=True)]
    time_s = period_s * np.arange(len(commands))
    system = A, B, np.eye(len(A)), np.zeros(np.shape(B))
    states = signal.lsim(system, np.transpose(late), time_s, start, interp=False)[2]
    return time_s, states + noise * np.random.default_rng(1).normal(size=states.shape)


def pumped(commands=PUMPS, delays=(5, 1), gains=(1, 1), start=(0.3, 0.3)):
    time_s, levels = response(TANKS_A, TANKS_B * gains, commands, delays, 0.5, start, 0.001)
    return Measurements(time_s, {"left": levels[:, 0], "right": levels[:, 1]}, commands)


def holds(result, name, truth):
    low, high = result.parameters[name].interval
    return low <= truth <= high and high - low < 0.1 * abs(truth)


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


def test_each_command_gets_its_own_delay_and_gain(tanks):
    result = fit(tanks, pumped(gains=(1, 0.8)))
    assert (result.ok, result.delay_samples) == (True, {"pump_a": 5, "pump_b": 1})
    assert holds(result, "leak", LEAK)
    assert holds(result, "pump_b.gain", 0.8)
    assert result.check.commands.shape == (len(result.check.time_s), 2)
    written = result.task.file.imperfections
    assert (written["pump_a"], written["pump_b"]["delay_samples"]) == ({"delay_samples": 5}, 1)
    assert result.task.interface.references == tanks.interface.references


def test_one_reversed_drive_of_two_is_found(tanks):
    result = fit(tanks, pumped(PUMPS * [1.5, 0.1], gains=(1, -1)))
    written = result.task.file.imperfections
    assert (result.ok, written["pump_b"]["gain"], "gain" in written["pump_a"]) == (True, -1, False)


def test_a_command_that_never_moves_keeps_its_delay(tanks):
    result = fit(tanks, pumped(PUMPS * [1, 0]))
    assert (result.ok, result.delay_samples) == (True, {"pump_a": 5, "pump_b": None})
    assert result.task.file.imperfections["pump_b"] == {"delay_samples": 2}


def test_commands_may_go_by_name_and_references_play_no_part(tanks):
    measured = pumped()
    named = Measurements(
        measured.time_s,
        {"left_target": np.full(len(PUMPS), 0.4), **measured.signals},
        {"pump_b": PUMPS[:, 1], "pump_a": PUMPS[:, 0]},
    )
    assert fit(tanks, named).text == fit(tanks, measured).text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (PUMPS[:, 0], "a column for each of pump_a, pump_b, and has 1"),
        ({"pump_a": PUMPS[:, 0]}, "commands are pump_a, pump_b; the log has pump_a"),
        ({"pump_a": PUMPS[:, 0], "pump_b": PUMPS[1:, 1]}, "equally long"),
    ],
)
def test_too_few_commands_are_refused(tanks, command, cause):
    with pytest.raises(InputError, match=cause):
        fit(tanks, replace(pumped(), command=command))


def linear(text, plant):
    return parse_task(edited(text.partition("[plant]")[0] + "[plant]\n", {("plant",): plant}))


def test_a_linear_plant_gets_a_column_of_b_for_each_command():
    plant = {"model": "linear", "A": [[-0.1, 0.02], [0.02, -0.1]], "B": [[1e-3, 0], [0, 3e-3]]}
    fitted = fit(linear(TANKS, plant), pumped()).task.file.plant
    assert fitted["A"] == pytest.approx(TANKS_A, rel=0.03)
    assert fitted["B"] == pytest.approx(TANKS_B, rel=0.03)


def spun(torque):
    """From beside the seam. The bearing is unwrapped."""
    A, B = [[0, 1], [0, -0.05 / INERTIA]], [[0], [1 / INERTIA]]
    time_s, states = response(A, B, torque[:, None], [3], 0.01, [3.1, 0], 0.002)
    return Measurements(time_s, {"bearing": states[:, 0]}, torque)


def folded(measured, low=-math.pi):
    return replace(
        measured, signals={"bearing": (measured.signals["bearing"] - low) % math.tau + low}
    )


PUSHES = np.random.default_rng(0).uniform(-1, 1, 60).repeat(10)


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    return machine("turntable", tmp_path_factory.mktemp("turntable"))


@pytest.mark.parametrize("low", [-math.pi, 0])
@pytest.mark.parametrize(
    "torque", [0.5 + PUSHES, 0.2 * (PUSHES - np.roll(PUSHES, 20))], ids=["spins", "sways"]
)
def test_a_seam_is_no_jolt_and_no_error(turntable, torque, low):
    result = fit(turntable, folded(spun(torque), low))
    assert (result.ok, result.delay_samples, result.jolts_s) == (True, 3, [])
    assert holds(result, "inertia", INERTIA)
    assert result.check.signals["bearing"].error < 0.01


def test_turns_that_pass_unseen_do_no_harm(turntable):
    measured = folded(spun(1 + PUSHES))
    measured.signals["bearing"][200:260] = np.nan  # nearly two turns
    result = fit(turntable, measured)
    assert (result.ok, result.jolts_s) == (True, [])
    assert holds(result, "inertia", INERTIA)


def test_a_state_that_c_scales_is_not_taken_for_the_signal_of_its_name():
    plant = {"model": "linear", "states": ["bearing", "speed"], "C": [math.tau, 0]}  # in turns
    task = linear(TURNTABLE, plant | {"A": [[0, 1], [0, -2]], "B": [0, 2]})
    result = fit(task, folded(spun(0.5 + PUSHES)))
    assert result.ok
    assert holds(result, "B_2", 1 / INERTIA / math.tau)
