import numpy as np
import pytest
from scipy.integrate import solve_ivp

from rigloop.controller.jit import Random
from rigloop.sim import load_task

SPEED_40_MPH = 17.8816
RPM = [900, 1250, 1500, 1900, 2500, 3000, 3500, 4000, 4500, 4800]
TORQUE = [120, 180, 235, 285, 285, 272, 252, 229, 170, 0]
GEARING = np.array([3.665, 1.999, 1.407, 1, 0.742]) * 3.09 / 0.31


def drive(pedals, **parameters):
    """Speed and gear every 0.1 s, from the start."""
    paper = {"mass_kg": 1500, "set_speed_m_s": SPEED_40_MPH, "grade_deg": 0, "grade_step_deg": 0}
    fixed = {"grade_step_share": 1, "holding_pedal": 1}
    plant = load_task("cruise").simulator(0, plant=paper | fixed | parameters).plant
    rows = np.empty((len(pedals) + 1, 3))
    plant.reset(plant.memory, Random(), rows[0])
    for pedal, row in zip(pedals, rows[1:], strict=True):
        plant.step(plant.memory, Random(), np.array([pedal], float), row)
    return rows[:, 0], rows[:, 2].astype(int)


def resistance(speed, grade_deg):
    grade = np.radians(grade_deg)
    return 0.39 * speed**2 + 1500 * 9.81 * (0.012 * np.cos(grade) + np.sin(grade))


def test_forty_mph_on_ten_degrees_takes_0_649_in_second_gear():
    (slower, gear), (faster, _) = (drive([pedal] * 600, grade_deg=10) for pedal in (0.6485, 0.6495))
    assert set(gear) == {2}
    assert slower[-1] < SPEED_40_MPH < faster[-1]


@pytest.mark.parametrize(("pedal", "grade_deg", "gear"), [(0.7, 10, 2), (0.55, 10, 2), (0.1, 0, 4)])
def test_it_follows_scipys_integrator_within_a_gear(pedal, grade_deg, gear):
    gearing = GEARING[gear - 1]

    def derivatives(time, state):
        speed, unboosted, boost = state
        demand = pedal * np.interp(speed * gearing * 30 / np.pi, RPM, TORQUE) - 20 * (1 - pedal)
        gap = max(demand - 120, 0) - boost
        force = 0.9 * gearing * (unboosted + boost) - resistance(speed, grade_deg)
        lags = (min(demand, 120) - unboosted) / 0.1, gap / (0.8 if gap > 0 else 0.2)
        return force / (1540 + 0.2 * gearing**2), *lags

    torque = resistance(SPEED_40_MPH, grade_deg) / (0.9 * gearing)
    start = SPEED_40_MPH, min(torque, 120), max(torque - 120, 0)
    expected = solve_ivp(derivatives, (0, 10), start, t_eval=np.linspace(0, 10, 101), rtol=1e-9).y[
        0
    ]
    speed, gears = drive([pedal] * 100, grade_deg=grade_deg)
    assert set(gears) == {gear}
    assert abs(expected[-1] - expected[0]) > 0.5
    assert speed == pytest.approx(expected, abs=0.005)


def test_it_shifts_up_at_the_scheduled_engine_speed_with_a_torque_cut():
    speed, gear = drive([0.4] * 600, set_speed_m_s=4, grade_deg=2)
    shifts = np.flatnonzero(np.diff(gear))[-2:]
    assert np.diff(gear)[shifts].tolist() == [1, 1]
    for shift in shifts:
        rpm = speed[shift] * GEARING[gear[shift] - 1] * 30 / np.pi
        assert rpm == pytest.approx(1900 + 4500 * 0.4, abs=30)
        acceleration = np.diff(speed)
        assert acceleration[shift + 1] < 0.6 * acceleration[shift + 6]


def test_it_kicks_down_a_gear_at_a_time_a_second_apart():
    _, gear = drive([0.7] * 30)
    assert [gear[0], gear[-1]] == [4, 2]
    assert np.diff(np.flatnonzero(np.diff(gear))).tolist() == [10]


def test_the_grade_steps_at_its_time():
    level, _ = drive([0.19] * 60)
    hill, _ = drive([0.19] * 60, grade_step_deg=10, step_time_s=5)
    assert (hill[:51] == level[:51]).all()
    extra_n = resistance(0, 10) - resistance(0, 0)
    assert level[51] - hill[51] == pytest.approx(
        0.1 * extra_n / (1540 + 0.2 * GEARING[3] ** 2), 0.01
    )


@pytest.mark.parametrize("speed", [17.0, 26.0, 31.0])
def test_a_step_is_cut_to_the_grade_that_the_pedal_just_holds(speed):
    hill = {"grade_step_deg": 20, "step_time_s": 0, "holding_pedal": 0.7, "set_speed_m_s": speed}
    assert drive([0.7] * 6000, **hill)[0][-1] == pytest.approx(speed, abs=0.05)
    assert drive([0.7] * 600, **hill | {"grade_step_share": 0.9})[0][-1] > speed


def test_it_never_rolls_backwards():
    assert drive([0] * 300, grade_deg=10)[0].min() == 0
