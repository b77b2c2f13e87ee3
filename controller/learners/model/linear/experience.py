"""The recorded episodes, and what their falls say about how to explore and what to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ....design import Recording
from ..method import newest

RANDOM_EPISODES = 2
_LEAST_DITHER, _RECOVERY = 1 / 8, 1.1  # of the setting; and its factor after a whole episode
_BEYOND_HELD = 0.25  # of the range over which a signal was held
# From the starts, in half spans. Each further fall under a plan tries the next.
_REACHES = np.inf, np.inf, 0.4, 0.25, 0.4, 0.25, 0.6


@dataclass(frozen=True)
class Experience:
    traces: tuple[np.ndarray, ...] = ()  # a row is a sample, then the commands
    episode_steps: int = 0  # one that is shorter fell
    pace: int = 1

    def __len__(self) -> int:
        return len(self.traces)

    @property
    def steps(self) -> int:
        return sum(map(len, self.traces))

    def plus(self, traces: Sequence[np.ndarray]) -> "Experience":
        return replace(self, traces=(*self.traces, *(item.copy() for item in traces if len(item))))

    def first(self, episodes: int) -> "Experience":
        return replace(self, traces=self.traces[:episodes])

    def newest(self) -> "Experience":
        return replace(self, traces=newest(self.traces))

    @property
    def dither_fraction(self) -> float:
        """Halved after each fall under a plan, since it may be the cause, and slowly restored."""
        fraction = 1.0
        for is_held in self._are_held[RANDOM_EPISODES:]:
            fraction = min(max(fraction * (_RECOVERY if is_held else 0.5), _LEAST_DITHER), 1.0)
        return fraction

    def local_stretches(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Of each trace's recording, the parts over which one linear model is likely to hold.

        That is near where the machine has been held. If it has only fallen, and plan after plan
        fails, it is near where the episodes start: a levitator's force even turns round.
        """
        planned = [*zip(recordings, self._are_held, strict=True)][RANDOM_EPISODES:]
        if held := [recording.outputs for recording, is_held in planned if is_held]:
            known = np.vstack(held)
            reach = _BEYOND_HELD * np.ptp(known, axis=0)
        else:
            known = np.array([recording.outputs[0] for recording in recordings])
            reach = _REACHES[len(planned) % len(_REACHES)]
        low, high, stretches = known.min(axis=0) - reach, known.max(axis=0) + reach, []
        for item in recordings:
            is_inside = ((low <= item.outputs) & (item.outputs <= high)).all(axis=1)
            edges = [0, *(1 + np.flatnonzero(np.diff(is_inside))), len(item)]
            stretches += [item.part(*ends) for ends in pairwise(edges) if is_inside[ends[0]]]
        return stretches

    @property
    def _are_held(self) -> list[bool]:
        return [len(trace) >= self.episode_steps for trace in self.traces]
