"""Sharing out episodes among vector lanes and threads. No result depends on how that is done.

The loop is specialised for the shapes of the task and the agent: in many lanes for frozen agents,
and in one for a learner. What is too large for that, or looks ahead, takes the loop that Numba
compiles for all shapes. If either side is plain Python, the loop is interpreted.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...controller.jit import (
    FloatTable,
    IntTable,
    Rows,
    Shaped,
    batch_for,
    entry_point,
    is_kernel,
)
from ...controller.policy import Agent
from .episode import Episode
from .loop import compile_sides, run_episodes
from .plant import Plant

LANES = 16
STEPS_PER_CALL = 500_000  # in each lane, for a fraction of a second; Ctrl-C waits for a call
_STEPS_WORTH_A_THREAD = 2500  # in each lane

Call = Callable[[], None]


def run_all(
    plant: Plant,
    episode: Episode,
    agents: Sequence[Agent],
    first: int,
    results: FloatTable,
    trace: FloatTable,
) -> None:
    """Each agent fills an equal part of `results`, from the episode with the number `first`."""
    agent, episodes = agents[0], len(results) // len(agents)
    is_compiled = all(map(is_kernel, (plant.reset, plant.step, agent.observe, agent.act)))
    lanes, batch = LANES if agent.is_frozen else 1, None
    if is_compiled and plant.layout and agent.layout and not agent.previews:
        shapes = Shaped(plant.layout, plant.memory), Shaped(Episode, episode.memory)
        shapes += Shaped(agent.layout, agent.memory), int, int, int
        sides = plant.reset, plant.step, agent.observe, agent.act
        tables = Rows(results.shape[1]), Rows(trace.shape[1])
        batch = batch_for(run_episodes, lanes, (*sides, 0, None, *shapes, *tables))
    lanes, max_steps = lanes if batch else 1, episode.max_steps
    is_long = len(results) * max_steps >= 2 * lanes * _STEPS_WORTH_A_THREAD * (1 if batch else 10)
    threads = cores() if is_long and is_compiled and agent.is_frozen and len(results) > lanes else 1
    shares = _shares(len(agents), episodes, max(STEPS_PER_CALL // max_steps, 1), lanes, threads)
    if batch:
        index, start, row, end_row = shares
        memories = plant.memory, episode.memory, [agents[at].memory for at in index.tolist()]
        calls = batch.calls(len(index), *memories, first + start, row, end_row, results, trace)
    else:
        calls = _in_general(plant, episode, agents, first, shares, results, trace, threads > 1)
    if threads == 1:
        for call in calls:
            call()
    else:
        with ThreadPoolExecutor(threads) as pool:
            for _ in pool.map(lambda call: call(), calls):
                pass


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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


def _in_general(
    plant: Plant,
    episode: Episode,
    agents: Sequence[Agent],
    first: int,
    shares: IntTable,
    results: FloatTable,
    trace: FloatTable,
    needs_copies: bool,
) -> list[Call]:
    agent = agents[0]
    sides = plant.reset, plant.step, agent.observe, agent.act
    is_compiled = all(map(is_kernel, sides))
    compile_sides(*sides, interpreted=not is_compiled)
    loop: Any = entry_point(run_episodes) if is_compiled else run_episodes.py_func

    def call(index: int, start: int, row: int, end_row: int) -> None:
        memories = plant.memory, episode.memory, agents[index].memory
        spare = np.empty(plant.memory.size + episode.memory.size, np.uint8)
        memories = [memory.copy() for memory in memories] if needs_copies else memories
        loop(*sides, agent.previews, spare, *memories, first + start, row, end_row, results, trace)

    return [partial(call, *share) for share in shares.T.tolist()]
