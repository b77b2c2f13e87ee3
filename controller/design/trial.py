"""Scoring controllers in simulation: their cost, and penalties for each requirement missed."""

from collections.abc import Callable, Sequence

import numpy as np

from ..interface import Cost, Interface
from ..jit import Floats
from ..policy import Agent, Outcomes
from .episodes import Episodes
from .requirements import (
    AS_BUILT,
    LATE,
    LOADED,
    MAX_CHATTER,
    MAX_STEADY_ERROR,
    START_UP_FRACTION,
    Drive,
)

# The gains are a little beyond those that are required, so that a rare episode does not fail there.
DRIVES = Drive(gain=0.67), Drive(gain=2.1), LATE, LOADED
_LONGEST_EPISODE, _LONGEST_SLOW_EPISODE = 8_000, 300  # steps

# Scores are logarithms of factors of the cost.
_FAILURE = 3.0  # if all episodes fail as built; a third of it with another drive
_RINGING = 0.5  # if all ring
_UNSETTLED = 0.05  # for a steady error or a chatter that is well beyond its bound
_AIM = 0.85  # of each bound, since other episodes will differ
_SOFTNESS = 0.1  # of a bound's edge, in the logarithm


class Trial:
    """`episodes_with(drive, steps)` gives episodes of that length."""

    def __init__(
        self,
        interface: Interface,
        cost: Cost,
        episode_steps: int,
        episodes_with: Callable[[Drive, int], Episodes],
        has_drive: bool = True,
        is_quick: bool = True,
    ) -> None:
        """A plant that is not quick, such as an FMU, gets few and short episodes."""
        self.interface, self.cost, self.is_quick = interface, cost, is_quick
        self.steps = min(episode_steps, _LONGEST_EPISODE if is_quick else _LONGEST_SLOW_EPISODE)
        holds = [item.hold_s / interface.period_s for item in interface.references if item.hold_s]
        self.start_up_steps = int(START_UP_FRACTION * min([self.steps, *holds]))
        self.drives = DRIVES * has_drive
        self._cases = [episodes_with(drive, self.steps) for drive in (AS_BUILT, *self.drives)]

    def scores(self, agents: Sequence[Agent], episodes: int, first: int = 0) -> Floats:
        """Of these episodes as built, and of half as many with each other drive."""
        counts = [episodes] + [-(-episodes // 2)] * len(self.drives)
        cases = zip(self._cases, counts, strict=True)
        outcomes = [case.run_each(agents, count, first) for case, count in cases]
        return scores(outcomes, self.drives, len(agents), self.steps)


def scores(
    outcomes: Sequence[Outcomes], drives: Sequence[Drive], agents: int, steps: int
) -> Floats:
    """Lower is better. `outcomes` are as built, and then with each drive."""

    def mean(values: np.ndarray) -> Floats:
        return values.reshape(agents, -1).mean(axis=1)

    total = np.log(np.maximum(mean(outcomes[0].cost), 1e-30))
    for drive, part in zip((AS_BUILT, *drives), outcomes, strict=True):
        assert part.settling
        lost = mean(part.failed * (2 - part.steps / steps)) / 2
        total += np.sqrt(lost) * (_FAILURE if drive == AS_BUILT else _FAILURE / 3)
        ringing = np.log(np.maximum(part.settling.ringing / _AIM, 1e-30))
        rings = np.where(part.failed, 1, (1 + np.tanh(ringing / _SOFTNESS)) / 2)
        total += _RINGING * np.tanh(2 * mean(rings)) + 0.02 * mean(ringing.clip(0))
        if drive == AS_BUILT or drive.load:
            total += _penalty(mean(part.settling.steady_error) / MAX_STEADY_ERROR, 0.3)
        if drive == AS_BUILT:
            total += _penalty(mean(part.settling.chatter) / MAX_CHATTER, 0.7)
    return np.nan_to_num(total, nan=np.inf)


def _penalty(ratio: Floats, slope: float) -> Floats:
    """Steep at the bound and then gentle, so that one which is out of reach costs little."""
    excess = np.log(np.maximum(ratio / _AIM, 1))
    return 0.03 * np.tanh(excess / (2 * _SOFTNESS)) + slope * excess
