import tomllib

import pytest

from rigloop.sim import load_task
from rigloop.sim.task.edits import edited

CHANGES = {
    ("imperfections", "angle", "noise"): 0.1,
    ("imperfections", "angle", "offset"): {"between": [1, 2.5]},
    ("imperfections", "force", "delay_samples"): {"each": [1, 2]},
}
EXPECTED = {"angle": {"noise": 0.1, "offset": {"between": [1, 2.5]}}}
EXPECTED["force"] = {"delay_samples": {"each": [1, 2]}}


@pytest.mark.parametrize(
    "layout",
    [
        "",
        "[imperfections]\n",
        "[imperfections]\nangle.noise = 1\n",
        "[imperfections]\nforce.delay_samples = 1\nangle.offset.between = [0, 1]\n",
        "[imperfections]\nangle.offset.each = [0, 1]\n",
        "[imperfections]\nangle = { noise = 1 }\n",
        "[imperfections.angle]\nnoise = 1\n",
        "[imperfections.angle.offset]\nbetween = [0, 1]\n",
        "[imperfections.angle.offset]\neach = [0, 1]\n",
        "[imperfections.force]\ndelay_samples = 1\n[other]\n[imperfections.angle]\nnoise = 1\n",
        "imperfections = { angle = { noise = 1 } }\n",
        "imperfections = { angle.noise = 1 }\n",
        "imperfections.force.delay_samples = 1\n",
    ],
)
def test_every_way_to_write_a_table_takes_the_same_changes(layout):
    before = f"# first\nperiod_s = 1  # second\n{layout}\n# third\n[[signals]]\nname = 'x'\n"
    after = edited(before, CHANGES)
    assert tomllib.loads(after) == tomllib.loads(before) | {"imperfections": EXPECTED}
    assert "# first\nperiod_s = 1  # second\n" in after
    assert "# third\n[[signals]]\nname = 'x'\n" in after


def test_only_the_changed_values_differ():
    text = load_task("cartpole").text
    changes = {("plant", "inertia_per_mass_m2"): 0.04, ("cost", "terms", 2, "weight"): 0.5}
    assert edited(text, changes) == text.replace("m2 = 0.03 ", "m2 = 0.04 ").replace(
        "weight = 0.05", "weight = 0.5"
    )
