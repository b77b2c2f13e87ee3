"""Fits of machines that do more than their equations say. SciPy makes each log."""

import math

import numpy as np
import pytest
from scipy import integrate, signal

from rigloop.controller.policy import schedule_agent
from rigloop.sim import Measurements, fit, load_task, parse_task

EQUATIONS = """
import math

def slide(position, speed, force, mass, drag):
    return speed, (force - drag * speed) / mass

def swing(position, speed, force, mass, weight, drag):
    return speed, (force - weight * math.sin(position) - drag * speed) / mass

def tank(position, force, feed, drain):
    return feed * force - drain * position

def tanks(upper, position, force, feed, drain, fill, outflow):
    falling = math.sqrt(max(upper, 0.0))
    return feed * force - drain * falling, fill * falling - outflow * math.sqrt(max(position, 0.0))

def height(position):
    return -math.cos(position)
"""
TASK = """
period_s = 0.02
duration_s = 16
signals = [{ name = "position", range = [-30, 30] }]
command = { name = "force", range = [-6, 6], safe = 0 }
cost.terms = [{ of = "position" }]

[plant]
model = "python"
"""
PLANTS = {
    "slide": 'states = ["position", "speed"]\nmass = 1\ndrag = 0.5\n',
    "swing": 'states = ["position", "speed"]\nmass = 0.1\nweight = 2\ndrag = 0.05\n',
    "tank": 'states = ["position"]\nfeed = 1\ndrain = 1\n',
    "tanks": 'states = ["upper", "position"]\nfeed = 1\ndrain = 1\nfill = 1\noutflow = 1\n'
    "start_upper = 4\nstart_position = 4\n",
}
ROWS, PERIOD_S, MASS, DRAG = 800, 0.02, 0.6, 0.8
TIME_S = PERIOD_S * np.arange(ROWS)
STEPS = np.random.default_rng(0).uniform(-1, 1, ROWS // 20).repeat(20)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plants")
    (folder / "plants.py").write_text(EQUATIONS)

    def made(name, *edits):
        text = TASK + f'derivatives = "plants.py:{name}"\n' + PLANTS[name]
        for old, new in edits:
            text = text.replace(old, new)
        return parse_task(text, name, folder)

    return made


def recorded(rates, start, decide, noise=0.001):
    """The first state is measured. Returns the log, and the true states."""
    random, states, read, sent = np.random.default_rng(1), [np.array(start, float)], [], []
    for row in range(ROWS):
        read.append(states[-1][0] + noise * random.normal())
        sent.append(np.clip(decide(row, read[-1], states[-1]), -6, 6))
        ends_s = TIME_S[row] + np.array([0, PERIOD_S])
        states.append(integrate.odeint(rates, states[-1], ends_s, (sent[-1],))[-1])
    return Measurements(TIME_S, {"position": np.array(read)}, np.array(sent)), np.array(states[:-1])


def slid(force, lag_s=0.0):
    """Under PD control. `force(command, position, speed, time_s)` is what truly acts."""

    def rates(state, time_s, command):
        position, speed, lagged = state
        acting = force(lagged if lag_s else command, position, speed, time_s)
        return speed, (acting - DRAG * speed) / MASS, (command - lagged) / (lag_s or 1)

    def decide(row, position, state):
        return 10 * (0.3 * STEPS[row] - position) - 2 * state[1]

    return recorded(rates, [0, 0, 0], decide)[0]


def drawn_runs(task, commands, count=40):
    """Free runs of plants that the engine draws from the task, without the sensor's noise."""
    simulator = task.simulator(0, imperfections={"position": {"noise": 0}})
    agent = schedule_agent(np.reshape(commands, (-1, 1)))
    return np.array([simulator.trace(agent, number).signals[:, 0] for number in range(count)])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


def rubbing(speed):
    return 0.7 * math.tanh(speed / 0.02)


@pytest.mark.parametrize(
    ("force", "lag_s", "truth"),
    [
        (lambda u, x, v, t: u - rubbing(v), 0, {"force_friction": 0.7}),
        (lambda u, x, v, t: u, 0.08, {"force_lag_s": 0.08}),
        (
            lambda u, x, v, t: u - rubbing(v) + 0.4,
            0.08,
            {"force_friction": 0.7, "force_lag_s": 0.08, "force.offset": 0.4},
        ),
    ],
    ids=["friction", "lag", "both and a load"],
)
def test_common_effects_are_added_and_the_task_then_simulates_the_log(task, force, lag_s, truth):
    measured = slid(force, lag_s)
    result = fit(task("slide"), measured)
    moved = {name: item.value for name, item in result.parameters.items() if item.has_moved}
    expected = truth | {"mass": MASS, "drag": DRAG, "force.delay_samples": 0}
    assert (result.ok, moved) == (True, pytest.approx(expected, rel=0.03))
    assert set(result.added) == set(truth) - {"force.offset"}
    result.save("fitted.toml")
    runs = drawn_runs(load_task("fitted.toml"), measured.command, 8)
    assert rms((runs - measured.signals["position"])[:, :100]).max() < 0.01


def test_an_effect_that_is_kept_out_leaves_the_fit_short(task):
    result = fit(task("slide"), slid(lambda u, x, v, t: u, 0.2), keep=["force_lag_s"])
    assert "force acts through a lag" in result.shortfall


@pytest.mark.parametrize(
    ("force", "cause"),
    [
        (lambda u, x, v, t: min(max(u, -1.5), 1.5), "force does not act in proportion"),
        (lambda u, x, v, t: u * (1 - t / 32), "the effect of force drifts"),
        (lambda u, x, v, t: u - 4 * x, "a load on force depends on position"),
        (lambda u, x, v, t: u - 3 * v * abs(v), "a load on force depends on the rate of position"),
    ],
    ids=["saturation", "drift", "spring", "air drag"],
)
def test_an_effect_that_no_task_can_hold_is_named(task, force, cause):
    assert cause in fit(task("slide"), slid(force)).shortfall


def test_a_true_disturbance_is_taken_for_no_effect(task):
    gusts = signal.lfilter([0.05], [1, -0.95], np.random.default_rng(2).normal(size=ROWS + 2))
    result = fit(task("slide"), slid(lambda u, x, v, t: u + gusts[int(t / PERIOD_S)]))
    assert (result.ok, result.added, result.unexplained) == (True, {}, ["position"])
    low, high = result.parameters["mass"].interval
    assert 0.85 * MASS < low < MASS < high < 1.15 * MASS


def settling(noise=0.05):
    level = 7.5 * (1 - np.exp(-12 * TIME_S)) + noise * np.random.default_rng(0).normal(size=ROWS)
    return Measurements(TIME_S, {"position": level}, np.full(ROWS, 5.0))


def test_every_plant_settles_where_the_log_does(task):
    result = fit(task("tank"), settling())
    assert (result.ok, result.joint[:2]) == (True, ["feed", "drain"])
    assert drawn_runs(result.task, [5.0])[:, -1] == pytest.approx(7.5, abs=0.03)
    drains = result.task.spreads["drain"].values
    assert min(drains) < 12 < max(drains)
    assert (min(drains), max(drains)) == pytest.approx(result.parameters["drain"].interval, 0.01)


def test_a_spread_that_the_log_leaves_open_stays_and_the_others_follow_it(task):
    tank = task("tank", ("drain = 1", "drain = 1\n[imperfections]\nforce.gain.between = [0.5, 2]"))
    result = fit(tank, settling())
    gains = result.task.spreads["force.gain"].values
    assert (result.ok, min(gains), max(gains)) == (True, 0.5, 2)
    assert drawn_runs(result.task, [5.0])[:, -1] == pytest.approx(7.5, abs=0.03)


def test_a_joint_list_that_stays_sets_the_length_of_the_new_ones(task):
    starts = "start_position = { joint = [0, 1, 2] }\nfeed ="
    result = fit(task("tank", ("feed =", starts)), settling())
    assert {len(item.joint) for item in result.task.spreads.values()} == {3}
    assert drawn_runs(result.task, [5.0])[:, -1] == pytest.approx(7.5, abs=0.03)


def poured(seed):
    """Two tanks, with a pump that is not quite linear. The upper one spills into the lower."""

    def rates(state, _, pump):
        level, upper = np.maximum(state, 0)
        spill = 20 * max(upper - 6, 0)
        falling = 2.2 * upper**0.5
        return 1.4 * falling + spill / 2 - 2.9 * level**0.55, 1.3 * pump**1.15 - falling - spill

    waves = np.random.default_rng(seed).uniform(0, 2 * np.pi, 12)
    pump = 3 + 0.45 * np.sin(np.outer(TIME_S, 0.35 * np.arange(1, 13)) + waves).sum(axis=1)
    return recorded(rates, [4, 4], lambda row, *_: max(pump[row], 0), 0.02)[0]


def test_rough_equations_are_fitted_to_run_free_through_another_recording(task):
    result, other = fit(task("tanks"), poured(0)), poured(1)
    assert (result.ok, result.added, result.fitted_s) == (True, {}, pytest.approx(16))
    level = other.signals["position"]
    errors = drawn_runs(result.task, other.command) - level
    assert rms(errors[:, 200:]).max() < 0.5 * level.std()  # once the hidden start is forgotten
    run = result.free_runs["position"]
    assert 3 * 0.02 < run.error < run.worst_error < 1.25 * run.error


def test_a_pendulum_that_spins_rattles_and_is_pushed(task):
    """Its gearbox rattles in bursts, which the logged speed and the command both show."""
    bursts = (TIME_S % 4 > 2.5) * np.sin(2 * np.pi * 17.3 * TIME_S)

    def rates(state, time_s, torque):
        push = 3.0 * (7.0 < time_s < 7.15 or 11.5 < time_s < 11.6)
        return state[1], (torque + push - 4 * math.sin(state[0]) - 0.05 * state[1]) / 0.2

    def decide(row, _, state):
        is_low = 0.1 * state[1] ** 2 - 4 * math.cos(state[0]) < 4.5
        return math.copysign(0.9, state[1]) * is_low + 0.2 * STEPS[row] - 0.5 * bursts[row]

    measured, states = recorded(rates, [0, 0], decide)
    signals = {
        "position": measured.signals["position"] + 0.005 * bursts,
        "speed": np.roll(states[:, 1], 1) + bursts,
    }
    both = ("30] }]", '30] }, { name = "speed", range = [-30, 30] }]'), ("-30, 30", "-200, 200")
    result = fit(task("swing", *both), Measurements(TIME_S, signals, measured.command))
    assert np.ptp(states[:, 0]) > 2 * np.pi
    assert (result.ok, result.added) == (True, {})
    nominal = result.task.parameters().nominal
    assert [nominal["mass"], nominal["weight"]] == pytest.approx([0.2, 4], rel=0.05)


def test_a_log_without_noise_may_have_a_signal_that_is_a_function_of_another(task):
    def rates(state, _, torque):
        return state[1], (torque - 4 * math.sin(state[0]) - 0.3 * state[1]) / 0.2

    measured = recorded(rates, [0, 0], lambda row, *_: 2 * STEPS[row], 0)[0]
    measured.signals["height"] = -np.cos(measured.signals["position"])
    both = "30] }]", '30] }, { name = "height", range = [-2, 2] }]'
    result = fit(task("swing", both), measured)
    assert (result.ok, result.parameters["mass"].value) == (True, pytest.approx(0.2, rel=1e-4))
