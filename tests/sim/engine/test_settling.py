import numpy as np
import pytest

from rigloop.controller import pid
from rigloop.controller.design import AS_BUILT, LATE, LOADED, Drive
from rigloop.controller.policy import frozen_agent, schedule_agent
from tests.machines import machine


@pytest.fixture(scope="module")
def tanks(tmp_path_factory):
    task = machine("tanks", tmp_path_factory.mktemp("tanks"))
    return task.changed(imperfections={"pump_b": {"delay_samples": 2}})


def test_the_measures_are_those_of_the_last_fifth_of_each_hold(tanks):
    agent = frozen_agent(pid(tanks.interface, kp=(300, 150), ki=(1, 1)))
    simulator = tanks.simulator(3, drive=Drive(gain=4))
    settling = simulator.run(agent, 20).settling
    for number in range(20):
        trace = simulator.trace(agent, number)
        # The trace lacks the last sample, so only the first hold has all its errors.
        errors = (trace.signals[161:201, :2] - trace.signals[160:200, 2:]) / 0.05
        moves = np.diff(trace.commands, axis=0)[[*range(159, 199), *range(359, 399)]] / (100, 12)
        assert settling.chatter[number] == pytest.approx(np.sqrt(np.mean(moves**2)), rel=1e-6)
        assert settling.ringing[number] >= np.ptp(errors, axis=0).max() / 0.3 - 1e-4
    assert settling.rings.all()
    assert not tanks.simulator(3, drive=AS_BUILT).run(agent, 20).settling.chatter.max() > 0.01


def test_a_load_shows_as_a_steady_error(tanks):
    tanks = tanks.changed(duration_s=1000, references=[], cost={"terms": [{"of": "left"}]})
    held = schedule_agent([[50, 6]])
    settling = tanks.simulator(0, plant={"leak": 0.05}, drive=LOADED).run(held, 1).settling
    flows = np.array([[52, 6.24]]) * (6e-4, 5e-3)
    levels = np.linalg.solve([[0.08, -0.03], [-0.03, 0.08]], flows.T)
    assert settling.steady_error == pytest.approx(levels[0])
    assert not settling.rings.any()


def test_its_cost_is_that_of_the_true_signals(tanks):
    flawed, held = {"left": {"offset": 0.02, "step": 0.01}}, schedule_agent([[40, 5]])
    outcomes = tanks.simulator(0, imperfections=flawed, drive=AS_BUILT).run(held, 4)
    assert outcomes.settling.cost == pytest.approx(tanks.simulator(0).run(held, 4).cost, rel=1e-5)
    assert outcomes.cost != pytest.approx(outcomes.settling.cost, rel=0.01)


def test_an_excursion_is_the_part_of_the_way_to_a_limit(tanks):
    simulator, empty = tanks.simulator(0, drive=AS_BUILT), schedule_agent([[0, 0]])
    assert simulator.run(empty, 1).settling.excursion == pytest.approx(0.475 / 0.525, rel=1e-3)


def test_a_drive_moves_a_spread_as_a_whole(tanks):
    def cost(delays, **more):
        changes = {"pump_a": {"delay_samples": {"each": delays[:2]}}}
        changes["pump_b"] = {"delay_samples": delays[2]}
        return tanks.simulator(0, imperfections=changes, **more).run(schedule_agent([[9, 9]]), 4)

    assert np.array_equal(cost([0, 6, 2], drive=LATE).cost, cost([1, 9, 3]).cost)
    assert cost([0, 6, 2]).settling is None
