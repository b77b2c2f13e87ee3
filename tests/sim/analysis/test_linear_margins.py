"""Gain, phase and delay margins, against python-control, closed forms and the simulator."""

import control
import numpy as np
import pytest

from rigloop.controller import Cells, Curve, Edges, Head, Knots, Policy, Table, pid, state_space
from rigloop.controller.policy.blocks import Linear, Lookup, Row
from rigloop.sim import design, load_task, parse_task
from rigloop.sim.margins import linear_margins
from tests.helpers import edited_task
from tests.machines import machine

PERIOD_S = 0.02
Z = control.tf([1, 0], 1, PERIOD_S)
S = control.tf("s")
SERVO, UNSTABLE = 10 / (S * (S + 2)), 9 / (S**2 - 9)
FLEXIBLE = 400 * (S**2 + 0.2 * S + 100) / (100 * S**2 * (S**2 + 0.4 * S + 400))


def task_for(plant, delay=0):
    """Its one signal is y, and its command is u."""
    system = control.ss(plant)
    return parse_task(f"""
        period_s = {PERIOD_S}
        duration_s = 20
        imperfections.u.delay_samples = {delay}
        signals = [{{ name = "y", range = [-1, 1] }}]
        command = {{ name = "u", range = [-300, 300], safe = 0 }}
        cost.terms = [{{ of = "y" }}]
        plant.model = "linear"
        plant.A = {system.A.tolist()}
        plant.B = {system.B.tolist()}
        plant.C = {system.C.tolist()}
    """)


def sampled(plant, delay=0):
    return control.c2d(plant, PERIOD_S) / Z**delay


def pid_of(kp, ki, kd, filter_s, z=Z):
    s = (1 - 1 / z) / z.dt
    return kp + ki / s + kd * s / (1 + filter_s * s)


def assert_agrees(found, loop, period_s=PERIOD_S):
    """With python-control's own search of that loop's frequency response."""
    omega = np.geomspace(0.01, 0.99999 * np.pi / period_s, 1500)
    data = control.frd(loop(np.exp(1j * omega * period_s)), omega, smooth=True)
    gains, phases, _, gain_at, phase_at, _ = control.stability_margins(data, returnall=True)
    gains = [*zip(gains, gain_at / (2 * np.pi), strict=True)]
    if abs(at_rest := loop(1 - 1e-7)) < 1e3 and at_rest.real < 0:
        gains.append((1 / abs(at_rest), 0.0))
    hertz, delays = phase_at / (2 * np.pi), np.radians(phases % 360) / phase_at
    expected = {
        "gain_down": max((item for item in gains if 1e-3 < item[0] < 1), default=None),
        "gain_up": min((item for item in gains if 1 < item[0] < 1e3), default=None),
        "phase_deg": min(zip(abs(phases), hertz, strict=True)),
        "delay_s": min(zip(delays, hertz, strict=True)),
    }
    assert found.is_stable
    for name, value in expected.items():
        assert getattr(found, name) == (value and pytest.approx(value, rel=0.01)), name
    return len(phases)


@pytest.mark.parametrize(
    ("plant", "delay", "gains", "crossovers"),
    [
        (SERVO, 0, (4, 2, 0.5, 0.02), 1),
        (1 / (S + 1), 40, (0.5, 0.5, 0, 0.02), 1),
        (UNSTABLE, 1, (3, 0, 0.7, 0.01), 1),  # its lower gain margin is at 0 Hz
        (UNSTABLE, 1, (3, 4, 0.7, 0.01), 1),
        (FLEXIBLE, 0, (6, 0, 2, 0.005), 3),
    ],
)
def test_a_pid_agrees_with_python_control(plant, delay, gains, crossovers):
    task = task_for(plant, delay)
    policy = pid(task.interface, *gains[:3], filter_s=gains[3])
    found = linear_margins(policy, task).loops["u"]
    assert assert_agrees(found, pid_of(*gains) * sampled(plant, delay)) == crossovers


def test_an_observer_is_fed_the_command_and_not_what_the_drive_makes_of_it():
    task, plant = task_for(UNSTABLE), control.c2d(control.ss(UNSTABLE), PERIOD_S)
    A, B, C = plant.A, plant.B, plant.C
    K, L = control.place(A, B, [0.9, 0.85]), control.place(A.T, C.T, [0.7, 0.6]).T
    policy = state_space(task.interface, A - L @ C, L, -K, 0, E=B, tolerance=1e-4)
    compensator = control.ss(A - L @ C - B @ K, L, K, 0, PERIOD_S)
    assert_agrees(linear_margins(policy, task).loops["u"], compensator * plant)


def test_each_loop_is_broken_while_the_other_is_closed(tmp_path):
    task = machine("tanks", tmp_path)
    z = control.tf([1, 0], 1, 0.5)
    tanks = control.ss([[-0.08, 0.03], [0.03, -0.08]], np.diag([6e-4, 5e-3]), np.eye(2), 0)
    plant = control.c2d(tanks, 0.5)
    first, second = pid_of(400, 20, 0, 1, z), pid_of(30, 2, 0, 1, z) / z**2

    def loop(at):
        P = plant(at)
        return second(at) * (P[1, 1] - P[1, 0] * first(at) * P[0, 1] / (1 + first(at) * P[0, 0]))

    found = linear_margins(pid(task.interface, [400, 30], [20, 2]), task)
    assert_agrees(found.loops["pump_b"], loop, 0.5)
    assert found.rest["left"] == pytest.approx(0.45, abs=1e-3)
    assert found.rest["pump_b"] == pytest.approx(0.05 * 0.45 / 5e-3, rel=0.01)


@pytest.mark.parametrize("set_point", [0.0, 1.0, 3.14159])
def test_an_angle_has_the_same_margins_at_its_seam(tmp_path, set_point):
    task, z = machine("turntable", tmp_path), control.tf([1, 0], 1, 0.01)
    policy = pid(task.interface, 2, 1, 0.3, filter_s=0.01, set_point=set_point)
    plant = control.c2d(1 / (0.045 * S**2 + 0.05 * S), 0.01) / z
    found = linear_margins(policy, task)
    assert_agrees(found.loops["torque"], pid_of(2, 1, 0.3, 0.01, z) * plant, 0.01)
    assert np.cos(found.rest["bearing"] - set_point) == pytest.approx(1)


def test_the_plant_is_linearised_where_the_policy_holds_it(tmp_path):
    """x' = u - x**3 has its pole at -3 x**2, though the cost is least at 0."""
    (tmp_path / "cubic.py").write_text("def derivatives(x, u):\n    return (u - x**3,)\n")
    (tmp_path / "cubic.toml").write_text(f"""
        period_s = {PERIOD_S}
        duration_s = 20
        imperfections.u.delay_samples = 2
        signals = [{{ name = "x", range = [-3, 3] }}]
        command = {{ name = "u", range = [-20, 20], safe = 0 }}
        cost.terms = [{{ of = "x" }}]
        plant = {{ model = "python", derivatives = "cubic.py:derivatives", states = ["x"] }}
    """)
    task = load_task(tmp_path / "cubic.toml")
    found = linear_margins(pid(task.interface, 5, 20, set_point=2), task)
    assert_agrees(found.loops["u"], pid_of(5, 20, 0, 1) * sampled(1 / (S + 12), 2))


def test_an_integrator_under_a_gain_has_its_closed_form():
    """L = k T / (z - 1), which is -k T / 2 at the Nyquist frequency."""
    task = task_for(1 / S)
    found = linear_margins(pid(task.interface, 25), task).loops["u"]
    assert (found.gain_down, found.gain_up) == (None, pytest.approx((4, 25), rel=1e-3))
    assert found.phase_deg.margin == pytest.approx(np.degrees(np.arccos(0.25)), rel=1e-3)


@pytest.mark.parametrize("kp", [0.9, -3, 60])
def test_an_unstable_loop_has_no_margins(kp):
    task = task_for(UNSTABLE, 1)
    found = linear_margins(pid(task.interface, kp, 0, 0.7, filter_s=0.01), task).loops["u"]
    assert (found.is_stable, found.gain_up, found.phase_deg) == (False, None, None)


def test_the_simulated_cart_pole_falls_just_beyond_each_margin():
    edits = ["{ between = [0.4, 0.6] }", "0.5", "{ between = [0.16, 0.24] }", "0.2"]
    edits += ["{ between = [0, 0.1] }", "0", "[-0.05235988, 0.05235988]", "[-0.001, 0.001]"]
    edits += ["angle.step = 0.003067962", "", "[-0.008726646, 0.008726646]", "[-1e-4, 1e-4]"]
    task = edited_task("cartpole", *edits)
    policy = design(task)
    found = linear_margins(policy, task).loops["force"]

    def travel(**drive):
        simulator = task.simulator(0, imperfections={"force": drive})
        outcomes = simulator.run(task.baseline.agent, 4)
        return np.inf if outcomes.failures else outcomes.travel.mean()

    down, up = found.gain_down.margin, found.gain_up.margin
    delay = 1 + int(found.delay_s.margin / 0.02)
    within = travel(gain=1.05 * down), travel(gain=0.95 * up), travel(delay_samples=delay)
    beyond = travel(gain=0.95 * down), travel(gain=1.05 * up), travel(delay_samples=delay + 1)
    assert 3 * max(within) < min(beyond)


def with_table(task, kp, axis, values):
    """u = -kp y + a table, whose values are in the command's unit."""
    *blocks, gain = pid(task.interface, kp).blocks
    table = Table.zeros([axis]).holding(np.rint(np.divide(values, 0.01)))
    blocks += [
        gain.model_copy(update={"outputs": {"linear": gain.outputs["u"]}}),
        Lookup(name="table", tables=(table,)),
        Linear(inputs=("linear", "table"), outputs={"u": Row(gains=(2**16, 2**16))}),
    ]
    return Policy(task.interface, blocks=blocks)


@pytest.mark.parametrize(
    ("kp", "values", "slope"),
    [
        (0, [3, 2.5, 0, -2.5, -3], 25),  # a smooth table alone
        (20, [3, 0.5, 0, -0.5, -3], 25),
        (20, [3, 0.2, 0, 0.2, 3], 20),  # a small corner counts as its mean
    ],
)
def test_a_table_counts_with_its_slope_at_the_set_point(kp, values, slope):
    task = task_for(1 / S)
    knots = Knots.at(task.interface, "y", [-0.5, -0.1, 0, 0.1, 0.5])
    found = linear_margins(with_table(task, kp, knots, values), task).loops["u"]
    assert found.gain_up.margin == pytest.approx(2 / (slope * PERIOD_S), rel=0.005)


@pytest.mark.parametrize(
    ("slopes", "head"),
    [
        ({"y": 4, "total": 2, "rate": 0.5}, Head()),
        (
            {"y": 2, "total": 1, "rate": 0.25},
            Head(curve=Curve(points=(-900, 900), values=(-1800, 1800))),
        ),
        ({"y": 2 * PERIOD_S, "rate": 4 * PERIOD_S, "rate2": 0.5 * PERIOD_S}, Head(increment=True)),
    ],
)
def test_a_pid_made_of_tables_and_inputs_has_a_pids_margins(slopes, head):
    task = task_for(SERVO).changed(
        inputs=[
            {"name": "total", "kind": "sum", "of": "y", "range": [-1, 1]},
            {"name": "rate", "kind": "rate", "of": "y", "range": [-1, 1]},
            {"name": "rate2", "kind": "rate", "of": "rate", "range": [-100, 100]},
        ]
    )
    tables = []
    for name, slope in slopes.items():
        ends = np.array(task.interface.span(name))
        table = Table.zeros([Knots.at(task.interface, name, ends)])
        tables.append(table.holding(np.rint(-slope * ends / 0.01)))
    found = linear_margins(Policy(task.interface, tables, head), task)
    assert_agrees(found.loops["u"], pid_of(4, 2, 0.5, 0) * sampled(SERVO))


def test_it_says_why_a_policy_is_not_linear(pendulum, radar):
    task, leaky = task_for(1 / S), task_for(1 / (S + 1))
    knots = Knots.at(task.interface, "y", [-0.1, 0, 0.1])
    relay, cells = Edges.at(task.interface, "y", [0]), Cells.over(task.interface, "y", 5)
    beyond_reach = task_for(0.001 / (S + 1))
    for policy, plant, words in [
        (with_table(task, 20, knots, [1.8, 0, 1.8]), task, "its table over y has a corner"),
        (with_table(task, 0, relay, [5, -5]), task, "its table over y moves in steps"),
        (with_table(task, 0, cells, [8, 4, 0, -4, -8]), task, "its table over y moves in steps"),
        (with_table(task, 0, knots, [0, 0, 0]), leaky, "does not answer a small error"),
        (pid(task.interface, 100, 100, set_point=0.5), beyond_reach, "u saturates"),
        (pendulum, None, "force has only a few levels"),
        (radar, None, "a scheduler has no drive"),
    ]:
        found = linear_margins(policy, plant)
        assert (found.loops, words in found.why_none) == ({}, True), found.why_none
