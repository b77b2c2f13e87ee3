import numpy as np
import pytest
from scipy.signal import cont2discrete, dlsim

from rigloop.controller.design import Recording, identify, one_blas_thread


@pytest.fixture(autouse=True)
def _one_thread():
    with one_blas_thread():
        yield


def sampled(A, B, C):
    return cont2discrete((np.array(A), np.array(B), np.array(C), np.zeros((len(C), len(B[0])))), 1)


def recordings_of(system, delays, step):
    """Through sensors with steps, and with another offset in each episode."""
    random, recordings = np.random.default_rng(sum(delays)), []
    for _ in range(6):
        commands = np.repeat(random.uniform(-1, 1, (len(delays), 50)), 3, axis=1)
        acting = [np.pad(u, (delay, 0))[:150] for u, delay in zip(commands, delays, strict=True)]
        outputs = dlsim(system, np.transpose(acting))[1] + random.uniform(-0.2, 0.2)
        recordings.append(Recording(np.round(outputs / step) * step, commands.T))
    return recordings


@pytest.mark.parametrize("delay", [0, 1, 2, 5])
def test_it_finds_the_order_the_dynamics_and_the_delay(delay):
    system = sampled([[0, 1], [-0.02, -0.05]], [[0], [0.03]], [[1, 0]])
    model = identify(recordings_of(system, [delay], 0.02), max_delay=3)
    assert model.delays == (delay,)
    assert pytest.approx(system[0], abs=0.005) == model.A
    assert pytest.approx(system[1], rel=0.03) == model.B
    assert model.noises[0] == pytest.approx(0.02 / np.sqrt(12), rel=0.15)


def test_each_command_has_a_delay_of_its_own_and_a_fast_lag_is_of_first_order():
    system = sampled([[-1.2, 0.3], [0.02, -0.05]], [[0.8, 0.1], [0, 0.04]], np.eye(2))
    model = identify(recordings_of(system, [0, 2], 0.005), max_delay=3)
    assert model.delays == (0, 2)
    assert pytest.approx(system[0], abs=0.005) == model.A
    assert pytest.approx(system[1], abs=0.005) == model.B


def test_too_little_gives_no_fit():
    assert identify([Recording(np.zeros((5, 1)), np.zeros((5, 1)))], 1) is None
