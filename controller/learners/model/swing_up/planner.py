"""Tuning the law's integers on an ensemble of the fit: first to balance, and then to swing up."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ....design import Budget, Gaussian, Trial, Tuned, cross_entropy
from ....policy import Agent, Policy
from ..._base import Brief
from .diagram import Candidates
from .families import BALANCING, HOMING, SWINGING, Families
from .fit import PendulumFit
from .law import Law
from .normalised import Normalised
from .scenarios import ROOMY, Scenarios, Score

_BALANCE_SWINGS, _SWING_UP_SWINGS, _HOMING_SWINGS = 4, 9, 4  # the episodes' lengths
_IN_TIME = 0.56  # of the task's episode: so the pole is up before half of that
# With fewer successes than the first, the machine has nothing to spare for margins; and with fewer
# than the second, it needs longer episodes.
_HARD, _TOO_SHORT, _LESS_DOUBT = 0.85, 0.3, 0.25
_STEPS = 10_000  # for each candidate, in a generation
_BALANCE, _HOME = Budget(20, 32, 10, 32), Budget(8, 32, 16, 64)
_START, _STARTS, _FINISH = Budget(8, 48, 0, 0), 3, Budget(32, 64, 0, 0)
_WEIGHT_DECAY = 0.001  # keeps the search near laws that are sound on other machines too

Family = Callable[[np.ndarray], Law]


class Plan(NamedTuple):
    law: Law
    policy: Policy
    points: tuple[np.ndarray, np.ndarray]  # of the balancing law, and of the swinging one
    steps: int  # that an episode was given
    successes: float  # the fraction of those from rest
    is_slow: bool  # it needed longer episodes than usual


class Planner:
    def __init__(self, brief: Brief, fit: PendulumFit, max_delay: int) -> None:
        """Raises LinAlgError."""
        self.machine = Normalised(fit, max_delay)
        self.families = Families(self.machine)
        self._brief, self._random = brief, np.random.default_rng([brief.seed, len(fit.motions)])
        self._scenarios = Scenarios(brief, self.machine, self._random)
        self._candidates = Candidates(Law().diagram(self.machine))

    def plan(self, earlier: Plan | None, effort: int) -> Plan:
        """An earlier plan is one of the starts. `effort` multiplies the episodes."""
        machine, longest = self.machine, self._brief.episode_steps
        first = self._tuned_balance(earlier.points[0] if earlier else np.zeros(BALANCING))
        family = partial(self.families.swinging, balancing=self.families.balancing(first[None]))
        steps = min(machine.fit.steps_in(_SWING_UP_SWINGS), round(_IN_TIME * longest))
        steps = usual = max(steps, min(machine.fit.steps_in(_BALANCE_SWINGS), longest))
        second, scenarios = earlier.points[1] if earlier else None, self._scenarios
        while True:
            second = self._tuned_swing(family, scenarios, second, steps, effort)
            law = family(second[np.newaxis])
            successes = scenarios.successes(self._agents(law), steps)
            if scenarios is self._scenarios and successes < _HARD:
                scenarios = Scenarios(self._brief, machine, self._random, _LESS_DOUBT)
            elif successes < _TOO_SHORT and steps < min(longest, _STEPS):
                steps = min(3 * steps, longest)
            else:
                policy = law.diagram(machine).policy()
                return Plan(law, policy, (first, second), steps, successes, steps > usual)

    def exploring(self, energy: float, steps: int) -> Law:
        """The first guess of a swing to this energy, as strong as keeps clear of the limits."""
        points = np.zeros((8, SWINGING))
        points[:, 0] = np.linspace(0, -6, len(points))
        balancing = self.families.balancing(np.zeros((1, BALANCING)))
        family = partial(self.families.swinging, balancing=balancing, energy=energy)
        farthest = self._scenarios.excursions(self._agents(family(points)), steps)
        return family(points[[np.argmin(farthest.clip(ROOMY))]])._replace(nearness={})

    def homing(self, filters: Law) -> Law:
        family = partial(self.families.homing, filters=filters)
        score = self._scenarios.homing(self.machine.fit.steps_in(_HOMING_SWINGS))
        gaussian = Gaussian(np.zeros(HOMING), np.eye(HOMING))
        return family(self._tuned(family, score, gaussian, _HOME).point[np.newaxis])

    def _tuned_balance(self, start: np.ndarray) -> np.ndarray:
        """For the task's cost, with the margins that every linear design must hold."""
        cost, episodes = self._scenarios.balancing()
        steps = self.machine.fit.steps_in(_BALANCE_SWINGS)
        trial = Trial(self._brief.interface, cost, steps, episodes)

        def score(agents: Sequence[Agent], count: int, first: int) -> np.ndarray:
            return trial.scores(agents, count, first).total

        gaussian = Gaussian(start.copy(), np.eye(BALANCING))
        return self._tuned(self.families.balancing, score, gaussian, _BALANCE).point

    def _tuned_swing(
        self,
        family: Family,
        scenarios: Scenarios,
        earlier: np.ndarray | None,
        steps: int,
        effort: int,
    ) -> np.ndarray:
        """Each number of swings is an optimum of its own, so the best of several starts goes on."""
        score, count = scenarios.swinging_up(steps), max(effort * _STEPS // steps, 4)
        gaussians = [Gaussian(np.zeros(SWINGING), np.eye(SWINGING)) for _ in range(_STARTS)]
        if earlier is not None:
            gaussians[0] = Gaussian(earlier.copy(), 0.3 * np.eye(SWINGING))
        start = _START._replace(episodes=count // 2, final_episodes=2 * count)
        points = np.array([self._tuned(family, score, item, start).point for item in gaussians])
        best = np.argmin(score(self._agents(family(points)), 16 * count, 0))
        gaussians[best].mean[:] = points[best]
        finish = _FINISH._replace(episodes=2 * count, final_episodes=16 * count)
        return self._tuned(family, score, gaussians[best], finish).point

    def _tuned(self, family: Family, score: Score, gaussian: Gaussian, budget: Budget) -> Tuned:
        def ranked(points: np.ndarray, episodes: int, first: int) -> list[Tuned]:
            scores = score(self._agents(family(points)), episodes, first)
            scores += _WEIGHT_DECAY * np.square(points).sum(axis=1)
            return [Tuned(points[index], scores[index]) for index in np.argsort(scores)]

        return cross_entropy(ranked, gaussian, budget, int(self._random.integers(2**20)))

    def _agents(self, law: Law) -> list[Agent]:
        return self._candidates.agents(law.diagram(self.machine))
