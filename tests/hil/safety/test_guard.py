"""Each rule on both sides of its threshold. The guard is told the time, so nothing here waits."""

import math

import numpy as np
import pytest

from rigloop.controller import Command, InputError, Interface, Signal
from rigloop.hil.safety.guard import Guard, timeout_or_default
from rigloop.hil.safety.readings import Channel
from rigloop.hil.safety.stop import Reason, Stop

SAFE, PERIOD_S, TIMEOUT_S = -0.5, 0.02, 0.1
INTERFACE = Interface(
    period_s=PERIOD_S,
    signals=[
        Signal(name="x", range=(-2, 2), limits=(-1, 1), ready=(-0.25, 0.25)),
        Signal(name="y", range=(-2, 2)),
    ],
    command=Command(name="u", range=(-3, 3), safe=SAFE),
)


class Bench:
    def __init__(self, armed=True, lock_step=False, **options):
        self.now_s = 0.0
        self.guard = Guard(INTERFACE, armed, lock_step, TIMEOUT_S, self.now_s, **options)

    def feed(self, samples=1, x=0.0, y=0.0, every_s=PERIOD_S, command=1.0):
        """What goes out after each sample."""
        sent = []
        for _ in range(samples):
            self.now_s += every_s
            self.guard.inspect([(x, y)], self.now_s)
            sent.append(self.guard.release(command, self.now_s))
        return sent

    def assert_latches(self, reason, action):
        with pytest.raises(Stop) as stop:
            action()
        assert stop.value.reason == reason
        assert self.guard.release(1.0, self.now_s) == SAFE
        for _ in range(200):
            try:
                assert self.feed() == [SAFE]
            except Stop:
                assert self.guard.release(1.0, self.now_s) == SAFE


@pytest.fixture
def live():
    bench = Bench()
    assert bench.feed(60)[-1] == 1
    return bench


def test_unarmed_it_passes_nothing_and_outlasts_a_limit():
    bench = Bench(armed=False)
    assert set(bench.feed(60) + bench.feed(3, x=1.5) + bench.feed(3)) == {None}
    assert bench.guard.live


def test_it_answers_safe_until_the_period_is_measured():
    sent = Bench().feed(30)
    assert (set(sent[:25]), set(sent[26:])) == ({SAFE}, {1})


@pytest.mark.parametrize("lock_step", [False, True])
@pytest.mark.parametrize("x", [0.2501, -0.2501, 1.5, math.nan])
def test_it_waits_for_the_ready_window(x, lock_step):
    bench = Bench(lock_step=lock_step)
    assert set(bench.feed(200, x=x)) == {SAFE}
    assert bench.feed(x=0.25) + bench.feed(x=0.9) == [1, 1]


@pytest.mark.parametrize("factor", [0.91, 1.09])
def test_a_period_within_a_tenth_is_accepted(factor):
    assert Bench().feed(500, every_s=factor * PERIOD_S)[-1] == 1


@pytest.mark.parametrize("factor", [0.05, 0.89, 1.11, 2, 10])
def test_a_wrong_period_never_goes_live(factor):
    bench = Bench()

    def stream():
        for _ in range(5000):
            assert bench.feed(every_s=factor * PERIOD_S) == [SAFE]

    bench.assert_latches(Reason.SAMPLE_RATE, stream)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_period_that_goes_wrong_latches(live, factor):
    live.assert_latches(Reason.SAMPLE_RATE, lambda: live.feed(15, every_s=factor * PERIOD_S))


def test_lock_step_waives_the_period_and_nothing_else():
    bench = Bench(lock_step=True)
    assert set(bench.feed(3000, every_s=0.001) + bench.feed(30, every_s=0.09)) == {1}
    bench.assert_latches(Reason.SILENCE, lambda: bench.feed(every_s=0.11))


def feed_in_bunches(bench, sizes):
    for size in sizes:
        bench.now_s += size * PERIOD_S
        bench.guard.inspect([(0, 0)] * size, bench.now_s)
        bench.guard.inspect([], bench.now_s)  # a look that finds nothing is no arrival


def test_a_few_bunched_samples_and_a_late_one_are_tolerated(live):
    feed_in_bunches(live, [2, 1, 1, 1] * 50)
    assert live.feed(every_s=0.099) + live.feed(100) == [1] * 101


def test_samples_that_keep_coming_in_bunches_latch_or_never_go_live(live):
    live.assert_latches(Reason.SAMPLE_RATE, lambda: feed_in_bunches(live, [2, 1] * 50))
    waiting = Bench()
    feed_in_bunches(waiting, [4] * 20)
    assert not waiting.guard.live
    with pytest.raises(Stop, match="latency timer"):
        feed_in_bunches(waiting, [4] * 20)


def test_a_sample_before_a_reboot_does_not_end_the_start_up_allowance():
    bench = Bench()
    assert set(bench.feed(2) + bench.feed(every_s=1.8) + bench.feed(23)) == {SAFE}
    assert bench.feed(5)[-1] == 1


def test_the_time_to_find_its_pace_runs_from_the_rigs_first_sample():
    bench = Bench()
    assert set(bench.feed(every_s=5) + bench.feed(20, every_s=2 * PERIOD_S)) == {SAFE}
    assert bench.feed(60)[-1] == 1


def test_silence_in_a_stream_latches_before_going_live_too():
    bench = Bench()
    bench.feed(3)
    bench.assert_latches(Reason.SILENCE, lambda: bench.feed(every_s=0.11))


def test_a_signal_on_its_limit_passes(live):
    assert live.feed(x=1) + live.feed(x=-1) + live.feed(y=1e30) == [1, 1, 1]


@pytest.mark.parametrize(
    "sample",
    [
        {"x": float(np.nextafter(np.float32(1), 2))},
        {"x": float(np.nextafter(np.float32(-1), -2))},
        {"y": math.nan},
        {"y": math.inf},
        {"y": -math.inf},
    ],
)
def test_a_signal_beyond_its_limit_latches(live, sample):
    live.assert_latches(Reason.LIMIT, lambda: live.feed(**sample))


def test_a_limit_in_a_sample_that_is_passed_over_latches(live):
    live.assert_latches(Reason.LIMIT, lambda: live.guard.inspect([(2, 0), (0, 0)], live.now_s))


def test_silence_latches_after_the_timeout(live):
    live.guard.inspect([], live.now_s + 0.099)
    live.assert_latches(Reason.SILENCE, lambda: live.guard.inspect([], live.now_s + 0.101))


def test_a_command_that_went_stale_in_the_host_is_not_sent(live):
    live.assert_latches(Reason.SILENCE, lambda: live.guard.release(1.0, live.now_s + 0.101))


def test_the_wait_for_the_first_sample_is_longer():
    bench = Bench()
    bench.guard.inspect([], 9.9)
    bench.assert_latches(Reason.SILENCE, lambda: bench.guard.inspect([], 10.1))


@pytest.mark.parametrize("command", [3.001, -3.001, math.nan])
def test_a_command_out_of_range_latches(live, command):
    assert live.feed(command=3.0) + live.feed(command=-3.0) == [3, -3]
    live.assert_latches(Reason.BAD_COMMAND, lambda: live.feed(command=command))


X, Y = map(Channel.of, INTERFACE.signals)
STATE = Channel.watched("state", (8, 8), timeout_s=0.5)


def give(bench, *frames, times=1, every_s=PERIOD_S, deadlines=1):
    """Frames that carry only some values. Returns what goes out after the last."""
    for _ in range(times):
        bench.now_s += every_s
        if bench.has_clock:
            bench.guard.note_deadlines(deadlines, bench.now_s)
        bench.guard.inspect(frames, bench.now_s)
        sent = bench.guard.release(1.0, bench.now_s)
    return sent


def parted(channels=(X, Y), is_broadcast=True, **options):
    bench = Bench(channels=channels, is_broadcast=is_broadcast, **options)
    bench.has_clock = is_broadcast
    return bench


@pytest.mark.parametrize("is_broadcast", [False, True])
def test_one_stale_signal_latches_though_the_others_are_fresh(is_broadcast):
    bench = parted(is_broadcast=is_broadcast)
    assert give(bench, (0, None), (None, 0), times=60) == 1
    assert give(bench, (0, None), every_s=0.099) == 1
    with pytest.raises(Stop, match=r"no valid y came for 0\.1 s"):
        give(bench, (0, None), every_s=0.002)
    assert bench.guard.release(1.0, bench.now_s) == SAFE


def test_a_limit_in_part_of_a_sample_latches_at_once():
    bench = parted()
    give(bench, (0, 0), times=60)
    bench.assert_latches(Reason.LIMIT, lambda: give(bench, (1.5, None)))


def test_a_signal_that_never_comes_is_named():
    bench = parted()
    with pytest.raises(Stop, match="no valid y came in the first 10 s"):
        while give(bench, (0, None)) == SAFE:
            pass


def test_a_slow_signal_has_its_own_timeout_and_the_start_up_allowance():
    bench = parted((X, Y._replace(timeout_s=1.0)))
    assert give(bench, (0, None), times=200) == SAFE
    assert give(bench, (0, 0)) == give(bench, (0, None), times=49) == 1
    bench.assert_latches(Reason.SILENCE, lambda: give(bench, (0, None), times=2))


def test_a_signal_that_went_stale_during_start_up_is_not_ready():
    bench = parted((X, Y._replace(timeout_s=1.0)), lock_step=True)
    assert give(bench, (None, 0)) == give(bench, (0, None), every_s=1.1) == SAFE
    assert bench.guard.waiting_for == "a valid y"


def test_on_a_bus_signals_may_be_faster_than_the_task_but_not_slower():
    assert give(parted(), *[(0, 0)] * 5, times=300) == 1
    bench = parted()
    with pytest.raises(Stop, match="the rate of y is 25 Hz"):
        while give(bench, (0, None)) == give(bench, (0, None), (None, 0)) == SAFE:
            pass


def test_on_a_bus_a_state_need_only_be_fresh():
    bench = parted((X, Y._replace(is_discrete=True)))
    for _ in range(50):
        give(bench, (0, 0))
        sent = give(bench, (0, None), times=3)
    assert sent == 1


def test_on_a_bus_a_host_that_misses_its_deadlines_latches():
    bench = parted()
    assert give(bench, (0, 0), times=60) == 1
    options = {"times": 30, "every_s": 2 * PERIOD_S, "deadlines": 2}
    bench.assert_latches(Reason.SAMPLE_RATE, lambda: give(bench, (0, 0), (0, 0), **options))


def test_a_stream_that_lost_a_line_does_not_join_parts_of_two_samples():
    guard = parted(is_broadcast=False).guard
    parts = [((None, 1), 0.02), ((2, None), 0.04), ((None, 2), 0.041)]
    assert [guard.inspect([frame], now_s) for frame, now_s in parts] == [0, 0, 1]


def test_a_watched_value_holds_the_guard_back_and_then_latches_it():
    bench = parted((X, Y, STATE))
    assert give(bench, (0, 0, 1), times=100) == SAFE
    assert (bench.guard.waiting_for, give(bench, (0, 0, 8))) == ("state to be 8", 1)
    with pytest.raises(Stop, match="state was 1, not 8"):
        give(bench, (None, None, 1))


def test_unarmed_it_does_not_wait_for_a_watched_value():
    bench = parted((X, Y, STATE), armed=False)
    assert (give(bench, (0, 0, 1), times=60), bench.guard.live) == (None, True)


def test_a_stall_of_the_host_is_named_and_what_waited_is_not_fresh(live):
    with pytest.raises(Stop, match="this host stalled"):
        live.feed(every_s=0.101)


@pytest.mark.parametrize("timeout_s", [0, -1, math.nan, 86401])
def test_a_timeout_that_guards_nothing_is_refused(timeout_s):
    with pytest.raises(InputError):
        timeout_or_default(timeout_s, PERIOD_S)


def test_the_timeout_is_five_periods_unless_given():
    assert [timeout_or_default(given, PERIOD_S) for given in (None, 3)] == [0.1, 3]


def test_in_lock_step_on_a_bus_a_sample_waits_for_every_signal_however_long():
    guard = parted((X, Y._replace(is_discrete=True)), lock_step=True).guard
    assert [guard.inspect([(0, None)], 0.0), guard.inspect([(None, 0)], 0.05)] == [0, 1]


@pytest.mark.parametrize("options", [{"is_broadcast": False, "lock_step": True}, {}])
def test_only_a_stream_in_real_time_needs_a_samples_parts_close_together(options):
    guard = parted(**options).guard
    assert [guard.inspect([(0, None)], 0.0), guard.inspect([(None, 0)], 0.015)] == [0, 1]


def test_a_gap_that_a_long_timeout_allows_still_counts_against_the_rate():
    guard = Guard(INTERFACE, True, False, 5.0, 0.0)
    with pytest.raises(Stop, match="sample rate"):
        for now_s in [*np.arange(0, 2, PERIOD_S), 3.0, 3.02]:
            guard.inspect([(0, 0)], now_s)


def test_the_start_up_allowance_covers_the_slowest_signal():
    assert give(parted((X, Y._replace(timeout_s=20.0))), (0, None), times=900) == SAFE


@pytest.mark.parametrize(("samples", "cause"), [(0, "no valid sample"), (1, "no steady stream")])
def test_a_start_that_fails_says_how(samples, cause):
    bench = Bench()
    bench.feed(samples)
    with pytest.raises(Stop, match=cause):
        bench.guard.inspect([], 10.1)


def test_a_signal_that_stops_during_start_up_is_named():
    bench = parted()
    give(bench, (0, 0))
    with pytest.raises(Stop, match="no valid y came in the first"):
        give(bench, (0, None), times=600)


@pytest.mark.parametrize(("stall_s", "lasts_s"), [(0.024, TIMEOUT_S), (0.08, TIMEOUT_S - 0.08)])
def test_what_waited_through_a_stall_is_as_old_as_the_stall(stall_s, lasts_s):
    bench = Bench(lock_step=True)
    assert bench.feed() == [1.0]
    emptied_s, bench.now_s = bench.now_s, bench.now_s + stall_s
    bench.guard.inspect([(0.0, 0.0)], bench.now_s, emptied_s)
    bench.now_s += lasts_s - 0.001
    assert bench.guard.release(1.0, bench.now_s) == 1.0
    bench.assert_latches(Reason.SILENCE, lambda: bench.guard.release(1.0, bench.now_s + 0.002))


def test_a_constant_has_no_rate_to_judge():
    x, y = map(Channel.of, INTERFACE.signals)
    channels = [x._replace(timeout_s=1.0), y._replace(is_constant=True)]
    bench = Bench(channels=channels, is_broadcast=True)
    assert bench.feed(100, every_s=3 * PERIOD_S)[-1] == 1.0


@pytest.fixture
def fallen():
    channels = [*map(Channel.of, INTERFACE.signals), Channel.watched("drive", (1, 1), None)]
    bench = Bench(lock_step=True, survives_falls=True, channels=channels)

    def feed(x=0.0, drive=1.0):
        bench.now_s += PERIOD_S
        bench.guard.inspect([(x, 0.0, drive)], bench.now_s)
        return bench.guard.release(1.0, bench.now_s)

    assert [feed(), feed(x=1.0), feed(x=1.001), feed(x=1.5)] == [1, 1, SAFE, SAFE]
    assert (bench.guard.falls, bench.guard.fallen_signal) == (1, "x")
    return bench.guard, feed


def test_after_a_fall_it_goes_live_only_with_a_permit_given_in_the_ready_window(fallen):
    guard, feed = fallen
    guard.permit()
    assert [feed() for _ in range(100)] == [SAFE] * 100
    assert guard.ready_answers == 100
    guard.permit()
    assert [feed(x=0.2501), feed(), feed()] == [SAFE] * 3
    assert guard.ready_answers == 2
    guard.permit()
    assert [feed(), feed(x=0.9), feed(x=-1.1), feed()] == [1, 1, SAFE, SAFE]
    assert guard.falls == 2


@pytest.mark.parametrize("fault", [{"x": math.nan}, {"x": math.inf}, {"drive": 0.0}])
def test_after_a_fall_a_fault_still_latches(fault, fallen):
    guard, feed = fallen
    with pytest.raises(Stop):
        feed(**fault)
    feed()
    guard.permit()
    assert feed() == SAFE


@pytest.mark.parametrize("lock_step", [False, True])
def test_only_lock_step_excuses_a_pause(lock_step):
    bench = Bench(lock_step=lock_step)
    bench.feed(60)
    bench.guard.excuse(1.0)
    bench.now_s += 1.0
    if lock_step:
        assert bench.guard.release(1.0, bench.now_s) == 1
    else:
        bench.assert_latches(Reason.SILENCE, lambda: bench.guard.release(1.0, bench.now_s))
