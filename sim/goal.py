"""What counts as learned."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from ..controller.outcomes import Outcomes
from ..controller.schema import Count, Model, NonNegative, Whole

MAX_EPISODES = 10**7
Tally = Annotated[Whole, Field(ge=0, lt=2**62)]


class Goal(Model):
    """Fresh episodes must run their full time, within the bounds given."""

    name: Annotated[str, Field(max_length=80)] = "no failure"
    episodes: Annotated[Count, Field(le=MAX_EPISODES)]
    plant: dict[str, Any] = {}
    max_cost: NonNegative | None = None
    max_settled_cost: NonNegative | None = None
    max_reversals: Tally | None = None
    max_misses: Tally = 0
    learners: tuple[str, ...] | None = None

    @property
    def has_bounds(self) -> bool:
        return (self.max_cost, self.max_settled_cost, self.max_reversals) != (None, None, None)

    def misses(self, outcomes: Outcomes) -> int:
        """How many episodes fell short."""
        missed = outcomes.failed
        for figures, bound in (
            (outcomes.cost, self.max_cost),
            (outcomes.settled_cost, self.max_settled_cost),
            (outcomes.reversals, self.max_reversals),
        ):
            if bound is not None:
                missed = missed | (figures > bound)
        return int(missed.sum())


@dataclass(frozen=True)
class GoalResult:
    goal: Goal
    outcomes: Outcomes

    @property
    def misses(self) -> int:
        return self.goal.misses(self.outcomes)

    @property
    def met(self) -> bool:
        return self.misses <= self.goal.max_misses
