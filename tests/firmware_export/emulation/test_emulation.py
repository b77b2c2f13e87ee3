"""Both firmwares on emulated chips, through their UARTs."""

import json
import os
import select
import shlex
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rigloop import hil
from rigloop.controller import InputError, state_space
from rigloop.firmware_export import emulate_controller, emulate_image, emulate_rig
from rigloop.sim import design, simulate
from rigloop.sim.task.files import task_of
from tests.firmware_export.tools import (
    assert_same_as_simulation,
    command_for,
    kill_a_live_host,
    need,
    stored,
    wait_until,
)
from tests.helpers import edited_task, rigloop, rigloop_json, start_rigloop
from tests.machines import MACHINES, machine

PATIENT = {"lock_step": True, "timeout_s": 5.0}  # so that a busy machine fails no test


@pytest.mark.parametrize("name", ["pendulum-pod", "cartpole-model", "cruise-sarsa"])
def test_a_controller_gives_the_commands_of_the_simulation(chip, name):
    with emulate_controller(policy := stored(name), chip) as board:
        assert_same_as_simulation(policy, board.rig, 150)


@pytest.mark.parametrize("name", MACHINES)
def test_a_controller_follows_references_with_several_commands_or_an_angle(avr, name, tmp_path):
    task = machine(name, tmp_path)
    with emulate_controller(policy := design(task), avr) as board:
        assert_same_as_simulation(policy, board.rig, 220, task)  # the references change at 200


def test_a_cortex_m4_schedules_the_radar(radar):
    need("cortex-m4")
    with emulate_controller(radar, "cortex-m4") as board:
        assert_same_as_simulation(radar, board.rig, 300)


def test_a_controller_ignores_noise_and_repeats_and_starts_afresh_for_a_new_plant(avr):
    policy = stored("cruise-sarsa")  # its commands add up, so any extra step would show
    with emulate_controller(policy, avr) as board:
        faults = ["garbage", "split", "repeat"]
        played = hil.play(task_of(policy), board.rig, lock_step=True, duration_s=3, faults=faults)
        replayed = hil.replay(policy, hil.read_log(played.log))
        assert (replayed.steps, replayed.mismatches) == (30, 0)
        assert_same_as_simulation(policy, board.rig, 30)


def test_the_command_that_emulate_prints_puts_the_chip_in_the_loop(avr, pendulum, pendulum_file):
    with start_rigloop("emulate", pendulum_file, "--target", avr) as emulating:
        try:
            assert "is running" in emulating.stdout.readline()
            words = shlex.split(emulating.stdout.readline())[1:]
            played = rigloop_json(*words, "--duration", 2)
        finally:
            emulating.terminate()
    assert emulating.returncode == 0
    assert (played["steps"], played["stop_reason"]) == (100, "duration")
    assert hil.replay(pendulum, hil.read_log(played["log"])).mismatches == 0
    assert not Path(words[words.index("--rig") + 1]).exists()


def test_no_emulator_outlives_a_killed_rigloop(pendulum_file, tmp_path):
    need("cortex-m0")
    words = "emulate", pendulum_file, "--target", "cortex-m0", "--json"
    with start_rigloop(*words, env=os.environ | {"TMPDIR": str(tmp_path)}) as emulating:
        try:
            port = os.open(json.loads(emulating.stdout.readline())["port"], os.O_RDWR | os.O_NOCTTY)
        finally:
            emulating.kill()
    hang_up = select.poll()
    hang_up.register(port, select.POLLHUP)
    assert hang_up.poll(30_000)
    os.close(port)


def test_a_rig_whose_host_is_killed_goes_safe_until_it_is_armed_again(chip, tmp_path):
    policy, watchdog_s = stored("cruise-sarsa"), 0.5
    with emulate_rig(task_of(policy), chip, watchdog_s=watchdog_s) as board:
        plant = board.machine
        kill_a_live_host(policy, board.rig_file, lambda: plant.motor > 0)
        wait_until(lambda: plant.motor == 0)
        *_, commanded, tripped = plant.drives
        # QEMU's clock runs on while it is held up, and simavr's does not.
        slack_s = 0.0 if chip == "atmega328p" else 0.25
        assert commanded.commands[0] > 0
        assert watchdog_s - 0.06 < tripped.time_s - commanded.time_s <= watchdog_s + slack_s

        with closing(board.rig.open(policy.interface, 1.0)) as link:
            assert command_for(link, 0.3, samples=3)[-1] == 0
            assert plant.drives[-1] == tripped
            link.send_fixed("on_arm")
            assert command_for(link, 0.25, samples=3)[-1] == 1
            assert plant.motor == 0.25


def test_run_controls_an_emulated_rig_and_leaves_it_disarmed(avr):
    policy = stored("cruise-sarsa")
    with emulate_rig(task_of(policy), avr, seed=3, watchdog_s=5) as board:
        watched = hil.run(policy, board.rig, duration_s=0.3, **PATIENT)
        assert watched.ok
        assert [drive.commands for drive in board.machine.drives] == [(0,)]  # as it started
        report = hil.run(policy, board.rig, arm=True, duration_s=1, **PATIENT)
        with closing(board.rig.open(policy.interface, 1.0)) as link:
            assert command_for(link, 0.3, samples=2)[-1] == 0
    log = hil.read_log(report.log)
    assert report.ok
    assert np.float32(log.signals[0].values[0]) == np.float32(
        simulate(policy, seed=3).signals[0, 0]
    )
    driven = {drive.commands[0] for drive in board.machine.drives}
    assert set(np.float32(log.command.values).tolist()) == driven


def test_run_drives_both_motors_of_an_emulated_rig_towards_a_reference(avr, tmp_path):
    task = machine("tanks", tmp_path)
    policy = state_space(task.interface, [], [], [], [[-200, 0, 200, 0], [0, -20, 0, 20]])
    with emulate_rig(task, avr, watchdog_s=20) as board:
        options = {"duration_s": 1.5, "references": {"left_target": 0.5}} | PATIENT
        assert hil.run(policy, board.rig, arm=True, **options).ok
        wait_until(lambda: board.machine.motors == (0, 0))
    with pytest.raises(InputError, match="2 motors; use `motors`"):
        _ = board.machine.motor
    first = next(drive.commands for drive in board.machine.drives if any(drive.commands))
    assert first == pytest.approx([40, 1], abs=0.7)  # the other is held at 0.35, its least


def test_a_rig_sends_watched_signals_and_is_put_back_after_a_fall(avr):
    watch = '[[rig.watch]]\nname = "position"\nunit = "m"\nlimits = [-9, 9]\n\n[learners.pod]'
    task = edited_task("pendulum", "[learners.pod]", watch)
    wide = task.file.rig.on_the_wire(task.interface)
    with emulate_rig(task, avr, watchdog_s=5) as board, closing(board.rig.open(wide, 1.0)) as link:
        link.send_fixed("on_arm")
        angle, _, position, _ = command_for(link, 3.0, samples=25)
        assert (abs(angle) > 0.052, position > 0, board.machine.falls) == (True, True, 1)
        angle, _, position, _ = command_for(link, 0.0, samples=55)
        assert (abs(angle) < 0.053, position, board.machine.falls) == (True, 0, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--target atmega328p", "give one of"),
        ("POLICY --plant pendulum --target atmega328p", "give one of"),
        ("POLICY --target host", "unknown chip 'host'"),
        ("POLICY --target atmega328p --watchdog 1", "need --plant"),
        ("--plant pendulum --target atmega328p --watchdog 0.03", "from two periods"),
    ],
)
def test_emulate_refuses_bad_input(words, message, pendulum_file):
    done = rigloop("emulate", *words.replace("POLICY", str(pendulum_file)).split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b":100000000C9434000C943E000C943E000C943E0082", "no ELF file"),
        (b"\x7fELF\x01\x01" + bytes(12) + b"\x28\0", "try --target cortex-m0 or cortex-m4"),
        (b"\x7fELF\x01\x01" + bytes(12) + b"\x53\0", "cannot measure"),
    ],
    ids=["hex", "arm", "cut off"],
)
def test_an_image_that_is_not_for_the_chip_is_refused(avr, contents, message, tmp_path):
    (tmp_path / "image").write_bytes(contents)
    with pytest.raises(InputError, match=message), emulate_image(tmp_path / "image", avr):
        pass
