"""Learning over a pty, against `rigloop plant` with a machine that the task does not describe."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rigloop import hil, sim
from rigloop.controller import InputError, Policy
from rigloop.controller.policy import frozen_agent
from rigloop.hil import Reason, Serial
from rigloop.sim.training import Checkpoint
from tests.helpers import ROOT, edited_task, outcomes_of, rigloop
from tests.hil import plants
from tests.machines import machine as written

LINK = {"arm": True, "auto_rearm": True, "lock_step": True, "timeout_s": 20}
PLANT = ("--lock-step", "--timeout", 20)
WATCH = (
    "[learners.pod]",
    '[[rig.watch]]\nname = "position"\nunit = "m"\nlimits = [-0.1, 0.1]\n[learners.pod]',
)


def stretches(log):
    """The first and the last row + 1 of each time in control."""
    return np.flatnonzero(np.diff(log.live.astype(int), prepend=0, append=0)).reshape(-1, 2)


def test_the_model_learns_an_unknown_cart_pole_in_a_few_falls():
    machine = plants.machine("cartpole", *plants.UNKNOWN)
    with plants.playing(*PLANT) as port:
        training = hil.train(sim.load_task("cartpole"), Serial(port), output="a.policy", **LINK)
    assert training.failures <= 4
    assert training.status.time_s < 120
    assert outcomes_of(Policy.load("a.policy"), machine, 200).failures <= 2

    log = hil.read_log(training.report.log)
    commands, times = log.command.values, stretches(log)
    assert not commands[~log.live].any()
    assert len(times) == training.failures + 1  # control never lapses between episodes
    assert 1 < np.abs(commands[: times[1, 1]]).max() <= 1.5  # before there is any plan
    assert training.steps == log.live.sum() - 1000  # all but the last check
    assert training.status.longest_balance_s == pytest.approx(np.diff(times).max() * 0.02, abs=0.05)
    assert training.checkpoint.exists()

    Path("a.policy").rename("cartpole.policy")
    assert "was learned on a rig" in rigloop("train", "cartpole").stderr


def test_it_swings_up_an_unknown_cart_pole_and_the_policy_runs_from_hanging():
    plants.machine("swingup", plants.CART, "0.65", "centre_m = 0.3", "centre_m = 0.22")
    with plants.playing(*PLANT) as port:
        done = rigloop("train", "swingup", "--serial", port, "--arm", "--auto-rearm", *PLANT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Keep clear: angle" in done.stderr
    words = r"([012]) stops? at a limit in (\S+) s of rig time, longest balance (\S+) s"
    _, time_s, balance_s = map(float, re.search(words, done.stdout).groups())
    log = hil.read_log(next(Path().glob("rigloop-logs/swingup*.csv")))
    assert 5 <= balance_s < 10 and time_s == pytest.approx(log.live.sum() * 0.02, abs=0.1)
    assert time_s <= 60
    assert np.cos(log.signals[1].values[-20:]).max() < -0.98  # it is not simply dropped

    with plants.playing(*PLANT) as port:
        options = {"arm": True, "lock_step": True, "timeout_s": 20, "duration_s": 12}
        report = hil.run(Policy.load("swingup.policy"), Serial(port), **options)
    angles = hil.read_log(report.log).signals[1].values
    assert (report.ok, report.bad_frames) == (True, 0)
    assert abs(angles[0]) > 3 and np.abs(angles[-250:]).max() < 0.2


def test_a_false_friction_in_the_fit_does_not_make_the_force_chatter():
    """On this seed, the data also fit friction at the hinge, with negative damping."""
    plants.machine("cartpole")
    with plants.playing(*PLANT) as port:
        training = hil.train(sim.load_task("cartpole"), Serial(port), **LINK)
    assert np.abs(np.diff(hil.read_log(training.report.log).command.values[-500:])).mean() < 0.2


def test_it_learns_two_commands_and_their_references_with_no_plant_in_the_task():
    tanks = written("tanks", Path())
    text = re.sub(r"imperfections.*|(?s:\[plant].*)", "", tanks.text)
    task = sim.parse_task(text + "[rig]\nmax_cost = 1\nexploration.pump_a = 90", "bare")
    with plants.playing(*PLANT, path="tanks.toml") as port:
        options = {"references": {"left_target": 0.5}, "exploration": {"pump_b": 11}} | LINK
        training = hil.train(task, Serial(port), output="a.policy", **options)
    log = hil.read_log(training.report.log)
    held, drawn = ({*column.values.tolist()} for column in log.references)
    assert (held, len(drawn) > 1, min(drawn) >= 0.35, max(drawn) <= 0.55) == ({0.5}, *[True] * 3)
    caps = {"pump_a": 90, "pump_b": 11}
    assert all(0 < column.values.max() <= caps[column.name] for column in log.commands)
    assert Checkpoint.load(training.checkpoint).progress.rig_cap == caps
    learned, baseline = (
        tanks.simulator(1).run(agent, 20).cost.mean()
        for agent in (frozen_agent(training.policy), tanks.require_baseline().agent)
    )
    assert learned < 1.5 * baseline


def test_a_policy_that_is_no_better_than_doing_nothing_does_not_pass():
    task = written("tanks", Path())
    with plants.playing(*PLANT, path="tanks.toml") as port:
        training = hil.train(task, Serial(port), exploration=0.1, duration_s=700, **LINK)
    assert "missed the goal" in training.shortfall


def test_a_policy_from_simulation_is_refined_for_a_heavier_cart():
    task, machine = sim.load_task("cartpole"), plants.machine("cartpole", *plants.HEAVY)
    simulated = Policy.load(ROOT / "tests/stored/1/cartpole-model.policy")
    with plants.playing(*PLANT) as port:
        training = hil.train(task, Serial(port), warm_start=simulated, **LINK)
    before, after = (outcomes_of(item, machine, 50) for item in (simulated, training.policy))
    assert (training.failures, after.failures) == (0, 0)
    assert after.cost.mean() < 0.6 * before.cost.mean()


def test_pod_learns_over_can():
    machine, (rig, _) = (
        plants.machine("cruise", *plants.OTHER_CAR),
        hil.copy_rig("cruise", "r.toml"),
    )
    with plants.playing(*PLANT, "--rig", rig) as port:
        training = hil.train(
            sim.load_task("cruise"), hil.load_rig(rig, port), learner="pod", **LINK
        )
    assert training.origin.learner == "pod"
    assert outcomes_of(training.policy, machine, 3).cost.mean() < 1


def test_a_policy_holds_again_for_as_long_as_those_before_it_held_and_missed():
    task, _ = sim.load_task("cruise"), plants.machine("cruise", *plants.OTHER_CAR)
    with plants.playing(*PLANT) as port:
        first = hil.train(task, Serial(port), "pod", output="a.policy", max_episodes=1, **LINK)
    saved, seen = Checkpoint.load(first.checkpoint), []
    missed = {"missed_steps": {"hold for 30 s on the rig": 300}}
    replace(saved, progress=saved.progress.model_copy(update=missed)).save(first.checkpoint)
    with plants.playing(*PLANT) as port:
        options = {"resume": first.checkpoint, "on_progress": seen.append} | LINK
        assert hil.train(task, Serial(port), **options).learned
    assert 600 <= sum(status.doing.startswith("checking") for status in seen) < 900


def test_a_watched_signal_protects_the_rail_in_learning_and_in_a_run(wire, background):
    task = plants.machine("pendulum", *plants.OTHER_PENDULUM, *WATCH)
    with plants.playing(*PLANT) as port:
        training = hil.train(task, Serial(port), "sarsa", **LINK)
    log = hil.read_log(training.report.log)
    assert [column.name for column in log.signals] == ["angle", "angular_velocity", "position"]
    assert np.abs(log.signals[2].values[log.live]).max() <= 0.1
    assert 0 < training.watched_falls <= training.failures
    assert len(training.policy.interface.signals) == 2

    options = {"arm": True, "lock_step": True, "timeout_s": 20}
    running = background(hil.run, training.policy, Serial(wire.port), **options)
    assert wire.hold_until_live(b"0.01,0,0.1\n") in (b"3", b"-3")
    wire.write(b"0.01,0,0.11\n")
    assert running.result().stop_reason == Reason.LIMIT
    assert "position was 0.11" in running.result().detail


def test_a_table_learner_stays_within_the_cap_and_the_budget_of_falls():
    plants.machine("cartpole")
    with plants.playing(*PLANT) as port:
        options = {"exploration": 0.8, "max_failures": 3, "output": "a.policy"} | LINK
        training = hil.train(sim.load_task("cartpole"), Serial(port), "sarsa", **options)
    assert (training.learned, training.failures) == (False, 3)
    assert "budget of falls" in training.shortfall
    assert Policy.load("a.unfinished.policy").origin.shortfall == training.shortfall
    assert not Path("a.policy").exists()
    assert 0 < np.abs(hil.read_log(training.report.log).command.values).max() <= 0.8001
    with pytest.raises(InputError, match=r"resume with --exploration force=0\.8"):
        options = {"resume": training.checkpoint, "exploration": 2, "arm": True}
        hil.train(sim.load_task("cartpole"), Serial("loop://"), **options)
    with pytest.raises(InputError, match="made on a rig"):
        sim.train(sim.load_task("cartpole"), resume=training.checkpoint)


def test_pod_from_a_simulated_policy_does_not_start_by_falling(pendulum):
    plants.machine("pendulum", *plants.OTHER_PENDULUM)
    with plants.playing(*PLANT) as port:
        options = {"warm_start": pendulum, "duration_s": 14} | LINK
        training = hil.train(
            edited_task("pendulum", "mirror = false", "exploration = 0"), Serial(port), **options
        )
    assert (training.failures, training.steps) == (0, 700)
    assert "budget of 14 s" in training.shortfall


def test_a_poor_frozen_policy_is_not_left_to_run_away():
    """The teacher floors the pedal, and is ranked for 30 s unless it is cut short."""
    task = edited_task("cruise", "practice_s = 60", "practice_s = 10")
    stored = Policy.load(ROOT / "tests/stored/1/cruise-sarsa.policy")
    table = stored.tables[0]
    values = np.zeros_like(table.values)
    values[..., -1] = 1
    flat_out = Policy(task.interface, [table.holding(values)], stored.head)
    plants.machine("cruise", *plants.OTHER_CAR)
    seen = []
    with plants.playing(*PLANT) as port:
        options = {"warm_start": flat_out, "max_episodes": 1, "on_progress": seen.append} | LINK
        hil.train(task, Serial(port), learner="pod", **options)
    assert 0 < sum(status.doing == "comparing policies" for status in seen) < 300


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("cartpole", {"arm": False}, "needs --arm"),
        ("cruise", {}, "search needs a simulation"),
        ("scalar", {}, "cannot be learned on a rig"),
        ("pendulum", {"exploration": 1}, r"capped at 1 N: too few of the levels"),
        ("cruise", {"learner": "pod", "exploration": 0.2}, r"capped at 0\.2.*0\.7 lies outside"),
        ("cartpole", {"exploration": -1}, "exploration must be above 0"),
        ("cartpole", {"duration_s": float("nan")}, "at least a period"),
        ("pendulum", {"resume": next(ROOT.glob("tests/stored/1/*.checkpoint"))}, "in simulation"),
        ("cartpole", {"log": "absent/log.csv", "auto_rearm": True}, "cannot write absent/log.csv"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_file(task, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        options = {"arm": True, "output": tmp_path / "a.policy"} | options
        hil.train(sim.load_task(task), Serial("loop://"), **options)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[[rig.watch]]\nname = "angle"\nlimits = [-1, 1]', "'angle' is used twice"),
        ('[[rig.watch]]\nname = "x"\nlimits = [-1, 1]\nready = [-2, 2]', "must lie inside limits"),
        ('[rig]\nlearner = "pdo"', "did you mean 'pod'"),
        ("[rig]\nexploration = { forse = 1 }", "did you mean 'force'"),
        ("[rig]\nexploration = { force = 0 }", "rig.exploration: should be a number above 0"),
        ("[rig]\nmax_fails = 3", "did you mean 'max_failures'"),
    ],
)
def test_a_faulty_rig_table_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        edited_task("pendulum", "[learners.pod]", f"{table}\n[learners.pod]")
