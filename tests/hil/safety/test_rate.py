import pytest

from rigloop.hil.safety import time_to_measure_s
from rigloop.hil.safety.rate import SampleClock
from tests.hil.safety.bench import PERIOD_S, SAFE, TICK, Bench

BUNCHED = (
    "{}% of the samples come too late to answer: the host is too busy, or the adapter holds bytes "
    "back: set its latency timer to 1 ms"
)
POLICY = "and the policy's is 32 Hz (a period of 0.03125 s)"


def feed_in_bunches(bench, sizes):
    sent = []
    for size in sizes:
        sent += bench.give(*[(0, 0)] * size, every_s=size * PERIOD_S, periods=size)
        bench.guard.inspect([], bench.now_s)  # a look that finds nothing is no arrival
    return sent


def test_a_rate_is_measured_over_half_a_second_and_ten_periods():
    assert [time_to_measure_s(period_s) for period_s in (0.001, 2)] == [0.5, 20]


@pytest.mark.parametrize(("period_s", "window_s"), [(1 / 64, 1.0), (1 / 4, 12.5)])
def test_the_mean_period_is_over_a_second_and_fifty_periods(period_s, window_s):
    clock = SampleClock(period_s)
    clock.note(1, 0.0)
    assert (clock.period_s, clock.missed_fraction) == (None, 0)
    clock.note(5, 1.0)
    clock.note(2, 1 + window_s - TICK)
    assert (clock.period_s, clock.missed_fraction) == ((1 + window_s - TICK) / 7, 1 - 2 / 7)
    clock.note(2, 1 + window_s)
    assert (clock.period_s, clock.missed_fraction) == (window_s / 4, 0.5)
    clock.note(1, 101 + window_s)
    assert (clock.period_s, clock.missed_fraction) == (100, 0)


def test_it_answers_safe_until_the_period_is_measured():
    bench = Bench()
    assert bench.feed(16) == [SAFE] * 16
    assert (bench.guard.ready.waiting_for, bench.feed()) == ("the sample rate to be measured", [1])


@pytest.mark.parametrize("every_s", [9 / 32, 11 / 32])
def test_a_period_within_a_tenth_is_accepted(every_s):
    assert Bench(period_s=10 / 32).feed(70, every_s=every_s)[12:] == [1] * 58


@pytest.mark.parametrize(
    ("factor", "rate"), [(0.25, "128"), (0.89, "36"), (1.11, "28.8"), (2, "16"), (10, "3.2")]
)
def test_a_wrong_period_never_goes_live(factor, rate):
    bench = Bench(timeout_s=1.0)
    with bench.stops("sample_rate", f"the rig's sample rate is {rate} Hz, {POLICY}"):
        for _ in range(300):
            assert bench.feed(every_s=factor * PERIOD_S) == [SAFE]


def test_a_rig_has_two_seconds_from_its_first_sample_to_find_its_pace():
    slow, mended = Bench(), Bench()
    assert slow.feed(every_s=5) + slow.feed(31, every_s=1 / 16) == [SAFE] * 32
    so_far = f"a steady sample rate; so far the rig's sample rate is 16 Hz, {POLICY}"
    assert slow.guard.ready.waiting_for == so_far
    with slow.stops("sample_rate"):
        slow.feed(every_s=1 / 16)
    assert mended.feed(every_s=5) + mended.feed(8, every_s=1 / 16) == [SAFE] * 9
    assert mended.feed(60)[-1] == 1


@pytest.mark.parametrize(("gap_s", "is_a_reboot"), [(0.5, False), (0.5 + TICK, True), (1.8, True)])
def test_the_measurement_begins_again_after_a_reboot(gap_s, is_a_reboot):
    bench = Bench()
    assert bench.feed(2) + bench.feed(every_s=gap_s) + bench.feed(15) == [SAFE] * 18
    assert bench.feed() == [1 if is_a_reboot else SAFE]


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_period_that_goes_wrong_stops_it(factor):
    bench = Bench().go_live()
    assert bench.feed(60) + bench.feed(4, every_s=factor * PERIOD_S) == [1] * 64
    with bench.stops("sample_rate"):
        bench.feed(11, every_s=factor * PERIOD_S)


@pytest.mark.parametrize("samples", [3, 17])
def test_a_gap_that_a_long_timeout_allows_still_counts_against_the_rate(samples):
    bench = Bench(timeout_s=5.0)
    bench.feed(samples)
    with bench.stops("sample_rate"):
        bench.feed(every_s=2)


def test_a_few_bunched_samples_and_a_late_one_are_tolerated():
    bench = Bench().go_live()
    assert feed_in_bunches(bench, [2, 1, 1, 1] * 15) == [1] * 60
    assert bench.feed(every_s=4 * PERIOD_S) + bench.feed(60) == [1] * 61


@pytest.mark.parametrize(("last", "sent"), [([1, 1, 1, 1], 1), ([1, 1, 2], SAFE)])
def test_a_quarter_of_the_samples_may_come_too_late_and_no_more(last, sent):
    assert feed_in_bunches(Bench(), [1, 3, 3, 1, 1, 1, 1, 1, 1, *last])[-1] == sent


def test_samples_that_keep_coming_in_bunches_stop_it_or_keep_it_from_going_live():
    live, waiting = Bench().go_live(), Bench()
    with live.stops("sample_rate"):
        feed_in_bunches(live, [2, 1] * 50)
    assert feed_in_bunches(waiting, [4] * 16) == [SAFE] * 16
    with waiting.stops("sample_rate", BUNCHED.format(75)):
        feed_in_bunches(waiting, [4])


@pytest.mark.parametrize("options", [{"lock_step": True}, {"judges_rate": False}])
def test_where_the_rate_is_not_judged_any_will_do(options):
    bench = Bench(**options).go_live()
    assert bench.feed(40, every_s=0.001) + bench.feed(30, every_s=0.12) == [1] * 70


def test_on_a_bus_signals_may_be_faster_than_the_task_but_not_slower():
    assert Bench(is_broadcast=True).give(*[(0, 0)] * 5, times=70)[16:] == [1] * 54
    bench = Bench(is_broadcast=True)
    with bench.stops("sample_rate", f"the rate of y is 16 Hz, {POLICY}", "y"):
        for _ in range(40):
            assert bench.give((0, None)) + bench.give((0, None), (None, 0)) == [SAFE] * 2


def test_off_a_bus_no_one_signal_is_blamed_for_the_rate():
    bench = Bench()
    with bench.stops("sample_rate", f"the rig's sample rate is 16 Hz, {POLICY}"):
        bench.give((0, None), (None, 0), times=40, every_s=1 / 16)


def test_on_a_bus_a_state_need_only_be_fresh():
    bench = Bench(is_broadcast=True, y={"is_discrete": True}).go_live()
    for _ in range(15):
        assert bench.feed() + bench.give((0, None), times=3) == [1] * 4


def test_on_a_bus_a_host_that_misses_its_deadlines_stops_it():
    bench = Bench(is_broadcast=True).go_live()
    late = {"every_s": 2 * PERIOD_S, "periods": 2}
    assert bench.give((0, 0), (0, 0), times=8, **late) == [1] * 8
    with bench.stops("sample_rate", BUNCHED.format(26)):
        bench.give((0, 0), (0, 0), **late)


def test_constants_and_slow_signals_have_no_rate_to_judge():
    bench = Bench(is_broadcast=True, x={"timeout_s": 1.0}, y={"is_constant": True})
    assert bench.feed(40, every_s=3 * PERIOD_S)[-1] == 1
