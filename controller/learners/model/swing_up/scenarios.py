"""The episodes that a law is tuned on: where they start, and how they are scored."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ....design import AS_BUILT, Drive, Episodes
from ....interface import Cost, Term
from ....policy import Agent, Outcomes, Settling
from ..._base import Brief
from .normalised import Normalised
from .simulation import MEMBERS, Simulations, ensemble

UP = 0.2  # rad
ROOMY = 0.65  # of the way to a limit: from here on it costs
_FEW, _MANY = 32, 256  # episodes
_KNOCKED = 0.3  # of the episodes
# Beside 1 for never settling, and up to 1 for the time that it takes:
_FAILURE, _NEAR_MISS, _CHATTER = 4.0, 1.0, 3.0
_NEGLIGIBLE = 1e-9  # the weight of a term that is only there to keep the loop's shape

Score = Callable[[Sequence[Agent], int, int], np.ndarray]  # of agents, episodes, and the first


class Scenarios:
    def __init__(
        self, brief: Brief, machine: Normalised, random: np.random.Generator, doubt: float = 1.0
    ) -> None:
        self._brief, self._machine, self._fit, self._random = brief, machine, machine.fit, random
        self._members = ensemble(machine.fit, random, doubt)
        self._simulations = Simulations(brief, machine.fit)

    def balancing(self) -> tuple[Cost, Callable[[Drive, int], Episodes]]:
        machine, cost = self._machine, self._cost(0.0, is_the_tasks=True)
        lean = 0.12 * min(machine.authority, machine.room, 1)
        members = self._starting(self._drawn(lean, lean / 2, 0.3))
        return cost, partial(self._simulations.episodes, members, cost)

    def swinging_up(self, steps: int) -> Score:
        return self._score(self._mixed(self._knocked(), self._hanging(), _KNOCKED), 0.0, steps)

    def homing(self, steps: int) -> Score:
        swinging = self._drawn(1.5, 1.2, 0.5) + np.array([math.pi, 0, 0, 0])
        return self._score(self._mixed(self._knocked(), swinging, 0.5), math.pi, steps)

    def successes(self, agents: Sequence[Agent], steps: int) -> float:
        """The fraction of the episodes from rest that end upright."""
        outcomes = self._episodes(self._hanging(), 0.0, steps).run_each(agents, _MANY)
        return float((~outcomes.failed & (self._error(outcomes) < UP / 2)).mean())

    def excursions(self, agents: Sequence[Agent], steps: int) -> np.ndarray:
        """How near each comes to a limit from rest, at worst. 1 is at one."""
        outcomes = self._episodes(self._hanging(), 0.0, steps).run_each(agents, _FEW)
        return _settling(outcomes).excursion.reshape(len(agents), -1).max(axis=1)

    def _score(self, starts: np.ndarray, angle: float, steps: int) -> Score:
        """For reaching this angle soon, staying there, and keeping clear of the limits."""
        episodes = self._episodes(starts, angle, steps)

        def score(agents: Sequence[Agent], count: int, first: int) -> np.ndarray:
            outcomes = episodes.run_each(agents, count, first)
            near = ((_settling(outcomes).excursion - ROOMY) / (1 - ROOMY)).clip(0, 1)
            losses = _settling(outcomes).cost / math.pi**2 + _NEAR_MISS * near**2
            losses += np.tanh(self._error(outcomes) / UP) + _CHATTER * _settling(outcomes).chatter
            losses = np.where(outcomes.failed, _FAILURE - outcomes.steps / steps / 2, losses)
            return losses.reshape(len(agents), -1).mean(axis=1)

        return score

    def _episodes(self, starts: np.ndarray, angle: float, steps: int) -> Episodes:
        members, cost = self._starting(starts), self._cost(angle, is_the_tasks=False)
        return self._simulations.episodes(members, cost, AS_BUILT, steps)

    def _error(self, outcomes: Outcomes) -> np.ndarray:
        """The settled one, in radians. That of a cosine is half its square."""
        error = _settling(outcomes).steady_error
        return error if len(self._fit.coordinates.pole) == 1 else np.sqrt(2 * error)

    def _cost(self, angle: float, is_the_tasks: bool) -> Cost:
        """The pole comes first, so that it is what must settle."""
        coordinates, command = self._fit.coordinates, self._brief.interface.command
        own = coordinates.angle_terms(angle + self._fit.upright)
        others = zip(coordinates.others, coordinates.centres, coordinates.rooms, strict=True)
        own += [Term(of=signal.name, target=centre, scale=room) for signal, centre, room in others]
        own.append(Term(of=command.name, target=command.safe, scale=10 * coordinates.reach))
        given = self._brief.cost.terms
        weights = (_NEGLIGIBLE, 1.0) if is_the_tasks and given else (1.0, _NEGLIGIBLE)
        terms = (
            term.model_copy(update={"weight": weight * term.weight})
            for weight, part in zip(weights, (own, given), strict=True)
            for term in part
        )
        return Cost(terms=tuple(terms))

    def _starting(self, starts: np.ndarray) -> np.ndarray:
        """The members, each with a first state that is given in normalised units."""
        states = starts * self._machine.scales + [self._fit.upright, 0, 0, 0]
        return np.column_stack([self._members, states])

    def _drawn(self, angle: float, rate: float, base: float) -> np.ndarray:
        """Uniformly within these sizes. That of the base is a fraction of its room."""
        base *= min(self._machine.room, 4) * bool(self._fit.base)
        sizes = [angle, rate, *((base, 0) if self._machine.has_position else (0, base))]
        return self._random.uniform(-1, 1, (MEMBERS, len(sizes))) * sizes

    def _mixed(self, some: np.ndarray, others: np.ndarray, fraction: float) -> np.ndarray:
        return np.where(self._random.random((MEMBERS, 1)) < fraction, some, others)

    def _hanging(self) -> np.ndarray:
        """From dead still, to as still as homing leaves it."""
        starts = self._drawn(0.12, 0.12, 0.35)
        starts[:, :2] *= self._random.random((MEMBERS, 1))
        return starts + np.array([math.pi, 0, 0, 0])

    def _knocked(self) -> np.ndarray:
        return self._drawn(0.3, 1.5, 0.25)


def _settling(outcomes: Outcomes) -> Settling:
    assert outcomes.settling  # since every simulation here has a drive
    return outcomes.settling
