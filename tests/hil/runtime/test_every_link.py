"""Each fault on each link. The test is the rig, in lock-step, so no outcome depends on speed."""

import math
import os
import resource
import signal
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from rigloop.hil import Reason, read_log, run
from rigloop.hil.logs import replay
from rigloop.sim import Interrupted
from tests.hil.imitations import LINKS, SAFE, mirror_policy, rig_from

POLICY = mirror_policy()
DWELL = 25  # samples in half a second


def over(links):
    return pytest.mark.parametrize("rig", links, indirect=True, ids=lambda link: link.__name__)


every_link = over(LINKS)
links_with_a_counter = over([link for link in LINKS if link.has_counter])


@pytest.fixture
def rig(request):
    imitation = request.param()
    with closing(imitation.wire):
        yield imitation


@pytest.fixture
def bench(rig, tmp_path, background):
    return Bench(rig, tmp_path, background)


class Bench:
    def __init__(self, rig, folder, background):
        self.rig, self.log = rig, folder / "run.csv"
        self._connection = rig_from(folder, rig.rig, rig.wire.port, rig.dbc)
        self._background = background

    def run(self, **options):
        options = {"arm": True, "lock_step": True, "timeout_s": 20, "log": self.log} | options
        return run(POLICY, self._connection, **options)

    def await_host(self):
        """Opening a port empties it, and the log is made after that."""
        until_s = time.monotonic() + 120
        while not self.log.exists():
            assert time.monotonic() < until_s
            time.sleep(0.005)

    def open(self, **options):
        self.running = self._background(self.run, **options)
        self.await_host()

    def start(self, **options):
        """Returns once the host is live, and has answered x = 0.1."""
        self.open(**options)
        self.dwell()
        self.exchange(0.1)

    def dwell(self):
        """All but the last of the samples that it takes to go live. Each gets the safe value."""
        for _ in range(DWELL - 1):
            self.rig.give(self.rig.sample(0.1))
            heard = len(self.rig.heard)
            until_s = time.monotonic() + 60
            while len(self.rig.heard) == heard:
                assert time.monotonic() < until_s
                self.rig.listen(0.05)
        assert set(self.rig.heard) == {SAFE}

    def exchange(self, x, data=None):
        self.rig.give(self.rig.sample(x) if data is None else data)
        assert self.rig.answer() == -2 * x

    def repeat_until_it_stops(self, make_data, gap_s=0.01):
        until_s = time.monotonic() + 60
        while not self.running.done():
            assert time.monotonic() < until_s
            self.rig.give(make_data(), wait_s=0.05)
            time.sleep(gap_s)

    def end_at_a_limit(self, live_commands):
        self.rig.give(self.rig.sample(1.5))
        report = self.check_end(Reason.LIMIT, "x was 1.5", live_commands)
        assert read_log(self.log).signals[0].values[-1] == 1.5
        return report

    def check_end(self, reason, cause, live_commands=None, report=None):
        """What every fatal case must show."""
        report = report or self.running.result(60)
        while self.rig.listen(0.02):
            pass
        assert (report.stop_reason, report.ok) == (reason, False)
        assert cause in report.detail
        assert all(-3 <= command <= 3 for command in self.rig.heard)
        if live_commands is not None:
            assert self.rig.live_commands == live_commands
        if reason != Reason.LINK:
            assert (report.safe_value_sent, self.rig.heard[-3:]) == (True, [SAFE] * 3)
        log = read_log(self.log)
        assert self.log.read_bytes().endswith(b"\n")
        assert (log.summary["stop_reason"], replay(POLICY, log).mismatches) == (reason, 0)
        if reason != Reason.LOG:
            assert (log.live.sum(), log.live[-1]) == (report.steps, False)
            assert log.command.values[-1] == SAFE
        return report


@every_link
def test_garbage_is_counted_and_the_next_frame_is_read(rig, bench):
    bench.start()
    rig.give(rig.garbage)
    bench.exchange(0.2)
    assert bench.end_at_a_limit([-0.2, -0.4]).bad_frames >= 1


@every_link
def test_a_frame_that_comes_a_byte_at_a_time_is_one_sample(rig, bench):
    bench.start()
    data = rig.sample(0.375)
    rig.give(data[:1])
    for byte in data[1:]:
        time.sleep(0.001)
        rig.wire.write(bytes([byte]))
    assert rig.answer() == -0.75
    assert bench.end_at_a_limit([-0.2, -0.75]).bad_frames == 0


@links_with_a_counter
def test_a_repeated_frame_and_a_late_one_are_not_answered(rig, bench):
    bench.start()
    late, newer = rig.sample(0.2), rig.sample(0.3)
    bench.exchange(0.3, newer)
    for stale in (newer, late):
        rig.give(stale)
        time.sleep(0.02)
    for _ in range(8):  # the counter wraps around
        bench.exchange(0.4)
    assert bench.end_at_a_limit([-0.2, -0.6] + [-0.8] * 8).bad_frames >= 2


@every_link
def test_a_backlog_is_never_worked_through(rig, bench):
    def queue_up(exchange):
        """While the host is busy. A polled host must drop it, since it did not ask."""
        if not (exchange.waiting_for or backlog_sent) and not rig.is_polled_by_command:
            backlog_sent.append(rig.wire.write(backlog))
            time.sleep(0.1)

    backlog_sent = []
    bench.open(on_exchange=queue_up)
    bench.dwell()
    first = rig.sample(0.1)
    backlog = b"".join(rig.sample(x) for x in [0.2] * 20 + [0.3])
    bench.exchange(0.1, first)
    if rig.is_polled_by_command:
        rig.give(backlog)
    if rig.is_polled:
        bench.exchange(0.3)
    while len(rig.live_commands) < 2:
        rig.answer()
    assert bench.end_at_a_limit([-0.2, -0.6]).missed_deadlines == (0 if rig.is_polled else 20)


@every_link
def test_silence_ends_the_run_and_garbage_is_not_fresh(rig, bench):
    bench.start(timeout_s=0.4)
    bench.repeat_until_it_stops(lambda: rig.garbage)
    bench.check_end(Reason.SILENCE, "", [-0.2])


@links_with_a_counter
def test_a_frozen_counter_ends_the_run(rig, bench):
    bench.start(timeout_s=0.4)
    bench.repeat_until_it_stops(lambda: rig.frame(0.2, rig.count))
    bench.check_end(Reason.SILENCE, "the counter", [-0.2])


@every_link
def test_nan_ends_the_run(rig, bench):
    bench.start()
    rig.give(rig.sample(math.nan))
    bench.check_end(Reason.LIMIT, "x was nan", [-0.2])


@every_link
def test_an_unplugged_port_ends_the_run(rig, bench):
    bench.start()
    rig.wire.unplug()
    bench.check_end(Reason.LINK, f"the link on {rig.wire.port} broke", [-0.2])


@every_link
def test_a_full_send_queue_ends_the_run(rig, bench):
    bench.start(timeout_s=1)
    while rig.is_polled and not rig.is_asked:
        rig.listen(0.02)
    rig.wire.jam(rig.filler)
    while not bench.running.done():
        rig.wire.write(rig.sample(0.123))
        time.sleep(0.05 if rig.is_polled or rig.dbc else 0.0005)
    report = bench.check_end(Reason.LINK, "takes no more")
    if not report.detail.startswith("the link on socket"):  # whose queue cannot be dropped
        assert (report.safe_value_sent, rig.heard[-3:]) == (True, [SAFE] * 3)


@every_link
def test_a_slow_boot_is_waited_for_and_gets_no_command(rig, bench):
    bench.open(timeout_s=0.4)
    time.sleep(0.5)
    rig.give(rig.garbage)
    assert set(rig.heard) == ({SAFE} if rig.is_polled_by_command else set())
    bench.dwell()
    bench.exchange(0.1)
    bench.end_at_a_limit([-0.2])


@every_link
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_run(rig, bench, background, name):
    def interrupt():
        bench.await_host()
        bench.dwell()
        bench.exchange(0.1)
        os.kill(os.getpid(), signal.Signals[name])

    before = signal.signal(signal.Signals[name], signal.SIG_DFL)  # as if not under nohup
    interrupting = background(interrupt)
    try:
        with pytest.raises(Interrupted) as interrupted:
            bench.run()
    finally:
        signal.signal(signal.Signals[name], before)
    interrupting.result()
    bench.check_end(Reason.INTERRUPTED, name, [-0.2], interrupted.value.result)


@every_link
def test_an_exception_ends_the_run(bench):
    bench.start(on_exchange=lambda exchange: exchange.waiting_for or 1 / 0)
    bench.check_end(Reason.ERROR, "ZeroDivisionError", [-0.2], bench.running.exception(60).result)


def writer_of(log):
    while True:
        for children in Path("/proc/self/task").glob("*/children"):
            with suppress(OSError):
                for pid in children.read_text().split():
                    if Path(f"/proc/{pid}/fd/1").readlink() == log:
                        return int(pid)


@every_link
def test_a_full_disk_ends_the_run_with_whole_rows(rig, bench):
    def next_sample():
        rig.listen(0)
        return rig.sample(0.2)

    bench.start()
    resource.prlimit(writer_of(bench.log), resource.RLIMIT_FSIZE, (1301, 1301))
    bench.repeat_until_it_stops(next_sample)
    bench.check_end(Reason.LOG, "File too large")
    assert 1250 < bench.log.stat().st_size <= 1301


@every_link
def test_unarmed_it_sends_no_command_but_the_poll(rig, bench):
    seen = []
    options = {"arm": False, "duration_s": 0.1, "on_exchange": seen.append}
    bench.open(**options)
    bench.repeat_until_it_stops(lambda: rig.sample(0.1))
    while rig.listen(0.02):
        pass
    assert set(rig.heard) == ({SAFE} if rig.is_polled_by_command else set())
    assert (bench.running.result().ok, round(seen[-1].command, 2)) == (True, -0.2)
    assert not read_log(bench.log).armed.any()
