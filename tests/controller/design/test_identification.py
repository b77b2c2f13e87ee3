import numpy as np
import pytest
from scipy.signal import cont2discrete, tf2ss

from rigloop.controller.design import Recording, identify, one_blas_thread


@pytest.fixture(autouse=True)
def _one_thread():
    with one_blas_thread():
        yield


def sampled(A, B, C, _=None):
    A, B, C = map(np.array, (A, B, C))
    return cont2discrete((A, B, C, np.zeros((len(C), B.shape[1]))), 1)[:3]


def recording_of(system, delays, random, noise=0.002, feedback=0, gain=1, friction=0, steps=200):
    """Under dither and a constant load. `feedback` is of the state, and friction of its second."""
    (A, B, C), count = system, len(delays)
    dither = np.repeat(random.uniform(-1, 1, (steps, count)), 4, axis=0)
    state, load = np.zeros(len(A)), random.uniform(-0.05, 0.05, count)
    outputs, sent = np.zeros((steps, len(C))), np.zeros((steps + max(delays), count))
    for step in range(steps):
        outputs[step] = C @ state + noise * random.standard_normal(len(C))
        sent[step] = dither[step] - np.sum(feedback * state)
        acting = sent[step - np.array(delays), range(count)]
        state = A @ state + B @ (gain * acting + load - friction * np.sign(state[:2][-1]))
    return Recording(outputs, sent[:steps])


def recordings_of(system, delays, **options):
    random = np.random.default_rng(sum(delays))
    return [recording_of(system, delays, random, **options) for _ in range(5)]


def assert_same_response(model, system, tolerance=0.05):
    """Whatever the coordinates of the hidden states."""
    (A, B, C), ours = system, model.mean
    for z in np.exp([0.05j, 0.15j, 0.4j]):
        true = C @ np.linalg.solve(z * np.eye(len(A)) - A, B)
        found = np.linalg.solve(z * np.eye(len(ours.A)) - ours.A, ours.B)[: len(C)]
        assert np.linalg.norm(found - true) < tolerance * np.linalg.norm(true)


@pytest.mark.parametrize(
    ("zeros", "poles", "delay"),
    [
        ([0.03], [1, 0.05, 0.02], 0),
        ([0.03], [1, 0.05, 0.02], 5),
        ([0.004], np.poly([-0.02, -0.12]), 15),
        ([0.05], [1, 0.05], 40),
        ([0.001], np.poly([0, -0.05, -0.2]), 2),
        ([-0.1, 0.01], np.poly([-0.05, -0.2]), 2),
        ([0.0008], np.polymul([1, 0.1, 0], [1, 0.03, 0.09]), 1),
    ],
    ids=["prompt", "late", "dead time", "longer", "hidden lag", "inverse response", "flexible"],
)
def test_it_finds_the_order_the_response_the_delay_and_the_noise(zeros, poles, delay):
    system = sampled(*tf2ss(zeros, poles))
    model = identify(recordings_of(system, [delay]), max_delay=3)
    assert (model.orders, model.delays) == ((len(poles) - 1,), (delay,))
    assert_same_response(model, system)
    assert model.noises[0] == pytest.approx(0.002, rel=0.1)
    assert not model.mean.frictions.any()


def test_each_command_has_a_delay_of_its_own_and_a_fast_lag_is_of_first_order():
    system = sampled([[-1.2, 0.3], [0.02, -0.05]], [[0.8, 0.1], [0, 0.04]], np.eye(2))
    model = identify(recordings_of(system, [0, 7]), max_delay=3)
    assert (model.orders, model.delays) == ((1, 1), (0, 7))
    assert pytest.approx(system[0], abs=0.005) == model.mean.A
    assert pytest.approx(system[1], abs=0.005) == model.mean.B


def test_feedback_does_not_bias_the_fit_of_an_unstable_plant():
    system = sampled([[0, 1], [0.01, 0]], [[0], [0.01]], [[1, 0]])
    model = identify(recordings_of(system, [1], feedback=np.array([4, 25]), noise=0.01), 3)
    assert (model.orders, model.delays) == ((2,), (1,))
    assert max(np.linalg.eigvals(model.mean.A)) == pytest.approx(np.exp(0.1), abs=0.003)
    assert_same_response(model, system)


def test_it_finds_each_episodes_gain_and_the_dry_friction():
    system, random = (
        sampled([[0, 1], [0, -0.05]], [[0], [0.002]], [[1, 0]]),
        np.random.default_rng(0),
    )
    gains, options = np.linspace(0.7, 1.3, 6), {"friction": 0.1, "noise": 3e-4}
    model = identify([recording_of(system, [1], random, gain=g, **options) for g in gains], 3)
    assert model.orders == (2,)
    assert model.episodes.B[:, 0, 0] / system[1][0, 0] == pytest.approx(gains, rel=0.04)
    assert model.mean.frictions[0, 0] == pytest.approx(-0.1, rel=0.2)


def test_too_little_gives_no_fit():
    assert identify([Recording(np.zeros((5, 1)), np.zeros((5, 1)))], 1) is None
