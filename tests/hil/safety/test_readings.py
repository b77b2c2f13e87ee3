import math

import pytest

from rigloop.hil.safety.readings import Readings
from tests.hil.safety.bench import GEAR, TICK, Bench, X, Y, settings

BUS, LOCK_STEP = {"is_broadcast": True}, {"lock_step": True}


def test_at_first_nothing_is_known_or_fresh():
    readings = Readings.of(settings())
    assert (readings.fresh_until_s, readings.newest_s) == (-math.inf, -math.inf)
    assert (readings.stale(0.0), readings.last_to_come) == ({"x": 0.125, "y": 0.125}, "")


def test_parts_make_a_sample_and_keep_their_own_times():
    readings = Readings.of(settings(**BUS))
    parts = [((1, None), 1.0), ((2, None), 2.0), ((None, 3), 3.0), ((None, 4), 4.0)]
    assert [readings.take(*part) for part in parts] == [False, False, True, False]
    assert (readings.values, readings.last_to_come) == ([2, 4], "y")
    assert (readings.oldest_s, readings.newest_s, readings.fresh_until_s) == (2, 4, 2.125)
    assert [readings.stale(2.125), readings.stale(2.125 + TICK)] == [{}, {"x": 0.125}]


def test_a_whole_frame_begins_the_next_sample_afresh():
    readings = Readings.of(settings(y={"timeout_s": 1.0}, signals=(X, Y, GEAR)))
    assert not readings.take((0, None, None), 1.0)
    assert (readings.take((0, 0, 1), 1.0), readings.fresh_until_s) == (True, 1.125)
    assert not readings.take((None, None, 1), 1.0)


@pytest.mark.parametrize(
    ("options", "gap_s", "joins"),
    [({}, 0.3, True), ({}, 0.301, False), (BUS, 1, True), (LOCK_STEP, 1, True)],
)
def test_only_a_stream_in_real_time_needs_a_samples_parts_close_together(options, gap_s, joins):
    guard = Bench(period_s=0.5, **options).guard
    assert [guard.inspect([(0, None)], 0.0), guard.inspect([(None, 0)], gap_s)] == [0, joins]


def test_a_stream_that_lost_a_line_does_not_join_parts_of_two_samples():
    guard = Bench().guard
    parts = [((None, 1), 1.0), ((2, None), 1.03), ((None, 2), 1.031)]
    assert [guard.inspect([frame], now_s) for frame, now_s in parts] == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "is_awaited"),
    [
        ({"y": {"timeout_s": 1.0}}, False),
        ({"y": {"is_constant": True}}, False),
        ({"y": {"is_discrete": True}}, True),
        ({"y": {"is_discrete": True}} | BUS, False),
        ({"y": {"is_discrete": True}} | BUS | LOCK_STEP, True),
    ],
)
def test_what_a_sample_waits_for(options, is_awaited):
    assert Readings.of(settings(**options)).take((0, None), 1.0) is not is_awaited


def test_states_are_passed_over_only_once_a_sample_lacks_nothing_else():
    readings = Readings.of(settings(signals=(X, Y, GEAR), **LOCK_STEP))
    assert readings.stop_awaiting_states() is False
    readings.take((0, None, None), 1.0)
    assert readings.stop_awaiting_states() is False
    readings.take((None, 0, None), 1.0)
    assert readings.stop_awaiting_states() is True
    frames = [(None, None, None), (0, None, None), (None, 0, None)]
    assert [readings.take(frame, 1.0) for frame in frames] == [True, False, True]


def test_states_are_not_passed_over_in_a_sample_that_has_not_begun():
    assert not Readings.of(settings(signals=(GEAR,), **LOCK_STEP)).stop_awaiting_states()


def test_a_frame_that_lacks_a_channel_is_never_passed_as_fresh():
    readings = Readings.of(settings())
    readings.take((0,), 1.0)
    with pytest.raises(ValueError, match="shorter"):
        readings.stale(1.0)
