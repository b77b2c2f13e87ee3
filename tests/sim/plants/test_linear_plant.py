import numpy as np
import pytest
from scipy import linalg, signal

from rigloop.controller import InputError
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.sim import evaluate, parse_task, train
from tests.helpers import edited
from tests.own_plants import AS_LINEAR, SPRING_A, SPRING_B, SPRING_TASK

COMMANDS = np.sin(np.arange(100) / 7)
ONE_SIGNAL = ('    { name = "velocity", unit = "m/s", range = [-8, 8] },\n', "")
A, B, *_ = signal.cont2discrete((np.array(SPRING_A), np.array(SPRING_B), np.eye(2), 0), 0.05)


def linear(*replacements):
    return parse_task(edited(SPRING_TASK, *AS_LINEAR, *replacements))


def trace(task, agent):
    return task.simulator(0, plant={"start_position": 0.4}).trace(agent)


@pytest.mark.parametrize(
    "replacements",
    [
        (),
        ('states = ["position", "velocity"]', ""),
        ("B = [0, 2]", "B = [[0], [2]]\nC = { diagonal = [1, 1] }\nD = 0"),
        ("[[0, 1], [-8, -0.6]]", f"{A.tolist()}\ndiscrete = true", "[0, 2]", str(B.tolist())),
    ],
)
def test_it_follows_scipy(replacements):
    _, wanted, _ = signal.dlsim((A, B, np.eye(2), np.zeros((2, 1)), 0.05), COMMANDS, x0=[0.4, 0])
    found = trace(linear(*replacements), schedule_agent(COMMANDS)).signals
    assert found == pytest.approx(wanted, abs=1e-6)


def test_b_and_d_have_a_column_for_each_command():
    push = '{ name = "push", range = [-1, 1], safe = 0 }'
    two = ("command = {", "commands = [{", "safe = 0 }", f"safe = 0 }}, {push}]")
    inputs, direct = [[0, 0.5], [2, -1]], [[0, 0], [0.25, -0.5]]
    task = linear(*two, "B = [0, 2]", f"B = {inputs}\nD = {direct}")
    commands = np.column_stack([COMMANDS, COMMANDS[::-1]])
    system = SPRING_A, inputs, np.eye(2), np.zeros((2, 2))
    *_, states = signal.lsim(system, commands, 0.05 * np.arange(100), [0.4, 0], interp=False)
    states[1:] += commands[:-1] @ np.transpose(direct)
    assert trace(task, schedule_agent(commands)).signals == pytest.approx(states, abs=1e-6)
    with pytest.raises(InputError, match="a column for each command"):
        linear(*two)


def test_a_signal_may_mix_the_states_and_the_command_that_has_acted():
    states = trace(linear(), schedule_agent(COMMANDS)).signals
    mixed = linear(*ONE_SIGNAL, "B = [0, 2]", "B = [0, 2]\nC = [1, 0.5]\nD = 0.25")
    wanted = states @ [1, 0.5] + 0.25 * np.append(0, COMMANDS[:-1])
    assert trace(mixed, schedule_agent(COMMANDS)).signals[:, 0] == pytest.approx(wanted, abs=1e-6)


def test_the_lqg_costs_little_more_than_scipys_optimum():
    value = linalg.solve_discrete_are(A, B, np.diag([1, 0]), 0.1)
    task = linear()
    found = trace(task, task.baseline.agent)
    cost = np.square(found.signals[:, 0]).sum() + 0.1 * np.square(found.commands).sum()
    assert 0.999 < cost / (0.4**2 * value[0, 0]) < 1.05


@pytest.mark.parametrize("delay", [0, 3])
def test_an_observer_loses_little_without_the_velocity(delay):
    imperfections = ("[plant]", f"imperfections.force.delay_samples = {delay}\n[plant]")
    seeing, blind = linear(*imperfections), linear(*imperfections, *ONE_SIGNAL)
    costs = [trace(task, task.baseline.agent).costs for task in (seeing, blind)]
    assert costs[1].sum() == pytest.approx(costs[0].sum(), rel=0.02)
    assert costs[1][-1] < 1e-4 * costs[1][0]


def test_a_policy_carries_its_linear_plant():
    assert evaluate(train(linear(), "model").policy, episodes=20).goals[0].met


def test_an_lqr_that_cannot_exist_is_refused():
    task = linear("[[0, 1], [-8, -0.6]]", "[[1, 0], [0, -1]]")
    with pytest.raises(InputError, match="no command moves a signal that has a cost"):
        task.baseline  # noqa: B018


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        (("[[0, 1], [-8, -0.6]]", "[0, 1]"), "A is 1 by 2, but must be 1 by 1"),
        (("B = [0, 2]", "B = [[0, 1], [2, 0]]"), "must be 2 by 1: .* each command"),
        (("B = [0, 2]", "B = [0, 2, 3]"), "B is 3 by 1, but must be 2 by 1"),
        (("B = [0, 2]", "B = [0, 2]\nC = [1, 0]"), "C is 1 by 2, but must be 2 by 2"),
        (("B = [0, 2]", "b = [0, 2]"), "plant.B: this key is required"),
        (("B = [0, 2]", "B = [0, nan]"), "should be a finite number"),
        (("-8, -0.6", "1e6, -0.6"), "period_s is too coarse"),
        (('"velocity"]', '"speed"]'), "unknown state 'velocity'"),
        ((*ONE_SIGNAL, 'states = ["position", "velocity"]', ""), "give C"),
        (("start_position", "start_place"), "unknown key 'start_place'"),
    ],
)
def test_a_wrong_matrix_or_name_is_named(replacements, message):
    with pytest.raises(InputError, match=message):
        linear(*replacements)
