"""Residual policy search: corrections to a policy, which must beat it without losing its margins.

The uncorrected policy takes the last candidate's place. All run as built and with other drives.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...jit import Floats, Ints
from ...policy import Outcomes, Policy
from ...policy.blocks import Linear
from .._base import Brief, Round, Verdict
from .corrections import Corrections
from .cross_entropy import CrossEntropy, Rank
from .settings import SearchSettings

_WORTHWHILE_GAIN = 0.003  # of the score, for corrections to be worth their flash and cycles
_VALIDATION_EPISODES, _SLOW_VALIDATION_EPISODES = 400, 100
_STEPS, _MOST_EPISODES = 30_000, 64  # of each candidate: its gains are small, and show only in many
_NEAR_SPREAD = 0.4  # against 1, for a policy with a filter: an LQG leaves little to correct
_LEAST_GENERATIONS = 12  # before it gives up


class ResidualSearch(CrossEntropy):
    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        assert brief.start is not None
        if brief.is_quick and "episodes" not in settings.model_fields_set:
            episodes = min(max(_STEPS // brief.episode_steps, settings.episodes), _MOST_EPISODES)
            settings = settings.model_copy(update={"episodes": episodes})
        super().__init__(brief, settings, Corrections(brief, brief.start, settings.mirror))
        self._base = brief.start.policy
        self._gaussian.covariance *= _NEAR_SPREAD**2 if has_a_filter(self._base) else 1
        self._pending = Verdict.PRACTISE  # any other is withheld until a round has validated it
        self._to_beat: Rank = (0, 0.0)
        self._is_better = False

    def next_round(self) -> Round:
        if self._pending == Verdict.PRACTISE:
            wanted = super().next_round()
            agents, episodes = wanted.agents, wanted.episodes
        else:
            self._load(self._average[np.newaxis])
            agents = [self._agents[0], self._agents[-1]]
            episodes = _VALIDATION_EPISODES if self._brief.is_quick else _SLOW_VALIDATION_EPISODES
        return Round(agents, episodes, self._settings.duration_s, self._drives)

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        if self._pending == Verdict.PRACTISE:
            self._pending = super().improve(outcomes)
            return Verdict.PRACTISE
        (lost,), (score,) = self._ranks(outcomes)
        self._is_better = (lost, score) < self._to_beat
        verdict, self._pending = self._pending, Verdict.PRACTISE
        return verdict

    def freeze(self) -> Policy:
        return super().freeze() if self._is_better else self._base

    def snapshot(self) -> dict[str, np.ndarray]:
        return super().snapshot() | {"pending": np.array([self._pending == it for it in Verdict])}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        super().restore(snapshot)
        self._pending = [*Verdict][int(snapshot["pending"].argmax())]

    def _load(self, weights: np.ndarray) -> None:
        super()._load(weights[: len(self._agents) - 1])  # the last one's corrections stay zero

    def _ranks(self, outcomes: Sequence[Outcomes]) -> tuple[Ints, Floats]:
        """It also sets the rank to beat. A requirement may not be bought with a higher cost."""
        count = len(self._agents) if self._pending == Verdict.PRACTISE else 2
        lost, scores = self._steps_lost(outcomes[0], count), self._scores(outcomes[0], count)
        surcharges = self._surcharges(outcomes, count)
        surcharges = np.where(scores > scores[-1], surcharges.clip(surcharges[-1]), surcharges)
        scores += abs(scores) * surcharges
        self._to_beat = lost[-1], scores[-1] - _WORTHWHILE_GAIN * abs(scores[-1])
        return lost[:-1], scores[:-1]

    def _is_over(self, last_elite: Rank) -> bool:
        """Also if, half of the way, the elite do not beat the uncorrected policy."""
        settings = self._settings
        due = max(settings.generations // 2, _LEAST_GENERATIONS)
        is_due = settings.starts == 1 and self._generation == due < settings.generations
        return super()._is_over(last_elite) or (is_due and last_elite >= self._to_beat)


def has_a_filter(policy: Policy) -> bool:
    """Whether a linear block's output depends on a state."""
    linear = (block for block in policy.blocks if isinstance(block, Linear))
    return any(any(row.gains[: len(it.changes)]) for it in linear for row in it.outputs.values())
