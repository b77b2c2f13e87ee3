"""What counts as learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ...controller import InputError, Interface
from ...controller.interface import Cost, FreeAngle, Unit
from ...controller.jit import Floats
from ...controller.policy import Outcomes
from ...controller.support import Count, Model, Name, NonNegative, Number, Positive, Whole, unknown

MAX_EPISODES = 10**7
Tally = Annotated[Whole, Field(ge=0, lt=2**62)]

_UPRIGHT_TURNS = 0.2 / math.tau
_HELD_FRACTION = 0.25  # of an episode, so that a slow machine has time to get there


class Settles(Model):
    """|of - minus - target| is at most `within`, throughout an episode's last `for_s`."""

    of: Name
    minus: Name | None = None
    target: Number | None = None  # without either, both are those of the cost's term for `of`
    within: Positive
    for_s: Positive
    unit: Unit | None = None  # the signal's

    @classmethod
    def upright(cls, angle: FreeAngle, duration_s: float) -> Self:
        """The least that shows a pole to be balanced, in episodes of this length."""
        signal, target = angle
        within = float(f"{_UPRIGHT_TURNS * (signal.wrap or 0):.3g}")
        return cls(of=signal.name, target=target, within=within, for_s=_HELD_FRACTION * duration_s)

    def completed(self, interface: Interface, cost: Cost) -> Self:
        """With its target and unit. Raises InputError."""
        units = {signal.name: signal.unit for signal in interface.signals}
        if self.of not in units:
            raise unknown("signal", self.of, units)
        if self.unit not in (None, units[self.of]):
            raise InputError(f"{self.of} is in {units[self.of]!r}, not {self.unit!r}")
        aims = {(it.minus, it.target) for it in cost.terms if it.of == self.of and it.weight}
        if self.minus is not None or self.target is not None:
            aims = {(self.minus, self.target or 0.0)}
        if len(aims) != 1:
            raise InputError(f"give a target, as the cost has no single one for {self.of}")
        ((minus, target),) = aims
        return self.model_copy(update={"minus": minus, "target": target, "unit": units[self.of]})

    def cost(self, period_s: float) -> Cost:
        """The size of the error alone, so that an episode's settled cost is its largest."""
        term = {"of": self.of, "minus": self.minus, "target": self.target, "power": 1}
        # One more sample, so that both ends of the time count.
        return Cost.parse({"terms": [term], "settled_for_s": self.for_s + period_s})


class Goal(Model):
    """Fresh episodes must run their full time, within the bounds given."""

    name: Annotated[str, Field(max_length=80)] = "no failure"
    episodes: Annotated[Count, Field(le=MAX_EPISODES)]
    plant: dict[str, Any] = {}
    # Bounds on each episode, and how many episodes may miss them.
    settles: Settles | None = None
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
        """Each max_NAME that is given, where NAME is a figure that Outcomes has for an episode.

        They hold for episodes that are run with `Task.cost_for` this goal.
        """
        bounds = {
            field.name: getattr(self, f"max_{field.name}", None) for field in fields(Outcomes)
        }
        bounds |= {"settled_cost": self.settles.within} if self.settles else {}
        return {name: bound for name, bound in bounds.items() if bound is not None}

    @property
    def has_bounds(self) -> bool:
        return bool(self.episode_bounds or self.max_means or self._bounds_the_cost)

    @property
    def _bounds_the_cost(self) -> bool:
        means = self.max_mean_cost, self.max_cost_ratio, self.max_idle_ratio
        return {self.max_cost, self.max_settled_cost, *means} != {None}

    def completed(self, interface: Interface, cost: Cost) -> Self:
        """See `Settles.completed`."""
        settles = self.settles and self.settles.completed(interface, cost)
        return self.model_copy(update={"settles": settles})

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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.settles and self._bounds_the_cost:
            raise InputError("a goal with `settles` cannot bound the cost too; make it two goals")
        return self


def default_goals(unstable: Sequence[FreeAngle], duration_s: float) -> list[Goal]:
    """A pole that swings or spins costs less than one that hangs, so its cost proves nothing."""
    goals = [
        Goal(
            name=f"{angle.signal.name:.50} settles at its target",
            episodes=100,
            max_misses=2,
            settles=Settles.upright(angle, duration_s),
        )
        for angle in unstable
    ]
    return goals or [Goal(name="better than doing nothing", episodes=100, max_idle_ratio=0.9)]


class Figure(NamedTuple):
    name: str
    value: float
    bound: float
    unit: str | None  # None for the cost's


@dataclass(frozen=True)
class GoalResult:
    goal: Goal
    outcomes: Outcomes
    baseline: Outcomes | None = None  # of the same episodes, if the goal has a max_cost_ratio
    idle: Outcomes | None = None  # likewise, for a max_idle_ratio

    @property
    def figures(self) -> list[Figure]:
        """Each that the goal bounds: the worst episode's, then the means."""
        figures, settles = [], self.goal.settles
        for name, bound in self.goal.episode_bounds.items():
            worst, words = float(getattr(self.outcomes, name).max()), name.replace("_", " ")
            unit = None if name.endswith("cost") else ""
            if settles and name == "settled_cost":
                words, unit = f"error of {settles.of} in the last {settles.for_s:g} s", settles.unit
            figures.append(Figure(f"worst {words}", worst, bound, unit))
        return [*figures, *(figure for figure, _ in self._means)]

    @property
    def _means(self) -> list[tuple[Figure, Floats]]:
        goal, cost, means = self.goal, self.outcomes.cost, []
        if goal.max_mean_cost is not None:
            means.append(_mean("mean cost", cost, goal.max_mean_cost, unit=None))
        if self.baseline is not None and goal.max_cost_ratio is not None:
            name = "cost over the baseline's"
            means.append(_ratio(name, cost, self.baseline.cost, goal.max_cost_ratio))
        if self.idle is not None and goal.max_idle_ratio is not None and not self.idle.failed.all():
            # A failed episode is costed only up to its failure.
            ours, idle = (np.where(self.idle.failed, 0, it) for it in (cost, self.idle.cost))
            means.append(_ratio("cost over that of doing nothing", ours, idle, goal.max_idle_ratio))
        for name, bound in goal.max_means.items():
            means.append(_mean(f"mean {name}", self.outcomes.tallies[name], bound, unit=""))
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
            f"{name} {value:.6g} {unit or ''}".rstrip() + f", above {bound:g}"
            for name, value, bound, unit in self.figures
            if value > bound
        ]
        if failures := self.outcomes.failures:
            words.append(f"{failures:,} of {len(self.outcomes):,} episodes failed")
        return "; ".join(words)

    @property
    def met(self) -> bool:
        means_hold = all(figure.value <= figure.bound for figure, _ in self._means)
        return means_hold and self.misses <= self.goal.max_misses


def _mean(name: str, values: Floats, bound: float, unit: str | None) -> tuple[Figure, Floats]:
    return Figure(name, float(values.mean()), bound, unit), values - bound


def _ratio(name: str, costs: Floats, rivals: Floats, bound: float) -> tuple[Figure, Floats]:
    """Of the means. The excesses are paired, so the luck of an episode cancels."""
    cost, rival = float(costs.mean()), float(rivals.mean())
    ratio = cost / rival if rival else 1.0 if cost == 0 else math.inf
    return Figure(name, ratio, bound, ""), (costs - bound * rivals) * math.copysign(1, rival)
