"""Each shipped rig file for a serial device, against an imitation of that device's firmware."""

import time

import numpy as np
import pytest

from rigloop import hil, sim
from rigloop.controller.jit import Random
from rigloop.hil import Reason
from tests.hil.devices.can_drive import joint
from tests.hil.devices.modbus import Drive
from tests.hil.devices.odrive_ascii import AsciiODrive
from tests.hil.devices.simplefoc import MonitoredSimpleFoc, SimpleFoc
from tests.hil.devices.tclab import Board, TCLab
from tests.hil.examples import example_policy, filled_example

DRIVES = {
    "simplefoc": SimpleFoc,
    "simplefoc-monitor": MonitoredSimpleFoc,
    "odrive-ascii": AsciiODrive,
    "modbus": Drive,
}
LOCK_STEP = {"lock_step": True, "timeout_s": 20}
SET_POINTS = {"T1_target": 45, "T2_target": 35}
each_drive = pytest.mark.parametrize("name", DRIVES)


def run(name, device, **options):
    references = SET_POINTS if name == "tclab" else {"target": 0.8}
    options = {"arm": True, "duration_s": 2, "references": references} | LOCK_STEP | options
    with device.playing() as port:
        return hil.run(example_policy(name), hil.load_rig(filled_example(name), port), **options)


def check(name, device, **options):
    task = sim.load_task("tclab" if name == "tclab" else "joint")
    with device.playing() as port:
        rig = hil.load_rig(filled_example(name), port)
        return hil.check(task, rig, duration_s=0.3, **LOCK_STEP, **options)


@each_drive
def test_a_run_turns_the_shaft_and_leaves_the_drive_off(name):
    drive = DRIVES[name](joint())
    report = run(name, drive)
    assert (report.ok, report.bad_frames, report.safe_value_sent) == (True, 0, True)
    log = hil.read_log(report.log)
    assert log.signals[0].values[-1] == pytest.approx(0.8, abs=0.01)
    assert drive.machine.state[0] == pytest.approx(0.8, abs=0.01)
    assert log.signals[1].values.max() == pytest.approx(drive.machine.highest[1], abs=0.002)
    assert max(drive.inputs) == pytest.approx(log.command.values.max(), abs=0.001)
    assert (drive.inputs[:10], drive.inputs[-3:], drive.is_on) == ([0] * 10, [0] * 3, False)
    assert getattr(drive, "too_soon", 0) == 0


@each_drive
def test_unarmed_it_reads_the_shaft_and_changes_nothing(name):
    drive = DRIVES[name](joint())
    was_on, result = drive.is_on, check(name, drive)
    assert (result.report.stop_reason, result.report.bad_frames) == (Reason.FINISHED, 0)
    assert result.signals[0].highest == pytest.approx(drive.machine.state[0], abs=0.001)
    assert (drive.inputs, drive.is_on) == ([], was_on)


@each_drive
def test_check_finds_the_sign(name):
    drive = DRIVES[name](joint())
    result = check(name, drive, arm=True)
    assert (result.ok, result.sign, drive.is_on) == (True, 1, False)


@pytest.mark.parametrize("name", ["simplefoc", "odrive-ascii", "modbus"])
def test_a_drive_that_drops_out_ends_the_run(name):
    drive = DRIVES[name](joint())
    drive.events[80] = drive.fail
    report = run(name, drive)
    assert (report.stop_reason, len(drive.inputs), drive.is_on) == (Reason.LIMIT, 83, False)


def test_a_modbus_line_too_slow_for_the_period_is_named_and_never_armed():
    class Slow(Drive):
        def reply_to(self, request):
            time.sleep(0.012)
            return super().reply_to(request)

    # Requests of 8 bytes, replies of 11, 7 and 8, and 3.5 between: 71 characters of 11 bits.
    cause = "at 19200 baud a period's requests and replies take 40.7 ms"
    with (drive := Slow(joint())).playing() as port:
        rig = hil.load_rig(filled_example("modbus"), port)
        found = hil.check(sim.load_task("joint"), rig, duration_s=0.3, timeout_s=1).findings[0]
        report = hil.run(example_policy("modbus"), rig, arm=True, duration_s=1, timeout_s=1)
    assert (found.kind, cause in found.text) == ("problem", True)
    assert (report.stop_reason, cause in report.detail) == (Reason.SAMPLE_RATE, True)
    assert not any(drive.inputs)


def test_the_tclab_is_held_at_its_set_points_and_left_off():
    board = TCLab()
    board.limits = [255, 255]  # as another program has left it
    report = run("tclab", board, duration_s=900)
    assert (report.ok, report.bad_frames, report.safe_value_sent) == (True, 0, True)
    assert board.machine.state == pytest.approx([45, 35], abs=0.5)
    assert (board.heard[-3:], board.is_on) == (["Q1 0.0", "Q2 0.0", "X"], False)
    assert np.max(board.inputs, axis=0).tolist() == [200, 100]


def test_check_finds_the_sign_of_each_of_the_tclabs_heaters():
    board = TCLab()
    result = check("tclab", board, arm=True)
    assert (result.ok, [pulse.sign for pulse in result.pulses]) == (True, [1, 1])
    assert not board.is_on


def test_a_heaters_power_is_never_read_as_a_temperature():
    """Each of a period's four answers is lost in turn, and then later than the host will wait."""

    class Unreliable(TCLab):
        answers = 0

        def println(self, text):
            self.answers += 1
            if self.answers in (61, 122, 183, 244):
                time.sleep(0.7)
            if self.answers not in (305, 366, 427, 488):
                super().println(text)

    board = Unreliable()
    report = run("tclab", board, duration_s=260, timeout_s=2)
    assert (report.ok, board.answers > 488) == (True, True)
    for signal in hil.read_log(report.log).signals:
        assert np.abs(np.diff(signal.values)).max() < 1.5


def test_the_tclab_task_has_the_plant_of_its_makers_emulator():
    task = sim.load_task("tclab")
    nominal = task.parameters().nominal | {"start_above_ambient_k": 0}
    plant = task.model.new_plant(nominal, 2, 100)
    board, outputs = Board(2), np.zeros(2)
    plant.reset(plant.memory, Random(), outputs)
    for percent in np.repeat([[100.0, 0], [20, 80], [0, 0]], 60, axis=0):
        plant.step(plant.memory, Random(), percent, outputs)
        board.advance(percent * [2, 1])
        assert outputs == pytest.approx(board.state, abs=0.06)
