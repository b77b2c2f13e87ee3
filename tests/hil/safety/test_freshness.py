import math

import pytest

from rigloop.controller import InputError
from rigloop.hil.safety import timeout_or_default
from tests.hil.safety.bench import DRIVE, SAFE, START_S, TICK, TIMEOUT_S, Bench


@pytest.mark.parametrize(
    ("given", "period_s", "lock_step", "expected"),
    [
        (None, 0.02, False, 0.1),
        (None, 0.005, True, 5),
        (None, 2, True, 10),
        (0.001, 0.02, True, 0.001),
        (86400, 0.02, False, 86400),
    ],
)
def test_the_timeout_is_five_periods_or_patient_in_lock_step(given, period_s, lock_step, expected):
    assert timeout_or_default(given, period_s, lock_step) == expected


@pytest.mark.parametrize("timeout_s", [0, -1, math.nan, 86401])
def test_a_timeout_that_guards_nothing_is_refused(timeout_s):
    with pytest.raises(InputError, match=f"above 0 and at most a day, not {timeout_s} s"):
        timeout_or_default(timeout_s, 0.02, False)


@pytest.mark.parametrize("lock_step", [False, True])
@pytest.mark.parametrize("samples", [3, 17])
def test_silence_stops_a_stream_whether_live_or_not(samples, lock_step):
    bench = Bench(lock_step=lock_step)
    bench.feed(samples)
    bench.guard.inspect([], bench.now_s + TIMEOUT_S)
    with bench.stops("silence", "no valid sample came for 0.125 s"):
        bench.guard.inspect([], bench.now_s + TIMEOUT_S + TICK)


def test_a_command_that_went_stale_in_the_host_is_not_sent():
    bench = Bench().go_live()
    assert bench.release(1.0, bench.now_s + TIMEOUT_S) == 1
    with bench.stops("silence", "this host stalled for 0.13 s"):
        bench.release(1.0, bench.now_s + TIMEOUT_S + TICK)


@pytest.mark.parametrize(
    ("away_s", "detail"),
    [(1 / 16, "no valid y came for 0.125 s"), (1 / 16 + TICK, "this host stalled for 0.063 s")],
)
def test_a_host_that_was_away_for_over_half_the_timeout_takes_the_blame(away_s, detail):
    bench = Bench().go_live()
    bench.give((0, None), times=3)
    with bench.stops("silence", detail, "y"):
        bench.feed(every_s=away_s)


@pytest.mark.parametrize(("stall_s", "lasts_s"), [(1 / 32, 1 / 8), (1 / 32 + TICK, 3 / 32 - TICK)])
def test_what_waited_through_a_stall_is_as_old_as_the_stall(stall_s, lasts_s):
    bench = Bench().go_live()
    read_s = bench.now_s + stall_s
    bench.guard.inspect([(0, 0)], read_s, bench.now_s)
    assert bench.release(1.0, read_s + lasts_s) == 1
    with bench.stops("silence"):
        bench.release(1.0, read_s + lasts_s + TICK)


@pytest.mark.parametrize("is_broadcast", [False, True])
def test_stale_signals_stop_it_though_another_is_fresh(is_broadcast):
    bench = Bench(is_broadcast=is_broadcast, watched=[DRIVE]).go_live((0, 0, 8))
    assert bench.give((0, None, None), times=4) == [1] * 4
    with bench.stops("silence", "no valid y or drive came for 0.125 s", "y or drive"):
        bench.give((0, None, None), every_s=TICK)


def test_a_slow_signal_has_its_own_timeout_and_the_start_up_allowance():
    bench = Bench(y={"timeout_s": 1.0})
    assert bench.give((0, None), times=40) + bench.feed() == [SAFE] * 41
    assert bench.give((0, None), times=32) == [SAFE] * 14 + [1] * 18
    with bench.stops("silence", "no valid y came for 1 s", "y"):
        bench.give((0, None), every_s=TICK)


@pytest.mark.parametrize(
    ("options", "allowance_s"), [({}, 10), ({"timeout_s": 12}, 12), ({"y": {"timeout_s": 20}}, 20)]
)
def test_the_wait_for_the_first_sample_is_longer_and_covers_each_timeout(options, allowance_s):
    bench = Bench(**options)
    bench.guard.inspect([], START_S + allowance_s)
    with bench.stops("silence", f"no valid sample came in the first {allowance_s} s"):
        bench.guard.inspect([], START_S + allowance_s + TICK)


def test_a_start_that_came_to_nothing_says_so():
    bench = Bench()
    bench.feed()
    with bench.stops("silence", "no steady stream of samples came in the first 10 s"):
        bench.guard.inspect([], START_S + 11)


@pytest.mark.parametrize("whole_samples", [0, 1])
def test_a_signal_that_never_comes_or_stops_during_start_up_is_named(whole_samples):
    bench = Bench()
    bench.feed(whole_samples)
    bench.give((0, None), every_s=10 - whole_samples / 32)
    with bench.stops("silence", "no valid y came in the first 10 s", "y"):
        bench.give((0, None))


def test_a_stream_that_begins_at_the_last_moment_may_go_on():
    bench = Bench()
    assert bench.feed(every_s=10) + bench.feed(16) == [SAFE] * 16 + [1]


@pytest.mark.parametrize(("gap_s", "more"), [(TIMEOUT_S, 0), (TIMEOUT_S + TICK, 2)])
def test_start_up_ends_with_three_arrivals_in_a_row(gap_s, more):
    bench, is_starting = Bench(), []
    bench.feed(2)
    for every_s in [gap_s] + [None] * more:
        bench.feed(every_s=every_s)
        is_starting.append(bench.guard.is_starting)
    assert is_starting == [True] * more + [False]


@pytest.mark.parametrize("lock_step", [False, True])
def test_only_lock_step_discounts_a_pause(lock_step):
    bench = Bench(lock_step=lock_step).go_live()
    bench.guard.discount_pause(1.0)
    last_s = bench.now_s + TIMEOUT_S + lock_step
    assert (bench.release(1.0, last_s), bench.guard.readings.stale(last_s)) == (1, {})
    with bench.stops("silence"):
        bench.release(1.0, last_s + TICK)
