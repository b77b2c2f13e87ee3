"""Two cores against one, in wall time. The results are the same on both; the tests hold that."""

import time

from rigloop import sim

from .commands import timed
from .jobs import measuring, on_cores, size_for, step_s
from .searching import searching
from .table import faster

TARGET = 1.8
COMMAND_LENGTHS = 3  # of jobs, for the policy and again for the baseline: start-up is small by that


def _row(work, job, size):
    with on_cores(2):
        two_s = step_s(job, size)
    with on_cores(1):
        one_s = step_s(job, size)
    return faster(f"{work}, on two cores", two_s, "One core", one_s, TARGET)


def rows(bench):
    folder, task, length_s = bench.new_folder(), sim.load_task("cartpole"), bench.lengths_s[-1]
    job = measuring(task.simulator(0), task.baseline.agent, time.perf_counter)
    with on_cores(1):
        episodes = size_for(job, length_s)
    yield _row("A step of `eval` on `cartpole`", job, episodes)

    for name in ("cartpole", "cruise"):
        job = searching(sim.load_task(name), time.perf_counter)
        job(1)  # compiles
        yield _row(f"A step of `search` on `{name}`", job, length_s)

    timed("train", "cartpole", cwd=folder)
    words = "eval", "cartpole.policy", "--episodes"
    timed(*words, 1000, cwd=folder)
    two_s, one_s = (
        timed(*words, COMMAND_LENGTHS * episodes, cwd=folder, cores=cores).wall_s
        for cores in (2, 1)
    )
    yield faster("The whole command `eval`, on two cores", two_s, "One core", one_s, TARGET)
