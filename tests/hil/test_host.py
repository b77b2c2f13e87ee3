"""`run` against a rig that the test plays on a pty."""

import json
import signal
import time
import tracemalloc
from contextlib import closing

import pytest

from rigloop.controller import InputError
from rigloop.hil import Reason, Serial, run
from rigloop.hil.link import Stop
from tests.helpers import start_rigloop

LEANING = b"0.02,0\n"  # the policy answers -3
SAFE = [b"0"] * 3


@pytest.fixture
def lock_step(pendulum, wire, background):
    """Starts an armed run in lock-step, and returns it once it is live."""

    def start(**options):
        options = {"arm": True, "lock_step": True, "timeout_s": 5} | options
        running = background(run, pendulum, Serial(wire.port), **options)
        assert wire.greet(LEANING) == b"-3"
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
        report = run(pendulum, Serial(wire.port), arm=True, duration_s=2, timeout_s=2)
    sent = wire.rest()
    waited = sent.index(b"-3")
    assert report.ok
    assert waited > 1
    assert sent == [b"0"] * waited + [b"-3"] * report.steps + SAFE


@pytest.mark.parametrize("period_s", [0.01, 0.04])
def test_a_wrong_sample_rate_gets_only_the_safe_value(pendulum, wire, period_s):
    with wire.streaming(LEANING, period_s):
        report = run(pendulum, Serial(wire.port), arm=True, duration_s=1, timeout_s=2)
    assert report.stop_reason == Reason.SAMPLE_RATE
    assert set(wire.rest()) == {b"0"}


def test_a_host_that_cannot_keep_up_is_not_called_good(pendulum, wire):
    def dawdle(exchange):
        time.sleep(0.0 if exchange.waiting_for else 0.06)

    with wire.streaming(LEANING, 0.02):
        options = {"duration_s": 0.12, "timeout_s": 2, "on_exchange": dawdle}
        report = run(pendulum, Serial(wire.port), arm=True, **options)
    assert (report.ok, report.stop_reason) == (False, Reason.SAMPLE_RATE)


def test_a_rig_that_is_never_ready_is_not_called_good(pendulum, wire):
    with wire.streaming(b"3.14,0\n", 0.02):
        report = run(
            pendulum, Serial(wire.port), arm=True, lock_step=True, duration_s=0.2, timeout_s=2
        )
    assert (report.ok, report.stop_reason) == (False, Reason.NOT_READY)
    assert "angle to be within" in report.detail
    assert set(wire.rest()) == {b"0"}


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


def test_an_exception_ends_the_run_safely(lock_step, wire):
    running = lock_step(on_exchange=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        running.result()
    assert wire.rest() == SAFE


def test_an_unplugged_port_is_named(lock_step, wire):
    running = lock_step()
    wire.unplug()
    assert (running.result().stop_reason, running.result().safe_value_sent) == (Reason.LINK, False)


def test_garbage_is_counted_and_half_a_line_waits_for_the_rest(lock_step, wire):
    seen = []
    running = lock_step(duration_s=0.06, on_exchange=seen.append)
    wire.write(b"\xff\xff3,0.4\n\r\n-0.02,-0.")
    assert wire.line(0.2) is None
    wire.write(b"25\r\n")
    assert wire.line() == b"3"
    wire.write(LEANING + LEANING)
    report = running.result()
    assert seen[1].signals[1] == -0.25
    assert (report.bad_frames, report.missed_deadlines, report.ok) == (1, 1, True)


def test_a_backlog_gets_one_answer_to_its_newest_sample(lock_step, wire):
    running = lock_step(timeout_s=0.5)
    wire.write(LEANING * 20 + b"-0.02,0\n")
    assert running.result().missed_deadlines == 20
    assert wire.rest() == [b"3", *SAFE]


def test_nothing_is_sent_to_a_board_that_is_still_booting(pendulum, wire, background):
    running = background(run, pendulum, Serial(wire.port), arm=True, lock_step=True)
    assert wire.line(1.8) is None
    wire.write(b"boot ok\r\n")
    assert wire.greet(LEANING) == b"-3"
    assert running.result().bad_frames == 1


@pytest.mark.parametrize(
    "name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGIO", "SIGRTMIN"]
)
def test_every_signal_that_can_be_caught_ends_the_run_safely(pendulum_file, wire, name):
    options = ["--serial", wire.port, "--arm", "--lock-step", "--timeout", 30, "--json"]
    with start_rigloop("run", pendulum_file, *options) as host:
        assert wire.greet(LEANING) == b"-3"
        host.send_signal(signal.Signals[name])
        result, messages = host.communicate(timeout=30)
    assert (host.returncode, json.loads(result)["stop_reason"]) == (1, "interrupted")
    assert name in messages
    assert wire.rest() == SAFE


def test_an_endless_line_takes_bounded_memory_and_the_next_is_read(wire):
    with closing(Serial(wire.port).open(["x", "y"], 1)) as link:
        tracemalloc.start()
        for _ in range(500):
            wire.write(b"1" * 2000)
            assert link.receive() == []
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        wire.write(b",2\n3,4\n")
        frames = [frame for _ in range(200) for frame in link.receive()]
    assert peak < 200_000
    assert (frames, link.bad_frames) == ([(3, 4)], 1)


def test_a_full_buffer_is_a_fault_and_the_next_line_starts_afresh(wire):
    with closing(Serial(wire.port).open(["x"], 0.05)) as link:
        with pytest.raises(Stop, match="broke"):
            for _ in range(10**6):
                link.send([-1.2345])
        wire.rest()
        link.send([0.0])
        assert wire.rest()[-1] == b"0"


def test_a_port_that_cannot_be_used_is_bad_input(wire, tmp_path):
    with pytest.raises(InputError, match="no serial port"):
        Serial(str(tmp_path / "absent"))
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="as a serial port"):
        Serial(str(tmp_path / "file")).open(["x"], 1)
    with closing(Serial(wire.port).open(["x"], 1)), pytest.raises(InputError, match="is using it"):
        Serial(wire.port).open(["x"], 1)
