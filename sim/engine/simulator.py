"""A plant with its task's imperfections, limits and cost, ready to run episodes with any agent."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ...controller import InputError, Interface
from ...controller.design import Drive, Plant
from ...controller.interface import Cost
from ...controller.jit import Floats, FloatTable, is_kernel
from ...controller.policy import Agent, Outcomes, Settling, Trace
from . import runners
from .episode import Episode, make_episode, steps_in
from .loop import RESULT_COLUMNS
from .runners import STEPS_PER_CALL, Job
from .settling import SETTLING_COLUMNS


@dataclass(frozen=True)
class Simulator:
    """Episodes are numbered, and those of one number share their randomness."""

    plant: Plant
    episode: Episode
    episode_cost: Literal["mean", "rms", "sum"] = "mean"
    tallies: tuple[str, ...] = ()
    explain: Callable[[Exception], None] = lambda error: None  # as a PlantModel's

    @property
    def batch(self) -> int:
        """How many episodes take a moment at most."""
        return max(1, STEPS_PER_CALL * self._lanes // self.episode.max_steps)

    @property
    def sample(self) -> Floats:
        """The latest signals and references."""
        return self.episode.operands[: self.episode.sample_size]

    @property
    def is_plain(self) -> bool:
        """Whether all of the plant is in its memory. If not, its copies take turns with one."""
        return is_kernel(self.plant.step)

    def copy(self, duration_s: float | None = None) -> Self:
        """To change, or for shorter episodes."""
        episode = copy.copy(self.episode)
        if duration_s is not None:
            episode.max_steps = min(episode.max_steps, steps_in(duration_s, episode.period_s))
        return replace(
            self, plant=self.plant._replace(memory=self.plant.memory.copy()), episode=episode
        )

    def run(self, agent: Agent, episodes: int, first: int = 0) -> Outcomes:
        """A learner meets its episodes one after another. A frozen agent's run on all cores."""
        return self.run_each([agent], episodes, first)

    def trace(self, agent: Agent, number: int = 0) -> Trace:
        rows, size = np.empty((self.episode.max_steps, self._trace_width)), len(self.sample)
        steps, failed = self._results([agent], 1, number, rows)[0, :2]
        rows = rows[: int(steps)]
        return Trace.of(rows[:, :size], rows[:, size:-1], rows[:, -1], bool(failed))

    @property
    def _lanes(self) -> int:
        return runners.lanes_for(self.plant) if self.is_plain else 1

    @cached_property
    def _trace_width(self) -> int:
        return len(self.episode.operands)

    @cached_property
    def _command_count(self) -> int:
        return len(self.episode.commands)

    def run_each(self, agents: Sequence[Agent], episodes: int, first: int = 0) -> Outcomes:
        """The same episodes for each of these, in their order. They must have one shape."""
        columns = self._results(agents, episodes, first, np.empty((0, self._trace_width))).T
        steps, failed, cost, settled_cost, reversals = columns[:RESULT_COLUMNS]
        end = RESULT_COLUMNS + self._command_count
        travel = columns[RESULT_COLUMNS:end] / (np.maximum(steps, 1) * self.episode.period_s)
        tallies, settling = np.split(columns[end:], [len(self.tallies)])
        return Outcomes(
            steps=steps.astype(np.int64),
            failed=failed.astype(bool),
            cost=self._cost(cost, steps),
            settled_cost=settled_cost.copy(),  # a view would keep all the results
            travel=travel[0] if len(travel) == 1 else travel.T,
            reversals=reversals.astype(np.int64),
            tallies=dict(zip(self.tallies, tallies, strict=True)),
            settling=Settling(self._cost(settling[0], steps), *settling[1:])
            if len(settling)
            else None,
        )

    def _cost(self, totals: Floats, steps: Floats) -> Floats:
        if self.episode_cost == "sum":
            return totals
        means = totals / np.maximum(steps - self.episode.warm_up_steps, 1)
        return np.sqrt(means) if self.episode_cost == "rms" else means

    def _results(
        self, agents: Sequence[Agent], episodes: int, first: int, trace: FloatTable
    ) -> FloatTable:
        if agents[0].previews and not self.is_plain:
            raise InputError('this plant cannot be copied to look ahead; set greedy = "one_step"')
        width = RESULT_COLUMNS + self._command_count + len(self.tallies)
        width += SETTLING_COLUMNS * self.episode.settling.is_on
        results = np.empty((len(agents) * episodes, width))
        try:
            runners.run(Job(self.plant, self.episode, agents, first, results, trace))
        except Exception as error:
            self.explain(error)
            raise
        return results


class OwnPlantSimulation(NamedTuple):
    """What a learner's brief has for `simulate`. It knows nothing of the task's plant."""

    interface: Interface

    def __call__(
        self, plant: Plant, cost: Cost, imperfections: Mapping[str, Any], drive: Drive, steps: int
    ) -> Simulator:
        interface = self.interface
        names, duration_s = [item.name for item in interface.signals], steps * interface.period_s
        episode = make_episode(interface, names, duration_s, cost, (), imperfections, drive=drive)
        return Simulator(plant, episode, cost.episode)
