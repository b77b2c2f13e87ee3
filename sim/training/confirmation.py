"""A sequential test that a policy which met a goal once will meet it on other seeds too.

It runs further episodes until the predictive probability that a fresh evaluation misses is small.
For k misses in N episodes, those of the next n are beta-binomial (n, k + 1/2, N - k + 1/2), by
Jeffreys's prior. A mean of the next n is Student's t about ours, with variance s^2 (1/n + 1/N).
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ..task import Goal, GoalResult

RISK = 0.025  # that a fresh evaluation misses, for each of a goal's bounds
MOST_REPEATS = 20  # of the goal's episodes: so many without a miss bring the risk below that
_LEAST_REPEATS = 4
_MOST_PENALTY = 4  # times the longest test; luck has next to no part in one so long


class Confirmation:
    """Call `add` with the result that met the goal, and again while `wanted` is not 0.

    It takes at most `affordable` episodes, or four times the goal's. If even a spotless record of
    that length leaves more than RISK, that is the risk which it accepts.

    Among many policies, one passes by luck. So it also lasts `penalty` episodes longer: as long as
    all the checks that missed. For policies that miss alike, that about halves each one's chance.
    """

    def __init__(self, goal: Goal, can_fail: bool, affordable: int, penalty: int) -> None:
        self.episodes = 0
        self.doubt = ""  # why it is not confirmed, once that is decided
        self._goal, self._can_miss = goal, can_fail or bool(goal.episode_bounds)
        repeats = min(max(affordable // goal.episodes, _LEAST_REPEATS), MOST_REPEATS)
        longest = repeats * goal.episodes
        self._risk = max(RISK, risk_of_misses(goal, 0, longest))
        self._penalty = min(penalty, _MOST_PENALTY * longest)
        self._fewest = min(max(goal.episodes, MOST_REPEATS), longest) + self._penalty
        self._most = longest + self._penalty
        self._misses = self._next_look = 0
        self._means: dict[str, _Mean] = {}

    def add(self, result: GoalResult) -> None:
        repeat = (self.episodes + np.arange(len(result.outcomes))) // self._goal.episodes
        for name, excess in result.excesses.items():
            mean = self._means.setdefault(name, _Mean(self._goal.episodes, self._most))
            mean.add(excess, repeat)
        self.episodes += len(result.outcomes)
        self._misses += result.misses
        if self._misses and self._are_misses_too_many:
            self.doubt = f"{self._misses:,} of {self.episodes:,} episodes missed"
        elif self.episodes >= self._next_look:
            self._look()

    @property
    def wanted(self) -> int:
        """Episodes until the next look; 0 once it is decided."""
        return 0 if self.doubt else max(self._next_look - self.episodes, 0)

    def _look(self) -> None:
        """Each look is a chance for luck, so the episodes double between them."""
        for name, mean in self._means.items():
            if mean.risk(is_hopeful=self.episodes < self._most) > RISK:
                self.doubt = f"its {name} is too near the bound, in {self.episodes:,} episodes"
        if self.episodes < self._fewest or not self._is_confirmed:
            self._next_look = min(2 * self.episodes, self._most)

    @property
    def _are_misses_too_many(self) -> bool:
        """Even if no more come; or even at the lowest rate that they allow (Clopper-Pearson)."""
        goal, misses = self._goal, self._misses
        rate = scipy.special.betaincinv(misses, self.episodes - misses + 1, RISK)
        least = scipy.special.bdtrc(min(goal.max_misses, goal.episodes), goal.episodes, rate)
        return max(least, risk_of_misses(goal, misses, self._most)) > self._risk

    @property
    def _is_confirmed(self) -> bool:
        episodes = self.episodes - (0 if self._misses else self._penalty)
        can_miss = self._can_miss or self._misses
        if can_miss and risk_of_misses(self._goal, self._misses, episodes) > self._risk:
            return False
        return all(mean.risk() <= RISK for mean in self._means.values())


def risk_of_misses(goal: Goal, misses: int, episodes: int) -> float:
    """That the goal's next episodes have more than its `max_misses`."""
    n, counts = goal.episodes, np.arange(min(goal.max_misses, goal.episodes) + 1)
    a, b = misses + 0.5, episodes - misses + 0.5
    log_beta = scipy.special.betaln
    ways = -math.log(n + 1) - log_beta(counts + 1, n - counts + 1)
    chances = np.exp(ways + log_beta(counts + a, n - counts + b) - log_beta(a, b))
    return 1 - float(chances.sum())


class _Spread(NamedTuple):
    variance: float  # of one episode
    degrees_of_freedom: int


class _Mean:
    """Of an excess over a bound, summed for each repeat of the goal's episodes."""

    def __init__(self, episodes: int, most: int) -> None:
        self._episodes, self._count = episodes, 0
        self._sums = np.zeros(-(-most // episodes))
        self._squares, self._highest = 0.0, -math.inf

    def add(self, excess: np.ndarray, repeat: np.ndarray) -> None:
        self._sums += np.bincount(repeat, excess, len(self._sums))
        self._squares += float(excess @ excess)
        self._highest = max(self._highest, float(excess.max()))
        self._count += len(excess)

    def risk(self, is_hopeful: bool = False) -> float:
        """That the next repeat's mean is above 0. Hopeful: the least that more episodes might show,
        if the true mean is as low as these allow."""
        n, count, mean = self._episodes, self._count, self._sums.sum() / self._count
        if self._highest <= 0 or (is_hopeful and count < _LEAST_REPEATS * n):
            return 0.0
        variance, freedom = self._spread(mean)
        if not variance > 0:
            return float(not mean <= 0)
        error = math.sqrt(variance / count)
        if is_hopeful:
            mean += scipy.special.stdtrit(freedom, RISK) * error
            return float(scipy.special.ndtr(mean / math.sqrt(variance / n)))
        return float(scipy.special.stdtr(freedom, mean / math.sqrt(variance / n + error**2)))

    def _spread(self, mean: float) -> _Spread:
        """A parameter that takes `each` of some values varies within a repeat, but not between
        them. The repeats' own variance is taken where an F test shows that."""
        n, count, whole = self._episodes, self._count, self._count // self._episodes
        within = (self._squares - count * mean**2) / max(count - 1, 1)
        if whole >= _LEAST_REPEATS and within > 0:
            between = float(self._sums[:whole].var(ddof=1)) / n
            if scipy.special.fdtr(whole - 1, count - 1, between / within) < RISK / 10:
                return _Spread(between, whole - 1)
        return _Spread(within, count - 1)
