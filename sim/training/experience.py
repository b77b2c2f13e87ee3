"""Counting what training has run."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...controller import InputError
from ...controller.policy import Outcomes, Trace
from ...controller.support import Model
from ..task import Tally

_MAX_ROWS = 10**5  # 10**18 episodes give under 20,000
_EXACT_EPISODES = 400  # after these, points lie half a percent apart


class Experience(Model):
    """All that has been run so far."""

    episodes: Tally = 0
    failures: Tally = 0
    steps: Tally = 0

    def plus(self, *parts: Outcomes) -> Self:
        return type(self)(
            episodes=self.episodes + sum(map(len, parts)),
            failures=self.failures + sum(part.failures for part in parts),
            steps=self.steps + sum(int(part.steps.sum()) for part in parts),
        )

    def plus_traces(self, traces: Sequence[Trace]) -> Self:
        return type(self)(
            episodes=self.episodes + len(traces),
            failures=self.failures + sum(trace.failed for trace in traces),
            steps=self.steps + sum(len(trace.commands) for trace in traces),
        )


class Update(NamedTuple):
    """Where training stands."""

    episodes: int
    failures: int
    steps: int
    checking: str = ""  # the goal that a frozen policy is being tried on, and how far that is


class LearningCurve:
    """The rows of `History.curve`. Their number grows with the logarithm of the episodes."""

    def __init__(self, rows: np.ndarray | None = None) -> None:
        if rows is not None and rows.size > 4 * _MAX_ROWS:
            raise InputError(f"its learning curve has more than {_MAX_ROWS:,} rows")
        self._rows = [] if rows is None else rows.astype(float).reshape(-1, 4).tolist()

    @property
    def rows(self) -> np.ndarray:
        return np.array(self._rows).reshape(-1, 4)

    def add(self, so_far: Experience, latest: Outcomes) -> None:
        row = [so_far.episodes, so_far.failures, so_far.steps, float(latest.cost.mean())]
        if len(self._rows) >= 2:
            (start, *_), (end, _, _, cost) = self._rows[-2:]
            if end - start < end // (_EXACT_EPISODES // 2):
                fraction = (end - start) / (so_far.episodes - start)
                row[3] += fraction * (cost - row[3])
                self._rows.pop()
        self._rows.append(row)
