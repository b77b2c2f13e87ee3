import csv
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from rigloop.controller import InputError, Policy
from rigloop.sim import Between, evaluate, load_task, parse_task, sweep, train
from rigloop.sim.baselines import relay
from rigloop.sim.engine.plant import digests_of
from rigloop.sim.sweep import Median, Run, Trial
from rigloop.sim.sweep.job import Figures, Job, perform
from rigloop.sim.sweep.settings import settings_of
from tests.helpers import ROOT, edited_task, rigloop_json, start_rigloop
from tests.machines import machine

TANK = """
period_s = 1
duration_s = 20
learner = "pod"

[plant]
model = "python"
step = "tank.py:step"
states = ["level"]
leak = 0.1

[[signals]]
name = "level"
range = [-1, 3]

[command]
name = "flow"
levels = [0, 0.2]
safe = 0

[cost]
terms = [{ of = "level", target = 1 }]

[[goals]]
episodes = 5
max_cost = 0.9
"""
# The first process to load it once there is a token takes that, and dies. With tokens, all do.
PLANT = """
import contextlib, os, signal
from pipe import FLOW_GAIN

print("a plant may print")
if os.path.exists({token!r} + "s"):
    os._exit(7)
with contextlib.suppress(FileNotFoundError):
    os.unlink({token!r})
    os.kill(os.getpid(), signal.SIGKILL)

def step(level, flow, leak):
    return level + FLOW_GAIN * flow - leak * level
"""
# Neither a file that it writes nor the code of a library is its data.
PIPE_WITH_DATA = """
import pathlib, time, wave
import numpy as np

HERE = pathlib.Path(__file__).parent
(HERE / "loaded.txt").write_text(str(time.time()))
FLOW_GAIN = float(np.loadtxt(HERE / "../gains.txt") + np.load(HERE / "spare.npy"))
"""
SCRIPT = """
import os, signal
from rigloop.sim import load_task, sweep

def die_after_a_run(ended, runs):
    if ended:
        os.kill(os.getpid(), signal.SIGKILL)

print("the script runs", flush=True)
sweep(load_task({path!r}), output="out", episodes=5, workers=1, on_progress=die_after_a_run)
"""


@pytest.fixture
def tank(tmp_path):
    (tmp_path / "plant").mkdir()
    (tmp_path / "plant/tank.toml").write_text(TANK)
    (tmp_path / "plant/pipe.py").write_text("FLOW_GAIN = 1.0")
    (tmp_path / "plant/tank.py").write_text(PLANT.format(token=str(tmp_path / "token")))
    return load_task(tmp_path / "plant/tank.toml")


def test_an_interrupted_sweep_resumes_and_gives_what_train_and_eval_give():
    words = ["sweep", "cruise", "--learner", "pod", "--vary", "learners.pod.evidence=10,20"]
    words += ["--seeds", 3, "--episodes", 20, "--workers", 1]
    with start_rigloop(*words, "--json", start_new_session=True) as first:
        while not any(Path("cruise-sweep").glob("*/*.json")):
            assert first.poll() is None
            time.sleep(0.01)
        os.killpg(first.pid, signal.SIGINT)  # as a terminal does
        stopped, messages = first.communicate(timeout=60)
    done = json.loads(stopped)["finished"]
    assert (first.returncode, 0 < done < 6, "Interrupted" in messages) == (1, True, True)
    assert "Traceback" not in messages

    result = rigloop_json(*words)
    assert (result["finished"], result["reused"]) == (6, done)
    trial = next(
        item for item in result["trials"] if item["setting"]["learners.pod.evidence"] == 10
    )
    task = edited_task("cruise", "evidence = 20", "evidence = 10")
    policies = [train(task, "pod", seed).policy for seed in range(3)]
    costs = [evaluate(policy, episodes=20).mean_cost for policy in policies]
    assert [run["mean_cost"] for run in trial["runs"]] == costs
    assert [*trial["mean_cost"].values()] == [np.median(costs), min(costs), max(costs), 0.75]
    assert Policy.load(trial["runs"][2]["policy"]).fingerprint == policies[2].fingerprint
    with Path("cruise-sweep/results.csv").open() as file:
        rows = [*csv.DictReader(file)]
    assert [float(row["mean_cost"]) for row in rows[:3]] == costs


def test_a_lost_local_worker_is_replaced_and_an_edit_is_never_hidden(tank, tmp_path):
    (tmp_path / "tokens").touch()
    options = {"output": "out", "seeds": 1, "episodes": 5, "workers": 1}
    doomed = sweep(tank, **options)
    assert not doomed.ok
    assert doomed.runs[0].error == "its worker died 3 times, last with exit status 7"

    (tmp_path / "tokens").rename(tmp_path / "token")
    first = sweep(tank, **options)
    assert (first.ok, first.trials[0].learned, (tmp_path / "token").exists()) == (True, 1, False)
    assert sweep(tank, **options).reused == 1

    (tmp_path / "plant/pipe.py").write_text("FLOW_GAIN = 0.0")
    second = sweep(tank, **options)
    assert (second.ok, second.reused, second.trials[0].learned) == (True, 0, 0)


def test_a_script_runs_once_and_its_workers_end_when_it_is_killed(tank):
    """Workers hold its output open, so that ends only once they have."""
    Path("script.py").write_text(SCRIPT.format(path=str(tank.folder / "tank.toml")))
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout.count("the script runs")) == (-signal.SIGKILL, 1)
    assert "a plant may print" in done.stderr


def test_an_edit_to_the_data_that_a_plant_reads_is_never_hidden(tank, tmp_path):
    gains, spare = tmp_path / "gains.txt", tmp_path / "plant/spare.npy"
    gains.write_text("1.0")
    np.save(spare, 0.0)
    (tmp_path / "plant/pipe.py").write_text(PIPE_WITH_DATA)
    task = load_task(tank.folder / "tank.toml")
    assert [file.name for file in task.plant_files] == [
        "tank.py",
        "pipe.py",
        gains.name,
        spare.name,
    ]
    options = {"output": "out", "seeds": 1, "episodes": 5, "workers": 1}
    assert sweep(task, **options).trials[0].learned == 1
    assert sweep(load_task(tank.folder / "tank.toml"), **options).reused == 1

    gains.write_text("0.0")
    edited = sweep(task, **options)
    assert (edited.ok, edited.reused, edited.trials[0].learned) == (True, 0, 0)


def test_a_worker_without_the_plants_data_gets_a_copy(tank, tmp_path):
    (tmp_path / "gains.txt").write_text("1.0")
    np.save(tmp_path / "plant/spare.npy", 0.0)
    (tmp_path / "plant/pipe.py").write_text(PIPE_WITH_DATA)
    task = load_task(tank.folder / "tank.toml")
    files = {str(path): path.read_bytes() for path in task.plant_files}
    (tmp_path / "gains.txt").unlink()
    job = Job(task.name, task.text, str(task.folder), 0, 5, None, version("rigloop"))
    assert perform(job, files).figures.learned


def test_swapping_two_files_is_an_edit():
    assert digests_of({"A": b"1", "B": b"2"}) != digests_of({"A": b"2", "B": b"1"})


def test_an_environments_own_code_and_data_are_watched():
    code = (
        (ROOT / "examples/own_environment/parking.py").read_text().replace("Parking-v0", "Lot-v0")
    )
    Path("lot.py").write_text(f"{code}\nParking.dt = float(np.loadtxt('dt.txt'))")
    Path("dt.txt").write_text("0.1")
    for _ in range(2):  # the second time, its module is not run again
        assert [file.name for file in load_task("gym:lot:Lot-v0").plant_files] == [
            "lot.py",
            "dt.txt",
        ]


@pytest.fixture
def scheduler(tmp_path):
    """The address of a real one, with two workers that nothing restarts. All is on loopback."""
    dask, file = str(Path(sys.executable).with_name("dask")), tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", file]
    worker = [dask, "worker", *local, "--no-nanny", "--nthreads", "1"]
    with ExitStack() as stack:
        processes = []
        for command in ([dask, "scheduler", *local, "--port", "0"], worker, worker):
            processes.append(stack.enter_context(subprocess.Popen(command)))
            stack.callback(processes[-1].kill)
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], processes[1:]


def test_a_dask_cluster_finishes_without_a_lost_worker(tank, scheduler, tmp_path):
    address, workers = scheduler
    (tmp_path / "token").touch()

    def hide_the_plant(ended, runs):
        """So that the workers have only the files that they were sent."""
        shutil.rmtree(tmp_path / "plant", ignore_errors=True)

    options = {"seeds": 1, "episodes": 5, "on_progress": hide_the_plant}
    result = sweep(tank, {"plant.leak": [0.1, 0.15]}, output="out", cluster=address, **options)
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    assert (result.ok, [trial.learned for trial in result.trials]) == (True, [1, 1])
    assert Policy.load(result.runs[0].policy).fingerprint == train(tank).policy.fingerprint


def test_a_run_that_goes_wrong_has_the_cause_as_its_outcome():
    job = Job("task", load_task("pendulum").text, None, 0, 1, None, "0.0.1")
    assert "not 0.0.1" in perform(job, {}).error


def test_a_grid_has_every_combination_and_reaches_into_lists():
    vary = {
        "cost.terms.force.weight": [0, 1],
        "inputs.velocity.range": np.array([[-1, 1], [-2, 2]]),
    }
    settings = settings_of(load_task("cartpole"), vary, None, 0)
    assert [[*item.values.values()] for item in settings] == [
        [weight, [-end, end]] for weight in (0, 1) for end in (1, 2)
    ]
    assert "scale = 3, weight = 1 }" in settings[-1].text
    assert "range = [-2, 2]             # the span" in settings[-1].text


def test_a_command_among_several_and_a_reference_go_by_their_names(tmp_path):
    task = machine("tanks", tmp_path)
    vary = {"commands.pump_b.range": [[0, 6]], "references.right_target.hold_s": [50]}
    (setting,) = settings_of(task, vary, None, 0)
    interface = parse_task(setting.text, folder=tmp_path).interface
    assert [command.span for command in interface.commands] == [(0, 100), (0, 6)]
    assert [reference.hold_s for reference in interface.references] == [100, 50]


def test_draws_suit_each_key_and_more_begin_with_the_same():
    task = load_task("pendulum")
    vary = {
        "plant.cart_mass_kg": Between(0.01, 100, log=True),
        "plant.damping_n_s_per_m": Between(0, 1),
        "imperfections.force.delay_samples": Between(0, 2),
    }
    settings = settings_of(task, vary, 30, 0)
    masses, dampings, delays = zip(*(item.values.values() for item in settings), strict=True)
    assert stats.kstest(masses, stats.loguniform(0.01, 100).cdf).pvalue > 0.01
    assert stats.kstest(dampings, "uniform").pvalue > 0.01
    assert set(delays) == {0, 1, 2}
    assert settings_of(task, vary, 3, 0) == settings[:3]


@pytest.mark.parametrize("count", [1, 5, 6, 9, 20, 101])
def test_an_interval_holds_the_true_median_as_often_as_it_says(count):
    found = Median.of(list(range(count)))
    below = np.random.default_rng(0).binomial(count, 0.5, 100_000)  # values under the true median
    held = np.mean((found.low < below) & (below <= found.high))
    assert held == pytest.approx(found.confidence, abs=0.005)
    assert (found.confidence >= 0.95) == (count >= 6)
    assert np.mean((found.low + 1 < below) & (below <= found.high - 1)) < 0.95


def test_a_run_that_did_not_learn_counts_as_the_worst():
    def run(cost):
        counts = {"failures": 1, "episodes": 1, "steps": 1, "took_s": 1}
        return Run(0, Figures(learned=cost is not None, mean_cost=cost, **counts))

    trial = Trial({}, [*map(run, [1.0, None, 2.0]), Run(3, None)])
    assert trial.median("mean_cost")[:3] == (2.0, 1.0, math.inf)


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        ({"plant.cart_mas_kg": [1]}, {}, "did you mean 'cart_mass_kg'"),
        ({"plant.cart_mass_kg": [1, -1]}, {}, "plant.cart_mass_kg=-1: .*greater than 0"),
        ({"plant.cart_mass_kg": Between(1, 2)}, {}, "--random"),
        ({"plant.cart_mass_kg": []}, {}, "needs a list"),
        ({"plant.model": ["car"]}, {}, "which plant"),
        ({"period_s.x": [1]}, {}, "no key of a task file"),
        ({"signals.angel.range": [[0, 1]]}, {}, "did you mean 'angle'"),
        ({"learners.sarsa.exploration": [0.1]}, {}, "no run learns with sarsa"),
        ({"period_s": range(1, 100), "duration_s": range(100, 200)}, {}, "1 to 2,000 settings"),
        ({}, {"random": 3}, "no key varies"),
        ({}, {"seeds": 0}, "seeds must be"),
        ({}, {"workers": 2, "cluster": "tcp://"}, "either"),
        ({}, {"cluster": "nothing://"}, "no address such as"),
        ({}, {"output": "."}, "holds other files"),
    ],
)
def test_a_wrong_sweep_is_refused_before_it_writes(vary, options, cause):
    Path("results.csv").write_text("mine")
    with pytest.raises(InputError, match=cause):
        sweep(load_task("pendulum"), vary, **{"output": "out"} | options)
    assert [path.name for path in Path().iterdir()] == ["results.csv"]


def test_a_worker_designs_one_baseline_for_all_seeds_and_learners_settings(monkeypatch):
    designed, design = [], relay.design
    monkeypatch.setattr(relay, "design", lambda *given: designed.append(1) or design(*given))
    text = load_task("pendulum").text
    finer = text.replace("{ cells = 12 }", "{ cells = 14 }")
    heavier = text.replace("mass_kg = 0.5", "mass_kg = 0.6")

    def baseline_cost(text, seed):
        job = Job("designed-once", text, None, seed, 10, None, version("rigloop"))
        return perform(job, {}).figures.baseline_cost

    assert len({baseline_cost(text, 0), baseline_cost(text, 1), baseline_cost(finer, 0)}) == 1
    assert len(designed) == 1
    assert baseline_cost(heavier, 0) != baseline_cost(text, 0)
