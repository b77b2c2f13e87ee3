"""SARSA(λ): each action's value is trained on the λ-return of the actions really taken."""

from typing import Annotated

from pydantic import Field

from ..support import Fraction
from ._base import Brief
from ._tiles import Rule, TileLearner, TileSettings

_MAX_TRACE_STEPS = 1000


class SarsaSettings(TileSettings):
    trace_decay: Fraction = 0.7
    trace_cutoff: Annotated[Fraction, Field(gt=0, lt=1)] = 0.02


class Sarsa(TileLearner):
    Settings = SarsaSettings

    def __init__(self, brief: Brief, settings: SarsaSettings) -> None:
        decay = settings.discount * settings.trace_decay
        steps = sum(decay**age >= settings.trace_cutoff for age in range(_MAX_TRACE_STEPS))
        super().__init__(
            brief,
            settings,
            Rule.SARSA,
            trace_decay=settings.trace_decay,
            trace_steps=steps,
        )


LEARNER = Sarsa
