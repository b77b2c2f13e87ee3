import numpy as np
import pytest

from rigloop.controller import InputError
from rigloop.controller.policy import schedule_agent
from rigloop.sim import parse_task

JOINT = """
period_s = 1
duration_s = 1
signals = [{ name = "level", range = [-100, 100] }]
command = { name = "pump", range = [0, 1], safe = 0 }
cost.terms = [{ of = "level", power = 1 }]
plant = { model = "linear", discrete = true, A = [[1]], B = [1], start_level.joint = [2, 1, 3] }

[imperfections]
pump.gain = { joint = [20, 10, 30] }
level.offset = { each = [0, 0.25, 0.5] }
"""


@pytest.mark.parametrize("is_frozen", [True, False], ids=["in lanes", "in turn"])
def test_joint_lists_are_drawn_together_and_apart_from_other_spreads(is_frozen):
    agent = schedule_agent([[1.0]])._replace(is_frozen=is_frozen)
    levels, counts = np.unique(parse_task(JOINT).simulator(0).run(agent, 900).cost, False, False, 1)
    assert levels.tolist() == [whole + part for whole in (11, 22, 33) for part in (0, 0.25, 0.5)]
    assert counts.min() > 70


def test_the_first_of_a_joint_list_is_nominal():
    task = parse_task(JOINT.replace("[2, 1, 3]", "[3, 1, 2]"))
    assert task.parameters().nominal["start_level"] == 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[2, 1, 3]", "[2, 1]", "imperfections.pump.gain has 3 and plant.start_level has 2"),
        ("gain = { joint = [20, 10,", "delay_samples = { joint = [2, 2.5,", "multiple of 1"),
        ("{ joint = [20, 10, 30]", "{ each = [1], joint = [1]", "one of between, each and joint"),
        ("period_s = 1", "period_s = { joint = [1, 2, 3] }", "cannot vary"),
    ],
)
def test_a_wrong_joint_list_is_refused(old, new, cause):
    with pytest.raises(InputError, match=cause):
        parse_task(JOINT.replace(old, new))
