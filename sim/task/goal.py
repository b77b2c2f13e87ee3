"""What counts as learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from ...controller.jit import Floats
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
        return [*figures, *(figure for figure, _ in self._means)]

    @property
    def _means(self) -> list[tuple[Figure, Floats]]:
        goal, cost, means = self.goal, self.outcomes.cost, []
        if goal.max_mean_cost is not None:
            means.append(_mean("mean cost", cost, goal.max_mean_cost, is_cost=True))
        if self.baseline is not None and goal.max_cost_ratio is not None:
            name = "cost over the baseline's"
            means.append(_ratio(name, cost, self.baseline.cost, goal.max_cost_ratio))
        if self.idle is not None and goal.max_idle_ratio is not None and not self.idle.failed.all():
            # A failed episode is costed only up to its failure.
            ours, idle = (np.where(self.idle.failed, 0, it) for it in (cost, self.idle.cost))
            means.append(_ratio("cost over that of doing nothing", ours, idle, goal.max_idle_ratio))
        for name, bound in goal.max_means.items():
            means.append(_mean(f"mean {name}", self.outcomes.tallies[name], bound, is_cost=False))
        return means

    @property
    def excesses(self) -> dict[str, Floats]:
        """By bound on a mean, a value for each episode. It holds if their mean is at most 0."""
        return {figure.name: excess for figure, excess in self._means}

    @property
    def misses(self) -> int:
        return self.goal.misses(self.outcomes)

    @property
    def breach(self) -> str:
        """What is beyond its bound, in words."""
        words = [
            f"{name} {value:.6g}, above {bound:g}"
            for name, value, bound, _ in self.figures
            if value > bound
        ]
        if failures := self.outcomes.failures:
            words.append(f"{failures:,} of {len(self.outcomes):,} episodes failed")
        return "; ".join(words)

    @property
    def met(self) -> bool:
        means_hold = all(figure.value <= figure.bound for figure, _ in self._means)
        return means_hold and self.misses <= self.goal.max_misses


def _mean(name: str, values: Floats, bound: float, is_cost: bool) -> tuple[Figure, Floats]:
    return Figure(name, float(values.mean()), bound, is_cost), values - bound


def _ratio(name: str, costs: Floats, rivals: Floats, bound: float) -> tuple[Figure, Floats]:
    """Of the means. The excesses are paired, so the luck of an episode cancels."""
    cost, rival = float(costs.mean()), float(rivals.mean())
    ratio = cost / rival if rival else 1.0 if cost == 0 else math.inf
    return Figure(name, ratio, bound, False), (costs - bound * rivals) * math.copysign(1, rival)
