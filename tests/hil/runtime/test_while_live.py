"""Bad samples, stuck sensors and caps, on a wire."""

import time
from pathlib import Path

import numpy as np
import pytest

from rigloop import hil, sim
from rigloop.controller import Interface, Policy
from rigloop.hil import Reason, Serial
from tests.helpers import ROOT
from tests.hil import plants

STORED = ROOT / "tests/stored/1"
POLICY, TASK = Policy.load(STORED / "cartpole-model.policy"), sim.load_task("cartpole")
LOCK_STEP = {"arm": True, "lock_step": True}
RESTING = b"0.1234,0.0092\n"
BAD_SAMPLES = {"a spike": b"0.4734,0.0092\n", "a lost digit": b"0.234,0.0092\n", "zeros": b"0,0\n"}
every_bad_sample = pytest.mark.parametrize("bad", BAD_SAMPLES.values(), ids=BAD_SAMPLES)


def answers(wire, *samples):
    return [float(wire.write(sample) or wire.line()) for sample in samples]


@pytest.fixture
def live(wire, background):
    def start(**options):
        running = background(hil.run, POLICY, Serial(wire.port), **LOCK_STEP, **options)
        wire.hold_until_live(RESTING)
        return running, answers(wire, *[RESTING] * 20)[-1]

    return start


@every_bad_sample
def test_one_bad_sample_never_reaches_the_policy(bad, live, wire):
    running, usual = live(duration_s=0.62)
    assert answers(wire, *[bad, *[RESTING] * 4] * 2) == pytest.approx([usual] * 10, abs=0.01)
    wire.write(RESTING)
    report = running.result()
    assert (report.ok, report.bad_frames) == (True, 2)
    assert hil.replay(POLICY, hil.read_log(report.log)).mismatches == 0


@every_bad_sample
def test_one_that_lasts_stops_the_run(bad, live, wire):
    running, usual = live()
    assert answers(wire, bad, bad, bad) == pytest.approx([usual, usual, 0], abs=0.01)
    assert running.result().stop_reason == Reason.JUMP
    assert (
        f"position leapt from 0.1234 to {float(bad.split(b',')[0]):g} m" in running.result().detail
    )


def test_a_waiver_lets_it_through(live, wire):
    live(waive=["jump"], timeout_s=1)
    assert abs(answers(wire, BAD_SAMPLES["a spike"])[0]) == 3


@pytest.mark.parametrize("use", ["run", "train"])
def test_a_value_far_outside_its_range_is_a_fault_whatever_is_waived(
    use, pendulum, wire, background
):
    options = LOCK_STEP | {"waive": ["limits", "jump", "stuck"]}
    if use == "run":
        running = background(hil.run, pendulum, Serial(wire.port), **options)
    else:
        task = sim.load_task("pendulum")
        running = background(hil.train, task, Serial(wire.port), auto_rearm=True, **options)
    wire.hold_until_live(b"0.01,0\n")
    assert np.abs(answers(wire, b"0.01,4.4\n", b"0.01,350\n")).tolist() == [3, 0]
    report = getattr(running.result(), "report", running.result())
    assert report.stop_reason == Reason.LIMIT
    assert report.detail == "angular_velocity was 350, far outside its range"


@pytest.mark.parametrize(("waive", "reason"), [([], Reason.STUCK), (["stuck"], Reason.DURATION)])
def test_a_frozen_speed_on_can_ends_the_run(cruise, background, waive, reason):
    """With no counter, so that the frozen frames pass for new."""
    rig, _ = hil.copy_rig("cruise", "rig.toml")
    text = rig.read_text().replace('SPEED = { counter = "COUNTER", ', "SPEED = { ")
    rig.write_text('waive = ["counters"]\n' + text)
    car = plants.machine("cruise", "start_error_m_s = 0", "start_error_m_s = -0.5")
    pty, options = hil.Pty(hil.load_rig(rig)), {"lock_step": True, "duration_s": 12}
    playing = background(hil.play, car, pty, faults=["freeze"], **options)
    report = hil.run(cruise, hil.load_rig(rig, pty.port), arm=True, waive=waive, **options)
    speed, set_speed, _ = hil.read_log(playing.result().log).signals
    assert report.stop_reason == reason
    assert ((speed.values - set_speed.values).max() < 8) == (reason == Reason.STUCK)


@pytest.mark.parametrize("warm_start", [None, POLICY, "baseline"], ids=["none", "policy", "lqr"])
def test_exploration_caps_all_that_learning_sends(warm_start):
    plants.machine("cartpole")
    options = LOCK_STEP | {"auto_rearm": True, "max_failures": 3, "duration_s": 10}

    def trained_under_the_cap(**start):
        with plants.playing("--lock-step") as port:
            training = hil.train(TASK, Serial(port), output="a.policy", **start, **options)
        assert training.report.stop_reason in (Reason.LIMIT, Reason.DURATION)
        assert 0.2 < np.abs(hil.read_log(training.report.log).command.values).max() <= 0.3
        return training

    first = trained_under_the_cap(exploration=0.3, warm_start=warm_start)
    if warm_start is POLICY:  # a checkpoint keeps the cap alike after any start
        trained_under_the_cap(resume=first.checkpoint)


def test_a_clamped_rig_is_not_learned_under_a_cap_either(wire, background):
    options = LOCK_STEP | {"auto_rearm": True, "exploration": 0.5, "output": "a.policy"}
    learning = background(hil.train, TASK, Serial(wire.port), **options)
    wire.greet(b"0,0\n")
    while not learning.done():
        wire.write(b"0,0\n")
        wire.line(0.2)
    assert learning.result().report.stop_reason == Reason.STUCK
    assert not [*Path().glob("a.*")]


def test_lock_step_outlasts_a_busy_host_at_any_rate(wire, background):
    fast = Interface(period_s=0.005, signals=TASK.interface.signals, command=TASK.interface.command)
    policy = Policy(fast, POLICY.tables[:2], POLICY.head)
    running = background(hil.run, policy, Serial(wire.port), duration_s=0.01, **LOCK_STEP)
    wire.hold_until_live(RESTING)
    time.sleep(0.5)
    answers(wire, RESTING)
    wire.write(RESTING)
    assert running.result().ok
