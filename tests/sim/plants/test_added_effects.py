"""A lag and dry friction that the task adds to a plant, against SciPy's integration of the same."""

import numpy as np
import pytest
from scipy import integrate

from rigloop.controller import InputError
from rigloop.controller.policy import schedule_agent
from rigloop.sim import design, evaluate, parse_task

SLIDE = """
period_s = 0.02
duration_s = 4
signals = [{ name = "position", range = [-9, 9] }]
command = { name = "force", range = [-3, 3], safe = 0 }
cost.terms = [{ of = "position", target = 0.2, scale = 0.1 }, { of = "force", scale = 3 }]
cost.settled_for_s = 1

[plant]
states = ["position", "speed"]
"""
PLANTS = {
    "python": 'model = "python"\nderivatives = "slide.py:rates"\n',
    "linear": 'model = "linear"\nA = [[0, 1], [0, -1]]\nB = [0, 2]\n',
}
LAG = 'added_lag = ["force"]\nforce_lag_s = 0.1\n'
FRICTION = 'added_friction = { force = "speed" }\nforce_friction = 0.5\nforce_slip = 0.02\n'
FORCES = np.random.default_rng(0).uniform(-2, 2, 20).repeat(10)


def slide(folder, plant, added):
    (folder / "slide.py").write_text("def rates(speed, force): return speed, 2 * force - speed")
    return parse_task(SLIDE + PLANTS[plant] + added, "slide", folder)


def positions(has_lag, friction):
    def rates(state, _, force):
        _, speed, lagged = state
        acting = (lagged if has_lag else force) - friction * np.tanh(speed / 0.02)
        return speed, 2 * acting - speed, (force - lagged) / 0.1

    states = [np.zeros(3)]
    for force in FORCES[:-1]:
        states.append(integrate.odeint(rates, states[-1], [0, 0.02], (force,))[-1])
    return np.array(states)[:, 0]


@pytest.mark.parametrize("plant", PLANTS)
@pytest.mark.parametrize(
    ("added", "error"), [(LAG, 1e-5), (LAG + FRICTION, 0.005)], ids=["lag", "both"]
)
def test_the_effects_act_as_their_equations_say(tmp_path, plant, added, error):
    trace = slide(tmp_path, plant, added).simulator(0).trace(schedule_agent(FORCES[:, None]))
    expected = positions(LAG in added, 0.5 * (FRICTION in added))
    assert trace.signals[:, 0] == pytest.approx(expected, abs=error)
    assert np.abs(expected - positions(False, 0)).max() > 0.1


def test_a_design_knows_of_the_lag(tmp_path):
    task = slide(tmp_path, "linear", LAG.replace("0.1", "0.5"))
    assert [*task.model.states] == ["position", "speed", "force_lagged"]
    knowing, unaware = design(task), design(slide(tmp_path, "linear", ""))
    assert evaluate(knowing, task, 4).mean_cost < 0.8 * evaluate(unaware, task, 4).mean_cost


@pytest.mark.parametrize("plant", PLANTS)
@pytest.mark.parametrize(
    ("added", "cause"),
    [
        (LAG.replace('"force"', '"forse"'), "added_lag: unknown command 'forse'"),
        (FRICTION.replace('"speed"', '"sped"'), "added_friction: unknown state 'sped'"),
        (FRICTION.replace("0.02", "0"), "force_slip: should be greater than 0"),
        ('added_lag = ["force"]', "force_lag_s: this key is required"),
        ("force_lag_s = 1", "unknown key 'force_lag_s'"),
        (LAG.replace('"force"', '"force", "force"'), "used twice"),
    ],
)
def test_a_wrong_effect_is_refused(tmp_path, plant, added, cause):
    with pytest.raises(InputError, match=cause):
        slide(tmp_path, plant, added)
