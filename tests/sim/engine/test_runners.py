"""However episodes are shared out, they give what Numba's general loop gives, to the last bit."""

import os
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest

from rigloop.controller.jit import Bytes, Floats, FloatTable, Random, Struct, kernel
from rigloop.controller.jit.lanes import batch, specialise
from rigloop.controller.policy import Status, frozen_agent, schedule_agent
from rigloop.sim import load_task, task_names
from rigloop.sim.engine import Plant, Simulator, make_episode, runners
from tests.helpers import python_agent
from tests.own_plants import SPRING, write_spring
from tests.random_policies import awkward_policy, block_policy, random_policy

NOISY = {
    "position": {"noise": 0.001, "offset": {"between": [0, 0.01]}},
    "force": {"delay_samples": {"each": [0, 1, 2, 5]}, "dead_band": 0.05, "gain": 1.1},
}


def as_columns(outcomes):
    arrays = [getattr(outcomes, field.name) for field in fields(outcomes)[:-2]]
    return np.column_stack([*arrays, *outcomes.tallies.values(), *(outcomes.settling or ())])


def in_general(agent):
    return agent.copy()._replace(layout=None)


@pytest.fixture
def specialised(monkeypatch):
    """For each job, whether it had a loop of its own."""
    found, usual = [], runners.batch_for
    monkeypatch.setattr(runners, "batch_for", lambda *it: found.append(usual(*it)) or found[-1])
    return found


@pytest.mark.parametrize("name", task_names())
def test_every_built_in_task_runs_in_lanes(name, specialised):
    task = load_task(name)
    simulator, agent = task.simulator(1), task.baseline.agent if task.baseline else task.idle_agent
    ours = simulator.run(agent, 21, 5)
    assert specialised[-1].lanes > 1
    assert np.array_equal(as_columns(ours), as_columns(simulator.run(in_general(agent), 21, 5)))


@pytest.mark.parametrize(("lanes", "threads"), [(1, 1), (2, 3), (4, 1), (16, 2), (32, 5)])
def test_no_number_of_lanes_or_threads_changes_a_result(lanes, threads, monkeypatch):
    task = load_task("cartpole")
    simulator, agent = task.simulator(2, imperfections=NOISY, duration_s=30), task.baseline.agent
    wanted = simulator.run(in_general(agent)._replace(is_frozen=False), 101)
    assert 0 < wanted.failures < 101  # so lanes end their episodes at different times
    monkeypatch.setattr(runners, "lanes_for", lambda plant: lanes)
    monkeypatch.setattr(runners, "cores", lambda: threads)
    assert np.array_equal(as_columns(simulator.run(agent, 101)), as_columns(wanted))


def test_a_trace_in_lanes_is_the_interpreted_one():
    simulator = load_task("cartpole").simulator(2, imperfections=NOISY)
    commands = np.sin(np.arange(7.0))
    played = iter(np.tile(commands, 400))
    ours = simulator.trace(schedule_agent(commands), 3)
    theirs = simulator.trace(python_agent(lambda: next(played)), 3)
    assert len(ours.costs) > 7 and ours.failed == theirs.failed
    assert np.array_equal(ours.signals, theirs.signals) and np.array_equal(ours.costs, theirs.costs)


def test_each_lane_may_have_another_agent():
    simulator = load_task("cartpole").simulator(0)
    agents = [schedule_agent(np.linspace(-1, 1, length)) for length in range(1, 20)]
    apart = np.vstack([as_columns(simulator.run(in_general(agent), 3, 8)) for agent in agents])
    assert np.array_equal(as_columns(simulator.run_each(agents, 3, 8)), apart)


@pytest.mark.parametrize(
    ("name", "learner"),
    [("pendulum", "pod"), ("pendulum", "g"), ("cruise", "pod"), ("cruise", "sarsa")],
)
def test_a_learner_learns_the_same_in_its_own_loop(name, learner, specialised):
    task = load_task(name)
    ours = task.new_learner(learner, 3).agent
    theirs = in_general(ours)
    costs = [task.simulator(3).run(agent, 20).cost for agent in (ours, theirs)]
    assert [found.lanes for found in specialised] == [1]
    assert np.array_equal(*costs) and np.array_equal(ours.memory, theirs.memory)


class _Recording(Struct):
    samples: FloatTable
    row: int = 0


@kernel
def _rewind(memory: Bytes, random: Random, outputs: Floats) -> None:
    _Recording.at(memory).row = 0
    _play(memory, random, outputs, outputs)


@kernel
def _play(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    recording = _Recording.at(memory)
    for index in range(len(outputs)):
        outputs[index] = recording.samples[recording.row, index]
    recording.row += 1
    return Status.RUNNING.value


@pytest.mark.parametrize("make", [random_policy, awkward_policy, block_policy])
@pytest.mark.parametrize("seed", range(4))
def test_any_policy_decides_in_lanes_as_it_does_alone(make, seed, specialised):
    policy = make(seed)
    interface, rng = policy.interface, np.random.default_rng(seed)
    spans = np.array([it.arc(it.limits or interface.span(it.name)) for it in interface.observed])
    walk = np.sin(np.cumsum(rng.normal(0, 0.3, (300, len(spans))), axis=0))
    samples = spans.mean(axis=1) + 0.49 * np.ptp(spans, axis=1) * walk
    plant = Plant(_rewind, _play, _Recording(samples=samples).memory, _Recording)
    names = [signal.name for signal in interface.observed]
    episode = make_episode(interface, names, 299 * interface.period_s)
    trace = Simulator(plant, episode).trace(frozen_agent(policy))
    assert specialised[-1].lanes > 1 and len(trace.signals) == 299
    policy.reset()
    assert np.array_equal([policy.step(sample) for sample in trace.signals], trace.commands)


def test_what_is_too_large_to_unroll_takes_the_general_loop(specialised, monkeypatch):
    task = load_task("cartpole")
    simulator, agent = task.simulator(0, imperfections=NOISY), schedule_agent([0.5])
    wanted = simulator.run(agent, 9)
    monkeypatch.setattr(batch, "_KNOWN", {})
    monkeypatch.setattr(batch, "_name_of", lambda constant: None)
    monkeypatch.setattr(batch, "_MAX_OPERATIONS", 100)
    assert np.array_equal(as_columns(simulator.run(agent, 9)), as_columns(wanted))
    assert specialised[-1] is None


def test_other_numbers_keep_the_loop_and_another_shape_does_not(specialised):
    task, agent = load_task("cartpole"), schedule_agent([0.1])
    task.simulator(0).run(agent, 1)
    task.simulator(7, plant={"hinge_to_centre_m": 1}, duration_s=3).run(schedule_agent([1, 2]), 1)
    task.simulator(0, imperfections={"force": {"delay_samples": 9}}).run(agent, 1)
    assert specialised[0] is specialised[1] is not specialised[2]


def test_a_python_plants_loop_is_cached_until_its_numbers_change(tmp_path):
    script = (
        "from numba.core import event\n"
        "from rigloop.controller.policy import schedule_agent\n"
        "from rigloop.sim import load_task\n"
        "with event.install_recorder('numba:compile') as compiles:\n"
        "    trace = load_task('spring.toml').simulator(0).trace(schedule_agent([1.0]))\n"
        "print(trace.signals[-1, 0], len(compiles.buffer))"
    )
    reading = "import pathlib\nDRAG = float(pathlib.Path('drag.txt').read_text())\n"
    write_spring(tmp_path, reading + SPRING.replace("0.3", "DRAG"))

    def run(drag):
        (tmp_path / "drag.txt").write_text(str(drag))
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        return [*map(float, printed.split())]

    (first, _), (again, compiles), (other, _) = run(0.31), run(0.31), run(30)
    assert (again, compiles) == (first, 0)
    assert abs(other - first) > 0.01


def test_the_cache_keeps_only_the_newest_loops(tmp_path, monkeypatch):
    monkeypatch.setattr(specialise, "_MAX_CACHED", 2)
    names = [f"a.specialised_{n}-1.py311{end}" for n in range(4) for end in (".nbi", ".1.nbc")]
    for age, name in enumerate([*names, "loop.run_episodes-1.py311.nbi"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (100 - age, 100 - age))
    specialise._forget_the_oldest(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {
        *names[:4],
        "loop.run_episodes-1.py311.nbi",
    }
