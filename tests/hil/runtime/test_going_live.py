"""What may and may not put a first command on the wire, in `run`, `train` and `check`."""

import json
import subprocess
from functools import partial
from pathlib import Path

import pytest

from rigloop import hil, sim
from rigloop.controller import InputError, Policy
from rigloop.firmware_export import emulate_rig, export, export_project
from rigloop.hil import Reason, Serial
from tests.helpers import ROOT, edited_task, rigloop, start_rigloop
from tests.hil.imitations import rig_from
from tests.hil.wires import repeating

STORED = ROOT / "tests/stored/1"
POLICY, TASK = Policy.load(STORED / "cartpole-model.policy"), sim.load_task("cartpole")
LOCK_STEP = {"arm": True, "lock_step": True}
READY, LYING = b"0,0.03\n", b"0,0.12\n"
USES = {
    "run": partial(hil.run, POLICY),
    "check": partial(hil.check, TASK),
    "train": partial(hil.train, TASK, auto_rearm=True),
}
every_use = pytest.mark.parametrize("use", USES.values(), ids=USES)
DRIVE = """
    text.columns = ["position", "angle", "brake", "state"]
    watch = { brake = { equals = 0 }, state = { equals = 8 } }
    send = { on_arm = "enable", on_stop = "disable" }
"""


def report_of(running):
    result = running.result(60)
    return getattr(result, "report", result)


def heard(wire, samples):
    """All that the host sends up to its answer to the last."""
    lines = [wire.greet(samples[0])]
    for sample in samples[1:]:
        wire.write(sample)
        lines.append(wire.line())
        while lines[-1] == b"enable":
            lines.append(wire.line())
    return lines


def unplugged(wire, running):
    wire.unplug()
    return report_of(running)


@every_use
def test_a_passing_pose_and_glitched_lines_get_no_force(use, wire, background):
    running = background(use, Serial(wire.port), **LOCK_STEP)
    swing = [b"0,%.3f\n" % (step / 100) for step in range(-20, 21)]
    glitches = [LYING] * 30 + [b"0,0.02\n"] * 2 + [LYING] * 30
    assert set(heard(wire, [LYING, *swing, *glitches, *[READY] * 24])) == {b"0"}
    assert set(heard(wire, [READY] * 3)) != {b"0"}
    assert unplugged(wire, running).steps > 0


def test_in_real_time_a_burst_of_ready_samples_is_no_dwell(wire, background):
    lines = iter([LYING] * 40 + [READY * 3] * 8 + [LYING] * 1000)
    with repeating(lambda: wire.write(next(lines)), 0.02):
        report = hil.run(POLICY, Serial(wire.port), arm=True, duration_s=0.1, timeout_s=2)
    assert (report.ok, report.steps, set(wire.rest())) == (False, 0, {b"0"})


def test_an_armed_run_waits_15_s_and_no_longer(wire, background):
    running = background(hil.run, POLICY, Serial(wire.port), **LOCK_STEP)
    heard(wire, [LYING] * 750)
    assert not running.done()
    wire.write(LYING)
    wire.line()
    wire.write(LYING)
    assert (running.result().stop_reason, running.result().steps) == (Reason.NOT_READY, 0)


@every_use
def test_releasing_a_brake_never_engages_and_the_drive_stays_off(use, wire, background, tmp_path):
    running = background(use, rig_from(tmp_path, DRIVE, wire.port), **LOCK_STEP)
    assert wire.greet(b"0,0.03,1,8\n") == b"0"
    wire.write(b"0,0.03,0,8\n" * 100)
    report = report_of(running)
    assert (report.stop_reason, report.steps) == (Reason.NOT_READY, 0)
    assert report.detail.startswith("brake was 1, not 0")
    assert set(wire.rest()) == {b"0", b"disable"}


def test_nor_does_one_that_is_released_while_a_check_listens(wire, tmp_path):
    lines = iter([b"0,0.03,1,8\n"] * 10 + [b"0,0.03,0,8\n"] * 1000)
    rig = rig_from(tmp_path, DRIVE, wire.port)
    with repeating(lambda: wire.write(next(lines) if Path("a.csv").exists() else b"\n"), 0.02):
        check = hil.check(TASK, rig, arm=True, duration_s=1, timeout_s=2, log="a.csv")
    assert (check.ok, check.pulse, wire.rest()) == (False, None, [])


@every_use
def test_a_drive_is_enabled_last_and_then_has_to_say_so(use, wire, background, tmp_path):
    running = background(use, rig_from(tmp_path, DRIVE, wire.port), **LOCK_STEP)
    assert set(heard(wire, [b"0,9.7,0,1\n"] * 60 + [b"0,0.03,0,1\n"] * 24)) == {b"0"}
    assert heard(wire, [b"0,0.03,0,1\n"]) == [b"enable"]
    assert {wire.line(), *heard(wire, [b"0,0.03,0,1\n"] * 20)} == {b"0"}
    assert set(heard(wire, [b"0,0.03,0,8\n"] * 3)) != {b"0"}
    assert unplugged(wire, running).steps > 0


def test_a_drive_that_comes_on_late_as_after_an_emergency_stop_engages_nothing(
    wire, background, tmp_path
):
    running = background(hil.run, POLICY, rig_from(tmp_path, DRIVE, wire.port), **LOCK_STEP)
    heard(wire, [b"0,0.03,0,1\n"] * 127)
    report = running.result()
    assert (report.steps, report.detail) == (0, "time ran out while waiting for state to be 8")


def test_a_wrong_rate_enables_no_drive(wire, tmp_path):
    with wire.streaming(b"0,0.03,0,1\n", 0.04):
        report = hil.run(POLICY, rig_from(tmp_path, DRIVE, wire.port), arm=True, timeout_s=2)
    assert (report.stop_reason, set(wire.rest())) == (Reason.SAMPLE_RATE, {b"0", b"disable"})


@pytest.mark.parametrize(("error", "is_enabled"), [(2048, True), (0.1, True), (0x4000, False)])
def test_before_arm_names_what_arming_may_clear(error, is_enabled, wire, background, tmp_path):
    text = DRIVE.replace("brake = { equals = 0", "brake = { equals = 0, before_arm = [2048, 0.1]")
    background(hil.run, POLICY, rig_from(tmp_path, text, wire.port), timeout_s=1, **LOCK_STEP)
    lines = [wire.greet(b"0,0.03,%g,1\n" % error)]
    for _ in range(26):
        wire.write(b"0,0.03,%g,1\n" % error)
        lines.append(wire.line(0.1))
    assert (b"enable" in lines) == is_enabled


def test_with_no_key_learning_never_starts(wire):
    with pytest.raises(InputError, match="give key_pressed"):
        hil.train(TASK, Serial(wire.port), arm=True)
    words = "train", "cartpole", "--serial", wire.port, "--arm", "--lock-step"
    with start_rigloop(*words, stdin=subprocess.PIPE) as host:
        host.stdin.write("\n")  # a second Enter after the command
        host.stdin.flush()
        assert set(heard(wire, [READY] * 80)) == {b"0"}
        host.stdin.close()
        while host.poll() is None:
            wire.write(READY)
            wire.line(0.05)
        assert (host.returncode, set(wire.rest()) - {b"0"}) == (1, set())
        assert "add --auto-rearm" in host.stdout.read()


def uses_of(task, policy):
    yield partial(hil.run, policy)
    yield partial(hil.check, task)
    yield partial(hil.train, task, learner="pod", auto_rearm=True)


def assert_passes_to_the_port(use, connection, **options):
    with pytest.raises(InputError, match="cannot open not-a-port"):
        use(connection, **options)


@pytest.fixture
def nowhere():
    Path("not-a-port").touch()
    return Serial("not-a-port")


def test_a_pendulum_that_ignores_its_rail_is_not_armed(pendulum, nowhere, tmp_path):
    task, old = sim.load_task("pendulum"), Policy.load(STORED / "pendulum-pod.policy")
    columns = 'text.columns = ["angle", "angular_velocity", "x"]\n'
    for use in (*uses_of(task, pendulum), partial(hil.run, old)):
        battery = rig_from(tmp_path, columns + "watch.x.limits = [10, 14]", nowhere.port)
        for connection in (nowhere, battery):
            with pytest.raises(InputError, match=r"nothing limits position.*--waive limits"):
                use(connection, arm=True)
        assert_passes_to_the_port(use, nowhere, arm=True, waive=["limits"])
        assert_passes_to_the_port(use, nowhere, arm=True, lock_step=True)
        for text in (columns + "watch.x.limits = [-0.4, 0.4]", 'waive = ["limits"]'):
            assert_passes_to_the_port(use, rig_from(tmp_path, text, nowhere.port), arm=True)
    assert_passes_to_the_port(partial(hil.run, pendulum), nowhere)
    assert not Path("rigloop-logs").exists()


def test_nor_is_a_machine_whose_only_limits_are_on_its_set_point(cruise, radar, nowhere):
    task = edited_task("cruise", "limits = [4, 42]", "")
    policy = Policy(task.interface, cruise.tables, cruise.head, cruise.origin)
    for use in uses_of(task, policy):
        with pytest.raises(InputError, match="no signal that the command moves has limits"):
            use(nowhere, arm=True)
    assert_passes_to_the_port(partial(hil.run, radar), nowhere, arm=True)  # it moves nothing


@pytest.mark.parametrize(
    ("example", "old", "new", "field"),
    [
        ("cruise", 'SPEED = { counter = "COUNTER", ', "SPEED = { ", "SPEED.COUNTER"),
        ("cruise", "GAS_PEDAL = {", "# {", "GAS_PEDAL.COUNTER, GAS_PEDAL.CHECKSUM"),
        ("columns", '"battery_v"]\ncounter = "millis"', '"frame_counter"]\n', "frame_counter"),
        ("cobs", '"f32 angle"]\ncounter = "count"', '"f32 angle", "u8 alive"]', "alive"),
    ],
)
def test_a_counter_or_checksum_must_be_declared(example, old, new, field, cruise, nowhere):
    path, *_ = hil.copy_rig(example, "rig.toml")
    path.write_text(path.read_text().replace(old, new, 1))
    task, policy = (sim.load_task("cruise"), cruise) if example == "cruise" else (TASK, POLICY)
    for use in uses_of(task, policy):
        rig = hil.load_rig(path, nowhere.port)
        with pytest.raises(InputError, match=f"does not declare {field},.*--waive counters"):
            use(rig, **LOCK_STEP)
        assert_passes_to_the_port(use, rig, arm=True, waive=["counters"])


def test_a_guessed_safe_value_is_not_even_a_poll(nowhere, tmp_path):
    guessed = Policy.load(STORED / "gym/guessed.policy")
    task = sim.load_task("gym:CartPole-v1")
    bare = Policy(task.interface, guessed.tables)
    polled = rig_from(tmp_path, 'send.poll = "command"', nowhere.port)
    for use in (partial(hil.run, guessed), partial(hil.run, bare), partial(hil.check, task)):
        with pytest.raises(InputError, match="only a guess"):
            use(polled)
        assert_passes_to_the_port(use, nowhere)
        assert_passes_to_the_port(use, polled, lock_step=True)
    for make in (
        partial(export_project, bare, "library"),
        emulate_rig(task, "cortex-m0").__enter__,
    ):
        with pytest.raises(InputError, match="only a guess"):
            make()
    export(guessed, "guessed.h")
    export(POLICY, "known.h")
    assert "guess" not in Path("known.h").read_text().lower()
    assert "THE SAFE VALUE IS ONLY A GUESS" in Path("guessed.h").read_text()
    assert guessed.fingerprint == bare.fingerprint == "8a21c9ce154aea40"


def test_waivers_are_by_name_and_in_the_log_from_the_start(wire, tmp_path):
    rig_from(tmp_path, 'waive = "stuck"')
    link = "--rig", tmp_path / "rig.toml", "--serial", wire.port, "--arm", "--lock-step"
    words = "run", STORED / "cartpole-model.policy", *link, "--log", "run.csv", "--waive"
    refused = rigloop(*words, "stuk")
    assert (refused.returncode, "did you mean 'stuck'" in refused.stderr) == (2, True)
    with start_rigloop(*words, "jump", "--json") as host:
        wire.hold_until_live(READY)
        assert json.loads(Path("run.csv.json").read_text())["waived"] == ["jump", "stuck"]
        wire.write(b"0,1\n")
        printed, said = host.communicate(timeout=60)
    assert json.loads(printed)["waived"] == hil.read_log("run.csv").summary["waived"]
    assert "Waived: jump, stuck." in said
    with pytest.raises(InputError, match="waive: unknown check to waive 'rate'"):
        rig_from(tmp_path, 'waive = ["rate"]')
