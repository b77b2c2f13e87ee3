import numpy as np
import pytest
from scipy.integrate import solve_ivp

from rigloop.controller.jit import Random
from rigloop.sim import load_task

CART, POLE, LENGTH, INERTIA, DAMPING, GRAVITY = 0.5, 0.2, 0.3, 0.006, 0.1, 9.81
PERIOD_S = 0.02


def states(forces, **parameters):
    """Position, velocity, angle and angular velocity, from the start."""
    plant = load_task("pendulum").simulator(0, plant=parameters).plant
    rows = np.empty((len(forces) + 1, 4))
    plant.reset(plant.memory, Random(), rows[0])
    for force, row in zip(forces, rows[1:], strict=True):
        plant.step(plant.memory, Random(), np.array([force], float), row)
    return rows


def derivatives(time, state, force, friction):
    _, velocity, angle, spin = state
    coupling = -POLE * LENGTH * np.cos(angle)
    masses = [[CART + POLE, coupling], [coupling, INERTIA + POLE * LENGTH**2]]
    loads = [
        force
        - DAMPING * velocity
        - friction * np.tanh(velocity / 0.01)
        - POLE * LENGTH * spin**2 * np.sin(angle),
        POLE * GRAVITY * LENGTH * np.sin(angle),
    ]
    cart, pole = np.linalg.solve(masses, loads)
    return velocity, cart, spin, pole


@pytest.mark.parametrize("friction", [0, 0.1])
def test_it_follows_scipys_integrator(friction):
    forces = np.random.default_rng(0).uniform(-3, 3, 75)
    expected = [[0, 0, 0.02, 0]]
    for force in forces:
        step = solve_ivp(
            derivatives, (0, PERIOD_S), expected[-1], args=(force, friction), rtol=1e-11, atol=1e-12
        )
        expected.append(step.y[:, -1])
    ours = states(forces, start_angle_rad=0.02, friction_n=friction)
    assert ours == pytest.approx(np.array(expected), abs=2e-3)


def test_energy_and_momentum_are_kept_without_friction():
    _, velocity, angle, spin = states([0] * 500, start_angle_rad=0.5, damping_n_s_per_m=0).T
    sideways, upwards = velocity - LENGTH * spin * np.cos(angle), LENGTH * spin * np.sin(angle)
    kinetic = CART * velocity**2 + POLE * (sideways**2 + upwards**2) + INERTIA * spin**2
    energy = kinetic / 2 + POLE * GRAVITY * LENGTH * np.cos(angle)
    assert np.ptp(energy) < 0.001 * 2 * POLE * GRAVITY * LENGTH
    assert np.abs(CART * velocity + POLE * sideways).max() < 1e-3
    assert angle.max() > 5  # it swung through the bottom and up again


def test_a_small_swing_has_the_analytic_period():
    swing = states([0] * 1000, start_angle_rad=np.pi + 0.01, damping_n_s_per_m=0)[:, 2] - np.pi
    before = np.flatnonzero((swing[:-1] < 0) & (swing[1:] >= 0))
    crossings_s = PERIOD_S * (before - swing[before] / (swing[before + 1] - swing[before]))
    inertia = INERTIA + POLE * LENGTH**2 - (POLE * LENGTH) ** 2 / (CART + POLE)
    period_s = 2 * np.pi * np.sqrt(inertia / (POLE * GRAVITY * LENGTH))
    assert np.diff(crossings_s).mean() == pytest.approx(period_s, rel=1e-4)


def test_upright_is_unstable_and_a_push_raises_position_and_angle():
    assert states([0] * 10, start_angle_rad=0.01)[-1, 2] > 0.015
    assert (states([3], start_angle_rad=0)[1] > 0).all()


@pytest.mark.parametrize("friction", [0, 0.1])
def test_it_follows_scipys_integrator_through_a_swing_over_the_top(friction):
    forces, expected = [], [[0, 0, np.pi, 0]]
    for _ in range(100):
        _, _, angle, spin = expected[-1]
        forces.append(np.copysign(5, spin * np.cos(angle)))  # pumps energy in
        step = solve_ivp(
            derivatives, (0, PERIOD_S), expected[-1], args=(forces[-1], friction), rtol=1e-9
        )
        expected.append(step.y[:, -1])
    ours = states(forces, start_angle_rad=np.pi, friction_n=friction)
    assert ours[:, ::2] == pytest.approx(np.array(expected)[:, ::2], abs=3e-3)  # an encoder's step
    assert np.ptp(ours[:, 2]) > 2 * np.pi
