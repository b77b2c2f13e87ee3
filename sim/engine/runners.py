"""Sharing out episodes among vector lanes and threads. No result depends on how that is done.

The loop is specialised for the shapes of the task and the agent: in many lanes for frozen agents,
and in one for a learner. What is too large for that, or has no layout, takes the general loop that
Numba compiles once for all shapes. If either side is plain Python, that loop is interpreted.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...controller.design import Plant
from ...controller.jit import (
    FloatTable,
    IntTable,
    Rows,
    Shaped,
    batch_for,
    entry_point,
    is_kernel,
    register_lanes,
)
from ...controller.policy import Agent
from .episode import Episode
from .loop import compile_sides, run_episodes

STEPS_PER_CALL = 500_000  # in each lane, for a fraction of a second; Ctrl-C waits for a call
_STEPS_WORTH_THREADS = 50_000
_LARGE_PLANT_BYTES = 1024

Calls = list[Callable[[], None]]


class Job(NamedTuple):
    """Each agent fills an equal part of `results`, from the episode with the number `first`."""

    plant: Plant
    episode: Episode
    agents: Sequence[Agent]
    first: int
    results: FloatTable
    trace: FloatTable

    @property
    def sides(self) -> tuple[Any, ...]:
        return self.plant.reset, self.plant.step, self.agents[0].observe, self.agents[0].act

    def shares(self, lanes: int, threads: int) -> IntTable:
        most = max(STEPS_PER_CALL // self.episode.max_steps, 1)
        episodes = len(self.results) // len(self.agents)
        return _shares(len(self.agents), episodes, most, lanes, threads)


def run(job: Job) -> None:
    is_compiled, agent = all(map(is_kernel, job.sides)), job.agents[0]
    is_long = len(job.results) * job.episode.max_steps >= _STEPS_WORTH_THREADS
    threads = cores() if is_compiled and agent.is_frozen and is_long else 1
    can_specialise = is_compiled and job.plant.layout and agent.layout and not agent.previews
    calls = (can_specialise and _specialised(job, threads)) or _general(job, threads, is_compiled)
    waiting = deque(calls)
    helpers = [
        _pool(os.getpid()).submit(_work, waiting) for _ in range(min(threads, len(calls)) - 1)
    ]
    try:
        _work(waiting)
    finally:
        waiting.clear()
        wait(helpers)
    for helper in helpers:
        helper.result()


def _work(waiting: deque[Callable[[], None]]) -> None:
    while True:
        try:
            call = waiting.popleft()
        except IndexError:
            return
        call()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """New threads would take a tenth of a generation's time. A forked process needs its own."""
    return ThreadPoolExecutor(os.cpu_count())


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def lanes_for(plant: Plant) -> int:
    """A second register for each number hides latency, unless they are so many that they spill."""
    return register_lanes() * (1 if plant.memory.size > _LARGE_PLANT_BYTES else 2)


def _specialised(job: Job, threads: int) -> Calls | None:
    plant, episode, agents, first, results, trace = job
    assert plant.layout and agents[0].layout
    shapes = Shaped(plant.layout, plant.memory), Shaped(Episode, episode.memory)
    shapes += Shaped(agents[0].layout, agents[0].memory), int, int, int
    shapes += Rows(results.shape[1]), Rows(trace.shape[1])
    lanes = lanes_for(plant) if agents[0].is_frozen else 1
    if not (batch := batch_for(run_episodes, lanes, (*job.sides, 0, None, *shapes))):
        return None
    index, start, row, end_row = job.shares(lanes, threads)
    memories = plant.memory, episode.memory, [agents[at].memory for at in index.tolist()]
    return batch.calls(len(index), *memories, first + start, row, end_row, results, trace)


def _general(job: Job, threads: int, is_compiled: bool) -> Calls:
    plant, episode, agents, first, results, trace = job
    compile_sides(*job.sides, interpreted=not is_compiled)
    loop: Any = run_episodes
    loop = partial(entry_point(loop) if is_compiled else loop.py_func, *job.sides)

    shares = job.shares(1, threads).T.tolist()

    def call(index: int, start: int, row: int, end_row: int) -> None:
        memories = plant.memory, episode.memory, agents[index].memory
        if threads > 1:  # an agent that has one call to itself keeps what it marks
            is_shared = len(shares) > len(agents)
            memories = (
                plant.memory.copy(),
                episode.memory.copy(),
                memories[2].copy() if is_shared else memories[2],
            )
        spare = np.empty(plant.memory.size + episode.memory.size, np.uint8)
        loop(agents[index].previews, spare, *memories, first + start, row, end_row, results, trace)

    return [partial(call, *share) for share in shares]


@lru_cache(256)
def _shares(agents: int, episodes: int, most: int, lanes: int, threads: int) -> IntTable:
    """For each lane of each call: its agent, its first episode from 0, and its rows of results.

    Each agent's episodes are cut into the number of parts that leaves the fewest lanes idle.
    """
    fewest = -(-episodes // most)
    cuts = np.arange(fewest, min(fewest + lanes * threads, episodes) + 1)
    parts = cuts[np.argmin(-(-agents * cuts // (lanes * threads)) * -(-episodes // cuts))]
    agent, part = np.divmod(np.arange(agents * parts), parts)
    start, end = episodes * part // parts, episodes * (part + 1) // parts
    shares = np.array([agent, start, agent * episodes + start, agent * episodes + end])
    return np.pad(shares, ((0, 0), (0, -len(agent) % lanes)))
