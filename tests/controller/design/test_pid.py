import numpy as np
import pytest

from rigloop.controller import Command, InputError, Interface, Reference, Signal, pid
from rigloop.controller.design import tune_pi
from tests.controller.design.test_state_space import (
    ONE,
    PERIOD_S,
    SERVO,
    TABLE,
    TWO,
    samples_for,
)

HEATER = Interface(
    period_s=1,
    signals=[Signal(name="heat", range=(0, 100))],
    references=[Reference(name="target", of="heat", range=(20, 80))],
    command=Command(name="power", range=(0, 100), safe=0),
)


def textbook(samples, kp, ki, kd, filter_s, b, c):
    integral = derivative = excess = 0.0
    before = c * samples[0, 1] - samples[0, 0]
    for y, r in samples:
        integral += ki * PERIOD_S * (r - y) * (excess * ki * (r - y) <= 0)
        derivative = (filter_s * derivative + kd * (c * r - y - before)) / (filter_s + PERIOD_S)
        wanted, before = kp * (b * r - y) + integral + derivative, c * r - y
        excess = wanted - np.clip(wanted, -10, 10)
        yield wanted - excess


@pytest.mark.parametrize(
    "gains",
    [(3, 0.2, 0.1, 0.05, 1, 0), (2, 0.001, 0.2, 0.1, 0.6, 1), (-3, -0.3, 0, 0, 0, 0)],
    ids=str,
)
def test_it_follows_the_textbook(gains):
    kp, ki, kd, filter_s, b, c = gains
    policy, samples = pid(SERVO, kp, ki, kd, filter_s=filter_s, b=b, c=c), samples_for(SERVO)
    exact = [*textbook(samples, *gains)]
    assert [policy.step(sample) for sample in samples] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("slew_per_s", [None, 5])
def test_it_leaves_saturation_as_soon_as_the_error_turns(slew_per_s):
    command = Command(name="pump", range=(-10, 10), safe=0, slew_per_s=slew_per_s)
    policy = pid(SERVO.replaced(command=command), 2, 5)
    assert [policy.step([0, 1]) for _ in range(5000)][-1] == 10
    assert policy.step([1.1, 1]) < 10


def test_an_error_of_one_count_is_integrated():
    policy, count = pid(SERVO, 0, 1), 4 / 32768
    commands = [policy.step([count / 2, 1.5 * count]) for _ in range(20_000)]
    assert commands[-1] == pytest.approx(20_000 * PERIOD_S * count, abs=0.001)


def heated(policy, heat, steps):
    """40 % holds it at 50 degrees."""
    for _ in range(steps):
        power = policy.step([heat, 50])
        heat += (20 + 0.75 * power - heat) / 100
        yield heat, power


def test_it_takes_over_a_heater_without_a_sag():
    policy = pid(HEATER, 4, 0.05, 10)
    assert min(heat for heat, _ in heated(policy, 50, 500)) < 46
    policy.reset(40)
    assert np.array([*heated(policy, 50, 500)]) == pytest.approx(np.tile([50, 40], (500, 1)), 0.01)
    policy.reset(40)
    (_, first), *_, (last, _) = heated(policy, 45, 1000)
    assert (first, last) == (40, pytest.approx(50, abs=0.01))


def test_without_an_integral_the_present_command_fades():
    policy = pid(HEATER, 4)
    policy.reset(40)
    powers = [policy.step([45, 50]) for _ in range(20)]
    assert powers[0] == 40 and np.abs(np.diff(powers)).max() < 3.2
    assert powers[-1] == pytest.approx(20, abs=0.02)


@pytest.mark.parametrize("set_point", ["target", -174.2])
def test_a_turntable_goes_the_short_way(set_point):
    policy, bearing, speed, path = pid(TABLE, 0.5, 0.2, 0.05, set_point=set_point), 174.2, 0, []
    for _ in range(1500):
        speed += PERIOD_S * (200 * policy.step([(bearing + 180) % 360 - 180, -174.2]) - 10 * speed)
        path.append(bearing := bearing + PERIOD_S * speed)
    assert min(path) >= 174.2 and max(path) < 187
    assert bearing == pytest.approx(185.8, abs=0.03)


def test_each_command_has_a_loop_of_its_own():
    policy = pid(TWO, [2, 3], [0, 1], signal=["level", "heat"], set_point=["target", 60])
    assert policy.step([0.5, 50, 1]) == pytest.approx([1, 30.1], abs=0.02)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"signal": "level", "set_point": ["target", 1.5]}, [1, 3]),
        ({"signal": "level", "set_point": [1, 1.5]}, [1, 3]),
        ({"signal": ["level", "heat"], "set_point": [1, "level"], "kp": [2, -1]}, [1, 49.5]),
    ],
)
def test_loops_may_share_a_signal(keys, expected):
    policy = pid(TWO, **{"kp": [2, 3]} | keys)
    assert policy.step([0.5, 50, 1]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("set_point", [25, 37.3, 50])
def test_the_integral_rests_while_the_signal_reads_its_set_point(set_point):
    policy = pid(HEATER, 1, 5, set_point=set_point)
    policy.reset(40)
    assert {policy.step([set_point, 20]) for _ in range(100)} == {40}


def test_a_signal_of_another_range_may_be_the_set_point():
    interface = ONE.replaced(signals=[*ONE.signals, Signal(name="wanted", range=(0, 1))])
    policy = pid(interface, 2, 1, signal="level", set_point="wanted")
    assert [policy.step([0.2, 0.7]) for _ in range(100)][-1] == pytest.approx(1.5, abs=0.002)


@pytest.mark.parametrize(
    ("interface", "keys", "reason"),
    [
        (TWO, {}, "say which signal"),
        (SERVO, {"ki": [1, 2]}, "ki: give one value, or one for each of pump"),
        (SERVO, {"signal": "levl"}, "level"),
        (SERVO, {"set_point": "goal"}, "target"),
        (SERVO, {"kd": float("nan")}, "kd: should be a finite number"),
        (SERVO, {"set_point": 5}, r"level cannot be 5, as its range is \[-2"),
        (SERVO, {"filter_s": -1}, "filter_s"),
        (SERVO, {"ki": 1e-12}, "ki is too small"),
        (TABLE, {"b": 0.5}, "b must be 1"),
    ],
)
def test_a_mistake_is_named(interface, keys, reason):
    with pytest.raises(InputError, match=reason):
        pid(interface, 1, **keys)


def test_pi_tuning_follows_skogestads_rule():
    time_s = np.arange(50) * 0.1
    delay_s = 0.4 + 0.1
    expected = -1 / (2 * 3 * delay_s), -1 / (2 * 3 * delay_s) / (8 * delay_s)
    assert tune_pi(-3 * np.maximum(time_s - 0.4, 0), 0.1) == pytest.approx(expected)
