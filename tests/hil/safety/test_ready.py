import math

import pytest

from rigloop.controller import Signal
from rigloop.controller.interface import Reference
from rigloop.hil.safety import LONGEST_WAIT_S, Channel, dwell_samples
from tests.hil.safety.bench import DRIVE, PERIOD_S, SAFE, TICK, Bench, Y

STAYING, X_READY = "the signals to stay ready", "x to be within -0.25 to 0.25 m"
DWELL = [SAFE] * 15 + [1]
OFF = (0, 0, 0)


@pytest.mark.parametrize(("period_s", "samples"), [(0.001, 500), (0.03, 17), (0.08, 6), (2, 5)])
def test_the_dwell_is_half_a_second_and_five_samples_counted_in_lock_step(period_s, samples):
    bench = Bench(period_s=period_s, lock_step=True)
    assert bench.feed(samples, every_s=0) == [SAFE] * (samples - 1) + [1]
    assert (dwell_samples(period_s), bench.guard.ready.waiting_for) == (samples, "")


@pytest.mark.parametrize(
    ("gaps", "sent"),
    [
        ([1] * 14 + [0.5], 1),
        ([1] * 14 + [0.5 - TICK], SAFE),
        ([0] * 40, SAFE),
        ([4] * 4, 1),
        ([6] * 3, SAFE),
    ],
)
def test_in_real_time_the_dwell_needs_both_its_time_and_five_samples(gaps, sent):
    bench = Bench(judges_rate=False, timeout_s=1.0)
    answers = [bench.feed(every_s=gap * PERIOD_S)[0] for gap in [1, *gaps]]
    assert answers == [SAFE] * len(gaps) + [sent]


@pytest.mark.parametrize("lock_step", [False, True])
@pytest.mark.parametrize("x", [0.25 + TICK, -0.25 - TICK, 1.5, math.nan])
def test_it_waits_for_the_ready_window_and_then_may_leave_it(x, lock_step):
    bench = Bench(lock_step=lock_step)
    assert bench.feed(15) + bench.feed(20, x=x) == [SAFE] * 35
    assert (bench.guard.ready.waiting_for, bench.guard.ready.samples) == (X_READY, 0)
    assert bench.feed(8, x=0.25) + bench.feed(8, x=-0.25) + bench.feed(x=0.9) == [*DWELL, 1]


def test_a_sample_that_is_passed_over_restarts_the_dwell_too():
    bench = Bench(lock_step=True)
    bench.feed(15)
    assert bench.give((0, 3), (0, 0)) + bench.feed(15) == DWELL


def test_a_period_that_brings_no_sample_does_not_count():
    bench = Bench(lock_step=True)
    bench.feed(3)
    bench.give(times=2)
    assert (bench.guard.ready.samples, bench.guard.ready.waiting_for) == (3, STAYING)


def test_parts_that_make_no_sample_do_not_count():
    bench = Bench()
    assert not bench.guard.ready.has_lasted(0.5)
    assert bench.give((0, None)) + bench.give((None, 0)) == [SAFE] * 2
    assert bench.guard.ready.samples == 0


def test_nor_do_they_before_the_first_period():
    bench = Bench()
    bench.guard.inspect([(0, None)], bench.now_s)
    assert (bench.give((None, 0)), bench.guard.ready.samples) == ([SAFE], 0)


def test_a_silence_during_start_up_is_no_part_of_the_dwell():
    bench, burst = Bench(is_broadcast=True), [(0, 0)] * 10
    assert bench.give(*burst, times=2) == [SAFE] * 2
    assert bench.give(*burst, every_s=0.4) + bench.give(*burst, times=15) == DWELL


def test_it_waits_for_a_steady_stream_however_long_the_signals_were_ready():
    bench = Bench(judges_rate=False, x={"timeout_s": 1.0}, y={"timeout_s": 1.0})
    assert bench.feed(10, every_s=0.25) == [SAFE] * 10
    assert bench.guard.ready.waiting_for == STAYING


def test_it_says_what_it_lacks_and_whether_the_link_is_sound():
    bench = Bench(y={"timeout_s": 1.0}, lock_step=True)
    ready = bench.guard.ready
    assert (ready.waiting_for, ready.is_link_sound, ready.samples) == ("the first sample", False, 0)
    for frames, every_s, expected in [
        ([], 0, ("a valid x and y", False)),
        ([(0, math.inf)], 0, ("y to be within -2 to 2", False)),
        ([(0.5, 0)], 0, (X_READY, True)),
        ([(0, None)], 1.5, ("a valid y", False)),
    ]:
        bench.give(*frames, every_s=every_s)
        assert (ready.waiting_for, ready.is_link_sound) == expected


def test_the_drive_is_enabled_only_after_the_dwell_and_must_then_report():
    bench = Bench(watched=[DRIVE])
    assert (bench.give(OFF, times=16), bench.guard.may_enable_the_drive) == ([SAFE] * 16, False)
    assert (bench.give(OFF), bench.guard.may_enable_the_drive) == ([SAFE], True)
    assert (bench.guard.ready.waiting_for, bench.give((0, 0, 8))) == ("drive to be 8", [1])


@pytest.mark.parametrize(("period_s", "samples"), [(PERIOD_S, 16 + 64), (1, 5 + 5)])
def test_a_drive_has_two_seconds_and_five_periods_to_come_on(period_s, samples):
    bench = Bench(watched=[DRIVE], period_s=period_s, lock_step=True)
    assert bench.give(OFF, times=samples) == [SAFE] * samples
    with bench.stops("not_ready", "time ran out while waiting for drive to be 8"):
        bench.give(OFF)


@pytest.mark.parametrize("lock_step", [False, True])
@pytest.mark.parametrize(("longest_s", "samples"), [(LONGEST_WAIT_S, 61), (1, 42)])
def test_the_wait_is_bounded_but_leaves_time_to_judge_the_rate(longest_s, samples, lock_step):
    bench = Bench(period_s=0.25, longest_wait_s=longest_s, lock_step=lock_step)
    assert bench.feed(samples, x=0.5) == [SAFE] * samples
    with bench.stops("not_ready", f"time ran out while waiting for {X_READY}"):
        bench.feed(x=0.5)


@pytest.mark.parametrize(("x", "reason"), [(0.5, "duration"), (math.nan, "not_ready")])
def test_unarmed_a_wait_that_runs_out_on_a_sound_link_is_no_fault(x, reason):
    bench = Bench(armed=False, longest_wait_s=3)
    with bench.stops(reason):
        bench.feed(98, x=x)


@pytest.mark.parametrize(
    ("before", "gap_s", "samples"), [(2, 0.5, 79), (2, 0.5 + TICK, 96), (3, 0.75, 70)]
)
def test_the_wait_begins_again_only_after_a_reboot(before, gap_s, samples):
    bench = Bench(judges_rate=False, longest_wait_s=3, timeout_s=1.0 if before == 3 else 0.125)
    bench.feed(before, x=0.5)
    bench.feed(x=0.5, every_s=gap_s)
    bench.feed(samples, x=0.5)
    with bench.stops("not_ready"):
        bench.feed(x=0.5)


def test_the_first_start_may_need_a_permit():
    bench = Bench(needs_a_first_permit=True, permit="the Enter key")
    assert (bench.feed(20), bench.guard.ready.waiting_for) == ([SAFE] * 20, "the Enter key")
    assert not bench.guard.may_enable_the_drive
    bench.guard.ready.permit()
    assert bench.feed() == [1]


def test_after_a_fall_it_needs_the_dwell_and_a_permit_given_in_the_ready_window():
    bench = Bench(survives_falls=True).go_live()
    ready = bench.guard.ready
    ready.permit()
    assert bench.feed(x=1.5) == [SAFE]
    ready.permit()
    assert (ready.has_lasted(0.5), bench.feed(31)) == (False, [SAFE] * 31)
    assert (ready.samples, ready.waiting_for, ready.has_lasted(1)) == (31, "a permit", False)
    assert (bench.feed(), ready.has_lasted(1)) == ([SAFE], True)
    ready.permit()
    assert bench.feed(x=0.5) + bench.feed(20) + bench.feed(x=0.5) + bench.feed() == [SAFE] * 23
    ready.permit()
    assert bench.feed(15) + bench.feed(x=-1.5) == [*DWELL[1:], SAFE]
    assert bench.guard.falls == 2


def test_a_fall_in_a_sample_that_is_passed_over_is_waited_out_too():
    bench = Bench(survives_falls=True).go_live()
    bench.guard.inspect([(0, 0), (1.5, 0), (0, 0)], bench.now_s)
    assert (bench.guard.falls, bench.guard.ready.samples, bench.feed()) == (1, 0, [SAFE])


def test_each_fall_has_a_wait_of_its_own():
    bench = Bench(survives_falls=True, longest_wait_s=3).go_live()
    assert bench.feed(10) + bench.feed(97, x=1.5) == [1] * 10 + [SAFE] * 97
    with bench.stops("not_ready"):
        bench.feed(x=1.5)


def test_an_angle_may_cross_the_seam_within_its_ready_window_and_its_limits():
    bench = Bench(signals=[Signal(name="a", wrap=360, limits=(90, -90), ready=(170, -170))])
    assert bench.give((-169.0,), times=20) == [SAFE] * 20
    assert [bench.give((value,))[0] for value in (-170.0, 179.0, -180.0, 170.0) * 4] == DWELL
    assert bench.give((90.0,), (-90.0,)) == [1]
    with bench.stops("limit", signal="a"):
        bench.give((-89.0,))


@pytest.mark.parametrize("armed", [True, False])
def test_a_reference_from_the_rig_must_be_in_range_only_to_go_live(armed):
    reference = Channel.of_reference(Reference(name="r", of="y", range=(0, 1)), Y)
    bench = Bench(watched=[reference], armed=armed)
    bench.give((0, 0, 1.5), times=20)
    assert (bench.guard.state.name, bench.guard.ready.samples) == ("WAITING", 0)
    bench.go_live((0, 0, 1)).give((0, 0, 1e9))
    assert bench.guard.live
