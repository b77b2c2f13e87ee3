"""Advantage Learning: Q-learning with the gaps between actions stretched."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..support import InputError, Number
from ._base import Brief
from ._tiles import Rule, TileLearner, TileSettings


class AdvantageSettings(TileSettings):
    stretch: Annotated[Number, Field(ge=1)] = 2.0

    @model_validator(mode="after")
    def _check_stretch(self) -> Self:
        if self.step_size * self.stretch > 1:
            raise InputError(
                "(learning_rate + levelling_rate) * stretch must be at most 1, or it can diverge; "
                f"it is {self.step_size * self.stretch:g}"
            )
        return self


class Advantage(TileLearner):
    Settings = AdvantageSettings

    def __init__(self, brief: Brief, settings: AdvantageSettings) -> None:
        super().__init__(brief, settings, Rule.ADVANTAGE, stretch=settings.stretch)


LEARNER = Advantage
