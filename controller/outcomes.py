"""What comes of running episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .compiled import Floats, FloatTable, Ints


@dataclass(frozen=True)
class Outcomes:
    """One entry for each episode."""

    steps: Ints
    failed: NDArray[np.bool_]
    cost: Floats  # in the task's convention: the mean, RMS or sum of its steps' costs
    settled_cost: Floats  # the highest cost of a step near the end, or at the failure
    travel: Floats  # how far the command moved, per second
    reversals: Ints  # of direction, in signals with categories: a gearbox's hunting

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def failures(self) -> int:
        return int(self.failed.sum())


@dataclass(frozen=True)
class Trace:
    """One episode: each sample, the command that answered it, and the cost of that step."""

    signals: FloatTable
    commands: Floats
    costs: Floats
    failed: bool
