"""A value in the first step of a take-over, and else 0. An observer's first state can use it."""

from ...support import Name
from ..bounded import saturate, select
from ..dataflow import Step
from ._base import Block


class TakeOver(Block):
    """The value is saturated to 16 bits."""

    name: Name
    of: Name

    def emit(self, step: Step) -> None:
        step[self.name] = select(step.is_taking_over, saturate(step[self.of]), 0)


BLOCK = TakeOver
