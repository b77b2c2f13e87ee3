import numpy as np
import pytest
from scipy.signal import lfilter

from rigloop.hil.safety.movement import Movement
from tests.hil.safety.bench import TICK

REST = 8.0
FLICKER = [1, -1] * 100  # its mean is 0, and its second difference 4


def moves(offsets, visible=1.0):
    """The indices at which a signal that began at rest is found to have moved."""
    movement = Movement(REST, visible, 4.0, 0)
    return [index for index, offset in enumerate(offsets) if movement.has_moved_to(REST + offset)]


def test_a_frozen_signal_never_moves_and_its_sensor_is_taken_for_coarse():
    movement = Movement(REST, 0.5, 4.0, 0)
    for samples in range(1, 10):
        assert (movement.still_samples, movement.grain) == (samples, 0.5)
        assert (movement.has_changed, movement.is_fast) == (False, False)
        assert movement.is_faint is (samples > 1)
        assert not movement.has_moved_to(REST)


def test_the_grain_is_the_mean_second_difference_with_a_memory_of_32_samples():
    values = np.random.default_rng(0).normal(size=80)
    second = np.abs(np.diff([0, 0, *values], 2))
    early = np.cumsum(second[:32]) / np.arange(1, 33)
    late, _ = lfilter([1 / 32], [1, -31 / 32], second[32:], zi=[31 / 32 * early[-1]])
    movement = Movement(0.0, 1e-3, 4.0, 0)
    grains = [(movement.has_moved_to(value), movement.grain)[1] for value in values]
    assert grains == pytest.approx([*early, *late])


def test_the_grain_is_at_least_the_smallest_step_seen():
    movement = Movement(0.0, 1.0, 4.0, 0)
    for value in [0] * 40 + [-0.25] * 40 + [0.25] * 40:
        movement.has_moved_to(value)
    assert movement.grain == 0.25


def test_a_signal_is_fast_if_its_filtered_speed_covers_three_grains_in_the_lag():
    changes = np.repeat([0, 1, 0, -1, 0], [32, 12, 8, 12, 8])
    speeds = lfilter([1 / 8], [1, -7 / 8], changes)
    movement = Movement(0.0, 1.0, 8.0, 0)
    found = [(movement.has_moved_to(value), movement.is_fast)[1] for value in np.cumsum(changes)]
    assert found == (8 * np.abs(speeds) > 3).tolist()
    assert 10 < sum(found) < 30


@pytest.mark.parametrize(("step", "is_fast"), [(6, False), (6 + TICK, True)])
def test_one_step_is_fast_if_it_is_over_three_grains(step, is_fast):
    movement = Movement(0.0, 2.0, 4.0, 0)
    for value in [0] * 32 + [step]:
        movement.has_moved_to(value)
    assert movement.is_fast == is_fast


@pytest.mark.parametrize("sign", [1, -1])
def test_after_a_long_rest_a_step_must_be_over_a_quarter_of_what_is_visible(sign):
    assert moves([0] * 200 + [sign * 0.5], visible=2) == []
    assert moves([0] * 200 + [sign * (0.5 + TICK)], visible=2) == [200]


def test_a_step_must_stand_out_from_the_noise():
    """The step adds to the noise: y > 2.5 * (4 + (y - 1) / 32), so y > 10.76."""
    assert [moves([*FLICKER, step], visible=16) for step in (10.7, 10.8)] == [[], [200]]


def test_a_step_that_only_equals_the_band_does_not_count():
    """It is 5 from the mean of 1, and the noise is 2."""
    assert [moves([2, last], visible=16) for last in (6, 6 - TICK)] == [[], [1]]


def test_any_step_counts_after_a_short_rest():
    """With n samples, y**2 > n * (2.5 * y / 32)**2, so n < 163.84."""
    assert [moves([0] * rest + [0.125]) for rest in (161, 162)] == [[161], []]


def test_a_shift_within_the_noise_adds_up():
    """Against a running mean, a shift d after n samples adds up to d * n * log(1 + k / n)."""
    (index,) = moves(FLICKER + [offset + 4 for offset in FLICKER], visible=16)
    samples = np.arange(200)
    expected = np.argmax(4 * 201 * np.log1p(samples / 201) > 10 * np.sqrt(201 + samples))
    assert index - 200 == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("sign", [1, -1])
def test_seven_changes_in_one_direction_count_however_small(sign):
    creep = [sign * step / 64 for step in range(1, 8)]
    assert moves([*FLICKER, 0, 0, *creep], visible=64) == [208]


def test_a_signal_that_has_moved_is_judged_from_where_it_is_then():
    movement = Movement(0.0, 1.0, 4.0, 0)
    found = [movement.has_moved_to(value) for value in [0] * 40 + [5] * 200 + [5.25]]
    assert (np.flatnonzero(found).tolist(), movement.still_samples) == ([40], 201)


@pytest.mark.parametrize(("visible", "expected"), [(2.5, []), (2.5 - TICK, [0])])
def test_any_change_counts_where_the_noise_could_hide_a_visible_one(visible, expected):
    """One step of 1 is all the noise that it has seen, so the band is 2.5 wide."""
    assert moves([1], visible) == expected


def test_a_signal_wobbles_while_its_smoothed_offset_stands_out_from_the_noise():
    offsets = np.cos(np.arange(1, 32) * 0.6)
    noise = np.cumsum(np.abs(np.diff([0, 0, *offsets], 2))) / np.arange(1, 32)
    mean = np.cumsum([0, *offsets[:-1]]) / np.arange(1, 32)
    expected = np.abs(lfilter([1 / 4], [1, -3 / 4], offsets - mean)) > 2.5 * 0.45 * noise
    movement = Movement(REST, 64.0, 4.0, 0)
    found = [(movement.has_moved_to(REST + offset), movement.is_wobbling) for offset in offsets]
    assert found == [(False, is_wobbling) for is_wobbling in expected]
    assert 5 < sum(expected) < 25


def test_a_signal_that_flickers_or_is_frozen_or_has_just_moved_does_not_wobble():
    for offsets in (FLICKER, [0] * 200 + [1 / 8] * 9, [0] * 200 + [64]):
        movement = Movement(REST, 16.0, 4.0, 0)
        found = [(movement.has_moved_to(REST + x), movement.is_wobbling)[1] for x in offsets]
        assert not (any(found[:200]) or found[-1])


def test_a_sum_or_a_wobble_that_only_equals_the_noise_does_not_count():
    """The offsets of 6 and 19 add up to 25, which is 2.5 times the noise of 5, times root 4."""
    assert [moves([0, 6, last], visible=256) for last in (21, 21 - TICK)] == [[], [2]]
    for last, is_wobbling in [(13, False), (13 - TICK, True)]:
        movement = Movement(0.0, 64.0, 4.0, 0)
        assert not any(movement.has_moved_to(value) for value in (0, 0, 1, last))
        assert movement.is_wobbling == is_wobbling
