"""The time of one step: of a tile learner, of many episodes, and of a filter."""

import json
import math
import time

import numpy as np

from rigloop import sim
from rigloop.controller import Cells, Command, Interface, Policy, Signal, Table, kalman
from rigloop.controller.interface.cost import Cost
from rigloop.controller.jit import Bytes, Floats, FloatTable, Random, kernel, uniform
from rigloop.controller.learners._base import Brief, find_learner
from rigloop.controller.policy import Status, frozen_agent
from rigloop.sim.engine import tailoring
from rigloop.sim.engine.episode import make_episode
from rigloop.sim.engine.plant import Plant
from rigloop.sim.engine.simulator import Simulator

from .table import HERE, faster, from_peer


def step_time_s(simulator, new_agent, episodes, repeats=9):
    """The least CPU time of several runs."""
    times_s = []
    for _ in range(repeats):
        agent, started_s = new_agent(), time.process_time()
        steps = simulator.run(agent, episodes).steps.sum()
        times_s.append((time.process_time() - started_s) / steps)
    return min(times_s)


def run_long(simulator, agent):
    """As a long job does, until it has its tailored loop."""
    steps = 0
    while steps < 1.05 * tailoring.STEPS_WORTH_COMPILING:
        steps += simulator.run(agent, simulator.batch).steps.sum()


@kernel
def release_car(memory: Bytes, random: Random, outputs: Floats) -> None:
    outputs[0], outputs[1], outputs[2] = -0.6 + 0.2 * uniform(random), 0.0, 0.0


@kernel
def drive_car(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    """MountainCar-v0's equations. Its outputs are its state, and then the cost."""
    action = commands[0]
    speed = outputs[1] + 0.001 * (action - 1) - 0.0025 * math.cos(3 * outputs[0])
    speed = min(max(speed, -0.07), 0.07)
    outputs[0] = min(max(outputs[0] + speed, -1.2), 0.6)
    outputs[1], outputs[2] = 0.0 if outputs[0] == -1.2 and speed < 0 else speed, 1.0
    return Status.FINISHED.value if outputs[0] >= 0.5 else Status.RUNNING.value


def sarsa_rows():
    signals = [Signal(name="x", range=(-1.2, 0.6)), Signal(name="v", range=(-0.07, 0.07))]
    command = Command(name="action", levels=(0, 1, 2), safe=1)
    interface, kind = Interface(period_s=1, signals=signals, command=command), find_learner("sarsa")
    settings = kind.Settings.parse(
        {"grid": {"x": {"cells": 8}, "v": {"cells": 8}}, "discount": 0.99}
    )
    episode = make_episode(interface, ["x", "v", "cost"], 200, Cost(episode="sum"))
    simulator = Simulator(Plant(release_car, drive_car, np.zeros(8, np.uint8)), episode, "sum")
    agent = kind(Brief(interface, Cost(), 200), settings).agent
    theirs_s = from_peer("sarsa_pyfixedreps")["step_s"]
    work, peer = "A step of tile-coded SARSA(λ)", "PyFixedReps with Gymnasium"
    usual_s = step_time_s(simulator, lambda: agent, 300, repeats=5)
    run_long(simulator, agent)
    assert simulator.run(agent, 100).steps.mean() < 200  # it does learn
    yield faster(work, step_time_s(simulator, lambda: agent, 2000), peer, theirs_s, 100)
    yield faster("In a short job", usual_s, "The same", theirs_s)


def vector_rows():
    task = sim.load_task(HERE / "cartpole_v1.toml")
    interface, simulator = task.interface, task.simulator(0)
    axes = [Cells.over(interface, name, 64) for name in ("angle", "spin")]
    angle, spin = (np.linspace(*interface.span(axis.input), 129)[1::2] for axis in axes)
    pushes = np.add.outer(angle, 0.25 * spin) > 0
    table = Table.zeros(axes).holding(pushes * interface.command.exact_count(1))
    agent = frozen_agent(Policy(interface, [table]))
    theirs_s = from_peer("vector_gymnasium")
    usual_s = step_time_s(simulator, lambda: agent, 256, repeats=5)
    run_long(simulator, agent)
    ours_s, peer = step_time_s(simulator, lambda: agent, 1024), "Gymnasium's vectorised CartPole"
    yield faster("A step of 1024 episodes, on one core", ours_s, peer, theirs_s["1024"], 2)
    yield faster("In a short job", usual_s, "The same", theirs_s["1024"])
    yield faster("Of 16,384 episodes", ours_s, "The same", theirs_s["16384"])


@kernel
def filter_steps(
    state: kalman.Filter,
    transition: FloatTable,
    noise: FloatTable,
    rows: FloatTable,
    variances: Floats,
    residuals: Floats,
    steps: int,
) -> None:
    for _ in range(steps):
        kalman.predict(state, transition, noise)
        for row in range(len(rows)):
            residuals[row] = 0.0
            for column in range(len(state.state)):
                residuals[row] -= rows[row, column] * state.state[column]
        kalman.update(state, rows, variances, residuals)


def filter_rows():
    """Seven states and three measurements, with dense matrices."""
    random, steps, times_s = np.random.default_rng(0), 20_000, []
    transition = 0.9 * np.eye(7) + 0.02 * random.standard_normal((7, 7))
    noise, rows, variances = 0.1 * np.eye(7), random.standard_normal((3, 7)), np.ones(3)
    state = kalman.Filter.starting_at(np.zeros(7), np.eye(7))
    for _ in range(9):
        started_s = time.process_time()
        filter_steps(state, transition, noise, rows, variances, np.zeros(3), steps)
        times_s.append((time.process_time() - started_s) / steps)
    given = {"F": transition, "Q": noise, "H": rows, "R": np.diag(variances)}
    theirs = from_peer("filter_filterpy", json.dumps({k: v.tolist() for k, v in given.items()}))
    assert np.allclose(theirs["covariance"], state.covariance)
    yield faster("A step of a seven-state filter", min(times_s), "FilterPy", theirs["step_s"], 30)


def rows(folder):
    for part in (sarsa_rows, vector_rows, filter_rows):
        yield from part()
