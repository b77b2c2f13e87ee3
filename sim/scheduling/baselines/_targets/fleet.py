"""All the targets of a task: the price at which they share the sensor, and a search from there."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import scipy

from .....controller import InputError
from .....controller.policy import Agent
from ....task import Task
from ...plants.kalman import Description, work_of
from .._tuning import Tuner, description_of, targets_of
from .trade_off import trade_off

Point = tuple[float, ...]

_WORK_PER_CANDIDATE, _EPISODES = 1.5e7, (2, 32)
_WORK_IN_ALL, _CANDIDATES = 2e9, (60, 1500)
_MOVES = 0.7, 0.35, 0.15, 0.07  # of a logarithm
_LEAST_PRICE = 1e-30


class Fleet:
    """Identical targets are of one kind. `kinds`, `curves` and `prices` have an item for each."""

    def __init__(self, task: Task) -> None:
        """Raises InputError unless it has targets."""
        self.task, self.targets, description = task, targets_of(task), description_of(task)
        if not self.targets:
            raise InputError(
                "it needs independent targets with a sensor each, and a command that takes one at "
                "a time, as levels = [0, 1, 2, 4] does"
            )
        self.commands = np.array(description.sensor_commands, float)
        self.is_random = description.is_random(task.parameters(), task.file.imperfections)
        keys = [_key_of(target.filter) for target in self.targets]
        distinct = [*dict.fromkeys(keys)]
        self.kind_of = np.array([*map(distinct.index, keys)])
        self.kinds = [self.targets[keys.index(key)].filter for key in distinct]
        self.curves = [trade_off(kind, task.file.episode_steps) for kind in self.kinds]
        self.costs = np.array([kind.sensors[0].cost for kind in self.kinds])
        has_none = 0 in (task.interface.command.levels or ())
        self.may_idle = has_none and bool(self.costs.min())  # a free reading never does harm
        self.prices = self._prices()
        pairs = [*zip(self.curves, self.prices, strict=True)]
        self.waits = np.array([curve.at(price, curve.waits) for curve, price in pairs])
        self.variances = [
            np.array([curve.at(price, column) for column in curve.variances.T])
            for curve, price in pairs
        ]

    @classmethod
    @lru_cache(1)
    def of(cls, task: Task) -> Self:
        return cls(task)

    @property
    def rates(self) -> np.ndarray:
        return self._rates(self.prices)

    def tuned(
        self, agent_of: Callable[[Point], Agent], starts: Iterable[Sequence[float]], effort: float
    ) -> Point:
        """Pattern search. A point is some logarithms, and then one for each kind; those start at 0.

        `effort` is as for a Tuner.
        """
        points = [(*start, *np.zeros(len(self.kinds)).tolist()) for start in starts]
        tuner, shared = self.tuner(agent_of, effort), len(points[0]) - len(self.kinds)
        axes, waits = np.eye(len(points[0])), np.log(self.waits)
        directions = [*axes[:shared]]
        if len(self.kinds) > 1:
            directions += [(waits - waits.mean()) / (waits.std() or 1) @ axes[shared:]]
        best = tuner.best(points)
        for group in directions, [*directions, *axes[shared:]]:
            for move in _MOVES:
                before = None
                while best != before:
                    before = best
                    for direction in group:
                        if not tuner.is_spent:
                            near = (np.round(best + it * direction, 6) for it in (move, -move))
                            best = tuner.best([best, *(tuple(it.tolist()) for it in near)])
        return tuner.winner()

    def tuner(self, agent_of: Callable[[Point], Agent], effort: float) -> Tuner[Point]:
        work = effort * self.task.file.episode_steps * work_of(self.targets)
        episodes = int(np.clip(_WORK_PER_CANDIDATE / work, *_EPISODES)) if self.is_random else 1
        most = int(np.clip(_WORK_IN_ALL / (work * episodes), *_CANDIDATES))
        return Tuner[Point](self.task, agent_of, size=(episodes, most))

    def _rates(self, prices: np.ndarray) -> np.ndarray:
        return np.array([it.rate_at(price) for it, price in zip(self.curves, prices, strict=True)])

    def _prices(self) -> np.ndarray:
        """Each one's cost, plus the Lagrange multiplier that allows one attempt in each step."""
        least = self.costs if self.may_idle else self.costs - self.costs.min()

        def excess(log_multiplier: float) -> float:
            return self._rates(least + np.exp(log_multiplier))[self.kind_of].sum() - 1

        low, high = np.log(_LEAST_PRICE / 2), np.log(2 * max(it.prices[-1] for it in self.curves))
        found: Any = scipy.optimize.bisect(excess, low, high, xtol=1e-4) if excess(low) > 0 else low
        return least + np.exp(found)


def _key_of(target: Description) -> str:
    sensor = target.sensors[0].model_copy(update={"name": None})
    return repr([target.A, target.W, target.P0, target.L, sensor])


def span_of(numbers: Iterable[float]) -> str:
    """For a law's words."""
    low, *_, high = (f"{number:.3g}" for number in sorted([*numbers] * 2))
    return low if low == high else f"{low} to {high}"
