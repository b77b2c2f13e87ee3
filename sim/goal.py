"""What counts as learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ..controller.errors import unknown
from ..controller.outcomes import Outcomes
from ..controller.schema import Count, Model, NonNegative, Number, Whole

MAX_EPISODES = 10**7
Tally = Annotated[Whole, Field(ge=0, lt=2**62)]


class Goal(Model):
    """Fresh episodes must run their full time, within the bounds given."""

    name: Annotated[str, Field(max_length=80)] = "no failure"
    episodes: Annotated[Count, Field(le=MAX_EPISODES)]
    plant: dict[str, Any] = {}
    max_cost: Number | None = None
    max_settled_cost: NonNegative | None = None
    max_reversals: Tally | None = None
    max_misses: Tally = 0
    # Bounds on the means over all its episodes.
    max_mean_cost: Number | None = None
    max_cost_ratio: NonNegative | None = None  # to the baseline's
    max_means: dict[str, NonNegative] = {}  # of the plant's tallies
    learners: tuple[str, ...] | None = None

    @property
    def has_bounds(self) -> bool:
        bounds = {self.max_cost, self.max_settled_cost, self.max_reversals}
        return bool(self.max_means) or bounds | {self.max_mean_cost, self.max_cost_ratio} != {None}

    def check_tallies(self, tallies: Sequence[str]) -> None:
        for name in self.max_means:
            if name not in tallies:
                raise unknown("tally", name, tallies)

    def misses(self, outcomes: Outcomes) -> int:
        """How many episodes fell short."""
        missed = outcomes.failed
        for _, figures, bound, _ in self.episode_bounds(outcomes):
            missed = missed | (figures > bound)
        return int(missed.sum())

    def episode_bounds(self, outcomes: Outcomes) -> list[tuple[str, Any, float, bool]]:
        """As a Figure each, but with the value for every episode."""
        bounds: list[Any] = [
            ("cost", outcomes.cost, self.max_cost, True),
            ("settled cost", outcomes.settled_cost, self.max_settled_cost, True),
            ("reversals", outcomes.reversals, self.max_reversals, False),
        ]
        return [bound for bound in bounds if bound[2] is not None]


class Figure(NamedTuple):
    name: str
    value: float
    bound: float
    is_cost: bool  # and so in the cost's unit


@dataclass(frozen=True)
class GoalResult:
    goal: Goal
    outcomes: Outcomes
    baseline: Outcomes | None = None  # of the same episodes, if the goal has a max_cost_ratio

    @property
    def figures(self) -> list[Figure]:
        """Each that the goal bounds: the worst episode's, then the means."""
        worst = [
            Figure(f"worst {name}", float(each.max()), bound, is_cost)
            for name, each, bound, is_cost in self.goal.episode_bounds(self.outcomes)
        ]
        return [*worst, *self._means]

    @property
    def _means(self) -> list[Figure]:
        goal, cost = self.goal, float(self.outcomes.cost.mean())
        means = [("mean cost", cost, goal.max_mean_cost, True)]
        if self.baseline is not None:
            theirs = float(self.baseline.cost.mean())
            ratio = cost / theirs if theirs else 1.0 if cost == 0 else math.inf
            means.append(("cost over the baseline's", ratio, goal.max_cost_ratio, False))
        for name, bound in goal.max_means.items():
            means.append((f"mean {name}", self.outcomes.mean_tallies[name], bound, False))
        return _bounded(means)

    @property
    def misses(self) -> int:
        return self.goal.misses(self.outcomes)

    @property
    def met(self) -> bool:
        means_hold = all(figure.value <= figure.bound for figure in self._means)
        return means_hold and self.misses <= self.goal.max_misses


def _bounded(figures: Sequence[tuple[str, Any, float | None, bool]]) -> list[Figure]:
    return [
        Figure(name, float(value), bound, is_cost)
        for name, value, bound, is_cost in figures
        if bound is not None
    ]
