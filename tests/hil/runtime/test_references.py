"""Set points and take-over on a wire. The test is the rig, and its policy answers r - y."""

import math
import os
import termios
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rigloop.controller import InputError, Interface, Policy, pid
from rigloop.hil import Reason, Serial, read_log, read_profile, replay, run
from tests.helpers import start_rigloop
from tests.hil.imitations import rig_from
from tests.hil.wires import Wire

INTERFACE = Interface(
    period_s=0.1,
    signals=[
        {"name": "level", "unit": "m", "range": (-2, 2), "limits": (-1.5, 1.5)},
        {"name": "bearing", "unit": "deg", "wrap": 360},
    ],
    references=[
        {"name": "depth", "of": "level", "range": (-0.5, 1)},
        {"name": "course", "of": "bearing", "range": (150, -150)},
    ],
    commands=[
        {"name": "pump", "unit": "V", "range": (-3, 3), "safe": -3},
        {"name": "rudder", "range": (-180, 180), "safe": 0},
    ],
)
GAINS = {"kp": 1, "signal": ["level", "bearing"]}
POLICY = pid(INTERFACE, **GAINS)
OPTIONS = {"arm": True, "lock_step": True, "timeout_s": 20, "log": "run.csv"}
SAFE, DWELL = b"-3,0", 4  # answers before the first live one
SENDS_DEPTH = 'references.depth = { from = "knob", unit = "cm" }'


@pytest.fixture
def answers(wire, background):
    """Runs the policy on these samples, after the first has been held through the dwell."""

    def answers(samples, connection=None, policy=POLICY, **options):
        options = OPTIONS | {"duration_s": 0.1 * len(samples)} | options
        running = background(run, policy, connection or Serial(wire.port), **options)
        await_log(lambda: running.done() and running.result())
        lines = []
        for sample in [samples[0]] * DWELL + samples:
            wire.write(sample + b"\n")
            lines.append(wire.line(10))
            assert lines[-1], running.result(0)
        wire.write(samples[-1] + b"\n")
        answers.report = running.result()
        assert lines[:DWELL] == [SAFE] * DWELL
        return np.array([line.split(b",") for line in lines[DWELL:]], float) - np.array([-3, 0])

    return answers


def await_log(has_ended):
    """Opening a port empties it, and the log is made after that."""
    while not Path("run.csv").exists():
        assert not has_ended()
        time.sleep(0.01)


def logged_references():
    log = read_log("run.csv")
    return np.column_stack([column.values[log.live] for column in log.references])


def test_with_no_source_it_holds_its_signals_value_at_going_live(answers):
    found = answers([b"0.5,175", b"0.25,-175", b"0,530"])
    assert found == pytest.approx(np.array([[0, 0], [0.25, -10], [0.5, 5]]), abs=0.02)
    assert logged_references().tolist() == [[0.5, 175]] * 3
    assert replay(POLICY, read_log("run.csv")).mismatches == 0


def test_what_it_holds_is_within_its_range(answers):
    answers([b"-1,-100"])
    assert logged_references().tolist() == [[-0.5, -150]]


def test_a_number_and_a_function_which_is_saturated_once_live(answers):
    course = {0: 160, 1: None, 2: 190, 3: 100, 4: -60}
    sources = {"depth": 0.75, "course": lambda time_s: course.get(round(time_s * 10))}
    found = answers([b"0,180"] * 5, references=sources)
    assert logged_references().T.tolist() == [[0.75] * 5, [160, 160, -170, 150, -150]]
    assert found[:, 1] == pytest.approx([-20, -20, 10, -30, 30], abs=0.02)


def test_a_function_that_gives_no_number_stops_it_safely(wire, background):
    sources = {"depth": lambda time_s: math.nan if time_s else 1}
    running = background(run, POLICY, Serial(wire.port), references=sources, **OPTIONS)
    wire.hold_until_live(b"0,180\n", SAFE)
    wire.write(b"0,180\n")
    assert (running.result().stop_reason, wire.rest()) == (Reason.ERROR, [SAFE] * 3)
    assert "depth gave nan" in running.result().detail


def test_the_rig_may_send_one(answers, wire, tmp_path):
    rig = rig_from(tmp_path, SENDS_DEPTH, wire.port)
    found = answers([b"0,180,25", b"0,180,50", b"0,180,900"], rig, references={"course": 170})
    assert found[:, 0] == pytest.approx([0.25, 0.5, 1], abs=0.001)
    assert logged_references().T.tolist() == [[0.25, 0.5, 1], [170] * 3]


def test_it_never_goes_live_while_the_rigs_is_out_of_range(wire, background, tmp_path):
    rig = rig_from(tmp_path, SENDS_DEPTH, wire.port)
    running = background(run, POLICY, rig, duration_s=1, **OPTIONS)
    await_log(running.done)
    with wire.streaming(b"0,180,101\n", 0.005):
        report = running.result()
    assert (report.stop_reason, {*wire.rest()}) == (Reason.NOT_READY, {SAFE})
    assert "depth to be within -0.5 to 1 m" in report.detail


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"references": {"dept": 0}}, "unknown reference 'dept'; did you mean 'depth'"),
        ({"references": {"level": 0}}, "unknown reference 'level'"),
        ({"references": {"course": 149}}, "course cannot be 149: its range is 150 to -150 deg"),
        ({"references": {"course": math.nan}}, "course cannot be nan"),
        ({"references": {"course": lambda _: 0}}, "course cannot be 0"),
        ({"references": {"course": "170"}}, "should be a number"),
        ({"references": {"depth": 0}}, "depth comes from the rig file"),
        ({"take_over": {"pump": 3.1}}, "pump cannot be taken over at 3.1"),
        ({"take_over": {"pumps": 0}}, "unknown command 'pumps'"),
        ({"dither": 10}, "from 0 to 1.5, not 10, for pump"),
    ],
)
def test_bad_input_is_refused_before_the_port_is_opened(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run(POLICY, rig_from(tmp_path, SENDS_DEPTH, "no-such-port"), arm=True, **options)


def test_only_the_commands_that_are_named_are_dithered(answers):
    found = answers([b"0,180"] * 20, dither={"rudder": 10}, references={"depth": 0.1})
    assert found[:, 0] == pytest.approx(0.1, abs=0.001)
    assert 5 < np.abs(found[:, 1]).max() <= 10.02


def profile(text):
    Path("profile.csv").write_text(text)
    return read_profile("profile.csv", INTERFACE)


def test_a_profile_ramps_steps_and_holds_its_ends(answers):
    sources = profile("time (ms),depth (cm),course\n100,0,170\n300,50,\n300,100,\n500,,-170\n")
    answers([b"0,180"] * 7, references=sources)
    depth, course = logged_references().T
    assert depth == pytest.approx([0, 0, 0.25, 1, 1, 1, 1])
    assert np.abs(course) == pytest.approx([170, 170, 175, 180, 175, 170, 170])


@pytest.mark.parametrize(("span", "midway"), [((-180, 180), 180), ((-170, 170), 0)])
def test_an_angles_profile_goes_the_short_way_unless_that_leaves_its_range(span, midway):
    interface = INTERFACE.replaced(references=[{"name": "course", "of": "bearing", "range": span}])
    Path("profile.csv").write_text("t,course\n0,160\n2,-160\n")
    assert read_profile("profile.csv", interface)["course"](1) == pytest.approx(midway)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n1,0\n", "should name its columns"),
        ("time,dept\n0,1\n", "unknown reference 'dept'"),
        ("time,depth\n0,1\n5,1.1\n", "at 5 s: depth cannot be 1.1"),
        ("time,depth\n1,1\n0,1\n", "row 2 of the numbers .* none before"),
        ("time,depth (V)\n0,1\n", "cannot be converted to m"),
        ("time,depth,depth\n0,1,1\n", "twice"),
        ("time,course,depth\n0,,1\n", "course is empty"),
    ],
)
def test_a_bad_profile_is_refused(text, cause):
    with pytest.raises(InputError, match=f"profile.csv: .*{cause}"):
        profile(text)


def test_a_row_of_a_profile_may_end_early_even_if_it_is_the_last():
    sources = profile("time,depth,course\n0,1\n2,1,170\n4,0.5\n")
    assert [sources["depth"](3), sources["depth"](9), sources["course"](9)] == [0.75, 0.5, 170]


def test_a_profile_in_a_windows_code_page_is_told_to_be_saved_as_utf_8():
    Path("profile.csv").write_text("time,course (°)\n0,170\n", "cp1252")
    with pytest.raises(InputError, match=r"not UTF-8 text.*save it as CSV in UTF-8"):
        read_profile("profile.csv", INTERFACE)


def test_keys_move_the_chosen_one_and_the_terminal_is_restored(wire):
    POLICY.save("p.policy")
    words = ["--serial", wire.port, "--arm", "--lock-step", "--timeout", 60, "--log", "run.csv"]

    def settles_at(*commands):
        for _ in range(500):
            wire.write(b"0,180\n")
            found = [*map(float, wire.line().split(b","))]
            if found == pytest.approx(commands, abs=0.02):
                return True
            time.sleep(0.01)
        return False

    with closing(Wire()) as terminal, open(terminal.port, "rb", opener=no_terminal) as keys:
        usual = termios.tcgetattr(keys)
        usual[3] |= termios.ICANON | termios.ECHO
        termios.tcsetattr(keys, termios.TCSANOW, usual)
        usual = termios.tcgetattr(keys)
        with start_rigloop("run", "p.policy", *words, "--set", "depth=0.5", stdin=keys) as host:
            try:
                await_log(host.poll)
                assert settles_at(-2.5, 0)
                terminal.write(b"\x1b[5~\x1b[5~\t\x1b[B-x")
                assert settles_at(-2.2, -1.2)
                terminal.write(b"\t" + b"\x1b[5~" * 9)
                assert settles_at(-2, -1.2)
                terminal.write(b"\x1b[6~")  # at once, since nothing has wound up
                assert settles_at(-2.15, -1.2)
            finally:
                host.terminate()
            result, view = host.communicate()
            assert "Sent the safe values, pump -3 V, rudder 0." in result
            assert "Warning" not in view
        assert termios.tcgetattr(keys) == usual


def no_terminal(path, flags):
    return os.open(path, flags | os.O_NOCTTY)


@pytest.fixture(scope="module")
def integrating() -> Policy:
    return pid(INTERFACE, ki=0.5, **GAINS)


@pytest.mark.parametrize("dither", [0, {"rudder": 1}])
def test_it_takes_over_from_the_present_command(answers, integrating, dither):
    found = answers([b"0.5,180"] * 40, policy=integrating, take_over={"pump": 1.5}, dither=dither)
    assert found[:, 0] - 3 == pytest.approx(1.5, abs=0.01)
    assert dither or replay(integrating, read_log("run.csv")).mismatches == 0


def test_in_real_time_a_take_over_sends_nothing_until_it_is_live(wire, background, integrating):
    options = OPTIONS | {"lock_step": False, "duration_s": 3, "take_over": {"pump": 1.5}}
    running = background(run, integrating, Serial(wire.port), **options)
    await_log(running.done)
    with wire.streaming(b"0.5,180\n", 0.1):
        running.result()
    first, *_, last = wire.rest()
    log = read_log("run.csv")
    assert (first, last) == (b"1.5,0", SAFE)
    assert log.armed[:-1].tolist() == log.live[:-1].tolist()
