"""A plant with its task's imperfections, limits and cost, ready to run episodes with any agent."""

import copy
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from ...controller import InputError
from ...controller.jit import Bytes, Floats, FloatTable, entry_point, is_kernel
from ...controller.policy import Agent, Outcomes, Trace
from .episode import Episode, steps_in
from .loop import RESULT_COLUMNS, loop_for
from .plant import Plant
from .tailoring import TAILOR

_NO_TRACE = np.empty((0, 0))
_STEPS_PER_CALL = 1_000_000  # a fraction of a second; Python sees Ctrl-C only between calls
_STEPS_WORTH_A_THREAD = 50_000
_STEPS_WORTH_A_JOB = 1000  # for fewer, threads only queue for the interpreter


@dataclass(frozen=True)
class Simulator:
    """Episodes are numbered, and those of one number share their randomness."""

    plant: Plant
    episode: Episode
    episode_cost: Literal["mean", "rms", "sum"] = "mean"
    tallies: tuple[str, ...] = ()
    explain: Callable[[Bytes], None] = lambda memory: None  # as a PlantModel's

    @property
    def batch(self) -> int:
        """How many episodes take a moment at most."""
        return max(1, _STEPS_PER_CALL // self.episode.max_steps)

    @property
    def sample(self) -> Floats:
        """The latest signals and references."""
        return self.episode.operands[: self.episode.sample_size]

    @property
    def is_plain(self) -> bool:
        """Whether all of the plant is in its memory. If not, its copies take turns with one."""
        return is_kernel(self.plant.step)

    def copy(self, duration_s: float | None = None) -> Self:
        """For another thread, or for shorter episodes."""
        episode = copy.copy(self.episode)
        if duration_s is not None:
            episode.max_steps = min(episode.max_steps, steps_in(duration_s, episode.period_s))
        return replace(
            self, plant=self.plant._replace(memory=self.plant.memory.copy()), episode=episode
        )

    def run(self, agent: Agent, episodes: int, first: int = 0) -> Outcomes:
        """Run episodes one after another, so that an agent can learn from them."""
        results = self._results(episodes)
        batch = self.batch
        for done in range(0, episodes, batch):
            self._loop(agent, first + done, results[done : done + batch], _NO_TRACE)
        steps, failed, cost, settled_cost, reversals = results.T[:RESULT_COLUMNS]
        travel, tallies = np.split(results.T[RESULT_COLUMNS:], [len(self.episode.travel)])
        travel = travel / (np.maximum(steps, 1) * self.episode.period_s)
        if self.episode_cost != "sum":
            cost = cost / np.maximum(steps - self.episode.warm_up_steps, 1)
        return Outcomes(
            steps=steps.astype(np.int64),
            failed=failed.astype(bool),
            cost=np.sqrt(cost) if self.episode_cost == "rms" else cost,
            settled_cost=settled_cost,
            travel=travel[0] if len(travel) == 1 else travel.T,
            reversals=reversals.astype(np.int64),
            tallies=dict(zip(self.tallies, tallies, strict=True)),
        )

    def run_each(self, agents: Sequence[Agent], episodes: int, first: int = 0) -> list[Outcomes]:
        """Give every agent the same episodes, on all cores."""
        if len(agents) == 1:
            return [self.run(agents[0], episodes, first)]
        return self._in_parallel([(agent, episodes, first) for agent in agents])

    def measure(self, agent: Agent, episodes: int, first: int = 0) -> Outcomes:
        """As `run`, on all cores, for an agent that does not learn."""
        worth = episodes * self.episode.max_steps // _STEPS_WORTH_A_THREAD
        fractions = min(max(-(-episodes // self.batch), min(worth, cores()), 1), episodes)
        ends = np.linspace(first, first + episodes, fractions + 1).round().astype(int).tolist()
        jobs = [(agent, end - start, start) for start, end in pairwise(ends)]
        return Outcomes.joined(self._in_parallel(jobs, copy_agents=True))

    def trace(self, agent: Agent, number: int = 0) -> Trace:
        results = self._results(1)
        rows, size = (
            np.empty((self.episode.max_steps, len(self.episode.operands))),
            len(self.sample),
        )
        self._loop(agent, number, results, rows)
        rows = rows[: int(results[0, 0])]
        return Trace.of(rows[:, :size], rows[:, size:-1], rows[:, -1], bool(results[0, 1]))

    def _results(self, episodes: int) -> FloatTable:
        return np.empty((episodes, RESULT_COLUMNS + len(self.episode.travel) + len(self.tallies)))

    def _in_parallel(
        self, jobs: Sequence[tuple[Agent, int, int]], copy_agents: bool = False
    ) -> list[Outcomes]:
        """A job is an agent, how many episodes, and the number of the first."""
        own = threading.local()

        def run(job: tuple[Agent, int, int]) -> Outcomes:
            agent, episodes, first = job
            own.simulator = simulator = getattr(own, "simulator", None) or self.copy()
            return simulator.run(agent.copy() if copy_agents else agent, episodes, first)

        steps = jobs[0][1] * self.episode.max_steps
        is_small = steps < _STEPS_WORTH_A_JOB or steps * len(jobs) < 2 * _STEPS_WORTH_A_THREAD
        if is_small or not self.is_plain or cores() == 1:
            return [*map(run, jobs)]
        loop_for(self.plant, jobs[0][0])  # compiles here, where Ctrl-C is heard
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(run, jobs))

    def _loop(self, agent: Agent, first: int, results: FloatTable, trace: FloatTable) -> None:
        if agent.previews and not self.is_plain:
            raise InputError('this plant cannot be copied to look ahead; set greedy = "one_step"')
        spare = np.empty(self.plant.memory.size + self.episode.memory.size, np.uint8)
        loop = loop_for(self.plant, agent)
        plant, episode = self.plant, self.episode
        is_compiled = is_kernel(loop)
        loop = entry_point(loop) if is_compiled else loop
        tailored = is_compiled and not len(trace) and TAILOR.loop_for(agent, episode)
        try:
            if tailored:
                tailored(*plant, agent.memory, episode.memory, first, results)
            else:
                loop(*plant, *agent[:4], episode.memory, spare, first, results, trace)
        except Exception:
            self.explain(self.plant.memory)
            raise
        if is_compiled:
            TAILOR.count(agent, episode, int(results[:, 0].sum()))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
