import numpy as np
import pytest
from scipy.linalg import expm, solve_discrete_are

from rigloop.controller import InputError, Policy
from rigloop.controller.design import AS_BUILT, LATE, STRONG, WEAK
from rigloop.controller.policy import frozen_agent
from rigloop.controller.policy.blocks import ScheduledLinear
from rigloop.firmware_export import verify
from rigloop.sim import design, load_task, parse_task, simulate, train
from rigloop.sim.margins import assess, linear_margins

WHEEL = """
period_s = 0.005
duration_s = 3
signals = [
    { name = "lean", unit = "rad", range = [-0.5, 0.5], limits = [-0.4, 0.4] },
    { name = "lean_rate", unit = "rad/s", range = [-6, 6] },
    { name = "spin", unit = "rad/s", range = [-500, 500], limits = [-450, 450] },
]
command = { name = "amps", unit = "A", range = [-6, 6], safe = 0 }
cost.terms = [
    { of = "lean", scale = 0.05 }, { of = "spin", scale = 100 }, { of = "amps", scale = 4 },
]
learners.search.generations = 8

[imperfections]
lean = { noise = 0.002, offset = { between = [-0.01, 0.01] } }
lean_rate.noise = 0.01
spin.noise = 0.5
amps.delay_samples = 1

[plant]
model = "python"
derivatives = "wheel.py:derivatives"
states = ["lean", "lean_rate", "spin"]
moment = { between = [0.45, 0.55] }
start_lean = { between = [-0.06, 0.06] }
"""
EQUATIONS = """
def derivatives(lean, lean_rate, spin, amps, moment):
    body = (moment * lean - 0.025 * amps) / 0.0065
    return lean_rate, body, 0.025 * amps / 0.00057 - body
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A reaction-wheel pendulum, whose sensor does not know where upright is."""
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "wheel.py").write_text(EQUATIONS)
    return parse_task(WHEEL, folder=folder)


def true_cost(policy, task):
    return task.simulator(9, drive=AS_BUILT).run(frozen_agent(policy), 2000).settling.cost.mean()


def least_cost(moment):
    """Of the LQR that knows the state and the plant, after one sample of doing nothing."""
    body = np.array([moment, 0, 0, -0.025]) / 0.0065
    slopes = np.array([[0, 1, 0, 0], body, [0, 0, 0, 0.025 / 0.00057] - body, [0] * 4])
    A, B = np.hsplit(expm(0.005 * slopes)[:3], [3])
    P = solve_discrete_are(A, B, np.diag([0.05**-2, 0, 100.0**-2]), [[4.0**-2]])
    return (A.T @ P @ A)[0, 0] * 0.06**2 / 3 / 600


def test_it_comes_near_the_lqr_that_knows_everything_and_holds_every_margin(wheel):
    policy, least = design(wheel), np.mean([*map(least_cost, np.linspace(0.455, 0.545, 10))])
    assert 0.95 * least < true_cost(policy, wheel) < 1.35 * least
    assessment = assess(policy, wheel, seed=3)
    assert assessment.holds and len(assessment.requirements) == 6


def test_start_up_gains_pay_for_an_offset_unless_the_task_forgoes_them(wheel):
    policy, plain = design(wheel), design(wheel.changed(training={"start_up_gains": False}))
    assert isinstance(policy.blocks[-1], ScheduledLinear)
    assert not isinstance(plain.blocks[-1], ScheduledLinear)
    assert true_cost(policy, wheel) < 0.95 * true_cost(plain, wheel)


def test_start_up_gains_are_stored_exported_and_left_out_of_the_linear_margins(wheel, tmp_path):
    design(wheel, output=tmp_path / "wheel.policy")
    policy = Policy.load(tmp_path / "wheel.policy")
    assert policy.fingerprint == design(wheel).fingerprint
    assert verify(policy).mismatches == 0
    assert [*linear_margins(policy, wheel).loops] == ["amps"]


def test_the_default_training_improves_on_the_design(wheel):
    training = train(wheel)
    assert not training.kept_warm_start
    assert true_cost(training.policy, wheel) < true_cost(design(wheel), wheel)
    assert assess(training.policy, wheel, seed=3).holds


def test_the_cartpoles_long_episodes_hide_no_falls_at_their_start():
    task = load_task("cartpole")
    for drive in WEAK, STRONG, LATE:
        simulator = task.simulator(9, drive=drive).copy(5)
        assert simulator.run(task.baseline.agent, 2000).failures <= 2


def one_axis(tmp_path, equations, states, parameters):
    (tmp_path / "axis.py").write_text(equations)
    text = f"""
        period_s = 0.01
        duration_s = 4
        imperfections = {{ x.step = 0.001, u.delay_samples = 1 }}
        signals = [{{ name = "x", range = [-2, 2], limits = [-1.5, 1.5] }}]
        references = [{{ name = "target", of = "x", range = [-0.5, 0.5], hold_s = 2 }}]
        command = {{ name = "u", range = [-10, 10], safe = 0 }}
        cost.terms = [{{ of = "x", minus = "target", scale = 0.1 }}, {{ of = "u", scale = 5 }}]
        [plant]
        model = "python"
        derivatives = "axis.py:derivatives"
        states = {states}
        {parameters}
    """
    return parse_task(text, folder=tmp_path)


def test_it_takes_over_a_loaded_machine_without_a_sag(tmp_path):
    equations = "def derivatives(x, v, u, load):\n    return v, 2 * (u - load) - 3 * x\n"
    task = one_axis(tmp_path, equations, ["x", "v"], "load = 1\nstart_x = 0")
    policy, held = design(task), {"plant": {"load": 4, "start_x": 0.4}}
    trace = simulate(policy, task, references={"target": 0.4}, take_over={"u": 4.6}, **held)
    assert trace.signals[:, 0] == pytest.approx(0.4, abs=0.003)
    assert verify(policy).mismatches == 0


def test_backlash_does_not_hide_the_load_from_the_design(tmp_path):
    equations = (
        "def derivatives(motor, x, motor_rate, v, u, play):\n"
        "    twist = motor - x\n"
        "    torque = 300 * (twist - min(max(twist, -play), play))\n"
        "    return motor_rate, v, (u - torque - 2 * motor_rate) / 0.2, (torque - v) / 0.3\n"
    )
    task = one_axis(tmp_path, equations, ["motor", "x", "motor_rate", "v"], "play = 0.015")
    trace = simulate(design(task), task, references={"target": 0.4})
    assert trace.signals[-50:, 0] == pytest.approx(0.4, abs=0.02)


def test_a_cost_that_no_command_can_change_is_refused(tmp_path):
    equations = "def derivatives(x, v, u):\n    return -x, u - v\n"
    with pytest.raises(InputError, match="no command moves a signal that has a cost"):
        design(one_axis(tmp_path, equations, ["x", "v"], ""))
