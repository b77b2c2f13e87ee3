import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import null_space
from scipy.stats import chi2, ncx2

from rigloop.controller import InputError
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.sim import load_task
from rigloop.sim.scheduling.plants.radar import Radar, beam, motion
from tests.helpers import edited_task, in_one_lane

# The thesis's Table 6.6: its discrete heuristic on the routes A1, A2, ..., D4.
THESIS = [39.52, 38.84, 35.04, 38.33, 43.9, 45.44, 40.79, 45.02]
THESIS += [47.84, 49.2, 42.64, 45.65, 43.5, 43.68, 38.91, 41]


@pytest.fixture(scope="module")
def task():
    return load_task("radar")


def radar_after(task, duration_s, episode=0):
    simulator = task.simulator(0, duration_s=duration_s)
    simulator.run(in_one_lane(task.baseline.agent), 1, episode)
    return Radar.at(simulator.plant.memory)


def differences(function, state, nudges):
    columns = [(function(state + d) - function(state - d)) / (2 * d.sum()) for d in np.diag(nudges)]
    return np.transpose(columns)


def rates(radar, state):
    motion.linearise(radar.motion, state)
    return radar.motion.rates.copy()


@pytest.mark.parametrize(("time_s", "tolerance"), [(1, 1e-5), (15, 1e-5), (21, 1e-2)])
def test_the_motions_jacobian_is_its_finite_difference(task, time_s, tolerance):
    """Low down, the speed of sound depends on an altitude that is taken to grow along n."""
    radar = radar_after(task, time_s)
    state = radar.truth.copy()
    expected = differences(lambda x: rates(radar, x), state, [30] * 3 + [0.1] * 3 + [1e-9])
    rates(radar, state)
    for rows in (slice(0, 3), slice(3, 6), slice(6, 7)):
        for columns in (slice(0, 3), slice(3, 6), slice(6, 7)):
            ours, block = radar.motion.jacobian[rows, columns], expected[rows, columns]
            is_rough = (rows.start, columns.start) == (6, 0)
            assert (
                np.abs(ours - block).max() <= (tolerance if is_rough else 1e-5) * abs(block).max()
            )


def test_the_sights_jacobian_is_its_finite_difference():
    position, ours = np.array([-9e4, 2e4, 3e5]), np.zeros((3, 7))
    beam.sight_jacobian(tuple(position), ours)
    expected = differences(lambda x: np.array(beam.sight(tuple(x))), position, [1.0] * 3)
    np.testing.assert_allclose(ours[:, :3], expected, rtol=1e-7)


def test_without_air_the_motion_keeps_its_energy_and_follows_scipy(task):
    radar = radar_after(task, 0.05)
    start, site, pole = radar.truth * [1, 1, 1, 1, 1, 1, 0], radar.motion.site, radar.motion.pole

    def jacobi_energy(state):
        position = state[:3] + site
        spin = 7.292115e-5 * np.cross(pole, position)
        return (state[3:6] @ state[3:6] - spin @ spin) / 2 - 1.40764418e16 / np.linalg.norm(
            position
        )

    state = start.copy()
    for _ in range(200):
        motion.advance(radar.motion, state, 0.05)
    exact = solve_ivp(lambda _, x: rates(radar, x), (0, 10), start, rtol=1e-11, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(state, exact, atol=1e-3)
    assert jacobi_energy(state) == pytest.approx(jacobi_energy(start), rel=1e-9)
    assert motion.vertical(radar.motion, np.zeros(7))[2] == pytest.approx(0, abs=1e-3)


def test_detection_is_marcums_function():
    for received in (0, 0.01, 0.25, 0.5, 1, 1.33, 2, 3.99, 4.01, 1e4):
        expected = ncx2.sf(-2 * np.log(1e-6), 2, 2 * 18.0526 * received)
        assert beam.detection_chance(float(received)) == pytest.approx(expected, abs=1e-10)
    assert beam.detection_chance(1.0) == pytest.approx(0.8, abs=1e-4)


def test_the_error_sizes_are_numpys_eigenvalues():
    rng = np.random.default_rng(0)
    for root in [*rng.normal(size=(20, 7, 7)), np.eye(7)]:
        covariance, position = root @ root.T, rng.uniform(1, 9, 3)
        plane, block = null_space(position[np.newaxis]), covariance[:3, :3]
        across = np.linalg.eigvalsh(plane.T @ block @ plane)[-1] ** 0.5
        assert beam.position_error(covariance) == pytest.approx(
            np.linalg.eigvalsh(block)[-1] ** 0.5
        )
        assert beam.pointing_error(tuple(position), covariance) == pytest.approx(
            across * position[2] / (position @ position)
        )


@pytest.mark.parametrize("time_s", [5, 21])
def test_the_filters_position_errors_are_as_large_as_it_says(task, time_s):
    simulator, total, runs = task.simulator(1, duration_s=time_s), 0, 320
    radar = Radar.at(simulator.plant.memory)
    for episode in range(runs):
        simulator.run(in_one_lane(task.baseline.agent), 1, episode)
        error = (radar.truth - radar.kalman.state)[:3]
        total += error @ np.linalg.solve(radar.kalman.covariance[:3, :3], error)
    assert 0.001 < chi2.cdf(total, 3 * runs) < 0.999


def test_the_heuristic_spends_what_the_thesis_found(task):
    outcomes = task.simulator(0).run(task.baseline.agent, 3200)
    pulses = outcomes.tallies["energy_spent"]
    assert pulses.mean() == pytest.approx(40.4, abs=0.3)
    assert np.corrcoef(pulses.reshape(-1, 16).mean(axis=0), THESIS)[0, 1] >= 0.97
    assert outcomes.steps.mean() == pytest.approx(448, abs=1)
    is_clean = (outcomes.tallies["lost_tracks"] == 0) & (outcomes.tallies["failed_hand_offs"] == 0)
    assert np.array_equal(outcomes.cost == pulses, is_clean)


def test_both_tasks_have_the_same_baseline_and_the_continuous_heuristic_spends_half(task):
    continuous = load_task("radar-continuous")
    costs = [item.simulator(0).run(item.baseline.agent, 64).cost for item in (task, continuous)]
    np.testing.assert_allclose(*costs)
    other = edited_task("radar-continuous", "[baseline]", "[baseline]\ncontinuous = true")
    energy = other.simulator(0).run(other.baseline.agent, 640).mean_tallies["energy_spent"]
    assert energy == pytest.approx(19.67, abs=0.3)


def test_every_policy_meets_the_same_flight_and_a_silent_radar_pays_both_penalties(task):
    simulator, ends = task.simulator(0, duration_s=15), []
    for energy in (0, 1):
        simulator.run(in_one_lane(schedule_agent([energy])), 1)
        ends.append(Radar.at(simulator.plant.memory).truth.tolist())
    assert ends[0] == ends[1]
    trace = task.simulator(0).trace(schedule_agent([0]))
    assert trace.costs.sum() == 100 * (trace.signals[:, 0] > 1).sum() + 1000
    assert not trace.failed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("15, 16]", "15, 17]", "route is 17, but routes_mi has 16 rows"),
        ("[0, 70, 10, 4]", "[0, 70, 0, 70]", "its own target"),
        ("lost_tracks =", "lost_track =", "did you mean 'lost_tracks'"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        edited_task("radar", old, new)
