"""Frozen agents that differ only in the values of their last tables."""

from collections.abc import Sequence

import numpy as np

from ...policy import Frozen, Policy, frozen_agent


class Population:
    def __init__(self, policy: Policy, size: int) -> None:
        """All start as `policy`. The first marks what it visits: that is slow, and it stands for all."""
        agent = frozen_agent(policy, marks_visits=True)
        self._memories = np.tile(agent.memory, (size, 1))
        self.agents = [agent._replace(memory=memory) for memory in self._memories]
        first = Frozen.at(self._memories[0])
        self.visited = first.visited
        self._memories.view(np.int64)[1:, Frozen.slot_of("visited") + 1] = 0  # its length
        starts = [
            table.values.ctypes.data - self._memories.ctypes.data for table in first.program.tables
        ]
        self._values = [self._memories[:, start:].view(np.int16) for start in starts]

    def load(self, tables: Sequence[np.ndarray]) -> None:
        """For each of the last tables: a row of values for each of the first agents."""
        for stored, values in zip(self._values[-len(tables) :], tables, strict=True):
            stored[: len(values), : values.shape[1]] = values
