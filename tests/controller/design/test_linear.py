import numpy as np
import pytest
from scipy.signal import cont2discrete, dlsim

from rigloop.controller import Command, Interface, Signal
from rigloop.controller.design.identification import Recording, identify
from rigloop.controller.design.linear import LinearLaw, LinearModel, design_lqr
from rigloop.controller.design.pi import tune_pi
from rigloop.controller.interface.cost import Cost

INTERFACE = Interface(
    period_s=1,
    signals=[Signal(name="x", range=(-2, 2))],
    command=Command(name="u", range=(-3, 3), safe=0),
)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_a_delayed_lqr_is_the_scalar_closed_form_on_the_predicted_state(delay):
    a, b, q, r = 1.1, 0.5, 4.0, 0.25
    cost = Cost(terms=[{"of": "x", "weight": q}, {"of": "u", "weight": r}])
    law = design_lqr(INTERFACE, cost, LinearModel(["x"], np.array([[a]]), np.array([b]), delay))
    value = max(np.roots([b * b, r - a * a * r - q * b * b, -q * r]))
    gain = -a * b * value / (r + b * b * value)
    predictor = [a**delay, *(b * a**age for age in reversed(range(delay)))]
    assert [*law.gains.values()] == pytest.approx(gain * np.array(predictor), rel=1e-6)

    policy, sent = law.policy(), [0.0] * delay
    for x in np.random.default_rng(0).uniform(-0.3, 0.3, 8):
        expected = np.clip(gain * np.dot(predictor, [x, *sent[len(sent) - delay :]]), -3, 3)
        sent.append(policy.step([x]))
        assert sent[-1] == pytest.approx(expected, abs=0.002)


def test_a_law_takes_the_nearest_level():
    interface = INTERFACE.replaced(command=Command(name="u", levels=(-1, 0, 1), safe=0))
    policy = LinearLaw(interface, {"x": 1.0}).policy()
    assert [policy.step([x]) for x in (-0.6, -0.4, 0.4, 0.6)] == [-1, 0, 0, 1]


@pytest.mark.parametrize("delay", [0, 1, 2])
def test_a_fit_finds_the_dynamics_and_the_delay_through_sensor_steps_and_offsets(delay):
    rates = np.array([[0, 1], [-0.02, -0.05]]), np.array([[0], [0.03]]), [[1, 0]], [[0]]
    system = cont2discrete(tuple(map(np.array, rates)), 1)
    rng, recordings = np.random.default_rng(delay), []
    for _ in range(6):
        commands = np.repeat(rng.uniform(-1, 1, 50), 3)
        outputs = dlsim(system, np.pad(commands, (delay, 0))[:150])[1] + rng.uniform(-0.2, 0.2)
        recordings.append(Recording(np.round(outputs / 0.02) * 0.02, commands))
    fit = identify(recordings, [0], max_delay=3)
    assert fit.delay == delay
    assert fit.transition == pytest.approx(system[0], abs=0.002)
    assert fit.drive == pytest.approx(system[1].ravel(), rel=0.03)
    assert fit.noise[0] == pytest.approx(0.02 / np.sqrt(12), rel=0.15)


def test_too_little_gives_no_fit():
    assert identify([Recording(np.zeros((5, 1)), np.zeros(5))], [], 1) is None


def test_pi_tuning_follows_skogestads_rule():
    time_s = np.arange(50) * 0.1
    delay_s = 0.4 + 0.1
    expected = -1 / (2 * 3 * delay_s), -1 / (2 * 3 * delay_s) / (8 * delay_s)
    assert tune_pi(-3 * np.maximum(time_s - 0.4, 0), 0.1) == pytest.approx(expected)
