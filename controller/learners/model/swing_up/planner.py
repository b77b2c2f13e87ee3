"""Tuning the law's integers on an ensemble of the fit: first to balance, and then to swing up."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ....design import AS_BUILT, Budget, Episodes, Gaussian, Trial, Tuned, cross_entropy
from ....interface import Cost, Term
from ....policy import Agent, Outcomes, Policy
from ..._base import Brief
from .diagram import Candidates
from .families import BALANCING, HOMING, SWINGING, Families
from .identification import PendulumFit
from .law import Law
from .normalised import Normalised
from .simulation import MEMBERS, Simulations, ensemble

UP = 0.2  # rad
_BALANCE_SWINGS, _SWING_UP_SWINGS, _HOMING_SWINGS = 4, 4.5, 4
_KNOCKED = 0.3  # of the episodes
_ROOMY = 0.75  # of the way to a limit: from here on it costs

Score = Callable[[Sequence[Agent], int, int], np.ndarray]


class Plan(NamedTuple):
    law: Law
    policy: Policy
    points: tuple[np.ndarray, np.ndarray]  # of the balancing law, and of the swinging one
    steps: int  # that an episode was given
    successes: float  # the fraction of those from rest


class Planner:
    def __init__(self, brief: Brief, fit: PendulumFit, max_delay: int) -> None:
        """Raises LinAlgError."""
        self.machine = Normalised(fit, max_delay)
        self.families = Families(self.machine)
        self._brief, self._fit, self._seed = brief, fit, brief.seed + len(fit.motions)
        self._random = np.random.default_rng([brief.seed, len(fit.motions)])
        self._members = ensemble(fit, self._random)
        self._simulations = Simulations(brief, fit)
        self._candidates = Candidates(Law().diagram(self.machine))

    def plan(self, earlier: Plan | None, effort: float) -> Plan:
        families, machine = self.families, self.machine
        first, second = earlier.points if earlier else (np.zeros(BALANCING), np.zeros(SWINGING))
        steps = machine.steps_in(_BALANCE_SWINGS)
        members, cost = self._starting(self._near_upright()), self._cost(0.0)
        episodes = partial(self._simulations.episodes, members, cost)
        trial = Trial(self._brief.interface, cost, steps, episodes)
        first = self._tuned(
            families.balancing,
            lambda *arguments: trial.scores(*arguments).total,
            Gaussian(first, np.eye(BALANCING)),
            Budget(8, 24, 8, 24),
        )
        swinging = partial(families.swinging, balancing=families.balancing(first[np.newaxis]))
        steps = machine.steps_in(_SWING_UP_SWINGS)
        starts = np.where(
            self._random.random((MEMBERS, 1)) < _KNOCKED, self._knocked(), self._hanging()
        )
        second = self._tuned(
            swinging,
            self._score(starts, 0.0, steps),
            Gaussian(second, (0.4 if earlier else 1.0) * np.eye(SWINGING)),
            Budget(round(30 * effort), 64, 24, 192),
        )
        law = swinging(second[np.newaxis])
        outcomes = self._episodes(self._hanging(), 0.0, steps).run_each(self._agents(law), MEMBERS)
        assert outcomes.settling
        is_up = ~outcomes.failed & (self._radians(outcomes) < UP / 2)
        policy = law.diagram(machine).policy()
        return Plan(law, policy, (first, second), steps, float(is_up.mean()))

    def exploring(self, energy: float, steps: int) -> Law:
        """The first guess of a swing to this energy, as strong as keeps clear of the limits."""
        balancing = self.families.balancing(np.zeros((1, BALANCING)))
        law = self.families.swinging(np.zeros((1, SWINGING)), balancing, energy)
        pumps = law.swing["pump"] * np.geomspace(1, 0.2, 8)
        laws = law._replace(swing={**law.swing, "pump": pumps}, nearness={})
        outcomes = self._episodes(self._hanging(), 0.0, steps).run_each(self._agents(laws), 32)
        assert outcomes.settling
        farthest = outcomes.settling.excursion.reshape(len(pumps), -1).max(axis=1)
        pump = pumps[np.argmin(farthest.clip(_ROOMY))]
        return laws._replace(swing={**law.swing, "pump": pump})

    def homing(self, filters: Law) -> Law:
        family = partial(self.families.homing, filters=filters)
        starts = np.where(
            self._random.random((MEMBERS, 1)) < 0.5, self._knocked(), self._swinging()
        )
        score = self._score(starts, math.pi, self.machine.steps_in(_HOMING_SWINGS))
        gaussian = Gaussian(np.zeros(HOMING), np.eye(HOMING))
        return family(self._tuned(family, score, gaussian, Budget(8, 32, 16, 64))[np.newaxis])

    def _tuned(
        self, family: Callable[[np.ndarray], Law], score: Score, gaussian: Gaussian, budget: Budget
    ) -> np.ndarray:
        def ranked(points: np.ndarray, episodes: int, first: int) -> list[Tuned]:
            scores = score(self._agents(family(points)), episodes, first)
            return [Tuned(points[index], scores[index]) for index in np.argsort(scores)]

        best = cross_entropy(ranked, gaussian, budget, self._seed)
        self.scores = [*getattr(self, "scores", []), round(float(best.score), 3)]
        return best.point

    def _agents(self, law: Law) -> list[Agent]:
        return self._candidates.agents(law.diagram(self.machine))

    def _score(self, starts: np.ndarray, angle: float, steps: int) -> Score:
        """For reaching this angle soon, staying there, and keeping clear of the limits."""
        episodes = self._episodes(starts, angle, steps)

        def score(agents: Sequence[Agent], count: int, first: int) -> np.ndarray:
            outcomes = episodes.run_each(agents, count, first)
            assert outcomes.settling
            near = ((outcomes.settling.excursion - _ROOMY) / (1 - _ROOMY)).clip(0, 1)
            losses = outcomes.settling.cost / math.pi**2 + 0.5 * near**2
            losses += np.tanh(self._radians(outcomes) / UP)
            losses = np.where(outcomes.failed, 3 - 0.5 * outcomes.steps / steps, losses)
            return losses.reshape(len(agents), -1).mean(axis=1)

        return score

    def _episodes(self, starts: np.ndarray, angle: float, steps: int) -> Episodes:
        members, cost = self._starting(starts), self._cost(angle, is_the_tasks=False)
        return self._simulations.episodes(members, cost, AS_BUILT, steps)

    def _radians(self, outcomes: Outcomes) -> np.ndarray:
        """The settled error. That of a cosine is half its square."""
        assert outcomes.settling
        error = outcomes.settling.steady_error
        return error if len(self._fit.coordinates.pole) == 1 else np.sqrt(2 * error)

    def _cost(self, angle: float, is_the_tasks: bool = True) -> Cost:
        """The angle comes first, so that it is what must settle. All have the same terms."""
        coordinates = self._fit.coordinates
        own = coordinates.angle_terms(angle + self._fit.upright)
        for signal, centre, room in zip(
            coordinates.others, coordinates.centres, coordinates.rooms, strict=True
        ):
            own.append(Term(of=signal.name, target=centre, scale=room))
        command = self._brief.interface.command
        own.append(Term(of=command.name, target=command.safe, scale=10 * coordinates.reach))
        given = self._brief.cost.terms
        weights = (1e-9, 1.0) if is_the_tasks and given else (1.0, 1e-9)
        terms = (
            term.model_copy(update={"weight": weight * term.weight})
            for weight, part in zip(weights, (own, given), strict=True)
            for term in part
        )
        return Cost(terms=tuple(terms))

    def _starting(self, starts: np.ndarray) -> np.ndarray:
        """The members, each with a first state that is given in normalised units."""
        states = starts * self.machine.scales + [self._fit.upright, 0, 0, 0]
        return np.column_stack([self._members, states])

    def _drawn(self, angle: float, rate: float, base: float) -> np.ndarray:
        """Uniformly within these sizes. That of the base is a fraction of its room."""
        machine = self.machine
        base *= min(machine.room, 4) * bool(self._fit.base)
        sizes = [angle, rate, *((base, 0) if machine.has_position else (0, base))]
        return self._random.uniform(-1, 1, (MEMBERS, 4)) * sizes

    def _near_upright(self) -> np.ndarray:
        lean = 0.12 * min(self.machine.authority, self.machine.room, 1)
        return self._drawn(lean, lean / 2, 0.3)

    def _hanging(self) -> np.ndarray:
        return self._drawn(0.1, 0.1, 0.3) * self._random.random((MEMBERS, 1)) + [math.pi, 0, 0, 0]

    def _knocked(self) -> np.ndarray:
        return self._drawn(0.3, 1.0, 0.25)

    def _swinging(self) -> np.ndarray:
        return self._drawn(1.5, 1.2, 0.5) + np.array([math.pi, 0, 0, 0])
