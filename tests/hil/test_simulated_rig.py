import json
import re

import numpy as np
import pytest

from rigloop.hil import Pty, Reason, Serial, play, run
from rigloop.sim import load_task, simulate
from tests.helpers import rigloop_json, start_rigloop


@pytest.mark.parametrize("name", ["pendulum", "cruise"])
def test_lock_step_gives_the_same_episode_as_simulation(name, request, background):
    policy, task, pty, seen = request.getfixturevalue(name), load_task(name), Pty(), []
    options = {"duration_s": task.file.duration_s, "lock_step": True, "timeout_s": 10}
    playing = background(play, task, pty, seed=7, episode=5, **options)
    report = run(policy, Serial(pty.port), arm=True, on_exchange=seen.append, **options)
    expected = simulate(policy, seed=7, episode=5)
    assert report.ok
    assert playing.result().ok
    assert np.array_equal([exchange.signals for exchange in seen], expected.signals)
    assert np.array_equal([exchange.command for exchange in seen], expected.commands)


def test_the_plant_and_run_commands_meet_on_a_pty(pendulum_file):
    with start_rigloop(
        "plant", "pendulum", "--pty", "--lock-step", "--duration", 9, "--json"
    ) as rig:
        port = re.search(r"/dev/\S+(?=,)", rig.stderr.readline())[0]
        options = ["--serial", port, "--arm", "--lock-step", "--timeout", 10, "--duration", 9]
        result = rigloop_json("run", pendulum_file, *options)
        played = json.loads(rig.communicate(timeout=30)[0])
    assert (result["steps"], result["stop_reason"], result["bad_frames"]) == (450, "duration", 0)
    assert (played["steps"], rig.returncode) == (450, 0)


def test_in_real_time_it_is_held_until_a_live_command_and_reports_its_fall(wire, background):
    playing = background(play, load_task("pendulum"), Serial(wire.port), timeout_s=10)
    held = wire.line()
    for _ in range(5):
        wire.write(b"0\n")
        assert wire.line() == held
    wire.write(b"1000\n")
    assert (playing.result().stop_reason, playing.result().ok) == (Reason.LIMIT, False)
    moving = np.array([line.split(b",") for line in wire.rest() if line != held], float)
    assert moving[-1, 0] > np.radians(3)
    assert moving[0, 1] < 0.32  # what 3 N gives in a period: the command was saturated


def test_a_fall_after_the_host_let_go_is_no_fault(wire, background):
    playing = background(play, load_task("pendulum"), Serial(wire.port), timeout_s=10)
    held = wire.line()
    wire.write(b"3\n")
    while wire.line() == held:
        pass
    wire.write(b"0\n")
    assert playing.result().ok
    assert "angle was" in playing.result().detail


def test_the_safe_value_releases_it_in_time_and_a_quiet_host_ends_it(wire, background):
    playing = background(play, load_task("cruise"), Serial(wire.port), timeout_s=1)
    held = wire.line()
    for _ in range(60):
        wire.write(b"nan\n")
        if (line := wire.line()) != held:
            break
    assert float(line.split(b",")[0]) < float(held.split(b",")[0])  # coasting: NaN is no pedal
    assert (playing.result().stop_reason, playing.result().ok) == (Reason.SILENCE, True)
