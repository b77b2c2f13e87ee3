import numpy as np
import pytest

from rigloop.controller.policy.agent import Frozen, frozen_agent
from rigloop.sim import load_task
from rigloop.sim.engine import simulator as simulator
from rigloop.sim.engine import tailoring


@pytest.fixture
def tailor(monkeypatch):
    """It takes every job but the first of its kind for a long one."""

    def begin():
        monkeypatch.setattr(simulator, "TAILOR", fresh := tailoring.Tailor())
        monkeypatch.setattr(tailoring, "STEPS_WORTH_A_LOOK", 1)
        monkeypatch.setattr(tailoring, "STEPS_WORTH_COMPILING", 0)
        return fresh

    return begin


@pytest.mark.parametrize(("name", "learner"), [("pendulum", "pod"), ("cruise", "sarsa")])
def test_a_tailored_loop_learns_the_same_to_the_last_bit(name, learner, tailor):
    task = load_task(name)

    def learned():
        agent, simulation = task.new_learner(learner, 3).agent, task.simulator(3)
        costs = [simulation.run(agent, 20, first).cost for first in (0, 20, 40)]
        return np.concatenate(costs), agent, simulation

    usual_costs, usual_agent, _ = learned()
    fresh = tailor()
    costs, agent, simulation = learned()
    assert fresh.loop_for(agent, simulation.episode)
    assert np.array_equal(costs, usual_costs)
    assert np.array_equal(agent.memory, usual_agent.memory)


def test_new_values_keep_the_loop_and_a_new_constant_does_not(pendulum, tailor):
    simulation, agent = load_task("pendulum").simulator(0), frozen_agent(pendulum)
    fresh = tailor()
    assert simulation.run(agent, 2).failures + simulation.run(agent, 2).failures == 0
    loop = fresh.loop_for(agent, simulation.episode)

    table = pendulum.tables[0]
    Frozen.at(agent.memory).program.tables[0].values[:] = -table.values.ravel()
    assert fresh.loop_for(agent, simulation.episode) is loop
    assert simulation.run(agent, 2).failures == 2

    tailoring.STEPS_WORTH_COMPILING = 10**9
    agent = frozen_agent(pendulum)
    simulation.episode.sensors[0].highest_allowed = 1e-4
    assert fresh.loop_for(agent, simulation.episode) is None
    assert simulation.run(agent, 2).failures == 2
