"""G-learning: Advantage Learning with the states' values in a table of their own."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..support import InputError, Number
from ._base import Brief
from ._tiles import Rule, TileLearner, TileSettings

_MAX_STRETCH = 3


class GSettings(TileSettings):
    stretch: Annotated[Number, Field(ge=1)] = 2.0

    @model_validator(mode="after")
    def _check_stretch(self) -> Self:
        if self.stretch > _MAX_STRETCH:
            raise InputError(
                f"stretch must be at most {_MAX_STRETCH}: at 5, G-learning is known to diverge on "
                "a ring of ten states"
            )
        return self


class GLearning(TileLearner):
    Settings = GSettings

    def __init__(self, brief: Brief, settings: GSettings) -> None:
        super().__init__(brief, settings, Rule.G, stretch=settings.stretch)


LEARNER = GLearning
