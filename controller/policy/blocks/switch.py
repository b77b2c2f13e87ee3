"""A switch with hysteresis between two values."""

from typing import Self

from pydantic import model_validator

from ...support import InputError, Name
from ..bounded import select
from ..dataflow import Step
from ._base import Block, Long


class Switch(Block):
    """It starts at `low`, goes to `high` once `on` is above `rise`, and back once below `fall`."""

    name: Name
    on: Name
    rise: Long
    fall: Long
    low: Name
    high: Name

    def emit(self, step: Step) -> None:
        was_high = step.state("switched", 0, 1)
        is_high = step[self.on] > select(was_high, self.fall - 1, self.rise)
        step.keep(was_high, is_high)
        step[self.name] = select(is_high, step[self.high], step[self.low])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fall > self.rise:
            raise InputError("fall must not be above rise")
        return self


BLOCK = Switch
