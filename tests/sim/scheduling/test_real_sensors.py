"""Warm-ups, outages in bursts and the whole covariance, against closed forms and FilterPy."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter

from rigloop.controller import InputError
from rigloop.controller.policy.schedule import schedule_agent
from rigloop.sim import parse_task
from tests.filters import WHEEL, tracker

WARM_UP = "warm_up_steps = 3\nwarm_up_cost = 40\n"
OUTAGES = "outage_fraction = 0.2\nmean_outage_steps = 10\n"


def random_walk(keys, first="", plant=""):
    """A perfect sensor, so that the variance is the number of steps since the last reading."""
    return parse_task(
        f"{first}[plant]\nmodel = 'kalman'\nA = 1\nW = 1\nP0 = 1\nL = 1\n{plant}"
        f"[[plant.sensors]]\nname = 'gps'\nC = 1\nR = 0\ncost = 10\n{keys}"
    )


def trace_of(task, commands):
    return task.simulator(0).trace(schedule_agent(commands))


def test_a_cold_sensor_measures_after_its_warm_up_and_stays_warm_while_it_is_used():
    task = random_walk(WARM_UP, "duration_s = 12\n")
    trace = trace_of(task, [0, 1, 0, 1, 0, 1, 1, 0, 1, 0, 0, 0])
    assert [signal.name for signal in task.interface.signals] == ["x1_variance", "gps_warm_up_left"]
    assert trace.signals[:12, 0].tolist() == [1, 2, 3, 4, 5, 1, 1, 1, 2, 3, 4, 5]
    assert trace.signals[:12, 1].tolist() == [3, 3, 2, 1, 0, 0, 0, 0, 3, 2, 1, 0]
    assert trace.costs.tolist() == [1, 52, 3, 4, 0, 10, 10, 1, 52, 3, 4, 0]


def test_the_fixed_period_counts_the_warm_up():
    """A period of n costs (n - 1) / 2 + 50 / n, which is least at 10. Staying warm costs 10."""
    task = random_walk(WARM_UP, "duration_s = 2000\nbaseline.kind = 'fixed_period'\n")
    assert "every 10 steps" in task.baseline.law
    assert task.simulator(0).run(task.baseline.agent, 1).cost[0] == pytest.approx(9.5, rel=3e-3)


def test_a_budget_starts_no_warm_up_that_it_cannot_finish():
    task = random_walk(WARM_UP, "duration_s = 20\n", "budget = 95\n")
    trace = trace_of(task, [1, 0, 0, 0, 0])
    assert trace.signals[1:20, 1].tolist() == [45] * 19
    assert task.interface.command.prices == (0, 50)


def test_outages_have_their_fraction_and_geometric_lengths():
    variances = trace_of(random_walk(OUTAGES, "duration_s = 200000\n"), [1]).signals[:, 0]
    lengths = variances[:-1][np.diff(variances) < 0] - 1
    assert (variances > 1).mean() == pytest.approx(0.2, abs=0.01)
    assert lengths.mean() == pytest.approx(10, rel=0.04)
    assert (lengths > 20).mean() == pytest.approx(0.9**20, abs=0.015)


def test_an_episode_starts_in_an_outage_as_often_as_any_step():
    outcomes = random_walk(OUTAGES, "duration_s = 1\n").simulator(0).run(schedule_agent([1]), 8000)
    assert outcomes.cost.mean() - 10 == pytest.approx(0.2, abs=0.015)


def test_availability_returns_to_its_mean_after_a_lost_reading():
    trace = trace_of(random_walk(OUTAGES, "duration_s = 2000\n"), [1] + [0] * 19)
    lost = 20 * np.flatnonzero(trace.costs[:-20:20] > 10)[0]
    expected = 0.8 * (1 - (1 - 1 / 10 - 1 / 40) ** np.arange(1, 21))
    np.testing.assert_allclose(trace.signals[lost + 1 : lost + 21, 1], expected, rtol=1e-6)


def test_availability_is_the_chance_that_the_sensor_works_beside_single_misses():
    trace = trace_of(random_walk(OUTAGES + "miss = 0.3", "duration_s = 200000\n"), [1, 1, 0])
    tried = np.flatnonzero(trace.commands)
    availability, hits = trace.signals[tried, 1], trace.costs[tried] == 10
    for part in np.array_split(availability.argsort(kind="stable"), 8):
        assert hits[part].mean() == pytest.approx(0.7 * availability[part].mean(), abs=0.015)


def test_the_whole_covariance_is_filterpys():
    task = tracker("L =", "whole_covariance = true\nL =", "[[1, 0]]", "[[2, -1]]", more=WHEEL)
    given, theirs = task.parameters().nominal, KalmanFilter(2, 1)
    theirs.F, theirs.Q, theirs.P = (np.array(given[key]) for key in ("A", "W", "P0"))
    rows, commands = np.array([[2.0, -1], [0, 1]]), [0, 1, 0, 0, 2, 3, 0, 1]
    names = "x1_x2_correlation", "gps_reading_variance", "wheel_reading_variance"
    assert task.interface.names[2:] == [*names]
    for command, signals in zip(commands, trace_of(task, commands).signals, strict=False):
        variances = theirs.P.diagonal()
        correlation = theirs.P[0, 1] / np.sqrt(variances.prod())
        expected = [*variances, correlation, *(rows @ theirs.P @ rows.T).diagonal()]
        np.testing.assert_allclose(signals, expected, rtol=1e-6)
        for bit in np.flatnonzero([command & 1, command & 2]):
            theirs.update(0, [9, 0.5][bit], rows[[bit]])
        theirs.predict()


@pytest.mark.parametrize(
    ("keys", "first", "message"),
    [
        ("warm_up_cost = 1", "", "warm_up_cost needs warm_up_steps"),
        ("warm_up_steps = 1.5", "", r"sensors\.gps\.warm_up_steps"),
        ("warm_up_steps = -1", "", r"sensors\.gps\.warm_up_steps"),
        (WARM_UP, "command.range = [0, 1]\n", "a warm-up is on or off"),
        ("outage_fraction = 0.1", "", "needs mean_outage_steps"),
        ("mean_outage_steps = 4", "", "needs outage_fraction"),
        ("outage_fraction = 20\nmean_outage_steps = 4", "", r"sensors\.gps\.outage_fraction"),
        ("outage_fraction = 0.9\nmean_outage_steps = 4", "", "must be at least 9"),
    ],
)
def test_a_mistake_is_named(keys, first, message):
    with pytest.raises(InputError, match=message):
        random_walk(keys, first)


@pytest.mark.parametrize(
    ("states", "message"),
    [(["a" * 20, "b" * 20], "over 40 characters"), (["gps_reading", "x"], "two signals would be")],
)
def test_names_that_make_no_signal_are_refused(states, message):
    with pytest.raises(InputError, match=message):
        tracker("L =", f"whole_covariance = true\nstates = {states}\nL =")
