"""The number of steps since the reset."""

from ...interface import TOP_COUNT
from ...support import Name
from ..bounded import minimum
from ..dataflow import Step
from ._base import Block


class StepCount(Block):
    name: Name

    def emit(self, step: Step) -> None:
        step[self.name] = steps = step.state("steps", 0, TOP_COUNT)
        step.keep(steps, minimum(steps, TOP_COUNT - 1) + 1)


BLOCK = StepCount
