"""`run` against a rig that the test plays on a pty."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rigloop.controller import InputError
from rigloop.hil import Reason, Serial, run
from rigloop.hil.safety.stop import Stop
from tests.helpers import start_rigloop
from tests.hil.imitations import mirror_policy, rig_from

LEANING = b"0.02,0\n"  # the policy answers -3
SAFE = [b"0"] * 3
# A pole that stands still under full force, and has no rail.
STILL = {"arm": True, "timeout_s": 2, "waive": ["stuck", "limits"]}
INTERFACE = mirror_policy().interface


@pytest.fixture
def lock_step(pendulum, wire, background):
    """Starts an armed run in lock-step, and returns it once it is live."""

    def start(**options):
        options = {"arm": True, "lock_step": True, "timeout_s": 5} | options
        running = background(run, pendulum, Serial(wire.port), **options)
        assert wire.hold_until_live(LEANING) == b"-3"
        return running

    return start


def test_nothing_is_sent_without_arm(pendulum, wire):
    seen = []
    with wire.streaming(LEANING, 0.02):
        report = run(
            pendulum, Serial(wire.port), duration_s=0.5, timeout_s=2, on_exchange=seen.append
        )
    assert wire.rest() == []
    assert (report.ok, report.safe_value_sent, seen[-1].command) == (True, False, -3)


def test_in_real_time_it_is_safe_then_live_then_safe(pendulum, wire):
    with wire.streaming(LEANING, 0.02):
        report = run(pendulum, Serial(wire.port), duration_s=2, **STILL)
    sent = wire.rest()
    waited = sent.index(b"-3")
    assert report.ok
    assert waited > 1
    assert 0 < report.latency_ms.p50 <= report.latency_ms.p99 <= report.latency_ms.max
    assert 0 < report.jitter_ms.p50 <= report.jitter_ms.max
    assert sent == [b"0"] * waited + [b"-3"] * report.steps + SAFE


@pytest.mark.parametrize("period_s", [0.01, 0.04])
def test_a_wrong_sample_rate_gets_only_the_safe_value(pendulum, wire, period_s):
    with wire.streaming(LEANING, period_s):
        report = run(pendulum, Serial(wire.port), duration_s=1, **STILL)
    assert report.stop_reason == Reason.SAMPLE_RATE
    assert set(wire.rest()) == {b"0"}


def test_a_host_that_cannot_keep_up_is_not_called_good(pendulum, wire):
    def dawdle(exchange):
        time.sleep(0.0 if exchange.waiting_for else 0.06)

    with wire.streaming(LEANING, 0.02):
        options = {"duration_s": 0.12, "on_exchange": dawdle} | STILL
        report = run(pendulum, Serial(wire.port), **options)
    assert (report.ok, report.stop_reason) == (False, Reason.SAMPLE_RATE)


def test_a_rig_that_is_never_ready_is_not_called_good(pendulum, wire):
    with wire.streaming(b"3.14,0\n", 0.02):
        report = run(
            pendulum, Serial(wire.port), arm=True, lock_step=True, duration_s=0.2, timeout_s=2
        )
    assert (report.ok, report.stop_reason) == (False, Reason.NOT_READY)
    assert "angle to be within" in report.detail
    assert set(wire.rest()) == {b"0"}


def test_one_missed_deadline_does_not_fail_a_watch_of_a_rig_at_rest(pendulum, wire):
    def send_one_too_many(exchange):
        if exchange.time_s == 0:
            wire.write(b"3.14,0\n" * 2)

    with wire.streaming(b"3.14,0\n", 0.02):
        options = {"duration_s": 0.1, "timeout_s": 2, "on_exchange": send_one_too_many}
        report = run(pendulum, Serial(wire.port), **options)
    assert (report.ok, report.missed_deadlines > 0) == (True, True)


@pytest.mark.parametrize("sample", [b"0.06,0\n", b"0,nan\n", b"0,ovf\n", b"0.06,0\n0,0\n"])
def test_a_limit_ends_the_run_safely(lock_step, wire, sample):
    running = lock_step()
    wire.write(sample)
    assert running.result().stop_reason == Reason.LIMIT
    assert wire.rest() == SAFE


def test_silence_ends_the_run_safely_and_bad_lines_are_not_fresh(lock_step, wire):
    running = lock_step(timeout_s=0.3)
    while not running.done():
        wire.write(b"0.02;0\n")
        time.sleep(0.02)
    assert running.result().stop_reason == Reason.SILENCE
    assert "'0.02;0'" in running.result().detail
    assert wire.rest() == SAFE


def test_garbage_is_counted_and_half_a_line_waits_for_the_rest(lock_step, wire):
    seen = []
    running = lock_step(duration_s=0.06, on_exchange=seen.append)
    wire.write(b"\xff\xff3,0.4\n\r\n0.011,-0.")
    assert wire.line(0.2) is None
    wire.write(b"75\r\n")
    assert wire.line() == b"3"
    wire.write(LEANING + LEANING)
    report = running.result()
    assert [item.signals[1] for item in seen if not item.waiting_for][1] == -0.75
    assert (report.bad_frames, report.missed_deadlines, report.ok) == (1, 1, True)


def test_nothing_is_sent_to_a_board_that_is_still_booting(pendulum, wire, background):
    running = background(run, pendulum, Serial(wire.port), arm=True, lock_step=True, timeout_s=1)
    assert wire.line(1.8) is None
    wire.write(b"boot ok\r\n")
    assert wire.hold_until_live(LEANING) == b"-3"
    assert running.result().bad_frames == 1


@pytest.mark.parametrize(
    "name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGIO", "SIGRTMIN"]
)
def test_every_signal_that_can_be_caught_ends_the_run_safely(pendulum_file, wire, name):
    options = ["--serial", wire.port, "--arm", "--lock-step", "--timeout", 30, "--json"]
    with start_rigloop("run", pendulum_file, *options) as host:
        assert wire.hold_until_live(LEANING) == b"-3"
        host.send_signal(signal.Signals[name])
        result, messages = host.communicate(timeout=30)
    assert (host.returncode, json.loads(result)["stop_reason"]) == (1, "interrupted")
    assert name in messages
    assert wire.rest() == SAFE


def test_a_full_buffer_is_a_fault_and_the_next_line_starts_afresh(wire):
    with closing(Serial(wire.port).open(INTERFACE, 0.05)) as link:
        with pytest.raises(Stop, match="takes no more"):
            for _ in range(10**6):
                link.send_commands([-1.2345])
        wire.rest()
        link.send_commands([0.0])
        assert wire.rest()[-1] == b"0"


def test_a_port_that_cannot_be_used_is_bad_input(wire, tmp_path):
    with pytest.raises(InputError, match="no serial port"):
        Serial(str(tmp_path / "absent"))
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="as a serial port"):
        Serial(str(tmp_path / "file")).open(INTERFACE, 1)
    with (
        closing(Serial(wire.port).open(INTERFACE, 1)),
        pytest.raises(InputError, match="is using it"),
    ):
        Serial(wire.port).open(INTERFACE, 1)


def test_a_port_whose_driver_queues_commands_is_a_fault():
    """As a UART does whose baud rate is too low. Nothing reads this loop."""
    with closing(Serial("loop://").open(INTERFACE, 5)) as link:
        for _ in range(30):
            link.send_commands([-1.2345])
        with pytest.raises(Stop, match="takes no more"):
            for _ in range(10):
                link.send_commands([-1.2345])
        link.send_commands([0.5])
        assert link.port.read(0.0) == b"\n0.5\n"


def test_a_rig_that_replies_too_slowly_is_not_called_good(wire, background, tmp_path):
    rig = rig_from(tmp_path, 'send.poll = "?"', wire.port)
    running = background(run, mirror_policy(0.005), rig, arm=True, duration_s=1, timeout_s=1)
    commands = set()
    while not running.done():
        if (line := wire.line(0.05)) == b"?":
            time.sleep(0.016)
            wire.write(b"0.1,0\n")
        elif line:
            commands.add(line)
    report = running.result()
    assert (report.ok, report.stop_reason, commands) == (False, Reason.SAMPLE_RATE, {b"0.5"})
    assert report.rate_hz < 1 / 0.016
    assert report.missed_deadlines > 200
    assert "latency timer" in report.detail


def test_a_lost_reply_is_asked_for_again_and_no_command_is_repeated(wire, background, tmp_path):
    rig = rig_from(tmp_path, 'send.poll = "command"', wire.port)
    running = background(run, mirror_policy(), rig, arm=True, lock_step=True, timeout_s=1.5)
    assert wire.line() == b"0.5"
    wire.write(b"0.25,0\n")
    while (line := wire.line()) == b"0.5":
        wire.write(b"0.25,0\n")
    assert (float(line), wire.line()) == (pytest.approx(-0.5, abs=1e-3), b"0.5")
    wire.write(b"2,0\n")
    assert running.result().stop_reason == Reason.LIMIT


def test_a_stream_is_started_and_a_drive_enabled_and_disabled_in_order(wire, background, tmp_path):
    text = 'send = { on_open = "stream", on_arm = ["clear", "enable"], on_stop = "disable" }'
    rig = rig_from(tmp_path, text, wire.port)
    running = background(run, mirror_policy(), rig, arm=True, lock_step=True, timeout_s=20)
    assert [wire.line(), wire.line()] == [b"stream"] * 2  # the first may find a board booting
    heard = []
    for sample in [b"3,0\n"] * 30 + [b"0,0\n"] * 25 + [b"3,0\n"]:
        wire.write(sample)
        while not (line := wire.line())[-1:].isdigit():
            heard += [line] * (line != b"stream")
        heard.append(round(float(line), 2))
    running.result()
    assert heard == [0.5] * 54 + [b"clear", b"enable", 0, 0.5]
    assert wire.rest() == [b"0.5", b"0.5", b"disable"]


def test_unarmed_it_starts_a_stream_and_enables_nothing(wire, tmp_path):
    text = 'send = { on_open = "stream", on_arm = "enable", on_stop = "disable" }'
    with wire.streaming(b"0,0\n", 0.02):
        rig = rig_from(tmp_path, text, wire.port)
        assert run(mirror_policy(), rig, duration_s=0.2, lock_step=True, timeout_s=5).ok
    assert set(wire.rest()) == {b"stream"}


def test_the_loop_has_priority_if_permitted_and_no_long_collection(pendulum, wire):
    def look(exchange):
        before = [generation["collections"] for generation in gc.get_stats()[1:]]
        if not seen:
            garbage.extend([] for _ in range(100_000))
        was_long = before != [generation["collections"] for generation in gc.get_stats()[1:]]
        seen.add((os.sched_getparam(0).sched_priority > 0, was_long))

    seen, garbage, thresholds = set(), [], gc.get_threshold()
    attempt = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))"
    is_permitted = not subprocess.run(
        [sys.executable, "-c", attempt], capture_output=True
    ).returncode
    with wire.streaming(LEANING, 0.02):
        report = run(pendulum, Serial(wire.port), timeout_s=5, duration_s=0.1, on_exchange=look)
    assert (seen, report.real_time_priority) == ({(is_permitted, False)}, is_permitted)
    assert (os.sched_getparam(0).sched_priority, gc.get_threshold()) == (0, thresholds)
