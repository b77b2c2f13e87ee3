"""How a run of episodes went."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .compiled import Floats, Ints


@dataclass(frozen=True)
class Outcomes:
    """One entry for each episode."""

    steps: Ints
    failed: NDArray[np.bool_]
    cost: Floats  # in the task's convention: the mean, RMS or sum of its steps' costs
    settled_cost: Floats  # the highest cost of a step near the end

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def failures(self) -> int:
        return int(self.failed.sum())
