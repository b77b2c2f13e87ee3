"""Frozen agents that differ only in the values of their last tables."""

from collections.abc import Sequence

import numpy as np

from ...jit import slot_within
from ...policy import Frozen, Policy, frozen_agent


class Population:
    def __init__(self, policy: Policy, size: int) -> None:
        """All start as `policy`."""
        agent = frozen_agent(policy, marks_visits=True)
        self._slots = np.tile(agent.memory.view(np.int64), (size, 1))
        self.agents = [agent._replace(memory=row.view(np.uint8)) for row in self._slots]
        frozen = Frozen.at(agent.memory)

        def from_the_start_of(array: np.ndarray) -> np.ndarray:
            return self._slots[:, slot_within(agent.memory, array) :].view(array.dtype)

        self._values = [from_the_start_of(table.values) for table in frozen.program.tables]
        self._visited = from_the_start_of(frozen.visited)

    @property
    def visited(self) -> np.ndarray:
        """For each row of each table: whether any agent has read it while they marked that."""
        return self._visited.max(axis=0) > 0

    def load(self, tables: Sequence[np.ndarray], marks_visits: bool) -> None:
        """For each of the last tables: a row of values for each of the first agents."""
        for stored, values in zip(self._values[-len(tables) :], tables, strict=True):
            stored[: len(values), : values.shape[1]] = values
        self._slots[:, Frozen.slot_of("visited") + 1] = marks_visits * self._visited.shape[1]
