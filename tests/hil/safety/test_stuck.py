from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from rigloop.controller import Command, Interface, Signal
from rigloop.controller.interface import Dynamics, Machine, StepResponse, Upright
from rigloop.hil.safety import Channel, Waiver
from rigloop.hil.safety.settings import Measured
from rigloop.hil.safety.stuck import Answer, Answers, Effort, Push, StuckLimits, Swings
from tests.hil.safety.bench import PERIOD_S, SAFE, TICK, Bench, X, Y, settings

# The span is 20: stiction is 2, an end is 1 wide, and a command within 5 of its mean is held.
LIMITS = StuckLimits(
    visible=2, patience=4, lag=4, dead_band=0.5, impulse=8, low=-4, high=16, safe=1
)
NO_LAG = LIMITS._replace(lag=1)
RESPONSE = StepResponse(time_s=1 / 32, dead_band=0.5, impulse=0.25)
ANSWERS = Dynamics(max_second_difference=1, responses=[RESPONSE])


def totals(push, commands, has_changed=False, others=0):
    return [(push.add(command, others, has_changed), push.total)[1] for command in commands]


def counts(limits, commands):
    swings = Swings(limits)
    return [(swings.add(command, 0), swings.count)[1] for command in commands]


def first_overdue(limits, commands, values=None):
    signal = Measured(0, Channel.of(X), ANSWERS, limits.visible)
    answer = Answer(signal, [Effort(limits, 0, [])], [], 0.0)
    pairs = zip(values or [0.0] * len(commands), zip(commands), strict=True)
    return next((index for index, pair in enumerate(pairs) if answer.is_overdue(*pair)), None)


def live(names="x", dynamics=ANSWERS, **options):
    machine = Machine(dynamics=dict.fromkeys(names, dynamics))
    bench = Bench(machine=machine, **options)
    bench.feed(16, x=0.125, y=0.5)
    return bench


@pytest.mark.parametrize(
    ("period_s", "time_s", "timeout_s", "patience", "lag"),
    [
        (PERIOD_S, 2, None, 96, 32),
        (PERIOD_S, 2, 1.0, 128, 32),
        (PERIOD_S, 1 / 64, None, 16, 1),
        (0.5, 1, None, 5, 1),
    ],
)
def test_the_limits_follow_from_the_step_response(period_s, time_s, timeout_s, patience, lag):
    given = settings(
        period_s=period_s, machine=Machine(dynamics={"x": ANSWERS}), x={"timeout_s": timeout_s}
    )
    response = StepResponse(time_s=time_s, dead_band=0.75, impulse=2)
    limits = StuckLimits.of(given.measured[0], response, given.interface.command, period_s)
    assert limits == (0.04, patience, lag, 0.75, 2 / period_s, -3, 3, SAFE)


@pytest.mark.parametrize(
    ("first", "then", "each"),
    [(3, 5.5, 0), (3, 8, 2.5), (3, -1.5, 0), (3, -2.5, -1), (0, 5, 1.5), (0, -3, -0.5), (9, 9, 0)],
)
def test_a_frozen_signal_is_pushed_by_what_exceeds_the_first_reaction(first, then, each):
    """Beyond stiction and the dead band."""
    push = Push(LIMITS)
    assert (push.total, push.samples) == (0, 0)
    assert totals(push, [1, 1, first, then, then]) == [0, 0, 0, each, 2 * each]
    assert push.samples == (2 if each else 0)


def test_a_push_leaks_by_the_dead_band_and_a_return_to_safe_is_no_new_reaction():
    push = Push(LIMITS)
    assert totals(push, [3, 6.5, 1, 1, 1]) == [0, 1, 0.5, 0, 0]
    assert (push.samples, totals(push, [6.5])) == (0, [1])


def test_a_change_of_the_signal_quarters_the_push_and_allows_a_new_reaction():
    push = Push(NO_LAG)
    assert totals(push, [3, 13.5]) + totals(push, [1], has_changed=True) == [0, 8, 1.5]
    assert totals(push, [13, 1, -2]) == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("command", "total"), [(15, 0), (15.25, 13.75), (16, 14.5), (-3, 0), (-3.25, -3.75)]
)
@pytest.mark.parametrize("has_changed", [False, True])
def test_at_an_end_of_its_range_all_of_the_command_counts(command, total, has_changed):
    assert totals(Push(NO_LAG), [command] * 2, has_changed) == [total, 2 * total]


@pytest.mark.parametrize(("safe", "total"), [(6, 0), (6.5, 9)])
def test_a_command_counts_as_at_an_end_only_once_it_is_held_there(safe, total):
    assert totals(Push(LIMITS._replace(lag=2, safe=safe)), [16]) == [total]


def test_the_level_of_rest_is_the_mean_command_when_the_signal_last_moved():
    commands, push = [3, 9, 14, 12, 14, 14], Push(LIMITS)
    level = 1 + lfilter([1 / 4], [1, -3 / 4], np.subtract(commands, 1))[-1]
    totals(push, commands)
    push.restart(was_fast=False, was_faint=False)
    assert totals(push, [16]) == [pytest.approx(16 - level - 0.5)]


@pytest.mark.parametrize(
    ("level", "command", "was_fast", "has_changed", "total"),
    [
        (16, 16, True, False, 14.5),
        (16, 16, True, True, 0),
        (16, 16, False, False, 0),
        (-4, -4, True, False, -4.5),
        (8, -4, True, False, -11.5),
    ],
)
def test_a_signal_that_stopped_dead_was_not_at_rest(level, command, was_fast, has_changed, total):
    push = Push(NO_LAG)
    push.add(level, 0, True)
    push.restart(was_fast, was_faint=False)
    assert totals(push, [command], has_changed) == [total]


@pytest.mark.parametrize(
    ("before", "was_faint", "total"), [(16, True, 7), (16, False, 0), (9, True, 6.5)]
)
def test_a_faint_move_during_a_push_takes_the_level_only_half_way(before, was_faint, total):
    push = Push(NO_LAG)
    push.add(before, 0, True)
    push.restart(False, was_faint)
    assert totals(push, [16]) == [total]


@pytest.mark.parametrize(("step", "index"), [(0.125, 48), (0.75, None)])
def test_one_faint_move_under_full_command_only_delays_the_stop(step, index):
    """It then has half the excess, 7 after the dead band, and two impulses to reach."""
    values = [0.0] * 42 + [step] * 58
    assert first_overdue(NO_LAG._replace(impulse=24), [1] * 40 + [16] * 60, values) == index


def test_swings_are_reversals_of_over_the_dead_band_and_are_slowly_forgotten():
    commands = [1.5, 1.75, 3, 2.5, 2.75, 2.25, 0, 0.5, 0, 0.75]
    reversals = [0, 1, 0, 0, 0, 1, 0, 0, 0, 1]
    expected = lfilter([1], [1, -39 / 40], reversals)
    assert counts(LIMITS._replace(impulse=0.25), commands) == pytest.approx(expected)


def test_a_swing_must_last_for_long_enough_to_move_the_signal():
    """The filter's gain is the dead band over one and a half impulses."""
    filtered = lfilter([1 / 24], [1, -23 / 24], [2] * 12)
    first = np.argmax(filtered > 0.5)
    expected = [0] * first + [(1 - 1 / 960) ** age for age in range(12 - first)]
    assert counts(LIMITS, [3] * 12) == pytest.approx(expected)


@pytest.mark.parametrize(("command", "index"), [(6.5, 29), (7.5, 15), (14, 5)])
def test_an_answer_is_overdue_after_the_patience_and_three_and_a_half_impulses(command, index):
    assert first_overdue(LIMITS, [3] + [command] * 40) == index


def test_a_fine_sensor_gets_fewer_impulses():
    """Its step is 1/16 of what is visible, so it gets 1 + 16 / 16 of them."""
    assert first_overdue(LIMITS, [1] * 9 + [3] + [6.5] * 30, [0.125] * 40) == 9 + 17


@pytest.mark.parametrize(("patience", "index"), [(1, 5), (5, 5), (6, 6), (9, 9)])
def test_an_answer_is_overdue_after_the_patience_and_over_five_swings(patience, index):
    limits = LIMITS._replace(impulse=0.5, patience=patience)
    assert first_overdue(limits, [2, 0] * 10) == index
    assert first_overdue(limits, [1] * 3 + [2, 0] * 10) == 3 + index


def test_five_swings_are_allowed_even_if_none_is_forgotten():
    limits = LIMITS._replace(dead_band=2**-60, impulse=1, patience=1, safe=0)
    assert counts(limits, [2, -2] * 3) == [1, 2, 3, 4, 5, 6]
    assert first_overdue(limits, [2, -2] * 3) == 5


def test_swings_are_counted_afresh_when_the_signal_moves():
    limits = LIMITS._replace(impulse=0.5, patience=1)
    assert first_overdue(limits, [2, 0] * 10, [0.0] * 3 + [9.0] * 17) == 3 + 5


def test_swings_are_answered_by_a_wobble_that_is_too_small_to_count_as_a_move():
    limits = LIMITS._replace(visible=64, impulse=0.5, patience=12)
    wobble = np.cos(np.arange(1, 61) * 0.6).tolist()
    assert first_overdue(limits, [2, 0] * 30, wobble) is None
    assert first_overdue(limits, [2, 0] * 30, [1, -1] * 30) == 12


@pytest.mark.parametrize("commands", [[16] * 60, [2, 0] * 30])
def test_a_signal_that_moves_is_never_overdue(commands):
    limits = LIMITS._replace(impulse=0.5, patience=8)
    assert first_overdue(limits, commands, [float(step) for step in range(60)]) is None


@pytest.mark.parametrize(("speed", "index"), [(4, 44), (1 / 64, None)])
def test_a_signal_that_stops_dead_under_full_command_is_overdue_unless_it_crept(speed, index):
    values = [speed * min(step, 39) for step in range(60)]
    assert first_overdue(LIMITS._replace(lag=2), [1] * 10 + [16] * 50, values) == index


@pytest.mark.parametrize(("names", "stays"), [("x", "x stays at 0.125 m"), ("y", "y stays at 0.5")])
def test_a_signal_that_does_not_answer_stops_it(names, stays):
    bench = live(names)
    assert bench.feed(16, x=0.125, y=0.5, command=3.0) == [3] * 16
    with bench.stops("stuck", f"the signals do not answer the command: {stays}", names):
        bench.feed(x=0.125, y=0.5, command=3.0)


def test_each_signal_must_answer_for_itself():
    bench = live("xy")
    with bench.stops("stuck", signal="y"):
        for step in range(17):
            bench.feed(x=0.125 + step / 32, y=0.5, command=3.0)


@pytest.mark.parametrize(
    "options",
    [{"waived": {Waiver.STUCK}}, {"armed": False}, {"dynamics": Dynamics(max_second_difference=1)}],
)
def test_it_is_not_judged_if_waived_or_unarmed_or_never_expected_to_answer(options):
    bench = live(**options)
    bench.feed(40, x=0.125, y=0.5, command=3.0)
    assert (bench.guard.live, bench.guard.stuck.still_samples) == (True, 0)


def test_stillness_is_counted_from_the_start_of_the_dwell_for_the_stillest_signal():
    assert Bench().guard.stuck.still_samples == 0
    bench = live("xy")
    assert bench.guard.stuck.still_samples == 17
    bench.feed(4, x=0.25, y=0.5)
    assert bench.guard.stuck.still_samples == 21
    bench.feed(x=0.25, y=1.5, command=SAFE)
    assert bench.guard.stuck.still_samples == 5


@pytest.mark.parametrize(
    ("command", "others", "total"),
    [(16, 5, 14.5), (16, -0.25, 14.25), (16, -5, 9.5), (16, -20, 0), (-4, 2, -2.5), (-4, -2, -4.5)],
)
def test_other_commands_may_cancel_a_push_but_never_add_to_it(command, others, total):
    assert totals(Push(NO_LAG), [command], others=others) == [total]


@pytest.mark.parametrize(("excess", "others"), [(0.5, -0.25), (0.5, -1.5), (3, -0.25)])
def test_however_small_they_are(excess, others):
    push = Push(NO_LAG._replace(dead_band=0, safe=16 - excess))
    assert totals(push, [16], others=others) == [max(excess + others, 0)]


@pytest.mark.parametrize(("command", "total"), [(16, 15 - 0.5), (8, 8 - 3 - 0.5)])
def test_they_cancel_by_how_far_they_are_from_their_mean_when_the_signal_last_moved(command, total):
    push, before = Push(LIMITS._replace(lag=1.25)), [3, 9, 4]
    for others in before:
        push.add(1, others, True)
    push.restart(was_fast=False, was_faint=False)
    level = lfilter([0.8], [1, -0.2], before)[-1]
    push.add(1 + 2**-30, level, False)
    assert totals(push, [command], others=level - 2) == [pytest.approx(total - 2)]


@pytest.mark.parametrize(("level", "others", "total"), [(16, -5, 9.5), (-4, -5, 19.5)])
def test_after_a_dead_stop_they_cancel_by_how_far_they_are_from_safe(level, others, total):
    push = Push(NO_LAG)
    push.add(level, others, True)
    push.restart(was_fast=True, was_faint=False)
    assert totals(push, [16], others=others) == [total]


def test_where_both_excesses_are_as_large_that_over_the_level_counts():
    push = Push(NO_LAG._replace(safe=15.5, dead_band=0))
    push.add(16, 0, True)
    push.restart(was_fast=True, was_faint=False)
    assert totals(push, [15.75]) == [-0.25]


@pytest.mark.parametrize(("others", "count"), [(-0.25, 2), (-0.5, 0), (0.5, 2)])
def test_a_swing_counts_by_what_the_others_leave_of_it(others, count):
    swings = Swings(LIMITS._replace(impulse=0.25))
    swings.add(2, others)
    swings.add(1, 0)
    assert swings.count == pytest.approx(count, abs=0.03)


def test_the_others_are_filtered_alike_and_taken_from_the_last_extreme():
    slow = Swings(LIMITS)
    for command in [16] * 40 + [-4] * 40:
        slow.add(command, 1 - command)
    assert slow.count == 0
    for turn, count in [((3, 5), 2), ((3, 6), 1)]:
        swings = Swings(LIMITS._replace(impulse=0.25))
        for command, others in [(2, 0), (4, 5), turn]:
            swings.add(command, others)
        assert swings.count == pytest.approx(count, abs=0.06)


def overdue_at(dynamics, commands, x=(0.0,), **channel):
    """Of three commands, whose spans are 6, 60 and 6."""
    three = [
        Command(name="a", range=(-3, 3), safe=0),
        Command(name="b", range=(-30, 30), safe=10),
        Command(name="c", range=(-3, 3), safe=0),
    ]
    given = settings(signals=(Y, X), machine=Machine(dynamics={"x": dynamics}), x=channel)
    interface = Interface(period_s=PERIOD_S, signals=(Y, X), commands=three)
    answers = Answers(replace(given, interface=interface), [9.0, x[0]])
    samples = ([9.0, x[step % len(x)]] for step in range(60))
    return next((at for at, row in enumerate(samples) if answers.overdue(row, commands)), None)


def answering(*is_judged, gains=()):
    responses = [RESPONSE if item else None for item in is_judged]
    return Dynamics(max_second_difference=1, responses=responses, gains=gains)


@pytest.mark.parametrize(
    ("commands", "index"),
    [
        ([3, 10, 0], 16),
        ([3, 30, 3], 16),
        ([3, 5, 0], 18),
        ([3, 5, 0.25], 28),
        ([3, 0, 0.5], None),
        ([0, 30, -3], None),
    ],
)
def test_each_other_command_is_worth_twice_the_ratio_of_the_gains(commands, index):
    """So b's 5 under its safe value cancel 1, and the rest, less the dead band, must reach 28."""
    gains = [2, 0.2, 0 if commands[1] == 30 else -2]
    assert overdue_at(answering(1, 0, 0, gains=gains), commands) == index


@pytest.mark.parametrize(
    ("gains", "commands", "index"),
    [
        ([1, 1, 1], [3, 10, 0], 16),
        ([1, 1, 1], [0, 10, 3], 16),
        ([0, 1, 1], [3, 10, -0.5], 16),
        ([], [3, 10, 0], None),
        ([], [0, 10, 3], None),
        ([], [3, 10, -3], 16),
    ],
)
def test_any_main_command_must_be_answered_but_if_the_gains_are_unknown_only_all(
    gains, commands, index
):
    assert overdue_at(answering(1, 0, 1, gains=gains), commands) == index


def test_what_is_stored_for_another_number_of_commands_is_no_error():
    assert overdue_at(answering(1, gains=[1]), [3, 10, 0]) == 16
    assert overdue_at(answering(1, 0, 0, 1, gains=[1] * 4), [3, 10, 0]) == 16


def test_a_flicker_across_the_seam_is_no_answer():
    flicker = 1 - 2**-10, -1 + 2**-10
    assert overdue_at(answering(1, 0, 0), [3, 10, 0], flicker) is None
    assert overdue_at(answering(1, 0, 0), [3, 10, 0], flicker, turn=2.0) < 20
    assert overdue_at(answering(1, 0, 0), [3, 10, 0], (0.0, 1.0)) is None


def hanging(**options):
    """It must come within 45 degrees of 170 once in 64 samples."""
    dynamics = ANSWERS.model_copy(update={"upright": Upright(target=170, within_s=2)})
    pole = Signal(name="y", wrap=360)
    return live("y", dynamics, signals=(X, pole), waived={Waiver.JUMP}, **options)


@pytest.mark.parametrize(("edge", "beyond"), [(125, 125 - TICK), (-145, -145 + TICK)])
def test_a_pole_must_come_nearly_up_within_the_tasks_duration(edge, beyond):
    def swing(command):
        for value in [0, beyond] * 32:
            bench.feed(y=value, command=command)

    bench = hanging()
    swing(1)
    bench.feed(y=edge)
    swing(1)
    swing(SAFE)
    with bench.stops("stuck", "y has not come up in 2 s", "y"):
        bench.feed(y=beyond)


def test_a_pole_may_stay_down_in_practice_but_must_still_answer():
    assert hanging(is_practising=True).feed(200, y=0.5) == [1] * 200
    bench = hanging()
    with bench.stops("stuck", "the signals do not answer the command: y stays at 0.5", "y"):
        bench.feed(60, y=0.5, command=3)
