import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from scipy.linalg import block_diag, solve_discrete_are

from rigloop.controller import Command, Interface, Reference, Signal
from rigloop.controller.design import LinearPlant, Lqg, LqgWeights, one_blas_thread
from rigloop.controller.design.lqr import lqr
from rigloop.controller.design.start_up import stage_starts, transient_gains
from rigloop.controller.interface import Cost


@pytest.fixture(autouse=True)
def _one_thread():
    with one_blas_thread():
        yield


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_a_delayed_lqr_is_the_scalar_closed_form_on_the_predicted_state(delay):
    a, b, q, r = 1.1, 0.5, 4.0, 0.25
    K, G = lqr(*np.reshape([a, b, q, r], (4, 1, 1)), [delay])
    value = max(np.roots([b * b, r - a * a * r - q * b * b, -q * r]))
    gain = -a * b * value / (r + b * b * value)
    predictor = np.array([a**delay, *(b * a**age for age in range(delay))])
    assert np.append(K, G) == pytest.approx(gain * predictor, rel=1e-5)


@pytest.mark.parametrize("delays", [(0, 2), (3, 1), (2, 2)])
def test_unequal_delays_give_scipys_lqr_for_the_state_with_every_command_on_its_way(delays):
    random, size = np.random.default_rng(1), 3 + 2 * max(delays)
    A, B, R = random.normal(0, 0.6, (3, 3)), random.normal(size=(3, 2)), np.diag([0.5, 2])
    stepping = np.zeros((size, size + 2))  # over x, u[k-1], u[k-2], ... and then u[k]
    stepping[:3, :3], stepping[3:5, size:], stepping[5:, 3 : size - 2] = (
        A,
        np.eye(2),
        np.eye(size - 5),
    )
    for index, delay in enumerate(delays):
        stepping[:3, index + (1 + 2 * delay if delay else size)] = B[:, index]
    F, H = np.hsplit(stepping, [size])
    P = solve_discrete_are(F, H, block_diag(np.eye(3), np.zeros((size - 3,) * 2)), R)
    gains = -np.linalg.solve(R + H.T @ P @ H, H.T @ P @ F)
    assert np.hstack(lqr(A, B, np.eye(3), R, delays)) == pytest.approx(gains, abs=1e-5)


def test_the_start_up_gains_are_those_of_filterpys_kalman_filter():
    A, C = np.array([[1, 0.1, 0], [0.2, 0.9, 0.1], [0, 0, 1]]), np.array([[1.0, 0, 0], [0, 1, 1]])
    W, V, first = np.diag([1e-6, 1e-5, 1e-8]), np.diag([1e-2, 1e-1]), np.diag([1.0, 4.0, 0.5])
    kalman, gains = KalmanFilter(3, 2), []
    kalman.F, kalman.H, kalman.Q, kalman.R, kalman.P = A, C, W, V, first.copy()
    for _ in range(20_000):
        kalman.update(np.zeros(2))
        gains.append(kalman.K)
        kalman.predict()
    starts = stage_starts(100)
    assert starts == [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 100]
    middles = np.array([1, 2, 3, 4, 6, 9, 13, 19, 27, 39, 55, 79, 97])
    found = transient_gains(A, C, V, solve_discrete_are(A.T, C.T, W, V), first, starts)
    assert found == pytest.approx(np.array(gains)[middles - 1] - gains[-1], abs=1e-7)


def responses(command, target, load, **weights):
    """Of x = 0.95 x + 0.05 (u + load), two samples late."""
    interface = Interface(
        period_s=1,
        signals=[Signal(name="x", range=(-2, 2))],
        references=[Reference(name="target", of="x", range=(-1, 1))],
        command=command,
    )
    A, B, C, starts = np.reshape([0.95, 0.05, 1, 0.1], (4, 1, 1))
    plant = LinearPlant(A, B, C, [2], {}, np.array([0.01]), np.zeros(1), starts)
    lqg = Lqg(interface, Cost(terms=[{"of": "x", "minus": "target"}]), plant)
    policy = lqg.controller(LqgWeights(**weights or {"load_drift": 1})).policy(0.01)
    states, sent = [0.0], [0.0, 0.0]
    for _ in range(400):
        sent.append(policy.step([states[-1], target]))
        states.append(0.95 * states[-1] + 0.05 * (sent[-3] + load))
    return np.array(states), np.array(sent)


def test_an_unknown_load_leaves_no_steady_error():
    states, sent = responses(Command(name="u", range=(-3, 3), safe=0), 0.5, -0.8)
    assert (states[-1], sent[-1]) == pytest.approx((0.5, 1.3), abs=0.005)


def test_start_up_gains_find_a_load_that_a_quiet_filter_is_slow_to():
    command, quiet = Command(name="u", range=(-3, 3), safe=0), {"load_drift": 0.001}
    slow, quick = (
        responses(command, 0.5, -0.8, **quiet, first_load=0.3, start_up_steps=steps)[0]
        for steps in (0, 100)
    )
    assert abs(slow[60:] - 0.5).min() > 0.05
    assert quick[60:] == pytest.approx(0.5, abs=0.005)


def test_the_observer_knows_of_saturation_so_nothing_winds_up():
    states, sent = responses(Command(name="u", range=(-1, 1), safe=0), 0.9, 0)
    assert (sent == 1).sum() > 30
    assert states.max() == pytest.approx(0.9, abs=0.005)


def test_a_command_takes_the_nearest_level():
    command = Command(name="u", levels=(-1, 0, 1), safe=0)
    assert [responses(command, target, 0)[1][2] for target in (-1, -0.01, 0.01, 1)] == [-1, 0, 0, 1]
