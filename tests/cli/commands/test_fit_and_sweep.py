import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from rigloop.cli.commands.app import app
from rigloop.controller import Policy
from rigloop.sim import load_task, parse_task
from rigloop.sim.task import edited
from tests.logs import logged, replayed, run_against, write_csv
from tests.machines import TANKS, machine


def invoke(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def drive():
    """A log of `cruise` with another mass, whose columns have names of their own."""
    task, pedal = load_task("cruise"), np.random.default_rng(0).uniform(0.2, 0.6, 30).repeat(10)
    imperfections = {"speed": {"noise": 0.02}, "pedal": {"delay_samples": 2}}
    measured = logged(
        task, replayed(pedal), 1, 30, plant={"mass_kg": 1650}, imperfections=imperfections
    )
    write_csv("drive.csv", measured, "CH1")


def test_fit_writes_a_task_and_a_page_for_a_plant_that_runs_free(drive):
    done = invoke("fit cruise drive.csv --column pedal=CH1 --report fit.html --json")
    result, task = json.loads(done.stdout), load_task("cruise-fitted.toml")
    assert (done.exit_code, result["task"], result["delay_samples"]) == (0, task.name + ".toml", 2)
    assert result["parameters"]["mass_kg"]["value"] == pytest.approx(1650, rel=0.02)
    assert result["held_out"]["speed"]["error"] < 0.05 < result["held_out"]["speed"]["given_error"]
    assert task.file.plant["set_speed_m_s"] == load_task("cruise").file.plant["set_speed_m_s"]
    assert result["unexplained"] == []
    assert result["undetermined"][0] in done.stderr
    assert '<script type="application/json" id="predictions">' in Path("fit.html").read_text()


def test_fit_takes_the_log_of_a_run_with_two_commands_and_references(tmp_path):
    tanks = machine("tanks", tmp_path)
    changes = {("plant", "leak"): 0.057, ("imperfections", "pump_a", "delay_samples"): 1}
    rig = parse_task(edited(TANKS, changes), "rig", tmp_path)
    assert invoke(f"design {tmp_path}/tanks.toml -o tanks.policy").exit_code == 0
    options = {"dither": {"pump_a": 10, "pump_b": 1}, "references": {"left_target": 0.5}}
    assert run_against(Policy.load("tanks.policy"), rig, "run.csv", duration_s=150, **options).ok
    done = invoke(f"fit {tmp_path}/tanks.toml run.csv --report fit.html --json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["delay_samples"]) == (0, {"pump_a": 1, "pump_b": 2})
    assert result["parameters"]["leak"]["value"] == pytest.approx(0.057, rel=0.01)
    assert load_task("tanks-fitted.toml").interface == tanks.interface
    assert all(f"pump_{x}" in Path("fit.html").read_text() for x in ("a (", "b (V)"))


@pytest.mark.parametrize("anyway", ["", "--anyway"])
def test_a_fit_that_falls_short_is_written_only_on_demand(anyway):
    rows = "".join(f"{row / 50},0,0,0\n" for row in range(60))
    Path("still.csv").write_text(f"t,position,angle,force\n{rows}")
    done = invoke(f"fit cartpole still.csv -o mine.toml {anyway}")
    assert (done.exit_code, Path("mine.toml").exists()) == (1, bool(anyway))
    assert "the log determines nothing" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit cruise absent.csv", "cannot read absent.csv"),
        ("fit cruise drive.csv", "--column pedal=HEADING"),
        ("fit cruise drive.csv --column CH1", "needs a name and an ="),
        ("fit cruise drive.csv -o drive.csv", "exists already"),
        ("fit cruise drive.csv --report page.txt", "end it in .html"),
        ("fit cruise drive.csv --column pedal=CH1 --keep mass", "did you mean 'mass_kg'"),
        ("fit scalar drive.csv", "nothing to fit"),
        ("sweep cruise --learner pod --vary learner=q", "learner twice"),
        ("sweep cruise --vary plant.mass_kg=1;2", "neither values"),
        ("sweep cruise --vary plant.mass_kg=log:0..1 --random 2", "no range"),
        ("sweep cruise --vary 'plant.mass_kg=1,{ between = [2, 1] }'", "is inverted"),
        ("sweep cruise -o drive.csv", "cannot make the folder"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(line, message, drive):
    done = invoke(line)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["drive.csv"]
