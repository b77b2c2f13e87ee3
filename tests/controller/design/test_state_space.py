import control
import numpy as np
import pytest
from scipy import signal as scipy_signal

from rigloop.controller import (
    Command,
    InputError,
    Interface,
    Policy,
    Reference,
    Signal,
    pid,
    state_space,
)

PERIOD_S = 0.01
LEVEL = Signal(name="level", range=(-2, 2))
PUMP = Command(name="pump", range=(-10, 10), safe=0)
ONE = Interface(period_s=PERIOD_S, signals=[LEVEL], command=PUMP)
SERVO = ONE.replaced(references=[Reference(name="target", of="level", range=(-1.5, 1.5))])
TWO = SERVO.replaced(
    signals=[LEVEL, Signal(name="heat", range=(0, 100))],
    commands=[PUMP, Command(name="heater", range=(0, 100), safe=0)],
)
TABLE = Interface(
    period_s=PERIOD_S,
    signals=[Signal(name="bearing", wrap=360)],
    references=[Reference(name="target", of="bearing", range=(-180, 180))],
    command=PUMP,
)


def samples_for(interface, steps=6000, seed=0):
    """Steps, sines and noise, which do not fall on counts."""
    random, time = np.random.default_rng(seed), np.arange(steps)[:, None]
    low, high = np.array([interface.span(item.name) for item in interface.observed]).T
    moves = 0.4 * np.repeat(random.uniform(-1, 1, (steps // 500, len(low))), 500, axis=0)
    moves += 0.4 * np.sin(time * random.uniform(0.002, 0.1, len(low)))
    moves += 0.1 * random.uniform(-1, 1, moves.shape)
    return (low + high) / 2 + moves * (high - low) / 2


def strays(policy, system, samples):
    """From SciPy's answer, as a fraction of the span."""
    low, high = np.array([command.span for command in policy.interface.commands]).T
    exact = scipy_signal.dlsim((*system, PERIOD_S), samples)[1]
    assert np.mean((low < exact) & (exact < high)) > 0.1
    given = np.reshape([policy.step(sample) for sample in samples], exact.shape)
    return np.max(np.abs(given - np.clip(exact, low, high)) / (high - low))


def turning(radius, angle):
    return radius * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@pytest.mark.parametrize(
    "system",
    [
        ([[0.999]], [[0.001]], [[20.0]], [[1.0]]),
        ([[0.99999]], [[1e-5]], [[300.0]], [[0.0]]),
        ([[-0.95]], [[1.0]], [[0.5]], [[2.0]]),
        ([[1.0]], [[PERIOD_S]], [[1.5]], [[3.0]]),
        (turning(0.999, 0.05), [[0.01], [0.0]], [[2.0, 1.0]], [[0.0]]),
        (turning(0.98, 3.1), [[0.1], [0.0]], [[2.0, 1.0]], [[4.0]]),
        ([[0.999, 0.001], [0, 0.999]], [[0.0], [0.001]], [[30.0, 0.0]], [[0.0]]),
        (np.eye(8, k=-1), np.eye(8, 1), np.ones((1, 8)), [[0.5]]),
        ([[0.8]], [[0.2]], [[-60.0]], [[65.0]]),
    ],
    ids=["slow", "slower", "flips", "sums", "rings", "buzzes", "double", "average", "lead"],
)
def test_it_follows_the_floating_point_system(system):
    assert strays(state_space(ONE, *system), system, samples_for(ONE)) < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_it_follows_a_dense_system_with_several_commands(seed, tmp_path):
    random = np.random.default_rng(seed)
    basis, poles = random.normal(size=(5, 5)), np.array([0.999, 0.99, 0.9, 0.5, -0.3])
    A = basis @ np.diag(poles) @ np.linalg.inv(basis)
    B = basis @ (random.normal(size=(5, 3)) * (1 - poles[:, None]) / [2, 100, 2])
    C, D = random.normal(size=(2, 5)) * [[2], [10]], [[2, 0, -1], [0, 0.5, 3]]
    state_space(TWO, A, B, C, D).save(tmp_path / "own.policy")
    assert strays(Policy.load(tmp_path / "own.policy"), (A, B, C, D), samples_for(TWO)) < 1e-3


def test_an_observer_is_fed_the_commands_really_sent():
    A, B, C, D, E = [[0.9]], [[0.05]], [[30.0]], [[2.0]], [[0.02]]  # A + E C is unstable
    policy, state = state_space(ONE, A, B, C, D, E), 0.0
    for (level,) in samples_for(ONE):
        sent = policy.step([level])
        assert sent == pytest.approx(np.clip(30 * state + 2 * level, -10, 10), abs=0.02)
        state = 0.9 * state + 0.05 * level + 0.02 * sent


def test_with_a_trim_it_works_in_deviations():
    policy = state_space(TWO, [], [], [], [[0, 0, 0], [0, -2, 0]], trim={"heat": 60, "heater": 40})
    assert policy.step([0, 55, 0]) == pytest.approx([0, 50], abs=0.02)


@pytest.mark.parametrize(
    "system",
    [
        control.tf([4, 8], [1, 20]),
        control.ss(control.tf([4, 8], [1, 20])),
        control.c2d(control.tf([4, 8], [1, 20]), PERIOD_S, "tustin"),
        scipy_signal.lti([4, 8], [1, 20]),
        scipy_signal.lti([-2], [-20], 4),
        scipy_signal.lti([4, 8], [1, 20]).to_discrete(PERIOD_S, "bilinear"),
    ],
)
def test_a_system_of_one_input_acts_on_the_error(system):
    exact = control.ss(control.c2d(control.tf([4, 8], [1, 20]), PERIOD_S, "tustin"))
    matrices = exact.A, exact.B @ [[-1, 1]], exact.C, exact.D @ [[-1, 1]]
    assert strays(state_space(SERVO, system), matrices, samples_for(SERVO)) < 1e-3


def test_a_reference_has_its_signals_trim_unless_it_is_given_one():
    gain, trim = control.tf([2], [1]), {"level": 1, "pump": 3}
    assert state_space(SERVO, gain, trim=trim).step([1, 1.5]) == pytest.approx(4, abs=0.02)
    policy = state_space(SERVO, gain, trim=trim | {"target": 1.5})
    assert policy.step([1, 1.5]) == pytest.approx(3, abs=0.02)


@pytest.mark.parametrize("bearing", [185, -175, 545])
def test_the_trim_of_an_angle_may_be_in_any_turn(bearing):
    policy = state_space(TABLE, control.tf([0.1], [1]), trim={"bearing": bearing, "target": -175})
    assert policy.step([175, -165]) == pytest.approx(2, abs=0.02)


def test_a_system_of_the_wrong_size_is_told_its_inputs_and_outputs():
    with pytest.raises(InputError, match=r"1 output.* pump, heater, .* each of target - level$"):
        state_space(TWO, control.tf([1], [1, 1]))


def test_a_task_is_not_taken_for_its_interface():
    for make in (state_space, pid):
        with pytest.raises(InputError, match=r"load_task\(...\).interface, not a str"):
            make("servo.toml", 1)  # type: ignore[arg-type]


def test_an_angle_is_filtered_across_its_seam():
    system = [[0.8]], [[0.2, 0]], [[0.5]], [[-0.6, 0.1]]  # on the error, and a rate of the angle
    bearing = 100 + 0.3 * np.arange(3000)
    samples = np.column_stack([bearing, bearing + 20 * np.sin(bearing / 50)])
    policy = state_space(TABLE, *system)
    exact = scipy_signal.dlsim((*system, PERIOD_S), samples)[1][:, 0].clip(-10, 10)
    given = [policy.step(sample) for sample in (samples + 180) % 360 - 180]
    assert given == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    ("system", "reason"),
    [
        (([[1.01]], [[1]], [[1]], 0), "unstable by itself, with a pole of size 1.01"),
        (([], [], [], [[1e4]]), "level is read in steps of 0.000122"),
        (([[0.5]], [[1, 2]], [[1]], 0), "B is 1 by 2, but must be 1 by 1: a row for each state"),
        (([[0.5, 0]], [[1]], [[1]], 0), "A is 1 by 2"),
        (
            ([[0.5]], [[1]], [[1], [2]], 0),
            "C is 2 by 1, but must be 1 by 1: a row for each of pump",
        ),
        (([[np.nan]], [[1]], [[1]], 0), "A holds a number that is not finite"),
        (([[0.5j]], [[1]], [[1]], 0), "A should be real numbers"),
        (([[0.5]], [[1]], [[1]]), "D should be real numbers"),
        (([[0.5]],), "give A, B, C and D"),
        ((control.tf([1, 1], [1]),), "no state-space form"),
        ((control.frd([1, 2], [1, 2]),), "no state-space form"),
        ((control.tf([1], [1, -0.5], 0.1),), "period is 0.1 s, but the task's 0.01 s"),
    ],
)
def test_what_it_cannot_follow_is_refused_with_the_reason(system, reason):
    with pytest.raises(InputError, match=reason):
        state_space(ONE, *system)
