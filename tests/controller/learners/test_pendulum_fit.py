"""The pendulum's fit against the coefficients of each machine's equations, and the law."""

import math

import numpy as np
import pytest

from rigloop.controller.learners.model.swing_up.coordinates import Coordinates
from rigloop.controller.learners.model.swing_up.diagram import Candidates
from rigloop.controller.learners.model.swing_up.equations import Coefficient as Of
from rigloop.controller.learners.model.swing_up.families import BALANCING, SWINGING, Families
from rigloop.controller.learners.model.swing_up.identification import fit_pendulum
from rigloop.controller.learners.model.swing_up.law import Law
from rigloop.controller.learners.model.swing_up.normalised import Normalised
from rigloop.controller.learners.model.swing_up.predictions import with_predictions
from rigloop.controller.policy import schedule_agent
from rigloop.sim import load_task, parse_task
from rigloop.sim.engine import lift_limits

CART = {"cart_mass_kg": 0.45, "pole_mass_kg": 0.22, "friction_n": 0.08}
ARM = {"motor_constant_n_m_per_a": 0.04, "arm_damping_n_m_s": 0.001, "pole_damping_n_m_s": 3e-5}


def shaken(task, plant, hertz, size, **imperfections):
    """Three seconds of two sines, and no feedback."""
    phases = 2 * np.pi * hertz * np.arange(0, 3, task.file.period_s)
    commands = size * (np.cos(phases) + 0.6 * np.sign(np.cos(3.7 * phases)))
    simulator = task.simulator(0, plant=plant, imperfections=imperfections, duration_s=3)
    lift_limits(simulator.episode)
    trace = simulator.trace(schedule_agent(commands[:, np.newaxis].tolist()))
    return np.hstack([trace.signals, trace.command_rows])


def fitted(task, recording):
    (coordinates,) = Coordinates.candidates(task.interface, task.file.cost)
    return fit_pendulum(coordinates, [recording], 3)


def cart_coefficients():
    mass, moment, inertia = 0.45 + 0.22, 0.22 * 0.3, 0.22 * (0.03 + 0.3**2)
    return {
        Of.GRAVITY: moment * 9.81 / inertia,
        Of.PIVOT_COUPLING: moment / inertia,
        Of.GAIN: 5 / mass,
        Of.PIVOT_REACTION: moment / mass,
    }


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_three_seconds_give_a_cart_poles_coefficients_and_its_delay(delay):
    task = load_task("swingup")
    fit = fitted(task, shaken(task, CART, 0.8, 1.6, force={"delay_samples": delay}))
    assert (fit.base, fit.actuator) == ((0, False), (delay, 0, 0))
    for name, value in cart_coefficients().items():
        assert fit.mean[name] == pytest.approx(value, rel=0.03), name
    assert abs(fit.mean[Of.AXIAL_COUPLING]) < 0.02


def test_a_rotary_pendulums_too():
    task = load_task("furuta")
    fit, given = fitted(task, shaken(task, ARM, 1.7, 1.8)), task.parameters().nominal
    moment = given["pole_mass_kg"] * given["hinge_to_centre_m"]
    pole = (
        given["pole_mass_kg"] * given["inertia_per_mass_m2"] + moment * given["hinge_to_centre_m"]
    )
    arm = given["arm_inertia_kg_m2"] + given["pole_mass_kg"] * given["arm_length_m"] ** 2
    expected = {
        Of.GRAVITY: moment * 9.81 / pole,
        Of.PIVOT_COUPLING: moment * given["arm_length_m"] / pole,
        Of.CENTRIFUGAL: 1,
        Of.GAIN: 4 * 0.04 / 8.4 / arm,
        Of.DAMPING: -(0.001 + 0.04**2 / 8.4) / arm,
        Of.ARM_INERTIA: -pole / arm,
    }
    for name, value in expected.items():
        assert fit.mean[name] == pytest.approx(value, rel=0.1), name


def test_a_sensors_zero_and_a_dead_band_are_found():
    task = load_task("swingup")
    fit = fitted(
        task, shaken(task, CART, 0.8, 2.2, angle={"offset": 0.1}, force={"dead_band": 0.5})
    )
    assert (fit.tilt, fit.actuator.dead_band) == (pytest.approx(0.1, abs=0.005), 0.1)


def test_a_lost_sample_and_a_glitch_leave_the_fit_as_it_was():
    task = load_task("swingup")
    recording = np.delete(shaken(task, CART, 0.8, 1.6), 100, axis=0)
    recording[40, 0] += 0.05
    fit = fitted(task, recording)
    for name, value in cart_coefficients().items():
        assert fit.mean[name] == pytest.approx(value, rel=0.03), name


def test_predictions_run_free_for_half_a_swing_and_follow_the_machine():
    task = load_task("swingup")
    fit = fitted(task, recording := shaken(task, CART, 0.8, 1.6))
    trials = with_predictions([recording], fit)
    errors = np.abs((trials[:, 4:] - trials[:, 1:3] + np.pi) % math.tau - np.pi)
    assert np.isnan(errors[1:-1, 0]).nonzero()[0].tolist() == [*range(0, 148, fit.steps_in(0.5))]
    assert 0 < np.nanmax(errors[:, 0]) < 0.03
    assert 0 < np.nanmax(errors[:, 1]) < 0.1 < 1 < np.ptp(np.unwrap(recording[:, 1]))


def test_a_candidate_of_the_search_decides_as_its_own_policy_does_whatever_the_tasks_names():
    taken = '[[inputs]]\nname = "law_rate"\nkind = "last_command"'
    task = parse_task(load_task("swingup").text + taken, "named")
    machine = Normalised(fitted(task, shaken(task, CART, 0.8, 1.6)), 3)
    families, points = Families(machine), np.random.default_rng(0).normal(0, 0.3, (2, SWINGING))
    balancing = families.balancing(np.zeros((1, BALANCING)))
    agents = Candidates(Law().diagram(machine)).agents(
        families.swinging(points, balancing).diagram(machine)
    )
    policy = families.swinging(points[1:], balancing).diagram(machine).policy()
    first, second = (task.simulator(0, plant=CART).trace(agent) for agent in agents)
    assert second.commands.tolist() == [*map(policy.step, second.signals)]
    assert not np.array_equal(first.commands, second.commands)
