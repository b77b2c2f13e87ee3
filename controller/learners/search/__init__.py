"""Cross-entropy search over a policy's tables.

Each generation draws candidates from a Gaussian, runs them all on the same episodes, and moves the
Gaussian towards the best. Candidates are frozen policies, so what is tuned is what is shipped.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from ...agent import Frozen, frozen_agent
from ...errors import InputError
from ...grid import GridSettings
from ...learner import Brief, Learner, Round, Verdict
from ...mirror import mirror_signs
from ...outcomes import Outcomes, Trace
from ...policy import History, Policy
from ...replay import counts_of, read_at
from ...schema import Count, Flag, Name, NonNegative
from .shapes import Shapes

_ELITE_SHARE = 0.25
_RENEWAL = 0.25  # the share of the covariance that each generation replaces
_WARM_SPREAD = 0.3  # against 1 from nothing


class SearchSettings(GridSettings):
    tables: tuple[Annotated[tuple[Name, ...], Field(min_length=1, max_length=4)], ...] = ()
    generations: Annotated[Count, Field(ge=4)] = 48
    candidates: Annotated[Count, Field(ge=8, le=4096, multiple_of=2)] = 32
    episodes: Annotated[Count, Field(le=10**5)] = 12
    travel_weight: NonNegative = 0.0
    settled_weight: NonNegative = 0.0
    reversal_weight: NonNegative = 0.0
    monotonic: Flag = True
    mirror: Flag = True


class Search(Learner):
    Settings = SearchSettings

    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        self._brief, self._settings = brief, settings
        signs = mirror_signs(brief.interface, brief.mirror if settings.mirror else ())
        self._shapes = Shapes(
            brief.interface, settings.divisions(brief.interface), settings.tables, signs
        )
        count = self._shapes.weight_count
        if count == 0:
            raise InputError("with a mirror, a table needs an input that changes sign")
        self._mean, self._covariance = np.zeros(count), np.eye(count)
        self._late_means = np.zeros(count)  # their sum
        self._generation = 0
        policy = self._shapes.policy(self._mean, settings.monotonic)
        self._visited = np.zeros(policy.row_count, bool)
        self._agents = [frozen_agent(policy, count_visits=True) for _ in range(settings.candidates)]
        self._tables = [Frozen.at(agent.memory).program.tables for agent in self._agents]
        self._steps = np.zeros((settings.candidates, count))
        self.max_episodes = 4 * settings.generations * settings.candidates * settings.episodes
        self.max_episodes += 20_000  # for checks
        self.max_failures = self.max_episodes

    def next_round(self) -> Round:
        settings = self._settings
        rng = np.random.default_rng([self._brief.seed, self._generation])
        spread = np.linalg.cholesky(self._covariance + 1e-12 * np.eye(len(self._mean)))
        half = rng.standard_normal((settings.candidates // 2, len(self._mean))) @ spread.T
        self._steps = np.concatenate([half, -half])  # in pairs, which cancels much of the noise
        for tables, step in zip(self._tables, self._steps, strict=True):
            drawn = self._shapes.values(self._mean + step, settings.monotonic)
            for table, values in zip(tables, drawn, strict=True):
                table.values[:] = values
        # Early differences are large, and show in few episodes.
        progress = min(self._generation / settings.generations, 1.0)
        return Round(self._agents, max(round(settings.episodes * 4 ** (progress - 1)), 1))

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        ranks = [(self._steps_lost(result), self.score(result)) for result in outcomes]
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        elite = self._steps[order[: round(_ELITE_SHARE * len(order))]]
        # About the old mean, so that the Gaussian stretches along a slope and does not stall on it.
        self._covariance += _RENEWAL * (elite.T @ elite / len(elite) - self._covariance)
        self._mean += elite.mean(axis=0)
        for agent in self._agents:
            self._visited |= Frozen.at(agent.memory).visits > 0

        self._generation += 1
        late, left = self._settings.generations // 4, self._settings.generations - self._generation
        if left % late == late - 1:
            self._late_means[:] = 0
        self._late_means += self._mean
        if left > 0 or left % late:
            return Verdict.PRACTISE
        # If this policy misses a goal, the search needs room to leave it.
        self._covariance += _WARM_SPREAD**2 * np.eye(len(self._mean))
        return Verdict.FINISHED

    def score(self, outcomes: Outcomes) -> float:
        settings = self._settings
        return float(
            outcomes.cost.mean()
            + settings.travel_weight * outcomes.travel.mean()
            + settings.settled_weight * outcomes.settled_cost.mean()
            + settings.reversal_weight * np.square(outcomes.reversals).mean()
        )

    def warm_start(self, traces: Sequence[Trace]) -> None:
        """Fit the tables to the teacher's commands, where those were not saturated."""
        interface, count = self._brief.interface, len(self._mean)
        counts = np.concatenate([counts_of(interface, trace) for trace in traces])
        commands = np.concatenate([trace.commands for trace in traces])
        low, high = np.array(interface.command.span, np.float32)
        is_free = (low < commands) & (commands < high)
        if is_free.mean() > 0.5:
            counts, commands = counts[is_free], commands[is_free]
        neutral, *moved = (
            read_at(self._shapes.policy(weights, monotonic=False), counts)[0]
            for weights in (np.zeros(count), *np.eye(count))
        )
        effects = (np.array(moved) - neutral).T
        ridge = len(commands) * (0.01 * (high - low)) ** 2 * np.eye(count)
        self._mean = np.linalg.solve(effects.T @ effects + ridge, effects.T @ (commands - neutral))
        self._covariance *= _WARM_SPREAD**2

    def freeze(self) -> Policy:
        """The average of the last quarter's means, which is steadier than the last one."""
        average = self._late_means / (self._settings.generations // 4)
        policy = self._shapes.policy(average, self._settings.monotonic)
        return policy.with_record(history=History(visited=self._visited.copy()))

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

    def _steps_lost(self, outcomes: Outcomes) -> int:
        return int((self._brief.episode_steps + 1 - outcomes.steps)[outcomes.failed].sum())


LEARNER = Search
