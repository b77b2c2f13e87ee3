"""Timing jobs of a given length, on one core.

A job is a function of a size, such as a number of episodes. It returns its CPU seconds and steps.
"""

import math
import os
import time
from contextlib import contextmanager
from pathlib import Path

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

SHORT_S, LONG_S, REPEATS = 1, 5, 2
SEED = 2 * 2**48  # what the random numbers of `task.simulator(0)` start from


@contextmanager
def on_cores(count):
    """Every thread of this process, and any process that it starts."""

    def confine(cores):
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)

    allowed = os.sched_getaffinity(0)
    confine(sorted(allowed)[:count])
    try:
        with threadpool_limits(count):
            yield
    finally:
        confine(allowed)


def measuring(simulator, agent, clock=time.process_time):
    """The job of `eval`."""

    def job(episodes):
        started_s = clock()
        outcomes = simulator.run(agent, episodes)
        return clock() - started_s, int(outcomes.steps.sum())

    return job


def size_for(job, length_s):
    """The size at which it takes this long. Whatever it compiles is compiled by then."""
    size = 16
    job(size)
    while (took_s := min(job(size)[0] for _ in range(2))) < 0.04:
        size *= 4
    return math.ceil(size * length_s / took_s)


def step_s(job, size, repeats=1):
    return min(took_s / steps for took_s, steps in (job(size) for _ in range(repeats)))


def step_times_s(job, lengths_s, size=None):
    """For each length, on one core. A short job has the best of a few runs, and a long one one."""
    with on_cores(1):
        size = size or size_for(job, 1)
        return [step_s(job, size * it, REPEATS if it <= SHORT_S else 1) for it in lengths_s]
