import numpy as np
import pytest
from scipy.integrate import solve_ivp

from rigloop.controller.jit import Random
from rigloop.sim import load_task

TASK = load_task("furuta")
DESK_TOP = dict(TASK.parameters().nominal)
GEARED = DESK_TOP | {"motor_constant_n_m_per_a": 0.5, "resistance_ohm": 2.6}  # decays in 3 ms


def states(voltages, parameters):
    """The arm, its rate, the pole and its rate, from the start."""
    plant = TASK.simulator(0, plant=parameters).plant
    rows = np.empty((len(voltages) + 1, 4))
    plant.reset(plant.memory, Random(), rows[0])
    for voltage, row in zip(voltages, rows[1:], strict=True):
        plant.step(plant.memory, Random(), np.array([voltage], float), row)
    return rows


def energies(sizes, arm_rate, pole, pole_rate):
    """Kinetic and potential, from the velocity of the pole's centre and its spin."""
    length, mass = sizes["hinge_to_centre_m"], sizes["pole_mass_kg"]
    forward = sizes["arm_length_m"] * arm_rate - length * np.cos(pole) * pole_rate
    spin = (pole_rate**2 + arm_rate**2) * np.sin(pole) ** 2
    across = pole_rate**2 + (arm_rate * np.sin(pole)) ** 2
    of_pole = mass * (forward**2 + length**2 * spin + sizes["inertia_per_mass_m2"] * across)
    kinetic = (sizes["arm_inertia_kg_m2"] * arm_rate**2 + of_pole) / 2
    return kinetic, mass * sizes["gravity_m_s2"] * length * np.cos(pole)


def hamiltons_equations(time, state, sizes, voltage):
    """Of the angles and their momenta. They come from the energies alone."""
    rates = np.linalg.solve(masses(sizes, state[1]), state[2:])
    kinetic, potential = energies(sizes, rates[0], state[1] + 1e-30j, rates[1])
    constant = sizes["motor_constant_n_m_per_a"]
    torque = constant * (voltage - constant * rates[0]) / sizes["resistance_ohm"]
    return (
        *rates,
        torque - sizes["arm_damping_n_m_s"] * rates[0],
        (kinetic - potential).imag / 1e-30 - sizes["pole_damping_n_m_s"] * rates[1],
    )


def masses(sizes, pole):
    arm, alone, both = (energies(sizes, a, pole, p)[0] for a, p in [(1, 0), (0, 1), (1, 1)])
    return np.array([[2 * arm, both - arm - alone], [both - arm - alone, 2 * alone]])


@pytest.mark.parametrize("sizes", [DESK_TOP, GEARED], ids=["desk-top", "geared"])
def test_it_follows_scipys_integrator_through_a_full_swing(sizes):
    voltages = np.random.default_rng(0).uniform(-4, 4, 10).repeat(6)
    state, expected = [0, 0.3, 0, 0], []
    for voltage in voltages:
        state = solve_ivp(
            hamiltons_equations, (0, 0.01), state, args=(sizes, voltage), rtol=1e-9, atol=1e-12
        ).y[:, -1]
        expected.append(state[:2])
    ours = states(voltages, sizes | {"start_pole_rad": 0.3})[1:, ::2]
    assert ours == pytest.approx(np.array(expected), abs=1e-3)
    assert np.abs(ours[:, 1]).max() > np.pi


def test_energy_and_angular_momentum_are_kept_without_losses():
    lossless = {"resistance_ohm": 1e12, "arm_damping_n_m_s": 0, "pole_damping_n_m_s": 0}
    _, arm_rate, pole, pole_rate = states([0] * 500, lossless | {"start_pole_rad": 0.5}).T
    kinetic, potential = energies(DESK_TOP, arm_rate, pole, pole_rate)
    assert np.ptp(kinetic + potential) < 0.002 * np.ptp(potential)
    of_arm, of_pole = masses(DESK_TOP, pole)[0] * [arm_rate, pole_rate]
    assert np.abs(of_arm + of_pole).max() < 0.002 * np.abs(of_arm).max()
    assert pole.max() > 5  # it swung through the bottom and up again


def test_upright_is_unstable_and_a_push_raises_both_angles():
    assert states([0] * 20, {"start_pole_rad": 0.01})[-1, 2] > 0.03
    assert (states([4], {"start_pole_rad": 0})[1] > 0).all()
