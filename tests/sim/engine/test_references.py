import numpy as np
import pytest

from rigloop.controller.policy import schedule_agent
from tests.machines import machine


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    return machine("tanks", tmp_path_factory.mktemp("tanks"))


def test_references_are_drawn_anew_after_each_hold_and_priced_as_they_were_seen(tanks):
    trace = tanks.simulator(0).trace(schedule_agent([[30, 4]]))
    levels, targets = np.hsplit(trace.signals, 2)
    assert np.flatnonzero(np.diff(targets, axis=0).all(axis=1)).tolist() == [199]
    assert len(np.unique(targets)) == 4 and targets.min() >= 0.35 and targets.max() <= 0.55
    exact = np.square((levels[1:] - targets[:-1]) / 0.05).sum(axis=1)
    assert trace.costs[:-1] == pytest.approx(exact)
    assert np.array_equal(
        tanks.simulator(0).trace(schedule_agent([[0, 5]])).signals[:, 2:], targets
    )


def test_each_command_has_its_own_imperfections(tanks):
    pumps = np.random.default_rng(0).uniform(0, [60, 8], (400, 2))
    imperfections = {"pump_a": {"gain": 0.5, "delay_samples": 5}, "pump_b": {"dead_band": 1}}
    imperfect = tanks.simulator(0, imperfections=imperfections).trace(schedule_agent(pumps))
    acting = np.column_stack([np.pad(pumps[:-5, 0] / 2, (5, 0)), (pumps[:, 1] - 1).clip(0)])
    assert np.array_equal(
        imperfect.signals, tanks.simulator(0).trace(schedule_agent(acting)).signals
    )
    assert np.array_equal(imperfect.commands, pumps)


def test_an_angle_is_reduced_and_priced_the_short_way(tmp_path):
    trace = machine("turntable", tmp_path).simulator(0).trace(schedule_agent([1.0]))
    bearing, target = trace.signals.T
    assert np.abs(bearing).max() <= np.pi and np.ptp(np.unwrap(bearing)) > 30
    short = np.angle(np.exp(1j * (bearing[1:] - target[:-1])))
    assert trace.costs[:-1] == pytest.approx((short / 0.5) ** 2 + 0.25, abs=1e-6)
