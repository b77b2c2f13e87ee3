"""The guard's states, and what each lets through. Each check has a file of its own."""

import math
import random
from contextlib import suppress

import numpy as np
import pytest

from rigloop.controller import Command, Interface
from rigloop.hil.safety import Guard, Reason, Stop
from rigloop.hil.safety.states import TRANSITIONS, Event, State
from tests.hil.safety.bench import (
    COMMAND,
    DRIVE,
    PERIOD_S,
    SAFE,
    TICK,
    TIMEOUT_S,
    Bench,
    X,
    Y,
    settings,
)

GOOD, OFF, OVER = (0, 0, 8), (0, 0, 0), (1.5, 0, 8)
WAYS = {
    "STARTING": [GOOD] * 2,
    "WAITING": [GOOD] * 3,
    "ENABLING": [OFF] * 17,
    "LIVE": [GOOD] * 17,
    "FALLEN": [GOOD] * 17 + [OVER],
    "RECOVERING": [GOOD] * 17 + [OVER] * 128,
}


def bench_in(state, **options):
    bench = Bench(watched=[DRIVE], survives_falls=True, recovery_reach=[1.5], **options)
    bench.guard.recovery.is_offered = state == "RECOVERING"
    for frame in WAYS.get(state, WAYS["LIVE"]):
        bench.give(frame)
    if state == "STOPPED":
        bench.guard.shut()
    assert bench.guard.state.name == state
    return bench


def test_these_are_all_the_transitions():
    assert {(state.name, event.name, to.name) for (state, event), to in TRANSITIONS.items()} == {
        ("STARTING", "STREAMING", "WAITING"),
        ("WAITING", "READY", "ENABLING"),
        ("ENABLING", "ENABLED", "LIVE"),
        ("LIVE", "FALL", "FALLEN"),
        ("FALLEN", "ENABLED", "LIVE"),
        ("FALLEN", "STANDSTILL", "RECOVERING"),
        ("RECOVERING", "RECOVERED", "LIVE"),
        *((state, "STOP", "STOPPED") for state in [*WAYS, "STOPPED"]),
    }
    assert (len(State), len(Event)) == (7, 7)


def test_the_reasons_keep_the_names_that_logs_and_scripts_read():
    assert " ".join(Reason) == (
        "duration finished limit jump stuck sample_rate silence not_ready bad_command link log "
        "error interrupted"
    )


def test_a_new_guard_forbids_output_and_has_seen_nothing():
    guard = Bench().guard
    assert (guard.release([1.0], 0.0), guard.live, guard.is_starting) == ((SAFE,), False, True)
    assert guard.is_recovering is False
    assert (guard.falls, guard.last_fall.detail, guard.last_fall.reason) == (0, "", "limit")
    assert np.isnan(guard.values).tolist() == [True, True]


@pytest.mark.parametrize("state", [state.name for state in State])
def test_no_state_but_live_and_recovering_passes_a_command(state):
    bench, is_live = bench_in(state), state in ("LIVE", "RECOVERING")
    guard = bench.guard
    assert bench.release() == (1.0 if is_live else SAFE)
    assert (guard.live, guard.is_starting) == (is_live, state == "STARTING")
    assert guard.is_recovering is (state == "RECOVERING")
    assert guard.may_enable_the_drive == (is_live or state == "ENABLING")


@pytest.mark.parametrize("state", ["STARTING", "WAITING", "LIVE", "FALLEN", "STOPPED"])
def test_unarmed_no_state_passes_anything(state):
    bench = bench_in(state, armed=False)
    assert (bench.release(), bench.guard.may_enable_the_drive) == (
        None,
        False,
    )


@pytest.mark.parametrize("state", WAYS)
def test_nothing_leaves_stopped(state):
    bench = bench_in(state)
    bench.guard.shut()
    for frame in [GOOD] * 20 + [OVER] + [GOOD] * 20:
        bench.guard.ready.permit()
        assert (bench.give(frame), bench.guard.state) == ([SAFE], State.STOPPED)


@pytest.mark.parametrize("command", [3 + TICK, -3 - TICK, math.nan])
def test_a_command_out_of_range_stops_it(command):
    bench = Bench().go_live()
    assert bench.feed(command=3.0) + bench.feed(command=-3.0) == [3, -3]
    with bench.stops("bad_command", f"the command u was {command:g}, which is out of range"):
        bench.feed(command=command)


def test_the_commands_range_is_as_float32_holds_it():
    bench = Bench(command=Command(name="u", range=(-0.1, 0.1), safe=0))
    bench.feed(16)
    for end in np.float32([-0.1, 0.1]).tolist():
        assert bench.feed(command=end) == [end]


def test_the_controller_answers_the_newest_sample():
    bench = Bench()
    bench.give((0, 1), (0.25, 2))
    assert bench.guard.values == (0.25, 2)
    bench.go_live().give((0, 1), (0.5, 3))
    assert bench.guard.values == (0.5, 3)


@pytest.mark.parametrize("options", [{}, {"lock_step": True}, {"is_broadcast": True}], ids=str)
def test_no_sequence_of_calls_yields_a_command_before_the_dwell(options):
    """16 arrivals take half a second. Where time is real, 5 that span as long will do."""
    choose, went_live = random.Random(0), 0
    for _ in range(40):
        bench, arrivals_s, is_live, is_over = Bench(**options), [], False, False
        guard, mischief = bench.guard, choose.choice([0.02, 0.1, 0.4])
        for _ in range(40):
            frames, wait_s, calls = [(0, 0)], PERIOD_S, ["inspect", "accept", "review"]
            if choose.random() < mischief:
                frames = choose.choices([(0, 0), (0.5, 0), (0, math.nan)], k=choose.randrange(3))
                wait_s = choose.choice([0, PERIOD_S, PERIOD_S, 0.4])
                calls = choose.choices([*calls, "permit"], k=4)
            if options.get("is_broadcast"):
                frames *= 8
            bench.now_s += wait_s
            for call in calls:
                try:
                    if call == "inspect" and guard.inspect(frames, bench.now_s):
                        if arrivals_s and bench.now_s - arrivals_s[-1] > TIMEOUT_S:
                            arrivals_s = []
                        arrivals_s.append(bench.now_s)
                        if set(frames) != {(0, 0)}:
                            arrivals_s = [bench.now_s] * (frames[-1] == (0, 0))
                    elif call == "accept":
                        guard.accept(1, bench.now_s)
                    elif call == "review":
                        guard.review([SAFE])
                    elif call == "permit":
                        guard.ready.permit()
                except Stop:
                    is_over = True
                sent = SAFE
                with suppress(Stop):
                    sent = bench.release()
                assert sent == SAFE or not is_over
                if sent != SAFE and not is_live:
                    is_live, went_live = True, went_live + 1
                    if options.get("lock_step"):
                        assert len(arrivals_s) >= 16
                    else:
                        assert len(arrivals_s) >= 5 and arrivals_s[-1] - arrivals_s[0] > 0.45
    assert went_live >= 10


@pytest.mark.parametrize("armed", [True, False])
def test_a_take_over_sends_nothing_until_it_is_live_or_stopped(armed):
    bench, stopped = (Bench(takes_over=True, armed=armed) for _ in range(2))
    assert bench.release() is None
    assert bench.feed(17) == [None] * 16 + [1 if armed else None]
    stopped.guard.shut()
    assert stopped.release() == (SAFE if armed else None)


@pytest.mark.parametrize(
    ("commands", "name"), [([3.5, 5], "u"), ([0, 3], "v"), ([0, 6.5], "v"), ([0, math.nan], "v")]
)
def test_several_commands_pass_together_or_not_at_all(commands, name):
    both = [COMMAND, Command(name="v", range=(4, 6), safe=4)]
    interface = Interface(period_s=PERIOD_S, signals=(X, Y), commands=both)
    guard, now_s = Guard(settings(interface=interface), 0), 0
    while not guard.live:
        assert guard.release([3, 6], now_s) == (SAFE, 4)
        guard.inspect([GOOD[:2]], now_s := now_s + PERIOD_S)
        guard.accept(1, now_s)
    assert guard.release([3, 6], now_s) == [3, 6]
    with pytest.raises(Stop, match=f"the command {name} was"):
        guard.release(commands, now_s)
    assert guard.release([3, 6], now_s) == (SAFE, 4)
