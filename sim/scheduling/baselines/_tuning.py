"""What the baselines of a linear filter share: its facts, and episodes to tune them on."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from ....controller import InputError
from ....controller.policy import Agent
from ...task import Purpose, Task
from ..plants.kalman.description import Description, is_random

Candidate = TypeVar("Candidate", bound=Hashable)

_RANDOM_EPISODES = (2, 64)
_WORK_PER_CANDIDATE, _WORK_IN_ALL = 6e6, 2e10  # in multiplications
_FEWEST_CANDIDATES = 200
_ENERGIES = 33  # of a command with a range


def description_of(task: Task) -> Description:
    """Raises InputError for any other plant."""
    if task.model.schema is not Description:
        raise InputError('it needs a plant with model = "kalman"')
    return Description.model_construct(**task.parameters().nominal)


def variance_signals(task: Task) -> list[int]:
    """Where each state's variance is among the signals. Raises InputError if one is not."""
    names, signals = description_of(task).variance_names, [it.name for it in task.interface.signals]
    if missing := [name for name in names if name not in signals]:
        raise InputError(f"it needs {missing[0]} among the signals")
    return [*map(signals.index, names)]


def weight_of(description: Description) -> np.ndarray:
    """Of the covariance in the cost: L, or else that of the last step."""
    return np.array(description.L or description.final_weight)


def energies_of(task: Task) -> list[float]:
    """That a measurement may have, from the weakest up."""
    command = task.interface.command
    if len(description_of(task).sensors) > 1:
        return [1.0]
    if command.levels:
        return [level for level in command.levels if level > 0]
    low, high = command.span
    return np.geomspace(max(low, high / 256), high, _ENERGIES).tolist()


class Tuner(Generic[Candidate]):
    """Runs each candidate once, on the same episodes, for a limited amount of work."""

    def __init__(self, task: Task, agent_of: Callable[[Candidate], Agent], effort: int = 1) -> None:
        """`effort` is the work of an agent's step and the filter's, over that of the filter's."""
        self.simulator, self._agent_of = task.simulator(0, Purpose.DESIGN), agent_of
        work = effort * task.file.episode_steps * description_of(task).work_per_step
        self._episodes = 1
        if is_random(task.parameters(), task.file.imperfections):
            self._episodes = int(np.clip(_WORK_PER_CANDIDATE / work, *_RANDOM_EPISODES))
        self._most = max(_WORK_IN_ALL / (work * self._episodes), _FEWEST_CANDIDATES)
        self._ranks: dict[Candidate, tuple[int, float]] = {}

    @property
    def is_spent(self) -> bool:
        return len(self._ranks) > self._most

    def ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """By their failures, then their cost, then their order. New ones run side by side."""
        distinct = [*dict.fromkeys(candidates)]
        if new := [candidate for candidate in distinct if candidate not in self._ranks]:
            outcomes = self.simulator.run_each([*map(self._agent_of, new)], self._episodes)
            failed, costs = (x.reshape(len(new), -1) for x in (outcomes.failed, outcomes.cost))
            for candidate, count, cost in zip(new, failed.sum(1), costs.mean(1), strict=True):
                self._ranks[candidate] = int(count), float(f"{cost:.9g}")
        return sorted(distinct, key=self._ranks.__getitem__)

    def best(self, candidates: Iterable[Candidate]) -> Candidate:
        return self.ranked(candidates)[0]
