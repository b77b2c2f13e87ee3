"""What counts as learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from ...controller.policy import Outcomes
from ...controller.support import Count, Model, NonNegative, Number, Whole, unknown

MAX_EPISODES = 10**7
Tally = Annotated[Whole, Field(ge=0, lt=2**62)]


class Goal(Model):
    """Fresh episodes must run their full time, within the bounds given."""

    name: Annotated[str, Field(max_length=80)] = "no failure"
    episodes: Annotated[Count, Field(le=MAX_EPISODES)]
    plant: dict[str, Any] = {}
    # Bounds on each episode, and how many episodes may miss them.
    max_cost: Number | None = None
    max_settled_cost: NonNegative | None = None
    max_reversals: Tally | None = None
    max_misses: Tally = 0
    # Bounds on the means over all its episodes.
    max_mean_cost: Number | None = None
    max_cost_ratio: NonNegative | None = None  # to the baseline's
    max_idle_ratio: NonNegative | None = None  # to that of holding the safe commands
    max_means: dict[str, NonNegative] = {}  # of the plant's tallies
    learners: tuple[str, ...] | None = None

    @property
    def episode_bounds(self) -> dict[str, float]:
        """Each max_NAME that is given, where NAME is a figure that Outcomes has for an episode."""
        bounds = {
            field.name: getattr(self, f"max_{field.name}", None) for field in fields(Outcomes)
        }
        return {name: bound for name, bound in bounds.items() if bound is not None}

    @property
    def has_bounds(self) -> bool:
        bounds_a_cost = {self.max_mean_cost, self.max_cost_ratio, self.max_idle_ratio} != {None}
        return bool(self.episode_bounds or self.max_means or bounds_a_cost)

    def check_tallies(self, tallies: Sequence[str]) -> None:
        for name in self.max_means:
            if name not in tallies:
                raise unknown("tally", name, tallies)

    def misses(self, outcomes: Outcomes) -> int:
        """How many episodes fell short."""
        missed = outcomes.failed
        for name, bound in self.episode_bounds.items():
            missed = missed | (getattr(outcomes, name) > bound)
        return int(missed.sum())


DEFAULT_GOAL = Goal(name="better than doing nothing", episodes=100, max_idle_ratio=0.9)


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
    idle: Outcomes | None = None  # likewise, for a max_idle_ratio

    @property
    def figures(self) -> list[Figure]:
        """Each that the goal bounds: the worst episode's, then the means."""
        figures = []
        for name, bound in self.goal.episode_bounds.items():
            worst, words = float(getattr(self.outcomes, name).max()), name.replace("_", " ")
            figures.append(Figure(f"worst {words}", worst, bound, name.endswith("cost")))
        return [*figures, *self._means]

    @property
    def _means(self) -> list[Figure]:
        goal, cost = self.goal, float(self.outcomes.cost.mean())
        means: list[Any] = [("mean cost", cost, goal.max_mean_cost, True)]
        if self.baseline is not None:
            ratio = _ratio(cost, float(self.baseline.cost.mean()))
            means.append(("cost over the baseline's", ratio, goal.max_cost_ratio, False))
        if self.idle is not None and not self.idle.failed.all():
            whole = ~self.idle.failed  # a failed episode is costed only up to its failure
            ratio = _ratio(*(float(item.cost[whole].mean()) for item in (self.outcomes, self.idle)))
            means.append(("cost over that of doing nothing", ratio, goal.max_idle_ratio, False))
        for name, bound in goal.max_means.items():
            means.append((f"mean {name}", self.outcomes.mean_tallies[name], bound, False))
        return [Figure(*mean) for mean in means if mean[2] is not None]

    @property
    def misses(self) -> int:
        return self.goal.misses(self.outcomes)

    @property
    def met(self) -> bool:
        means_hold = all(figure.value <= figure.bound for figure in self._means)
        return means_hold and self.misses <= self.goal.max_misses


def _ratio(cost: float, rival: float) -> float:
    return cost / rival if rival else 1.0 if cost == 0 else math.inf
