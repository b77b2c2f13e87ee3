"""Residual policy search: corrections to a policy, which must beat it without losing its margins.

The uncorrected policy runs beside the candidates, as built and with other drives.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...policy import Outcomes, Policy
from .._base import Brief, Round, Verdict
from .corrections import Corrections
from .cross_entropy import CrossEntropy, Rank
from .margins import DRIVES, loss
from .settings import SearchSettings

_WORTHWHILE_GAIN = 0.01  # of the score, for corrections to be worth their flash and cycles
_VALIDATION_EPISODES = 100
_LEAST_GENERATIONS = 12  # before it gives up


class ResidualSearch(CrossEntropy):
    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        assert brief.start is not None
        super().__init__(brief, settings, Corrections(brief, brief.start, settings.mirror))
        self._base, self._uncorrected = brief.start.policy, self._agents[0].copy()
        self._drives = DRIVES if settings.margin_weight else ()
        self._pending = Verdict.PRACTISE  # any other is withheld until a round has validated it
        self._to_beat: Rank = (0, 0.0)
        self._is_better = False

    def next_round(self) -> Round:
        if self._pending == Verdict.PRACTISE:
            wanted = super().next_round()
            agents, episodes = wanted.agents, wanted.episodes
        else:
            self._load(self._average[np.newaxis])
            agents, episodes = self._agents[:1], _VALIDATION_EPISODES
        duration_s = self._settings.duration_s
        return Round([*agents, self._uncorrected], episodes, duration_s, self._drives)

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        if self._pending == Verdict.PRACTISE:
            self._pending = super().improve(outcomes)
            return Verdict.PRACTISE
        self._visited |= self._visits[0] > 0
        (rank,) = self._ranks(outcomes)
        self._is_better = rank < self._to_beat
        verdict, self._pending = self._pending, Verdict.PRACTISE
        return verdict

    def freeze(self) -> Policy:
        return super().freeze() if self._is_better else self._base

    def snapshot(self) -> dict[str, np.ndarray]:
        return super().snapshot() | {"pending": np.array([self._pending == it for it in Verdict])}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        super().restore(snapshot)
        self._pending = [*Verdict][int(snapshot["pending"].argmax())]

    def _ranks(self, outcomes: Sequence[Outcomes]) -> list[Rank]:
        """It also sets the rank to beat. Failures with other drives count beyond the policy's."""
        agents = 1 + (len(self._agents) if self._pending == Verdict.PRACTISE else 1)
        *candidates, theirs = (outcomes[index::agents] for index in range(agents))
        allowed, score = np.array([*map(self._steps_lost, theirs)]), self.score(theirs[0])
        self._to_beat = int(allowed[0]), score - _WORTHWHILE_GAIN * abs(score)
        price, ranks = self._settings.margin_weight * abs(score), []
        for ours in candidates:
            lost = np.array([*map(self._steps_lost, ours)])
            steps = int(lost[0] + (lost - allowed)[1:].clip(0).sum())
            penalty = price * loss(self._brief.interface, ours, theirs)
            ranks.append((steps, self.score(ours[0]) + penalty))
        return ranks

    def _is_over(self, last_elite: Rank) -> bool:
        """Also if, a quarter of the way, the elite do not beat the uncorrected policy."""
        settings = self._settings
        due = max(settings.generations // 4, _LEAST_GENERATIONS)
        is_due = settings.starts == 1 and self._generation == due < settings.generations
        return super()._is_over(last_elite) or (is_due and last_elite >= self._to_beat)
