"""What counts as learned."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..controller.outcomes import Outcomes
from ..controller.schema import Count, Model, NonNegative, Positive

MAX_EPISODES = 10**7


class Goal(Model):
    """Every one of `episodes` fresh episodes must run its full time, within the bounds given."""

    name: Annotated[str, Field(max_length=80)] = "no failure"
    episodes: Annotated[Count, Field(le=MAX_EPISODES)]
    plant: dict[str, Any] = {}
    max_cost: NonNegative | None = None
    max_settled_cost: NonNegative | None = None
    settled_for_s: Positive = 10.0

    def misses(self, outcomes: Outcomes) -> np.ndarray:
        """Which episodes fell short."""
        missed = outcomes.failed
        if self.max_cost is not None:
            missed = missed | (outcomes.cost > self.max_cost)
        if self.max_settled_cost is not None:
            missed = missed | (outcomes.settled_cost > self.max_settled_cost)
        return missed


@dataclass(frozen=True)
class GoalResult:
    goal: Goal
    outcomes: Outcomes

    @property
    def misses(self) -> int:
        return int(self.goal.misses(self.outcomes).sum())

    @property
    def met(self) -> bool:
        return self.misses == 0
