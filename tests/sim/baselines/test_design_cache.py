import pytest

from rigloop.controller.design import lqg_tuning
from rigloop.sim import parse_task
from rigloop.sim.baselines import _cache, lqr

TASK = """
period_s = 0.1
duration_s = 3
signals = [{ name = "x", range = [-2, 2] }]
command = { name = "u", range = [-1, 1], safe = 0 }
cost.terms = [{ of = "x" }, { of = "u" }]
plant = { model = "python", derivatives = "lag.py:rates", states = ["x"], start_x = 1 }
"""
# The drag acts only far from the rest, so the linear model does not show it.
EQUATIONS = """
import os

DRAG = float(os.environ["DRAG"])

def rates(x, u):
    return (u - x - DRAG * max(x - 0.8, 0.0),)
"""


@pytest.fixture
def design(tmp_path, monkeypatch):
    """It gives the baseline's fingerprint, and whether it was tuned."""
    tunings, tune = [], lqr.tune_lqg
    monkeypatch.setattr(lqr, "tune_lqg", lambda *given: tunings.append(1) or tune(*given))
    monkeypatch.setattr(lqg_tuning, "USUAL", lqg_tuning.USUAL._replace(generations=1))
    monkeypatch.setattr(_cache, "designs_folder", lambda: tmp_path / "designs")

    def design(text=TASK, equations=EQUATIONS, drag="1"):
        tunings.clear()
        monkeypatch.setenv("DRAG", drag)
        (tmp_path / "lag.py").write_text(equations)
        return parse_task(text, folder=tmp_path).baseline.policy.fingerprint, bool(tunings)

    return design


def test_a_design_is_tuned_once_and_again_if_its_file_is_damaged(design, tmp_path):
    first, _ = design()
    assert design() == design(TASK + "learner = 'model'") == (first, False)
    (path,) = (tmp_path / "designs").iterdir()
    path.write_text(path.read_text().replace("[[", "[[1", 1))
    assert design() == (first, True)
    path.write_bytes(path.read_bytes()[:50])
    assert design() == (first, True)


def test_it_is_tuned_again_after_a_change_to_the_task_the_plant_or_what_that_reads(design):
    design()
    assert design(drag="2")[1]
    assert design(TASK + "training.start_up_gains = false", drag="2")[1]
    assert design(equations=EQUATIONS + "# edited", drag="2")[1]
