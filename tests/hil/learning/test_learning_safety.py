"""Falls, keys, faults and crashes while learning. The test is the rig, sample by sample."""

import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from rigloop import hil, sim
from rigloop.hil import Reason, Serial
from rigloop.sim.training.checkpoint import Checkpoint
from tests.helpers import start_rigloop

READY, LEANING, FALLEN = b"0.01,0\n", b"0.01,0.5\n", b"0.055,0\n"
SAFE, LIVE = {b"0"}, {b"3", b"-3"}
LINK = {"arm": True, "auto_rearm": True, "lock_step": True, "timeout_s": 20}
BY_HAND = LINK | {"waive": ["stuck", "jump"]}  # its samples follow no equation


def answers(wire, sample, count=1):
    sent = []
    for _ in range(count):
        wire.write(sample)
        sent.append(wire.line())
    return sent


def take_over(wire, press=None):
    """Until the host is live, and has answered every greeting."""
    wire.greet(READY)
    wire.rest()
    if press:
        assert set(answers(wire, READY, 60)) == SAFE
        press()
    assert {wire.hold_until_live(READY), *answers(wire, READY, 5)} <= LIVE


def start(wire, *words, **options):
    link = ["--serial", wire.port, "--arm", "--lock-step", "--timeout", 20, "--json"]
    link += ["--waive", "stuck", "--waive", "jump"]
    return start_rigloop("train", "pendulum", *link, *words, **options)


def test_at_first_and_after_a_fall_only_a_key_pressed_in_the_ready_window_arms_it(wire):
    with start(wire, stdin=subprocess.PIPE) as host:

        def press():
            host.stdin.write("\n")
            host.stdin.flush()

        take_over(wire, press)
        press()
        assert set(answers(wire, READY, 10)) <= LIVE
        assert set(answers(wire, FALLEN, 5) + answers(wire, READY, 75)) == SAFE
        assert set(answers(wire, LEANING, 3)) == SAFE
        press()
        assert set(answers(wire, LEANING, 25) + answers(wire, READY, 30)) == SAFE
        press()
        assert answers(wire, READY, 25)[-1] in LIVE
        host.stdin.close()  # as when there is no keyboard: the next fall is the last
        answers(wire, READY, 5)
        assert set(answers(wire, FALLEN)) == SAFE
        while host.poll() is None:  # it looks at the keyboard with each sample
            wire.write(FALLEN)
            time.sleep(0.05)
        result = json.loads(host.stdout.read())
    assert (host.returncode, result["failures"], set(wire.rest())) == (1, 2, SAFE)
    assert "add --auto-rearm" in result["shortfall"]


def test_it_rearms_by_itself_after_an_unbroken_second_and_a_fault_ends_it(wire, background):
    task = sim.load_task("pendulum")
    learning = background(hil.train, task, Serial(wire.port), **BY_HAND)
    take_over(wire)
    waiting = answers(wire, FALLEN) + answers(wire, READY, 49) + answers(wire, LEANING)
    assert set(waiting + answers(wire, READY, 50)) == SAFE
    assert answers(wire, READY, 2)[-1] in LIVE
    assert set(answers(wire, FALLEN) + answers(wire, b"nan,0\n") + wire.rest()) == SAFE
    assert learning.result().report.stop_reason == Reason.LIMIT
    assert "not a finite number" in learning.result().shortfall


def test_a_learner_that_is_held_up_delays_no_command(wire, background):
    is_held, may_go_on = threading.Event(), threading.Event()

    def block(status):
        is_held.set()
        may_go_on.wait()

    options = BY_HAND | {"on_progress": block, "max_failures": 1}
    learning = background(hil.train, sim.load_task("pendulum"), Serial(wire.port), **options)
    try:
        take_over(wire)
        assert is_held.wait(30)
        assert set(answers(wire, READY, 300)) <= LIVE
        assert set(answers(wire, FALLEN)) == SAFE
    finally:
        may_go_on.set()
    assert learning.result().failures == 1


@pytest.mark.parametrize("way_out", ["SIGINT", "SIGKILL", "unplug"])
def test_what_was_learned_survives_and_the_rig_is_left_safe(way_out, wire):
    with start(wire, "--auto-rearm") as host:
        take_over(wire)
        answers(wire, READY, 20)
        answers(wire, FALLEN)
        answers(wire, READY, 80)
        if way_out == "unplug":
            wire.unplug()
        else:
            host.send_signal(getattr(signal, way_out))
            assert [wire.line() for _ in range(3)] == [b"0"] * 3
        printed, complaints = host.communicate(timeout=60)
    assert "Traceback" not in complaints
    assert "pendulum.checkpoint" in complaints
    saved = Checkpoint.load("pendulum.checkpoint")
    tries = saved.snapshot["tries"].sum()
    assert saved.progress.experience.failures == 1
    assert tries >= (25 if way_out == "SIGKILL" else 50)  # a crash loses the episode under way
    assert len(hil.read_log(next(Path().glob("rigloop-logs/*.csv"))).live) > 100
    if way_out != "SIGKILL":
        assert (host.returncode, json.loads(printed)["learned"]) == (1, False)
    if way_out == "SIGINT":
        with start(
            wire, "--resume", "pendulum.checkpoint", "--max-failures", 1, "--auto-rearm"
        ) as host:
            take_over(wire)
            answers(wire, FALLEN)
            assert json.loads(host.communicate(timeout=60)[0])["failures"] == 2
        assert Checkpoint.load("pendulum.2.checkpoint").snapshot["tries"].sum() >= tries + 5


def test_a_run_that_ends_while_the_learner_is_busy_says_why(wire, background):
    resumed = threading.Event()

    def dawdle(status):
        if status.falls:
            resumed.wait()

    options = {"max_failures": 1, "on_progress": dawdle} | BY_HAND
    training = background(hil.train, sim.load_task("pendulum"), Serial(wire.port), **options)
    take_over(wire)
    answers(wire, FALLEN)
    time.sleep(1.5)  # for the process at the wire to end
    resumed.set()
    assert "budget of falls is spent" in training.result().shortfall


def test_a_lost_sample_is_not_learned_as_a_step(wire, background):
    options = BY_HAND | {"output": "a.policy", "max_failures": 1}
    learning = background(hil.train, sim.load_task("pendulum"), Serial(wire.port), **options)
    take_over(wire)
    far = b"0.01,1.4\n"
    wire.write(READY + far)
    assert wire.line() in LIVE
    answers(wire, far, 3)
    wire.write(b"nan,0\n")
    snapshot = Checkpoint.load(learning.result().checkpoint).snapshot
    assert snapshot["tries"].sum() >= 5
    assert snapshot["successor_totals"].max() == 1  # no cell was seen to lead to another


def play_until_it_ends(wire, learning, samples):
    wire.greet(b"0,0.01\n")
    for sample in samples:
        wire.write(b"%.5f,%.5f\n" % tuple(sample))
        while wire.line(0.2) is None:
            if learning.done():
                return learning.result()
    raise AssertionError("it went on")


@pytest.mark.parametrize(("learner", "noise"), [("model", 0), ("model", 0.003), ("sarsa", 0.001)])
def test_a_rig_that_does_not_move_is_not_learned(learner, noise, wire, background):
    task, options = sim.load_task("cartpole"), LINK | {"output": "a.policy"}
    learning = background(hil.train, task, Serial(wire.port), learner, **options)
    samples = np.random.default_rng(0).normal([0, 0.01], noise, (1200, 2))
    training = play_until_it_ends(wire, learning, samples)
    assert "do not answer the command" in training.shortfall
    assert (training.checkpoint, [*Path().glob("a.*")]) == (None, [])


def test_a_rig_that_resets_unseen_is_not_learned(wire, background):
    learning = background(hil.train, sim.load_task("cartpole"), Serial(wire.port), **LINK)
    samples = [(0, 0.01)] * 25 + [(0, 0.01 * (step % 21)) for step in range(400)]
    assert "angle leapt from 0.2 to 0" in play_until_it_ends(wire, learning, samples).shortfall
