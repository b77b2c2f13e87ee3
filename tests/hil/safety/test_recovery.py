"""Bringing a machine back after a stop at a limit. A window is 64 samples, and 0.04 is visible."""

import math

import pytest

from rigloop.controller import Signal
from rigloop.controller.interface import Dynamics, Machine, StepResponse
from rigloop.hil.safety import RECOVERY_FRACTION, Channel
from tests.hil.safety.bench import GEAR, SAFE, TICK, Bench, X

POLE = Signal(name="pole", unit="deg", wrap=360, ready=(170, -170))
OFF_CENTRE = Signal(name="x", range=(8, 14), limits=(9, 11))
RAIL = Channel.watched("rail", (-1, 1))
VISIBLE, STILL = 0.04, "x to stand still"
FARTHER = "x went farther out, to {:g}, while it was being brought back"


def fallen(start=(0, 180), fall=(1.5, 90), **options):
    """The sample of the fall is the first of the standstill."""
    usual = {"signals": (X, POLE), "survives_falls": True, "recovery_reach": [1.5]}
    bench = Bench(**usual | options).go_live(start)
    bench.guard.recovery.is_offered = True
    bench.give(fall)
    return bench


def recovering(start=(0, 180), fall=(1.5, 90), **options):
    bench = fallen(start, fall, **options)
    bench.give(fall, times=127)
    assert bench.guard.is_recovering
    return bench


def after(values):
    bench = fallen()
    bench.guard.recovery.is_offered = False
    for value in values[:-1]:
        bench.feed(x=value, y=90)
    bench.guard.recovery.is_offered = True
    bench.feed(x=values[-1], y=90)
    return bench.guard.state.name, bench.guard.recovery.waiting_for


def test_it_begins_after_two_still_windows_however_the_pole_swings():
    bench = fallen()
    for step in range(126):
        assert bench.feed(x=1.5, y=170 * math.sin(step)) == [SAFE]
        assert bench.guard.recovery.waiting_for == STILL
    assert bench.feed(x=1.5) == [1]
    assert (bench.guard.ready.waiting_for, bench.guard.recovery.waiting_for) == ("", "")
    assert RECOVERY_FRACTION == 0.25


@pytest.mark.parametrize("options", [{"recovery_reach": ()}, {"armed": False}, {}], ids=str)
def test_it_must_be_allowed_and_offered(options):
    bench = fallen(**options)
    bench.guard.recovery.is_offered = bool(options)
    bench.feed(200, x=1.5)
    assert (bench.guard.state.name, bench.guard.recovery.waiting_for) == ("FALLEN", "")
    assert not bench.guard.recovery.is_needed((1.5, 0))


def test_it_is_needed_until_it_would_have_arrived():
    recovery = fallen(x={"ready": (-1, 1)}).guard.recovery
    assert (recovery.is_needed((0.5 + TICK, 0)), recovery.is_needed((0.5, 90))) == (True, False)


def test_it_is_only_for_a_machine_that_has_fallen_and_is_not_offered_at_first():
    bench = Bench(survives_falls=True, recovery_reach=[1.5])
    assert (bench.guard.recovery.is_offered, bench.guard.recovery.waiting_for) == (False, "")
    bench.guard.recovery.is_offered = True
    assert set(bench.feed(200, x=0.5)) == {SAFE}


def test_a_rig_that_resets_itself_goes_live_as_ever():
    bench = fallen()
    bench.feed(111, x=0, y=180)
    bench.guard.ready.permit()
    assert (bench.feed(x=0, y=180, command=3), bench.guard.state.name) == ([3], "LIVE")


@pytest.mark.parametrize(("low", "high"), [(-1, 0), (1, 0), (0, -1), (0, 1)])
def test_neither_end_of_the_sway_may_drift_visibly(low, high):
    def drifted(by):
        return after([1.25, 1.5] * 32 + [1.25 + low * by, 1.5 + high * by] * 32)

    assert drifted(VISIBLE - TICK) == ("RECOVERING", "")
    assert drifted(VISIBLE + TICK) == ("FALLEN", STILL)


def test_a_drift_of_just_what_is_visible_passes():
    assert after([0.0] * 64 + [VISIBLE] * 64)[0] == "RECOVERING"


def test_the_sway_may_be_a_quarter_of_the_room():
    assert after([1, 1.5] * 64) == ("RECOVERING", "")
    assert after([1, 1.5 + TICK] * 64) == ("FALLEN", STILL)


@pytest.mark.parametrize("side", [1, -1])
def test_it_begins_only_within_the_range(side):
    assert after([side * 2, side * 1.9] * 64) == ("RECOVERING", "")
    beyond = [side * (2 + TICK), side * 1.9] * 64
    assert after(beyond) == ("FALLEN", "x to be moved back into its range")


def test_the_standstill_begins_anew_after_each_fall_and_after_a_jump():
    bench = recovering()
    bench.feed(x=0)
    assert bench.feed(128, x=1.5) == [SAFE] * 127 + [1]
    bench = fallen(
        machine=Machine(dynamics={"pole": Dynamics(max_second_difference=0)}), fall=(1.5, 180)
    )
    bench.feed(100, x=1.5, y=180)
    assert bench.feed(129, x=1.5, y=90) == [SAFE] * 128 + [1]


@pytest.mark.parametrize(("reach", "low", "high"), [(1.5, -2, 1), (4, -3, 3)])
@pytest.mark.parametrize("side", [0, 1])
def test_only_small_commands_pass_until_it_has_arrived(reach, low, high, side):
    bench = recovering(recovery_reach=[reach])
    assert bench.feed(x=1.5, command=low) + bench.feed(x=1.5, command=high) == [low, high]
    with bench.stops("bad_command"):
        bench.feed(x=1.5, command=high + TICK if side else low - TICK)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("lies", "farthest"), [(1.5, 1.5 + VISIBLE), (1.99, 2), (0.75, 1), (-1.5, 1)]
)
def test_it_stops_for_good_if_it_goes_visibly_farther_out(side, lies, farthest):
    bench = recovering(fall=(side * lies, 90)) if abs(lies) > 1 else fallen()
    bench.feed(128 * (abs(lies) <= 1), x=side * lies)
    assert bench.feed(x=side * farthest) == [1]
    with bench.stops("limit", FARTHER.format(side * (farthest + TICK)), "x"):
        bench.give((side * (farthest + TICK), 0), (side * lies, 0))


def test_it_may_sway_as_far_as_it_did():
    bench = fallen()
    for value in [1.25, 1.5] * 63 + [1.25]:
        bench.feed(x=value)
    assert bench.feed(x=1.5 + VISIBLE) == [1]
    with bench.stops("limit", FARTHER.format(math.nan), "x"):
        bench.feed(x=math.nan)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("ready", "edge"), [((-0.25, 0.25), 0.5), ((-0.75, 0.75), 0.75), ((-1, 1), 0.5)]
)
def test_it_has_arrived_in_the_middle_half_or_in_a_ready_window_of_its_own(side, ready, edge):
    bench = recovering(fall=(side * 1.5, 90), x={"ready": ready})
    bench.feed(x=side * (edge + TICK))
    assert bench.guard.is_recovering
    assert (bench.feed(x=side * edge, command=3), bench.guard.state.name) == ([3], "LIVE")
    assert (bench.feed(x=side * 1.25), bench.guard.falls) == ([SAFE], 2)


def test_limits_need_not_lie_about_zero():
    options = {"signals": (OFF_CENTRE, POLE)}
    bench = recovering((10, 180), (13.99, 90), **options)
    assert (bench.feed(x=14), bench.feed(x=10.5 + TICK), bench.guard.is_recovering) == (
        [1],
        [1],
        True,
    )
    bench.feed(x=10.5)
    assert bench.guard.state.name == "LIVE"
    bench = recovering((10, 180), (8, 90), **options)
    with bench.stops("limit", FARTHER.format(7.99), "x"):
        bench.feed(x=7.99)


@pytest.mark.parametrize("side", [1, -1])
def test_an_arm_with_limits_may_lie_across_its_seam(side):
    arm = Signal(name="x", wrap=360, limits=(90, -90))
    bench = recovering((180, 180), (side * 80, 90), signals=(arm, POLE))
    bench.feed(x=side * 134)
    assert bench.guard.is_recovering
    bench.feed(x=side * -170)
    assert bench.guard.state.name == "LIVE"


def test_it_must_arrive_within_ten_seconds_each_time():
    bench = recovering()
    bench.feed(100, x=1.5)
    bench.feed(x=0)
    bench.feed(128, x=1.5)
    assert bench.feed(317, x=0.75) + bench.feed(x=0.75, periods=2) == [1] * 318
    with bench.stops("limit", "x could not be brought back gently in 10 s", "x"):
        bench.feed(x=0.75)


def test_every_signal_with_limits_must_stand_still_and_arrive():
    other = X.model_copy(update={"name": "y"})
    bench = fallen((0, 0), (0, 1.5), signals=(X, other))
    bench.feed(126, y=1.5)
    bench.feed(y=1.25)
    assert bench.guard.recovery.waiting_for == "y to stand still"
    bench.feed(128, y=1.25)
    assert bench.guard.is_recovering


@pytest.mark.parametrize(
    "options",
    [
        {"watched": [RAIL]},
        {"signals": (X, POLE, X.model_copy(update={"name": "rail"})), "policy_signals": 2},
    ],
    ids=["rig file", "task"],
)
def test_a_watched_value_is_never_overridden(options):
    bench = recovering((0, 180, 0), (1.5, 90, 0), **options)
    assert bench.give((1.5, 90, 1)) == [1]
    with bench.stops("limit", signal="rail"):
        bench.give((1.5, 90, 1.25))


def test_a_signal_that_the_task_watches_must_be_ready_first():
    rail = X.model_copy(update={"name": "rail"})
    bench = fallen((0, 180, 0), (1.5, 90, 0.5), signals=(X, POLE, rail), policy_signals=2)
    assert set(bench.give((1.5, 90, 0.5), times=200)) == {SAFE}
    assert bench.guard.recovery.waiting_for == "rail to be within -0.25 to 0.25 m"
    assert bench.give((1.5, 90, 0.25)) == [1]


def test_an_interlock_is_never_overridden():
    options = {"signals": (X, GEAR), "gear": {"has_limits": True}}
    assert recovering((0, 5), (1.5, 5), **options).feed(x=0, y=5, command=3) == [3]
    bench = fallen((0, 1), (1.5, 1), **options)
    with bench.stops("not_ready", signal="gear"):
        bench.feed(x=1.5, y=0)


def test_silence_and_a_stuck_signal_stop_it_as_when_live():
    bench = recovering()
    with bench.stops("silence"):
        bench.feed(x=1.5, every_s=0.25)
    response = StepResponse(time_s=0.25, dead_band=0.25, impulse=0.25)
    dynamics = {"x": Dynamics(max_second_difference=2, responses=[response])}
    bench = recovering(machine=Machine(dynamics=dynamics))
    bench.feed(x=0)
    with bench.stops("stuck", signal="x"):
        bench.feed(100, x=0, command=3)
