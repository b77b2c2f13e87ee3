"""The cross-entropy method, over a policy's tables or over corrections to a given policy.

Each generation draws candidates from a Gaussian, runs them all on the same episodes, and moves the
Gaussian towards the best. Candidates are frozen policies, so what is tuned is what is shipped.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...interface import Interface, mirror_signs
from ...policy import Frozen, History, Outcomes, Policy, Trace, frozen_agent
from ...support import Count, Flag, InputError, Interval, NonNegative, Positive, Share
from .._base import Brief, Drive, Learner, Round, Verdict
from .._grid import GroupedSettings
from .corrections import Corrections
from .output import output_for
from .shapes import Shapes
from .space import Space
from .tables import Tables

_ELITE_FRACTION = 0.25
_WARM_SPREAD = 0.3  # against 1 from nothing
# In turn: wide ones find all-or-nothing commands, and narrow ones fine commands.
_START_SPREADS = (1.0, 4.0, 0.25)
_DRIVES = Drive(gain=0.7), Drive(gain=2.0), Drive(is_late=True)  # the margins that corrections keep
_MARGIN_WEIGHT = 0.2
_TABLE_KEYS = {"inputs", "grid", "tables", "monotonic", "shapes", "switches", "curve"}


class SearchSettings(GroupedSettings):
    generations: Annotated[Count, Field(ge=4)] = 48
    candidates: Annotated[Count, Field(ge=8, le=4096, multiple_of=2)] = 32
    episodes: Annotated[Count, Field(le=10**5)] = 12
    duration_s: Positive | None = None
    renewal: Annotated[Share, Field(gt=0)] = 0.25  # of the covariance, in each generation
    travel_weight: NonNegative = 0.0
    settled_weight: NonNegative = 0.0
    reversal_weight: NonNegative = 0.0
    monotonic: Flag = True
    mirror: Flag = True
    shapes: Literal["lines", "free"] = "lines"
    switches: Flag = False
    curve: Interval | None = None
    starts: Annotated[Count, Field(le=1000)] = 1
    corrections: Flag | None = None

    @property
    def keys_of_tables(self) -> list[str]:
        """Those that were given, and that only a search for whole tables has a use for."""
        return sorted(self.model_fields_set & _TABLE_KEYS)

    @model_validator(mode="after")
    def _check_corrections(self) -> Self:
        if self.corrections and self.keys_of_tables:
            raise InputError(
                f"corrections choose their own tables; remove {self.keys_of_tables[0]}"
            )
        return self


class Search(Learner):
    Settings = SearchSettings
    needs_inputs = True

    @classmethod
    def improves_a_policy(cls, interface: Interface, settings: SearchSettings) -> bool | None:
        if settings.corrections is not None:
            return settings.corrections
        has_levels = any(command.levels for command in interface.commands)
        return False if interface.inputs or has_levels or settings.keys_of_tables else None

    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        self._brief, self._settings = brief, settings
        self._space = _space_for(brief, settings)
        count = self._space.weight_count
        self._mean, self._covariance = np.zeros(count), np.eye(count)
        self._late_means = np.zeros(count)  # their sum
        self._generation = 0
        policy = self._space.policy(self._mean)
        self._visited = np.zeros(policy.row_count, bool)
        agent = frozen_agent(policy, count_visits=True)
        self._agents = [agent.copy() for _ in range(settings.candidates)]
        frozen = [Frozen.at(agent.memory) for agent in self._agents]
        self._values = [[table.values for table in item.program.tables] for item in frozen]
        self._visits = [item.visits for item in frozen]
        if brief.start:
            self._agents.append(agent)  # uncorrected, to compare the margins with
        self._steps = np.zeros((settings.candidates, count))
        self.max_episodes = 4 * settings.generations * settings.candidates * settings.episodes
        self.max_episodes = settings.starts * self.max_episodes + 20_000  # more for checks
        self.max_failures = self.max_episodes

    def next_round(self) -> Round:
        settings = self._settings
        if settings.starts > 1 and self._generation and not self._age:
            start = self._generation // settings.generations
            self._mean = np.zeros_like(self._mean)
            self._covariance = _START_SPREADS[start % len(_START_SPREADS)] ** 2 * np.eye(
                len(self._mean)
            )
        rng = np.random.default_rng([self._brief.seed, self._generation])
        spread = np.linalg.cholesky(self._covariance + 1e-12 * np.eye(len(self._mean)))
        half = rng.standard_normal((settings.candidates // 2, len(self._mean))) @ spread.T
        self._steps = np.concatenate([half, -half])  # in pairs, which cancels much of the noise
        drawn = self._space.values(self._mean + self._steps)
        for candidate, tables in enumerate(self._values):
            for table, values in zip(tables[-len(drawn) :], drawn, strict=True):
                table[:] = values[candidate]
        # Early differences are large, and show in few episodes.
        progress = min(self._age / settings.generations, 1.0)
        episodes = max(round(settings.episodes * 4 ** (progress - 1)), 1)
        return Round(
            self._agents, episodes, settings.duration_s, _DRIVES if self._brief.start else ()
        )

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        ranks = self._ranks(outcomes)
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        elite = self._steps[order[: round(_ELITE_FRACTION * len(order))]]
        # About the old mean, so that the Gaussian stretches along a slope and does not stall on it.
        self._covariance += self._settings.renewal * (
            elite.T @ elite / len(elite) - self._covariance
        )
        self._mean += elite.mean(axis=0)
        self._visited |= np.any(self._visits, axis=0)

        settings = self._settings
        late, left = settings.generations // 4, settings.generations - self._age - 1
        self._generation += 1
        if self._brief.cost.terms and ranks[order[len(elite) - 1]] == (0, 0.0):
            self._late_means = late * self._mean  # the elite have no cost, so nothing beats them
            return Verdict.FINISHED
        if left % late == late - 1:
            self._late_means[:] = 0
        self._late_means += self._mean
        if left > 0 or left % late:
            return Verdict.PRACTISE
        if settings.starts > 1:
            is_last = self._generation % (settings.starts * settings.generations) == 0
            return Verdict.FINISHED if is_last else Verdict.CANDIDATE
        # If this policy misses a goal, the search needs room to leave it.
        self._covariance += _WARM_SPREAD**2 * np.eye(len(self._mean))
        return Verdict.FINISHED

    def score(self, outcomes: Outcomes) -> float:
        settings = self._settings
        parts = (
            (1.0, outcomes.cost),
            (settings.travel_weight, outcomes.travel),
            (settings.settled_weight, outcomes.settled_cost),
            (settings.reversal_weight, np.square(outcomes.reversals)),
        )
        return float(sum(weight * (part.sum() / len(part)) for weight, part in parts if weight))

    def warm_start(self, traces: Sequence[Trace]) -> None:
        self._mean = self._space.fitted(traces)
        self._covariance *= _WARM_SPREAD**2

    def freeze(self) -> Policy:
        """The average of the last quarter's means, which is steadier than the last one."""
        average = self._late_means / (self._settings.generations // 4)
        return self._space.policy(average).with_record(
            history=History(visited=self._visited.copy())
        )

    def snapshot(self) -> dict[str, np.ndarray]:
        return {
            "mean": self._mean,
            "covariance": self._covariance,
            "late_means": self._late_means,
            "visited": self._visited,
            "generation": np.array(self._generation),
        }

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        self._mean, self._covariance = snapshot["mean"].copy(), snapshot["covariance"].copy()
        self._late_means, self._visited = snapshot["late_means"].copy(), snapshot["visited"].copy()
        self._generation = int(snapshot["generation"])

    @property
    def _age(self) -> int:
        """Generations since the last start."""
        settings = self._settings
        return self._generation % settings.generations if settings.starts > 1 else self._generation

    def _ranks(self, outcomes: Sequence[Outcomes]) -> list[tuple[int, float]]:
        """Of each candidate: the steps that it lost to failures, then its score."""
        if not self._brief.start:
            return [(self._steps_lost(result), self.score(result)) for result in outcomes]
        # A row for each agent, and a column for each drive.
        *candidates, uncorrected = (
            outcomes[at :: len(self._agents)] for at in range(len(self._agents))
        )
        return [self._rank_beside(cases, uncorrected) for cases in candidates]

    def _rank_beside(
        self, ours: Sequence[Outcomes], theirs: Sequence[Outcomes]
    ) -> tuple[int, float]:
        """A correction pays for what it loses of the policy's calm and of its margins."""
        lost, loss = (
            self._steps_lost(ours[0]),
            _excess(ours[0].mean_travels, theirs[0].mean_travels),
        )
        for our, their in zip(ours[1:], theirs[1:], strict=True):
            lost += max(self._steps_lost(our) - self._steps_lost(their), 0)
            loss += _excess(our.mean_travels, their.mean_travels)
            loss += _excess(our.cost.mean(), their.cost.mean())
        return lost, self.score(ours[0]) + _MARGIN_WEIGHT * loss * abs(self.score(theirs[0]))

    def _steps_lost(self, outcomes: Outcomes) -> int:
        return int((self._brief.episode_steps + 1 - outcomes.steps)[outcomes.failed].sum())


def _space_for(brief: Brief, settings: SearchSettings) -> Space:
    interface = brief.interface
    signs = mirror_signs(interface, brief.mirror if settings.mirror else ())
    if brief.start:
        return Corrections(brief.start.policy, brief.cost, brief.start.traces, signs)
    grid, is_free, shapes = settings.divisions(interface), settings.shapes == "free", []
    for command in interface.commands:
        output = output_for(command, settings.switches, settings.curve)
        shapes.append(Shapes(interface, command, grid, settings.tables, signs, output, is_free))
    return Tables(interface, shapes, settings.monotonic)


def _excess(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The mean logarithm of the ratios, where a ratio below 1 counts as 1."""
    ours, theirs = np.maximum(ours, 1e-9), np.maximum(theirs, 1e-9)
    return float(np.log(np.maximum(ours / theirs, 1)).mean())


LEARNER = Search
